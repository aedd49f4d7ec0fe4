// One server: its facts, its load, and what an operator can do to it.

import { Action, confirmed, Outcome, useQuestionsAbout } from './actions.js';
import { appPath, call, Refusal } from './api.js';
import { Console } from './console.js';
import { describeExit, duration, plainName, pluralize, timeOf } from './format.js';
import { usePoll } from './live.js';
import { Badge, Facts, html, LoadingOrError, Panel } from './parts.js';
import { addressOf } from './place.js';
import { Load } from './plot.js';
import { hasAnyScope } from './session.js';

/** @import {Server, WholeServer} from './shapes.js' */

/** @param {Server} server */
export function countersOf({ counters, players, maxPlayers, disconnectedAt, updatedAt }) {
  const lines = Object.entries(counters ?? { players: { count: players, capacity: maxPlayers } }).map(
    ([name, { count, capacity }]) => {
      const isFull = name === 'players' && count > 0 && count >= capacity;
      return html`<div key=${name} class=${isFull ? 'warn' : ''}>${name} ${count}/${capacity}${isFull && ' · full'}</div>`;
    },
  );
  return html`${lines}${disconnectedAt && html`<div class="warn">last changed ${duration(Date.now() - updatedAt)} ago</div>`}`;
}

/**
 * What this page shows may be stale, so the agent decides whether the server is in use.
 * @param {string} id
 */
async function recycle(id) {
  const path = appPath('servers', id, 'recycle');
  try {
    await call('POST', path, { body: { onlyIfIdle: true } });
  } catch (error) {
    if (!(error instanceof Refusal) || error.reason !== 'in_use') throw error;
    const question = `${id} is in use. A recycle ends its matches, and drops its players and held seats.`;
    if (!(await confirmed(question, 'Recycle anyway'))) return;
    await call('POST', path, { body: { onlyIfIdle: false } });
  }
  return `Its game was told to stop at ${timeOf(Date.now())}. It starts again, unless its server is leaving.`;
}

/** @param {Server} server Whether it is in a state that would explain a refusal. */
const hasFault = ({ reason }) => reason !== null && !['retiring', 'reserved'].includes(reason);

/** @param {{server: WholeServer}} props */
function Controls({ server }) {
  const { serverId: id, retiring, exits, status } = server;
  useQuestionsAbout([status.sessions.map((session) => session.allocation_id).join()]);
  const toggle = async () => void (await call(retiring ? 'DELETE' : 'POST', appPath('servers', id, 'retire')));
  const about = `${retiring} ${exits.findLast(({ reason }) => reason !== 'requested')?.at}`;
  return html`<div class="bar">
      <${Action} of="retire ${id}" label=${retiring ? 'Return to rotation' : 'Retire'} work=${toggle} />
      <${Action} of="recycle ${id}" label="Recycle" work=${() => recycle(id)} />
    </div>
    ${['retire', 'recycle'].map((verb) => html`<${Outcome} of="${verb} ${id}" about=${about} hasFault=${hasFault(server)} />`)}`;
}

/** @param {{path: string}} props Apart from the rest, since they are asked of its agent, which may be slow. */
function Files({ path }) {
  /** @type {WholeServer['artifacts']} */
  const files = usePoll(path, 10_000, { isOptional: true }).data?.artifacts ?? [];
  return html`<${Facts} rows=${{ 'Match files': files.slice(0, 10).map(({ name, state, error }) => html`<div>${name} (${error ?? state})</div>`) }} />`;
}

/** @param {WholeServer} server */
const factsOf = (server) => ({
  Name: server.name !== server.serverId && plainName(server.name),
  State: html`<${Badge} state=${server.state} reason=${server.reason} /> ${server.detail}`,
  Address: server.port ? `${server.ip.includes(':') ? `[${server.ip}]` : server.ip}:${server.port}` : server.ip,
  Version: server.version,
  Deployment:
    server.deployment &&
    html`<a href=${addressOf('deployments', { open: server.deployment })}>${server.deployment}</a> on ${server.node}`,
  Counters: countersOf(server),
  Holds: server.status.holds.length > 0 && pluralize(server.status.holds.length, 'hold'),
  Matches: html`${server.status.sessions.slice(0, 10).map(({ allocation_id: id }) => html`<div key=${id}><a href=${addressOf('matches', { open: id })}>${id}</a></div>`)}
    <a href=${addressOf('matches', { by: 'server', search: server.serverId })}>All of its matches</a>`,
  Meta: Object.entries(server.meta)
    .map(([key, value]) => `${key}=${value}`)
    .join(', '),
  'Config error': server.configError,
  'Last exits': server.exits
    .slice(-3)
    .reverse()
    .map((exit) => html`<div>${describeExit(exit)}${exit.detail && `: ${exit.detail}`}</div>`),
});

/** @param {{id: string}} props */
export function ServerPanel({ id }) {
  const path = appPath('servers', id);
  /** @type {{data?: WholeServer, refusal?: Error}} */
  const { data: server, refusal } = usePoll(`${path}?artifacts=false`);
  return html`<${Panel} id=${id}>${
    !server
      ? html`<${LoadingOrError} refusal=${refusal} />`
      : html`
    ${server.disconnectedAt && html`<p class="notice" role="status">Its agent is not connected. It last reported a change ${duration(Date.now() - server.updatedAt)} ago.</p>`}
    ${hasAnyScope('manage') && html`<${Controls} server=${server} />`}
    <${Console} id=${id} hasFault=${hasFault(server)} />
    <${Load} of=${path} />
    <${Facts} rows=${factsOf(server)} />
    <${Files} path=${path} />`
  }
  <//>`;
}
