// Signing in, and the frame around the views.

import { render } from 'preact';
import { Question } from './actions.js';
import { call, messageOf, Refusal } from './api.js';
import { Changes } from './changes.js';
import { Deployments } from './deployments.js';
import { duration } from './format.js';
import { failingPoll } from './live.js';
import { Machines } from './machines.js';
import { Matches } from './matches.js';
import { Matchmaking } from './matchmaking.js';
import { Nodes } from './nodes.js';
import { Overview } from './overview.js';
import { Guarded, html } from './parts.js';
import { addressOf, addressParams, currentView } from './place.js';
import { Servers } from './servers.js';
import { redraw, session, signOut } from './session.js';
import { hasUnsavedSettings, Settings } from './settings.js';

const VIEWS = Object.entries({
  Overview,
  Servers,
  Deployments,
  Nodes,
  Machines,
  Matchmaking,
  Matches,
  Changes,
  Settings,
});

let isSigningIn = false;

/** @param {string} token */
async function signIn(token) {
  isSigningIn = true;
  redraw();
  try {
    if (!/^[ -~]+$/.test(token)) throw new Refusal(401, { message: '' });
    const {
      fleets: [{ publicId: app }],
      scopes,
    } = await call('GET', 'api/fleets', { token });
    if (!scopes.includes('read') && !scopes.includes('manage')) {
      throw new Error('That token has neither the read nor the manage scope.');
    }
    if (![null, app].includes(sessionStorage.getItem('app'))) return signOut(token);
    sessionStorage.setItem('app', app);
    sessionStorage.setItem('token', token);
    Object.assign(session, { token, app, scopes, problem: '' });
  } catch (error) {
    const status = error instanceof Refusal ? error.status : undefined;
    if (status === 401 && token === sessionStorage.getItem('token')) sessionStorage.removeItem('token');
    // A reload during an outage should not cost the session.
    if (status === 0) {
      setTimeout(() => session.token || token !== sessionStorage.getItem('token') || signIn(token), 2000);
    }
    Object.assign(session, {
      token: '',
      problem: status === 401 ? 'Discovery does not know that token.' : messageOf(error),
    });
  } finally {
    isSigningIn = false;
    redraw();
  }
}

function SignIn() {
  const submit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    signIn(String(new FormData(/** @type {HTMLFormElement} */ (event.currentTarget)).get('token')).trim());
  };
  return html`<form class="card sign-in" onSubmit=${submit}>
    <label>A token with the read or manage scope <input name="token" type="password" autocomplete="off" required /></label>
    <p class="outcome ${isSigningIn ? 'quiet' : 'error'}" role="status">${isSigningIn ? 'Signing in…' : session.problem}</p>
    <button class="primary">Sign in</button>
  </form>`;
}

function OutageBanner() {
  const { problem, answeredAt } = (session.token && failingPoll()) || {};
  const age = answeredAt ? ` What you see is ${duration(Date.now() - answeredAt)} old.` : '';
  return problem ? html`<p class="outage" role="alert">${problem}<span aria-live="off">${age}</span></p>` : null;
}

function Page() {
  const [title, View] = VIEWS.find(([name]) => name.toLowerCase() === currentView()) ?? VIEWS[0];
  document.title = session.token ? [addressParams().open, title, session.app].filter(Boolean).join(' · ') : 'Fleet';
  return html`
    <header>
      <div class="bar">
        <h1>Fleet <span class="quiet">${session.token && session.app}</span></h1>
        ${
          session.token &&
          html`<nav>${VIEWS.map(
            ([name]) => html`<a href=${addressOf(name.toLowerCase())} aria-current=${name === title && 'page'}>
            ${name}${name === 'Settings' && hasUnsavedSettings() && html` <small>not saved</small>`}</a>`,
          )}</nav>
          <button onClick=${() => signOut()}>Sign out</button>`
        }
      </div>
    </header>
    <${OutageBanner} />
    <main tabindex="-1">${session.token ? html`<${Guarded} key=${title + session.token}><${View} /><//>` : html`<${SignIn} />`}</main>
    <${Question} />`;
}

/**
 * `fleetctl dev` prints a link with the token after the #, which is never sent to a server.
 * @param {string} lastPlace
 */
function takeTokenFromAddress(lastPlace) {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (token !== null) history.replaceState(null, '', location.pathname + lastPlace);
  return token;
}

let isDue = false;
addEventListener('redraw', () => {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    render(html`<${Page} />`, document.body);
  });
});
addEventListener('hashchange', ({ oldURL }) => {
  const token = takeTokenFromAddress(new URL(oldURL).hash);
  token ? signIn(token) : redraw();
});
setInterval(() => failingPoll() && redraw(), 1000);

const token = takeTokenFromAddress('') ?? sessionStorage.getItem('token');
token ? signIn(token) : redraw();
