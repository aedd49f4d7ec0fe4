// Signing in, moving between the two views, and the refresh that keeps them live.

import { call, configPath, Refusal, session } from './api.js';
import { chooseServer, refreshDetail, setUpDetail } from './detail.js';
import { byId, inputById, messageOf, pause } from './dom.js';
import { refreshServers, setUpServers } from './servers.js';
import { loadSettings, setUpSettings } from './settings.js';

const REFRESH_MS = 1000;

/** @param {'sign-in' | 'servers' | 'settings'} view */
function show(view) {
  for (const id of ['sign-in', 'servers', 'settings']) byId(id).hidden = id !== view;
  for (const id of ['servers', 'settings']) byId(`show-${id}`).ariaPressed = `${id === view}`;
  byId('nav').hidden = view === 'sign-in';
}

function signOut(why = '') {
  sessionStorage.removeItem('token');
  Object.assign(session, { token: '', app: '' });
  chooseServer('');
  byId('app').textContent = '';
  byId('sign-in-error').textContent = why;
  show('sign-in');
}

/** @param {() => Promise<unknown>} work */
async function attempt(work) {
  try {
    await work();
    byId('trouble').hidden = true;
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) return signOut('Discovery does not know that token.');
    if (error instanceof Refusal && error.status === 403) return signOut('That token lacks the manage scope.');
    byId('trouble').textContent = `What you see may be out of date: ${messageOf(error)}`;
    byId('trouble').hidden = false;
  }
}

const refresh = () => attempt(() => Promise.all([refreshServers(), refreshDetail()]));

/** @param {string} token */
function signIn(token) {
  return attempt(async () => {
    session.token = token.trim();
    session.app = (await call('GET', 'api/fleets')).fleets[0].publicId;
    await call('GET', configPath());
    sessionStorage.setItem('token', session.token);
    inputById('token').value = '';
    byId('app').textContent = session.app;
    show('servers');
    await refreshServers();
  });
}

setUpServers((id) => {
  chooseServer(id);
  refresh();
}, refresh);
setUpDetail(refresh);
setUpSettings();
byId('sign-out').onclick = () => signOut();
byId('show-servers').onclick = () => show('servers');
byId('show-settings').onclick = () => attempt(() => loadSettings().then(() => show('settings')));
byId('sign-in').onsubmit = (event) => {
  event.preventDefault();
  signIn(inputById('token').value);
};

// `fleetctl dev` prints a link with the token after the #, which is never sent to a server. It should not stay in sight.
const token = new URLSearchParams(location.hash.slice(1)).get('token') ?? sessionStorage.getItem('token');
history.replaceState(null, '', location.pathname);
if (token) await signIn(token);
if (byId('servers').hidden) show('sign-in');

for (;; await pause(REFRESH_MS)) {
  if (!byId('servers').hidden && !document.hidden) await refresh();
}
