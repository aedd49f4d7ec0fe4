// The groups of rented machines, and why each is the size that it is.

import { appPath } from './api.js';
import { pluralize, rounded } from './format.js';
import { usePoll } from './live.js';
import { Badge, Facts, html, LoadingOrError, table } from './parts.js';
import { addressOf } from './place.js';

/** @import {MachineGroup} from './shapes.js' */

/** @param {MachineGroup['machines'][number]} machine Only one that has joined has a node. */
const nameOf = ({ name, state }) =>
  ['running', 'emptying'].includes(state) ? html`<a href=${addressOf('nodes', { open: name })}>${name}</a>` : name;

/** @param {{group: MachineGroup}} props */
const Group = ({
  group: { name, location, spot, min, max, wanted, reason, notes, hours, machines },
}) => html`<section class="card">
  <h2>${name} <span class="quiet">${location && `in ${location}`}${spot && ', spot'}</span></h2>
  <${Facts} rows=${{
    Wanted: `${pluralize(wanted, 'machine')}, of ${min} to ${max}${reason ? `: ${reason}` : ''}`,
    Rented: `${rounded(hours)} machine-hours`,
    Notes: notes.map((note) => html`<div class="warn">${note}</div>`),
  }} />
  ${table(
    machines,
    (machine) => machine.name,
    {
      Machine: nameOf,
      State: ({ state, note }) => html`<${Badge} state=${state} /><div class="quiet">${note}</div>`,
      Hours: (machine) => rounded(machine.hours),
      Servers: ({ servers, inUse }) => `${servers}, with ${inUse} in use`,
    },
    'It has no machine now.',
  )}
</section>`;

export function Machines() {
  /** @type {{data?: {groups: MachineGroup[]}, refusal?: Error}} */
  const { data, refusal } = usePoll(appPath('machines'));
  if (!data) return html`<${LoadingOrError} refusal=${refusal} />`;
  if (data.groups.length === 0) {
    return html`<p class="card quiet">No machine is rented. An app's "machines", in Discovery's config, names the groups that may be.</p>`;
  }
  return data.groups.map((group) => html`<${Group} key=${group.name} group=${group} />`);
}
