// Where a backend or a client that was written for PingCore's Discovery depends on a detail.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, capacities, startDiscovery, startMember, times } from '../support/fleet.js';
import { until } from '../support/processes.js';

const JOINABLE = `${APP}/servers/gs-1/joinable-session`;

test('a backend names a joinable session as it likes, and hears that name back with each backfill\'s roster', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: capacities(8) });
  const record = { sessionId: 'match-83a1', openSeats: 2, sessionSize: 4 };
  assert.equal((await discovery.ok('POST', JOINABLE, record)).allocatable, false);
  await discovery.allocate();
  const published = await discovery.ok('POST', JOINABLE, record);
  assert.deepEqual([published.sessionId, published.allocatable], ['match-83a1', true]);

  const ticket = await discovery.matched(await discovery.ticket({ sessionSize: 4, joinInProgress: true, playerId: 'ann' }));
  const { record: live, backfills: [backfill] } = await discovery.ok('GET', JOINABLE);
  assert.deepEqual([ticket.backfill, live.sessionId, backfill.sessionId], [true, 'match-83a1', 'match-83a1']);
  assert.deepEqual([backfill.roster.map((one) => one.playerId), backfill.expiresAt - backfill.matchedAt], [['ann'], 60_000]);

  await agent.counter('players', { count: 3 });
  await until(async () => (await discovery.server('gs-1')).players === 3);
  const { body } = await discovery.call('POST', JOINABLE, { openSeats: 6 });
  assert.deepEqual([body.reason, body.openSeats, body.freeCapacity, body.counter], ['seats_exceed_capacity', 6, 5, { name: 'players', count: 3, capacity: 8 }]);
  await discovery.ok('DELETE', `${APP}/servers/nobody/joinable-session`);
});

async function twoVersions(t) {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery, { id: 'ten', args: ['--meta', 'ver=1.10'] });
  const one = await startMember(t, discovery, { id: 'one', config: capacities(2), args: ['--meta', 'ver=1.1'] });
  discovery.quickJoin = async (filters) => (await discovery.call('POST', `${APP}/quick-join`, { filters })).body;
  return [discovery, one];
}

test('equality is of text, and order is of numbers', async (t) => {
  const [discovery] = await twoVersions(t);
  for (const [query, ids] of [['meta.ver=1.1', ['one']], ['meta.ver[ne]=1.1', ['ten']], ['meta.ver[in]=1.10,7', ['ten']], ['meta.ver[ge]=1.1', ['one', 'ten']]]) {
    assert.deepEqual(await discovery.listed(query), ids, query);
  }
  const seats = await times(3, () => discovery.quickJoin({ ver: '1.1' }));
  assert.deepEqual(seats.map((one) => one.serverId ?? one.reason).sort(), ['no_seats', 'one', 'one']);
});

test('quick-join takes `in` as one string, and hasSlots=false keeps only full servers', async (t) => {
  const [discovery, one] = await twoVersions(t);
  assert.equal((await discovery.quickJoin({ ver: { in: '0.9,1.10' } })).serverId, 'ten');
  await one.ok('POST', '/ready');
  await one.counter('players', { count: 2 });
  await until(async () => (await discovery.server('one')).players === 2);
  assert.deepEqual([await discovery.listed('hasSlots=false'), await discovery.listed('hasSlots=true')], [['one'], ['ten']]);
});

test('the list ignores what it does not know, with a warning', async (t) => {
  const [discovery] = await twoVersions(t);
  for (const [query, warning] of [
    ['meta.ver[like]=9', /unknown operator/], ['sort=ping', /^sort must be/], ['latency.eu=soon', /^latency.eu must be/],
    ['maxLatencyMs=5', /needs latency/], ['sort=latency', /needs latency/], ['hasSlot=true', /"hasSlots"/],
  ]) {
    const { totalServers, warnings } = await discovery.ok('GET', `${APP}/servers?${query}`);
    assert.deepEqual([totalServers, warning.test(warnings)], [2, true], query);
  }
});

test('a hold\'s id and a quick-join\'s key replay after the hold has run out', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  const hold = () => times(2, (index) => (index === 0
    ? discovery.ok('POST', `${APP}/servers/gs-1/reservations`, { reservationId: 'r1', ttlSeconds: 5 })
    : discovery.ok('POST', `${APP}/quick-join`, { idempotencyKey: 'k', ttlSeconds: 5 })));
  const holds = async () => (await discovery.ok('GET', `${APP}/servers/gs-1`)).status.holds.length;
  const first = await hold();
  await until(async () => (await holds()) === 0 && Date.now() > first[1].expiresAt + 1000);
  assert.deepEqual(await hold(), first.map((one) => ({ ...one, replayed: true, expiresIn: 0 })));
  assert.equal(await holds(), 0);
});

test('/health, desired-capacity and the rate limit have the fields that clients read', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  const { degraded, agent, probes, playerAuth } = await discovery.ok('GET', '/health');
  assert.deepEqual([degraded, agent, probes, playerAuth], [[], { connections: 1 }, { pending: 0 }, { anonymousAvailable: false, signedAvailable: true }]);
  assert.equal((await discovery.ok('PUT', `${APP}/desired-capacity`, { desiredReadyServers: 2 })).expiresIn, 600);
  const { headers } = await discovery.call('GET', `${APP}/servers`, undefined, null);
  assert.deepEqual(['limit', 'remaining', 'reset', 'policy'].map((name) => headers.get(`ratelimit-${name}`)), ['1000', '999', '1', '1000;w=5']);
});
