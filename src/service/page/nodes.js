// The machines that run fleet-node.

import { appPath } from './api.js';
import { compareNaturally } from './format.js';
import { usePoll } from './live.js';
import { COLUMNS, NodeDetails } from './node.js';
import { html, ifPageIsEmpty, inputValue, LoadingOrError, Pager, Panel, PanelLink, table } from './parts.js';
import { addressParams, replaceAddress } from './place.js';

/** @import {FleetNode} from './shapes.js' */

const PAGE_SIZE = 50;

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
        ifPageIsEmpty(offset, found.length, data.nodes.length > 0 ? 'No node fits.' : 'No node has joined yet.'),
      )}
    </section>
    ${open && html`<${Panel} key=${open} id=${open}>${chosen ? html`<${NodeDetails} node=${chosen} nodes=${data.nodes} />` : html`<p class="quiet">Discovery knows no such node, or has forgotten it.</p>`}<//>`}
  </div>`;
}
