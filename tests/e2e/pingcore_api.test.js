// Where a backend or a client that was written for PingCore's Discovery depends on a detail.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, capacities, startDiscovery, startMember, times } from '../support/fleet.js';
import { fakeAgent, statusWith } from '../support/peers.js';
import { startPublic, statusAndReason } from '../support/players.js';
import { until } from '../support/processes.js';

const JOINABLE = `${APP}/servers/gs-1/joinable-session`;

test('a joinable session that a backend names as it likes', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: capacities(8) });
  const record = { sessionId: 'match-83a1', openSeats: 2, sessionSize: 4 };

  await t.test('is allocatable only once its server has a match', async () => {
    assert.equal((await discovery.ok('POST', JOINABLE, record)).allocatable, false);
    await discovery.allocate();
    const published = await discovery.ok('POST', JOINABLE, record);
    assert.deepEqual([published.sessionId, published.allocatable], ['match-83a1', true]);
  });

  await t.test("gives that name back with each backfill's roster", async () => {
    const ticket = await discovery.matched(
      await discovery.ticket({ sessionSize: 4, joinInProgress: true, playerId: 'ann' }),
    );
    const {
      record: live,
      backfills: [backfill],
    } = await discovery.ok('GET', JOINABLE);
    assert.deepEqual([ticket.backfill, live.sessionId, backfill.sessionId], [true, 'match-83a1', 'match-83a1']);
    assert.deepEqual(
      [backfill.roster.map((one) => one.playerId), backfill.expiresAt - backfill.matchedAt],
      [['ann'], 60_000],
    );
  });

  await t.test('is refused for more seats than are free, with the counter', async () => {
    await agent.counter('players', { count: 3 });
    await until(async () => (await discovery.server('gs-1')).players === 3);
    const { body } = await discovery.call('POST', JOINABLE, { openSeats: 6 });
    assert.deepEqual(
      [body.reason, body.openSeats, body.freeCapacity, body.counter],
      ['seats_exceed_capacity', 6, 5, { name: 'players', count: 3, capacity: 8 }],
    );
  });

  await t.test('can be withdrawn from an unknown server', async () => {
    await discovery.ok('DELETE', `${APP}/servers/nobody/joinable-session`);
  });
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
  for (const [query, ids] of [
    ['meta.ver=1.1', ['one']],
    ['meta.ver[in]=1.10,7', ['ten']],
    ['meta.ver[ge]=1.1', ['one', 'ten']],
  ]) {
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
  assert.deepEqual(
    [await discovery.listed('hasSlots=false'), await discovery.listed('hasSlots=true')],
    [['one'], ['ten']],
  );
});

test('the list ignores what it does not know, with a warning', async (t) => {
  const [discovery] = await twoVersions(t);
  for (const [query, warning] of [
    ['meta.ver[like]=9', /unknown operator/],
    ['sort=ping', /^sort must be/],
    ['latency.eu=soon', /^latency.eu must be/],
    ['maxLatencyMs=5', /needs latency/],
    ['sort=latency', /needs latency/],
    ['hasSlot=true', /"hasSlots"/],
  ]) {
    const { totalServers, warnings } = await discovery.ok('GET', `${APP}/servers?${query}`);
    assert.deepEqual([totalServers, warning.test(warnings)], [2, true], query);
  }
});

test("a hold's id and a quick-join's key replay after the hold has run out", async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  const hold = () =>
    times(2, (index) =>
      index === 0
        ? discovery.ok('POST', `${APP}/servers/gs-1/reservations`, { reservationId: 'r1', ttlSeconds: 5 })
        : discovery.ok('POST', `${APP}/quick-join`, { idempotencyKey: 'k', ttlSeconds: 5 }),
    );
  const holds = async () => (await discovery.ok('GET', `${APP}/servers/gs-1`)).status.holds.length;
  const first = await hold();
  await until(async () => (await holds()) === 0 && Date.now() > first[1].expiresAt + 1000);
  assert.deepEqual(
    await hold(),
    first.map((one) => ({ ...one, replayed: true, expiresIn: 0 })),
  );
  assert.equal(await holds(), 0);
});

test('/health, desired-capacity and the rate limit have the fields that clients read', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  const { degraded, agent, probes, playerAuth } = await discovery.ok('GET', '/health');
  assert.deepEqual(
    [degraded, agent, probes, playerAuth],
    [[], { connections: 1 }, { pending: 0 }, { anonymousAvailable: false, signedAvailable: true }],
  );
  assert.equal((await discovery.ok('PUT', `${APP}/desired-capacity`, { desiredReadyServers: 2 })).expiresIn, 600);
  const { headers } = await discovery.call('GET', `${APP}/servers`, undefined, null);
  assert.deepEqual(
    ['limit', 'remaining', 'reset', 'policy'].map((name) => headers.get(`ratelimit-${name}`)),
    ['1000', '999', '1', '1000;w=5'],
  );
});

