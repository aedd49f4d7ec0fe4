// What this tab knows beside Discovery's data: who is signed in, and what they have typed and not yet sent.

export const session = { token: '', app: '', scopes: /** @type {string[]} */ ([]), problem: '' };

/** @param {string[]} scopes */
export const hasAnyScope = (...scopes) => scopes.some((scope) => session.scopes.includes(scope));

export const redraw = () => dispatchEvent(new Event('redraw'));

/** @param {string} token */
export function tokenRefused(token) {
  if (token !== session.token) return;
  sessionStorage.removeItem('token');
  Object.assign(session, { token: '', problem: 'Discovery no longer knows your token. Give it a new one.' });
  redraw();
}

/**
 * A new load is the one sure way to forget everything.
 * @param {string} [nextToken]
 */
export function signOut(nextToken) {
  sessionStorage.clear();
  if (nextToken) sessionStorage.setItem('token', nextToken);
  history.replaceState(null, '', location.pathname);
  location.reload();
}

/**
 * Something typed, which outlasts a change of view and a reload.
 * @template T
 * @param {string} key
 * @param {T} blank
 */
export const draft = (key, blank) => ({
  /** @returns {T} */
  get value() {
    return JSON.parse(sessionStorage.getItem(`draft ${key}`) ?? 'null') ?? blank;
  },
  set value(typed) {
    sessionStorage.setItem(`draft ${key}`, JSON.stringify(typed));
    redraw();
  },
});
