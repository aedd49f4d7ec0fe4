// What needs attention, and the last hour.

import { appPath } from './api.js';
import { usePoll } from './live.js';
import { html, LoadingOrError, Tile } from './parts.js';
import { addressOf } from './place.js';
import { Plot } from './plot.js';

/** @import {Overview as Totals, Trend, Trends} from './shapes.js' */

/** @param {Trend} trend */
const linesOf = ({ ready, inUse, waiting }) => [
  { label: 'Ready', tone: 'ready', values: ready },
  { label: 'In use', tone: 'accent', values: inUse },
  { label: 'Matches waiting', tone: 'warn', values: waiting },
];

/** @param {Totals['attention'][number]} concern */
function concernOf({ kind, id, message }) {
  if (kind === 'store' || kind === 'config' || kind === 'webhooks') return message;
  const view = kind === 'tickets' ? 'matchmaking' : kind;
  const address = addressOf(view, kind === 'servers' ? { trouble: id } : { open: id });
  return html`<a href=${address}>${message}</a>`;
}

export function Overview() {
  /** @type {{data?: Totals, refusal?: Error}} */
  const { data, refusal } = usePoll(appPath('overview'));
  /** @type {Trends | undefined} */
  const trends = usePoll(appPath('trends'), 5000).data;
  if (!data) return html`<${LoadingOrError} refusal=${refusal} />`;
  return html`
    <div class="tiles">
      <${Tile} label="Ready" tone="ready" value=${data.ready} href=${addressOf('servers', { state: 'ready' })} />
      <${Tile} label="In use" tone="accent" value=${data.inUse} href=${addressOf('matches', { outcome: 'running' })} />
      <${Tile} label="Players" value=${data.players} href=${addressOf('servers')} />
      <${Tile} label="Queued tickets" value=${data.queuedTickets} href=${addressOf('matchmaking')} />
    </div>
    <section class="card attention">
      <h2>Needs attention</h2>
      ${
        data.attention.length === 0
          ? html`<p class="quiet">Nothing does.</p>`
          : html`<ul>${data.attention.map((concern) => html`<li key=${concern.message}>${concernOf(concern)}</li>`)}</ul>`
      }
    </section>
    ${
      trends &&
      html`<section class="card">
      <h2>The last hour</h2>
      <${Plot} title="All servers" height=${180} times=${trends.times} lines=${linesOf(trends.total)} />
      <div class="groups">${
        trends.groups.length > 1 &&
        trends.groups.map((group) => {
          const title = `${group.deployment ?? 'No deployment'}${group.location ? ` in ${group.location}` : ''}`;
          return html`<${Plot} key=${title} title=${title} times=${trends.times} lines=${linesOf(group)} />`;
        })
      }</div>
    </section>`
    }`;
}