test("/health and pendingClaims have the types of PingCore's", async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await fakeAgent(t, discovery);
  const { registry, agentPush } = await discovery.ok('GET', '/health');
  assert.deepEqual([registry.loaded, registry.apps, registry.tokens, registry.syncStale], [true, 1, 1, false]);
  assert.deepEqual(
    [agentPush.healthy, agentPush.preflight, agentPush.subscribed, agentPush.publishFailed],
    [true, 'ok', 1, 0],
  );

  assert.equal((await discovery.server('gs-1')).pendingClaims, null);
  const allocating = discovery.tryAllocate({ claims: { sessions: 1, players: 3 } });
  const request = await agent.next('allocate');
  assert.deepEqual((await discovery.server('gs-1')).pendingClaims, { players: 3, sessions: 1 });
  agent.reply(request);
  await allocating;
});

test('an unknown app is a 404 with no reason, whoever asks', async (t) => {
  const discovery = await startDiscovery(t);
  for (const [method, path, token] of [
    ['GET', 'servers', null],
    ['POST', 'player-tokens', null],
    ['POST', 'tickets', 'a.b.c'],
    ['POST', 'allocations'],
  ]) {
    const { status, body } = await discovery.call(method, `/v1/apps/unknown/${path}`, undefined, token);
    assert.deepEqual([status, body], [404, { error: true, message: 'app not found' }], path);
  }
});

test("a game finds its own session's id in a backfill, and a backend's name for it in the context", async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: capacities(8) });
  const { allocationId } = await discovery.allocate();
  await discovery.ok('POST', JOINABLE, { sessionId: 'match-83a1', openSeats: 2 });
  await discovery.matched(await discovery.ticket({ sessionSize: 4, joinInProgress: true }));
  const {
    backfills: [backfill],
  } = await agent.ok('GET', '/v1/backfills');
  assert.deepEqual([backfill.sessionId, backfill.context.sessionId], [allocationId, 'match-83a1']);
});

test('a joinable record that is past a limit has its reason', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  assert.equal(statusAndReason(await discovery.call('POST', JOINABLE, { openSeats: 1001 })), '400 too_many_open_seats');
  assert.equal(
    statusAndReason(await discovery.call('POST', JOINABLE, { openSeats: 1, ttlSeconds: 301 })),
    '400 ttl_too_long',
  );
});

test('quick-join ignores an operator that it does not know, with a warning', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  assert.match(
    (await discovery.ok('POST', `${APP}/quick-join`, { filters: { xp: { near: 6 } } })).warnings[0],
    /^filters\.xp\.near has an unknown operator/,
  );
});

test('a number differs from no other spelling of itself', async (t) => {
  const discovery = await startDiscovery(t);
  await fakeAgent(t, discovery, { status: statusWith({ meta: { wave: '10' } }) });
  assert.deepEqual(
    [await discovery.listed('meta.wave[ne]=10.0'), await discovery.listed('meta.wave[ne]=11')],
    [[], ['gs-1']],
  );
});

test('the list ignores case in any script', async (t) => {
  const discovery = await startDiscovery(t);
  await fakeAgent(t, discovery, {
    server: { name: 'Сервер Caf\u00e9' },
    status: statusWith({ meta: { map: 'ΔΈΛΤΑ' } }),
  });
  for (const [name, value] of [
    ['search', 'сервер'],
    ['search', 'CAFE\u0301'],
    ['meta.map', 'δέλτα'],
    ['meta.map[contains]', 'έλ'],
    ['meta.map[in]', 'x,Δέλτα'],
  ]) {
    assert.deepEqual(await discovery.listed(new URLSearchParams({ [name]: value })), ['gs-1'], value);
  }
});

test('what an engine writes for a field that is unset counts as absent', async (t) => {
  const discovery = await startPublic(t, { heartbeat: {} });
  await startMember(t, discovery);
  const place = { filters: { version: '', meta: {} }, latency: {}, maxLatencyMs: 0, context: {} };
  const ticket = {
    ...place,
    sessionSize: 4,
    ticketId: '',
    queue: '',
    partySize: 0,
    playerId: '',
    playerIds: [],
    teams: 0,
    balanceBy: '',
    minSessionSize: 0,
    relaxAfterSeconds: 0,
    attributes: { mode: '', maps: [] },
    rules: {},
  };

  await t.test('in a ticket, a quick-join and a hold, from a backend or a player', async () => {
    for (const call of [discovery.call, await discovery.player()]) {
      for (const [path, body] of [
        ['tickets', ticket],
        ['quick-join', { ...place, idempotencyKey: '', seats: 0, playerIds: [], ttlSeconds: 0 }],
        ['servers/gs-1/reservations', { reservationId: '', seats: 0, playerIds: [], ttlSeconds: 0, context: '' }],
      ]) {
        const answer = await call('POST', `${APP}/${path}`, body);
        assert.equal(answer.status, 200, answer.text);
      }
    }
  });

  await t.test('in a joinable session', async () => {
    await discovery.ok('POST', JOINABLE, {
      openSeats: 0,
      queue: '',
      sessionId: '',
      sessionSize: 0,
      ttlSeconds: 0,
      attributes: {},
    });
  });

  await t.test('in a heartbeat', async () => {
    assert.equal(
      (await discovery.host().beat({ serverId: '', ip: '', queryPort: 0, version: '', meta: {} })).status,
      200,
    );
  });
});
