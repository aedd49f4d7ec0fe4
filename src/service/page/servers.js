// The state counts and the table. Discovery filters and pages, so the page's work does not grow with the fleet.

import { appPath, call } from './api.js';
import { byId, element, inputById, update } from './dom.js';

/** @import {Exit, Server} from './api.js' */

const PAGE_SIZE = 50;
const TILES = [
  ['', 'total', 'Servers'],
  ['ready', 'ready', 'Ready'],
  ['allocated', 'allocated', 'Allocated'],
  ['in_session', 'inSession', 'In session'],
  ['draining', 'draining', 'Draining'],
];

const view = { state: '', offset: 0, chosen: '', asked: 0 };

/** @param {Server} server */
export function stateBadge({ state, reason }) {
  return element('span', { className: `state ${state}` }, state.replace('_', ' ') + (reason ? ` · ${reason}` : ''));
}

/** @param {Exit} exit */
export function describeExit({ reason, signal, exitCode, at }) {
  const how = reason === 'crashed' ? ` (${signal ?? exitCode})` : '';
  return `${reason.replace('_', ' ')}${how}, ${new Date(at).toLocaleString([], { dateStyle: 'short', timeStyle: 'medium', hour12: false })}`;
}

/** @param {Server} server */
function row(server) {
  const counters = Object.entries(server.counters).map(([name, { count, capacity }]) => {
    const full = count >= capacity;
    return element('div', { className: full ? 'warn' : '' }, `${name} ${count}/${capacity}${full ? ' · full' : ''}`);
  });
  const made = element('tr', { className: server.serverId === view.chosen ? 'chosen' : '' },
    element('td', {}, element('button', {}, server.serverId),
      server.name !== server.serverId && element('div', { className: 'quiet' }, server.name)),
    element('td', {}, stateBadge(server),
      server.detail !== null && element('div', { className: 'quiet' }, server.detail),
      server.configError !== null && element('div', { className: 'error' }, server.configError)),
    element('td', { className: 'counters' }, ...counters),
    element('td', {}, server.meta.location ?? '–'),
    element('td', { className: server.lastExit?.reason === 'crashed' ? 'warn' : 'quiet' },
      server.lastExit ? describeExit(server.lastExit) : '–'));
  made.dataset.id = server.serverId;
  return made;
}

export async function refreshServers() {
  const asked = ++view.asked;
  const search = inputById('search').value;
  const query = new URLSearchParams({ search, state: view.state, offset: `${view.offset}`, limit: `${PAGE_SIZE}` });
  /** @type {{servers: Server[], matching: number, counts: Record<string, number>}} */
  const { servers, matching, counts } = await call('GET', `${appPath()}/fleet-state?${query}`);
  if (asked !== view.asked) return;
  if (servers.length === 0) view.offset = 0;

  update(byId('counts'), TILES.map(([state, key, label]) =>
    element('button', { className: state, value: state, ariaPressed: `${state === view.state}` },
      element('b', {}, counts[key].toLocaleString()), label)));
  update(byId('rows'), servers.map(row));
  byId('range').textContent = servers.length ? `${view.offset + 1}–${view.offset + servers.length} of ${matching.toLocaleString()}` : '';
  byId('previous').toggleAttribute('disabled', view.offset === 0);
  byId('next').toggleAttribute('disabled', view.offset + PAGE_SIZE >= matching);
  byId('no-rows').hidden = servers.length > 0;
  byId('no-rows').textContent = counts.total ? 'No server fits.' : 'No agent has connected yet.';
}

/** @param {string} id */
export function markChosen(id) {
  view.chosen = id;
}

/**
 * @param {(id: string) => void} choose
 * @param {() => void} refresh
 */
export function setUpServers(choose, refresh) {
  /** @param {Partial<typeof view>} change */
  const show = (change) => {
    Object.assign(view, change);
    refresh();
  };
  /** @param {Event} event */
  const target = (event) => /** @type {Element} */ (event.target);
  byId('search').oninput = () => show({ offset: 0 });
  byId('previous').onclick = () => show({ offset: Math.max(view.offset - PAGE_SIZE, 0) });
  byId('next').onclick = () => show({ offset: view.offset + PAGE_SIZE });
  byId('counts').onclick = (event) => show({ offset: 0, state: target(event).closest('button')?.value ?? view.state });
  byId('rows').onclick = (event) => choose(target(event).closest('tr')?.dataset.id ?? '');
}
