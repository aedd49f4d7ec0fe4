// One node: its room, its load, what it still owes, and what an operator can do to it.

import { Action, confirmed, Outcome, useQuestionsAbout } from './actions.js';
import { appPath, call } from './api.js';
import { dateOf, pluralize, rounded } from './format.js';
import { Badge, Facts, html } from './parts.js';
import { addressOf } from './place.js';
import { Load } from './plot.js';
import { hasAnyScope } from './session.js';

/** @import {FleetNode} from './shapes.js' */

/** @param {FleetNode} node */
function stateOf({ connected, drained, draining, unavailable }) {
  if (!connected) return 'disconnected';
  if (draining) return drained ? 'drained' : 'draining';
  return unavailable ? 'unavailable' : 'ready';
}

/** @param {FleetNode} node */
const survivorsOf = ({ connected, serversConnected: count }) =>
  !connected && count > 0 && `${count} of its servers ${count === 1 ? 'runs' : 'run'} on.`;

/** @type {Record<string, (node: FleetNode) => import('./parts.js').Content>} */
export const COLUMNS = {
  State: (node) =>
    html`<${Badge} state=${stateOf(node)} /><div class="quiet">${survivorsOf(node) || node.unavailable}</div>`,
  Location: ({ location }) => location ?? '–',
  Room: ({ slots, servers, inUse, finishing, cpus, cpusTaken, memoryMb, memoryMbTaken }) =>
    html`<progress aria-label="Slots taken" max=${slots || 1} value=${servers} />
      <div class="quiet">${servers} of ${slots} taken, ${inUse} in use${finishing.length > 0 && `, ${finishing.length} still delivering`}</div>
      <div class="quiet">${cpus !== null && `${rounded(cpusTaken)} of ${rounded(cpus)} cores`}</div>
      <div class="quiet">${memoryMb !== null && `${memoryMbTaken.toLocaleString()} of ${memoryMb.toLocaleString()} MB`}</div>`,
  Builds: ({
    builds,
    downloads,
  }) => html`${Object.entries(builds).map(([build, count]) => html`<div>${build} × ${count}</div>`)}
    ${Object.entries(downloads).map(([hash, progress]) => html`<div class="quiet">${hash.slice(0, 8)}: ${progress}</div>`)}`,
};

/**
 * @param {?string} location
 * @param {FleetNode[]} others
 */
function whatADrainLeaves(location, others) {
  const where = location ? ` in ${location}` : '';
  const free = others.reduce((sum, { slots, servers }) => sum + Math.max(slots - servers, 0), 0);
  return others.length === 0
    ? `No other node${where} takes servers, so no new one can start there until another joins.`
    : `That leaves ${pluralize(others.length, 'node')}${where}, with ${pluralize(free, 'free slot')}.`;
}

/** @param {{node: FleetNode, nodes: FleetNode[]}} props */
function Controls({ node, nodes }) {
  const { nodeId: id, location, connected, draining, finishing } = node;
  const others = nodes.filter((one) => one.nodeId !== id && one.location === location && stateOf(one) === 'ready');
  useQuestionsAbout([connected, draining, others.length]);
  const drain = async () => {
    const question = `The idle servers of ${id} leave now, and the others after their matches.`;
    if (!(await confirmed(`${question} ${whatADrainLeaves(location, others)}`, 'Drain'))) return;
    await call('POST', appPath('nodes', id, 'drain'));
    return 'It takes no more servers.';
  };
  const undrain = async () => {
    await call('DELETE', appPath('nodes', id, 'drain'));
    return 'It takes servers again.';
  };
  const forget = async () => {
    const files =
      finishing.length > 0 ? ` Nobody will wait for the files of ${pluralize(finishing.length, 'server')}.` : '';
    const question = `Do this only if ${id} has gone for good. Any match on it ends as lost, and a rented machine is given back.${files}`;
    if (await confirmed(question, 'Forget')) await call('DELETE', appPath('nodes', id));
  };
  return html`<div class="bar">
      <${Action} of="node ${id}" label=${draining ? 'Stop draining' : 'Drain'} work=${draining ? undrain : drain} />
      ${!connected && html`<${Action} of="node ${id}" label="Forget" work=${forget} />`}
    </div>
    <${Outcome} of="node ${id}" about=${`${draining} ${node.serversConnected > 0}`} />`;
}

/** @param {{node: FleetNode, nodes: FleetNode[]}} props */
export function NodeDetails({ node, nodes }) {
  const { nodeId: id, finishing, unsent, deadline } = node;
  return html`${!node.connected && html`<p class="notice" role="status">It is not connected, so these figures are its last. ${survivorsOf(node)}</p>`}
    ${hasAnyScope('manage') && html`<${Controls} node=${node} nodes=${nodes} />`}
    ${node.connected && html`<${Load} of=${appPath('nodes', id)} />`}
    <${Facts} rows=${{
      ...Object.fromEntries(Object.entries(COLUMNS).map(([name, cell]) => [name, cell(node)])),
      Deadline: deadline && dateOf(deadline),
      'Files that wait': [
        ...finishing.map(
          (server) => html`<div>Of <a href=${addressOf('servers', { open: server })}>${server}</a></div>`,
        ),
        ...(unsent > 0 ? [`${unsent} demos or events of its own game`] : []),
      ],
      Isolation: node.isolation,
      Address: `${node.address ?? ''}${node.spot ? ', a spot machine' : ''}`,
      Version: node.version,
      Servers: html`<a href=${addressOf('servers', { node: id })}>Show them</a>`,
    }} />`;
}
