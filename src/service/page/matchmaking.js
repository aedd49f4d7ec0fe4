// Queues, why their tickets wait, and how long the last matches took to make.

import { appPath, queryOf } from './api.js';
import { dateOf, duration } from './format.js';
import { usePoll } from './live.js';
import { html, LoadingOrError, table } from './parts.js';
import { addressOf, addressParams, addressWith } from './place.js';

/** @import {Matchmade, Queues, Tickets} from './shapes.js' */

export function Matchmaking() {
  const { queue: chosen } = addressParams();
  /** @type {{data?: Queues, refusal?: Error}} */
  const { data, refusal } = usePoll(appPath('matchmaking', 'queues'));
  /** @type {Tickets | undefined} */
  const waiting = usePoll(`${appPath('matchmaking', 'tickets')}?${queryOf({ queue: chosen, limit: 25 })}`).data;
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
          Queue: ({ queue }) => html`<a class="opener" href=${addressWith({ queue })}>${queue}</a>`,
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
      <div class="bar"><h2>The oldest tickets${chosen && ` of ${chosen}`}</h2>${chosen && html`<a class="button" href=${addressWith({ queue: '' })}>Of all queues</a>`}</div>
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
        'None waits.',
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
