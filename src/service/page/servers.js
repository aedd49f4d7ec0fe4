// The table of servers. Discovery filters and pages, so the page's work does not grow with the fleet.

import { Action, Outcome } from './actions.js';
import { appPath, call, queryOf } from './api.js';
import { asGiven, dateOf, describeExit, plainName, underscoresToSpaces } from './format.js';
import { usePoll } from './live.js';
import { Badge, html, ifPageIsEmpty, inputValue, LoadingOrError, Pager, PanelLink, table, Tile } from './parts.js';
import { addressParams, addressWith, replaceAddress } from './place.js';
import { countersOf, ServerPanel } from './server.js';
import { hasAnyScope } from './session.js';

/** @import {FleetState, Server} from './shapes.js' */

const PAGE_SIZE = 50;
/** @type {[state: string, key: keyof FleetState['counts'], label: string][]} */
const TILES = [
  ['', 'total', 'Servers'],
  ['ready', 'ready', 'Ready'],
  ['allocated', 'allocated', 'Allocated'],
  ['in_session', 'inSession', 'In session'],
  ['draining', 'draining', 'Draining'],
  ['external', 'external', 'With no agent'],
];

/** @type {Record<string, (server: Server) => import('./parts.js').Content>} */
const COLUMNS = {
  Server: ({ serverId, name, tier }) => html`${tier === 'agent' ? html`<${PanelLink} id=${serverId} />` : serverId}
    ${name !== serverId && html`<div class="quiet">${plainName(name)}</div>`}`,
  State: ({ state, reason, detail, configError, lastProbeError }) => html`<${Badge} state=${state} reason=${reason} />
    <div class="quiet">${detail}</div><div class="error">${configError ?? lastProbeError}</div>`,
  Counters: countersOf,
  Node: ({ node, meta }) =>
    html`${node ?? (!meta.location && '–')}<div class="quiet">${meta.location && asGiven(meta.location)}</div>`,
  'Last exit': ({ lastExit }) =>
    html`<div class=${['crashed', 'oom'].includes(lastExit?.reason ?? '') ? 'warn' : 'quiet'}>${lastExit ? describeExit(lastExit) : '–'}</div>`,
};

/** @param {{retirements: FleetState['retirements']}} props They have no row among the servers. */
function RetiredAndAway({ retirements }) {
  const away = retirements.filter((one) => one.away);
  /** @param {FleetState['retirements'][number]} retirement */
  const control = ({ serverId: id }) =>
    html`<${Action} of="retire ${id}" label="Return to rotation" work=${async () => void (await call('DELETE', appPath('servers', id, 'retire')))} /><${Outcome} of="retire ${id}" />`;
  return (
    away.length > 0 &&
    html`<section class="card">
      <h2>Retired, and away</h2>
      ${away.length === PAGE_SIZE && html`<p class="quiet">These are the first ${PAGE_SIZE}. Search for any other by its id.</p>`}
      ${table(
        away,
        ({ serverId }) => serverId,
        {
          Server: ({ serverId }) => serverId,
          Version: ({ version }) => version ?? '–',
          'Retired until': ({ expiresAt }) => (expiresAt ? dateOf(expiresAt) : '–'),
          ...(hasAnyScope('manage') && { Action: control }),
        },
        '',
      )}
    </section>`
  );
}

export function Servers() {
  const { search = '', state = '', trouble, deployment, node, open } = addressParams();
  const offset = Number(addressParams().offset ?? 0);
  /** @type {{data?: FleetState, refusal?: Error}} */
  const { data, refusal } = usePoll(
    `${appPath('fleet-state')}?${queryOf({ search, state, trouble, deployment, node, offset, limit: PAGE_SIZE, sort: 'natural' })}`,
  );
  return html`<div class="columns">
    <div class="list">
      <div class="tiles">${
        data &&
        TILES.filter(([, key]) => key !== 'external' || data.counts[key]).map(
          ([own, key, label]) =>
            html`<${Tile} key=${key} label=${label} tone=${own} value=${data.counts[key]} isCurrent=${own === state && !trouble} href=${addressWith({ state: own, trouble: '', offset: 0 })} />`,
        )
      }</div>
      <section class="card" aria-label="Servers">
        <div class="bar">
          <input type="search" aria-label="Find a server" placeholder="Id, name, location, deployment or node" maxlength="128" value=${search}
            onInput=${(/** @type {Event} */ event) => replaceAddress({ search: inputValue(event), offset: 0 })} />
          ${Object.entries({ trouble: trouble && underscoresToSpaces(trouble), deployment, node }).map(([name, value]) => value && html`<a class="button" href=${addressWith({ [name]: '', offset: 0 })}>Only ${value} ×</a>`)}
          <${Pager} offset=${offset} step=${PAGE_SIZE} total=${data?.matching ?? 0} />
        </div>
        ${
          data
            ? table(
                data.servers,
                (server) => server.serverId,
                COLUMNS,
                ifPageIsEmpty(
                  offset,
                  data.matching,
                  data.counts.total ? 'No server fits.' : 'No agent has connected yet.',
                ),
              )
            : html`<${LoadingOrError} refusal=${refusal} />`
        }
            </section>
      ${data && !deployment && !node && html`<${RetiredAndAway} retirements=${data.retirements} />`}
    </div>
    ${open && html`<${ServerPanel} key=${open} id=${open} />`}
  </div>`;
}
