// Queues, why their tickets wait, and how long the last matches took to make.

import { appPath, queryOf } from './api.js';
import { dateOf, duration } from './format.js';
import { usePoll } from './live.js';
import { html, ifPageIsEmpty, LoadingOrError, Pager, table } from './parts.js';
import { addressOf, addressParams, addressWith } from './place.js';

/** @import {Matchmade, Queues, Tickets} from './shapes.js' */

const PAGE_SIZE = 25;

export function Matchmaking() {
  const { queue: chosen } = addressParams();
  const offset = Number(addressParams().offset ?? 0);
  /** @type {{data?: Queues, refusal?: Error}} */
  const { data, refusal } = usePoll(appPath('matchmaking', 'queues'));
  /** @type {Tickets | undefined} */
  const waiting = usePoll(
    `${appPath('matchmaking', 'tickets')}?${queryOf({ queue: chosen, offset, limit: PAGE_SIZE })}`,
  ).data;
  /** @type {Matchmade | undefined} */
  const made = usePoll(`${appPath('matchmaking', 'matches')}?limit=15`, 3000).data;
  if (!data) return html`<${LoadingOrError} refusal=${refusal} />`;
  return html`
    <section class="card">
      <h2>Queues</h2>
      ${table(
        data.queues,
        ({ queue }) => queue,
        {
          Queue: ({ queue }) => html`<a class="opener" href=${addressWith({ queue, offset: 0 })}>${queue}</a>`,
          Tickets: ({ queuedTickets }) => queuedTickets.toLocaleString(),
          'Longest wait': ({ queuedTickets, oldestWaitSeconds }) =>
            queuedTickets > 0 ? duration(1000 * oldestWaitSeconds) : '–',
          'Open seats': ({ openSeats, joinableSessions }) =>
            joinableSessions > 0 ? `${openSeats}, in ${joinableSessions} running` : '–',
        },
        'No ticket is queued, and no match offers seats.',
      )}
    </section>
    ${
      waiting &&
      html`<section class="card">
      <div class="bar"><h2>Tickets${chosen && ` of ${chosen}`}, oldest first</h2>${chosen && html`<a class="button" href=${addressWith({ queue: '', offset: 0 })}>Of all queues</a>`}
        <${Pager} offset=${offset} step=${PAGE_SIZE} total=${waiting.totalQueuedTickets} /></div>
      ${table(
        waiting.tickets,
        ({ ticketId }) => ticketId,
        {
          Ticket: ({ ticketId }) => ticketId,
          Queue: ({ queue }) => queue,
          Players: ({ partySize, sessionSize }) => `${partySize} of ${sessionSize}`,
          Waited: ({ waitSeconds }) => duration(1000 * waitSeconds),
          Why: ({ waitingFor }) => waitingFor?.message,
        },
        ifPageIsEmpty(offset, waiting.totalQueuedTickets, 'None waits.'),
      )}
    </section>`
    }
    ${
      made &&
      html`<section class="card">
      <h2>Just made</h2>
      ${table(
        made.matches,
        ({ allocationId }) => allocationId,
        {
          When: ({ matchedAt, allocationId, backfill }) =>
            backfill
              ? dateOf(matchedAt)
              : html`<a class="opener" href=${addressOf('matches', { open: allocationId })}>${dateOf(matchedAt)}</a>`,
          Queue: ({ queue }) => queue,
          Players: ({ players, backfill }) => `${players}${backfill ? ', into a running match' : ''}`,
          'Longest wait': ({ maxWaitSeconds }) => duration(1000 * maxWaitSeconds),
        },
        'The matchmaker has made no match in the last 24 hours.',
      )}
    </section>`
    }`;
}
