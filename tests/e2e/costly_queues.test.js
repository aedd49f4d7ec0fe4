// A queue whose search is costly, beside other tickets. The tests go by the order of matches, and not by a clock.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, capacities, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { connect, httpPost, SANITIZED, until } from '../support/processes.js';

// Parties of one side never play with those of another.
const party = (partySize, side) => ({
  queue: 'costly',
  sessionSize: 64,
  teams: 16,
  partySize,
  attributes: { side },
  rules: { side: { maxDifference: 0 } },
});

test('a ticket is matched before an older match that lies behind a costly search', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery, { config: capacities(64, 2) });
  // These add up to a match in very many ways, none of which fills its teams.
  await times(SANITIZED ? 40 : 60, (index) => discovery.ticket(party(index % 4 === 0 ? 2 : 3, 1)));
  await times(15, () => discovery.ticket(party(4, 2)));

  // On one connection, so that the second follows the first at once.
  const tickets = [
    { ticketId: 'older', ...party(4, 2) },
    { ticketId: 'plain', sessionSize: 1 },
  ];
  const backend = await connect(t, discovery.port);
  backend.write(tickets.map((ticket) => httpPost(`${APP}/tickets`, TOKEN, ticket)).join(''));
  // Under a sanitizer, on a busy machine, the search can outlast the usual wait.
  await until(() => Promise.all(tickets.map(discovery.matched)), 180_000);
  const matched = (await discovery.events('types=ticket.matched')).map((event) => event.data.ticketId);
  assert.deepEqual([matched.length, matched.indexOf('plain')], [17, 0]);
});

test('tickets and allocations that race for the same servers get one each', async (t) => {
  const discovery = await startDiscovery(t);
  const agents = await times(8, (index) => startMember(t, discovery, { id: `gs-${index}`, config: capacities(4) }));
  const grants = await times(8, async (index) =>
    index % 2 === 0 ? discovery.allocate() : discovery.matched(await discovery.ticket({ sessionSize: 1 })),
  );
  assert.deepEqual(
    grants.map((grant) => grant.serverId).sort(),
    agents.map((agent) => agent.id),
  );
});
