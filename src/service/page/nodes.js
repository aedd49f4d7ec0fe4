// The machines that run fleet-node.

import { Action, Outcome } from './actions.js';
import { appPath, call } from './api.js';
import { compareNaturally } from './format.js';
import { usePoll } from './live.js';
import { Badge, Facts, html, inputValue, LoadingOrError, Pager, Panel, PanelLink, table } from './parts.js';
import { addressOf, addressParams, replaceAddress } from './place.js';
import { Load } from './plot.js';
import { hasAnyScope } from './session.js';

/** @import {FleetNode} from './shapes.js' */

const PAGE_SIZE = 50;

/** @type {Record<string, (node: FleetNode) => import('./parts.js').Content>} */
const COLUMNS = {
  State: ({ connected, draining, unavailable }) =>
    html`<${Badge} state=${!connected ? 'disconnected' : draining ? 'draining' : unavailable ? 'unavailable' : 'ready'} /><div class="quiet">${unavailable}</div>`,
  Location: ({ location }) => location ?? '–',
  Slots: ({ slots, servers, inUse, finishing }) =>
    html`<progress aria-label="Slots taken" max=${slots || 1} value=${servers} /><div class="quiet">${servers} of ${slots} taken, ${inUse} in use${finishing.length > 0 && `, ${finishing.length} still delivering`}</div>`,
  Builds: ({
    builds,
    downloads,
  }) => html`${Object.entries(builds).map(([build, count]) => html`<div>${build} × ${count}</div>`)}
    ${Object.entries(downloads).map(([hash, progress]) => html`<div class="quiet">${hash.slice(0, 8)}: ${progress}</div>`)}`,
};

/** @param {{node: FleetNode}} props */
function Details({ node }) {
  const { nodeId: id, draining } = node;
  const toggle = async () => {
    await call(draining ? 'DELETE' : 'POST', appPath('nodes', id, 'drain'));
    return draining ? 'It takes servers again.' : 'Its idle servers leave now, and the others after their matches.';
  };
  return html`${!node.connected && html`<p class="notice" role="status">It is not connected, so these figures are its last.</p>`}
    ${
      hasAnyScope('manage') &&
      html`<div class="bar"><${Action} of="drain ${id}" label=${draining ? 'Stop draining' : 'Drain'} work=${toggle} /></div>
      <${Outcome} of="drain ${id}" about=${`${draining}`} />`
    }
    <${Load} of=${appPath('nodes', id)} />
    <${Facts} rows=${{
      ...Object.fromEntries(Object.entries(COLUMNS).map(([name, cell]) => [name, cell(node)])),
      Address: node.address,
      Version: node.version,
      Servers: html`<a href=${addressOf('servers', { search: id })}>Show them</a>`,
    }} />`;
}

export function Nodes() {
  /** @type {{data?: {nodes: FleetNode[]}, refusal?: Error}} */
  const { data, refusal } = usePoll(appPath('nodes'));
  if (!data) return html`<${LoadingOrError} refusal=${refusal} />`;
  const { search = '', open } = addressParams();
  const offset = Number(addressParams().offset ?? 0);
  const found = data.nodes
    .filter(({ nodeId, location }) => `${nodeId} ${location ?? ''}`.toLowerCase().includes(search.trim().toLowerCase()))
    .sort((one, other) => compareNaturally(one.nodeId, other.nodeId));
  const chosen = data.nodes.find(({ nodeId }) => nodeId === open);
  return html`<div class="columns">
    <section class="card list" aria-label="Nodes">
      <div class="bar">
        <input type="search" aria-label="Find a node" placeholder="Id or location" value=${search} onInput=${(/** @type {Event} */ event) => replaceAddress({ search: inputValue(event), offset: 0 })} />
        <${Pager} offset=${offset} step=${PAGE_SIZE} total=${found.length} />
      </div>
      ${table(
        found.slice(offset, offset + PAGE_SIZE),
        ({ nodeId }) => nodeId,
        { Node: ({ nodeId }) => html`<${PanelLink} id=${nodeId} />`, ...COLUMNS },
        data.nodes.length > 0 ? 'No node fits.' : 'No node has joined yet.',
      )}
    </section>
    ${open && html`<${Panel} key=${open} id=${open}>${chosen ? html`<${Details} node=${chosen} />` : html`<p class="quiet">There is no such node.</p>`}<//>`}
  </div>`;
}
