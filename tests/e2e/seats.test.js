// Holds, the server list, joinable sessions and tickets. It runs on each store.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, capacities, sha256, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { fakeAgent, statusWith } from '../support/peers.js';
import { until } from '../support/processes.js';

const SERVER = `${APP}/servers/gs-1`;
const TICKETS = `${APP}/tickets`;

async function inSession(t, discovery, options) {
  const agent = await startMember(t, discovery, options);
  await agent.ok('POST', '/allocate');
  agent.session = (await agent.sessions())[0].allocationId;
  agent.offer = (record) => agent.ok('POST', `/v1/sessions/${agent.session}/joinable`, record);
  agent.backfills = async () => (await agent.ok('GET', '/v1/backfills')).backfills;
  agent.record = async () => (await discovery.ok('GET', `${APP}/servers/${agent.id}/joinable-session`)).record;
  await discovery.sees(agent.id, 'in_session');
  return agent;
}

test('holds on a server with four seats', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: capacities(4) });
  const reserve = (body) => discovery.call('POST', `${SERVER}/reservations`, body);
  const body = { reservationId: 'r 1', seats: 2, playerIds: ['ann', 'bo'], context: { team: 1 } };
  const hold = (await reserve(body)).body;

  await t.test('a new hold is pending for 60 s', () => {
    assert.deepEqual([hold.status, hold.port, hold.expiresIn, hold.replayed], ['pending', 7777, 60, false]);
  });

  await t.test('the game can read a hold by the time that its caller hears', async () => {
    const { expiresAt, ...read } = await agent.ok('GET', '/pingcore/reservations/r%201');
    assert.deepEqual(read, { ...body, serverId: 'gs-1', ownerKind: 'backend', ownerPlayerId: null });
    assert.ok(Math.abs(expiresAt - hold.expiresAt) < 5000);
  });

  await t.test('the same id replays the hold', async () => {
    assert.equal((await reserve(body)).body.replayed, true);
  });

  await t.test('a backend reads a hold by its id', async () => {
    assert.deepEqual((await discovery.ok('GET', `${APP}/reservations/r%201`)).playerIds, ['ann', 'bo']);
  });

  await t.test('a hold for more seats than are left gets no_seats, with how many there are', async () => {
    const { status, body: refusal } = await reserve({ seats: 3 });
    assert.deepEqual([status, refusal.reason, refusal.available], [409, 'no_seats', 2]);
  });

  let brief;
  await t.test('the game lists every hold', async () => {
    brief = (await reserve({ ttlSeconds: 5 })).body.reservationId;
    assert.deepEqual(
      (await agent.ok('GET', '/pingcore/reservations')).reservations.map((one) => [one.reservationId, one.playerIds]),
      [
        [brief, null],
        ['r 1', ['ann', 'bo']],
      ],
    );
  });

  await t.test('a released hold is gone for the game and the backend, and an unknown one releases too', async () => {
    for (const id of ['r%201', 'unknown']) {
      assert.equal((await discovery.ok('DELETE', `${APP}/reservations/${id}`)).released, true);
    }
    assert.equal((await agent.call('GET', '/pingcore/reservations/r%201')).status, 404);
    assert.equal((await discovery.call('GET', `${APP}/reservations/r%201`)).status, 404);
  });

  await t.test('a hold that nobody uses expires', async () => {
    await until(async () => (await agent.call('GET', `/pingcore/reservations/${brief}`)).status === 404);
  });

  await t.test('a bad field is named', async () => {
    for (const bad of [
      { seats: -1 },
      { seats: 101 },
      { ttlSeconds: 4 },
      { playerIds: ['a', 'b'] },
      { reservationId: 'ż' },
    ]) {
      assert.match((await reserve(bad)).body.message, new RegExp(`^${Object.keys(bad)[0]} `));
    }
  });

  await t.test('a retiring or unknown server takes no hold, and no quick-join', async () => {
    await discovery.ok('POST', `${SERVER}/retire`);
    for (const id of ['gs-1', 'unknown']) {
      assert.equal((await discovery.call('POST', `${APP}/servers/${id}/reservations`, {})).status, 404);
    }
    assert.equal((await discovery.call('POST', `${APP}/quick-join`, {})).body.reason, 'no_seats');
  });
});

test('racing holds, quick-joins and backfills take exactly the seats that there are', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await inSession(t, discovery, { config: capacities(20) });
  await agent.counter('players', { count: 3 });
  await agent.offer({ openSeats: 17 });
  await until(agent.record);
  const answers = await times(60, (index) =>
    discovery.call('POST', [`${SERVER}/reservations`, `${APP}/quick-join`, TICKETS][index % 3], {
      sessionSize: 100,
      joinInProgress: true,
    }),
  );
  const held = answers.filter((answer) => answer.body.reservationId).length;
  const backfilled = async () => (await agent.backfills()).reduce((sum, one) => sum + one.claims.players, 0);
  await until(async () => held + (await backfilled()) >= 17);
  assert.equal((await discovery.call('POST', `${SERVER}/reservations`, {})).status, 409);
  assert.deepEqual(
    [(await agent.ok('GET', '/pingcore/reservations')).reservations.length, await backfilled()],
    [held, 17 - held],
  );
});

test('quick-join among three servers', async (t) => {
  const discovery = await startDiscovery(t);
  for (const [id, location, count] of [
    ['near', 'eu', 1],
    ['nearly', 'uk', 6],
    ['far', 'us', 7],
  ]) {
    const agent = await startMember(t, discovery, {
      id,
      config: capacities(8),
      args: ['--location', location, '--meta', `xp=${count}`],
    });
    await agent.ok('POST', '/ready');
    await agent.counter('players', { count });
    await until(async () => (await discovery.server(id)).players === count);
  }
  const join = (body) => discovery.call('POST', `${APP}/quick-join`, { latency: { eu: 26, uk: 49, us: 50 }, ...body });
  const first = (await join({ idempotencyKey: 'k' })).body;

  await t.test('takes the fullest of those within one 25 ms step of the nearest', () => {
    assert.equal(first.serverId, 'nearly');
  });

  await t.test('replays its hold for the same key', async () => {
    assert.equal((await join({ idempotencyKey: 'k' })).body.reservationId, first.reservationId);
    await discovery.ok('GET', `${APP}/reservations/${first.reservationId}`);
  });

  await t.test('passes over a server that the party does not fit', async () => {
    assert.equal((await join({ seats: 2 })).body.serverId, 'near');
  });

  await t.test('goes to a far server for a filter, unless maxLatencyMs forbids it', async () => {
    assert.equal((await join({ filters: { xp: { gt: 6 } }, maxLatencyMs: 49 })).body.reason, 'no_seats');
    assert.equal((await join({ filters: { xp: { gt: 6 } } })).body.serverId, 'far');
  });
});

test('the public list of three ready servers and a draining one', async (t) => {
  const locations = [
    { id: 'us', name: 'America', pingUrl: 'https://us.example.com/ping' },
    { id: 'eu', enabled: false },
  ];
  const discovery = await startDiscovery(t, {
    config: {
      apps: [{ publicId: 'dev', publicList: true, tokens: [{ sha256: sha256(TOKEN), scopes: ['agent', 'allocate'] }] }],
      locations,
    },
  });
  for (const [id, name, count, version, meta, state] of [
    ['a', 'Zebra Den', 2, '1', { mode: 'CTF', xp: '9', location: 'eu' }],
    ['b', 'alpha', 8, '1', { mode: 'dm', xp: '10', location: 'us' }],
    ['c', 'Beta den', 2, '2', { xp: 'high' }],
    ['d', 'hidden', 1, '1', {}, 'draining'],
  ]) {
    await fakeAgent(t, discovery, {
      id,
      server: { name, version },
      status: statusWith({ meta, state: state ?? 'ready', counters: { players: { count, capacity: 8 } } }),
    });
  }
  const list = (query) => discovery.call('GET', `${APP}/servers?${query}`, undefined, null);

  await t.test('each filter, sort and page gives its servers, and never the draining one', async () => {
    for (const [query, ids] of Object.entries({
      'unknown=1': 'bac',
      'sort=players': 'acb',
      'sort=name': 'bca',
      'sort=-name': 'acb',
      'sort=meta.xp': 'abc',
      'sort=-meta.mode': 'bac',
      'limit=1&offset=1': 'a',
      'limit=0': 'b',
      'offset=9': '',
      'search=DEN': 'ac',
      'version=1': 'ba',
      'hasSlots=true': 'ac',
      'meta.mode=ctf': 'a',
      'meta.mode[ne]=ctf': 'bc',
      'meta.xp[gt]=9': 'b',
      'meta.xp%5Bge%5D=9': 'ba',
      'meta.xp[lt]=10': 'a',
      'meta.xp[le]=10&meta.mode=dm': 'b',
      'meta.xp[gt]=a': '',
      'meta.xp[contains]=IG': 'c',
      'meta.mode[in]=dm,ctf': 'ba',
      'latency.eu=80&latency.us=20&sort=latency': 'bac',
      'latency.eu=80&latency.us=20&maxLatencyMs=50': 'b',
    })) {
      assert.equal((await list(query)).body.servers.map((server) => server.serverId).join(''), ids, query);
    }
  });

  await t.test('a limit that is too large is capped, in an answer that any origin may read', async () => {
    const {
      headers,
      body: { servers, ...page },
    } = await list('limit=9999&offset=2');
    assert.deepEqual(
      [headers.get('access-control-allow-origin'), page],
      ['*', { error: false, totalServers: 3, returned: 1, limit: 500, offset: 2 }],
    );
  });

  await t.test('a bad parameter is named', async () => {
    for (const query of ['limit=x', 'hasSlots=maybe']) {
      assert.ok((await list(query)).body.message.startsWith(query.split('=')[0]), query);
    }
  });

  await t.test('the locations are listed without a token', async () => {
    assert.deepEqual(
      (await discovery.ok('GET', '/v1/locations', undefined, null)).locations.map((one) => [one.id, one.enabled]),
      [
        ['eu', false],
        ['us', true],
      ],
    );
  });
});

test('two tickets that fill a session of three', async (t) => {
  const discovery = await startDiscovery(t);
  const [, agent] = await times(2, (index) =>
    startMember(t, discovery, { id: `gs-${index}`, args: ['--location', ['eu', 'us'][index]] }),
  );
  const body = {
    ticketId: 't1',
    sessionSize: 3,
    queue: 'ranked',
    partySize: 2,
    playerId: 'ann',
    attributes: { skill: 5 },
    context: { a: 1 },
    latency: { eu: 10, us: 60 },
  };
  const first = await discovery.ok('POST', TICKETS, body);

  await t.test('the first is queued', () => {
    assert.deepEqual([first.status, first.expiresIn, first.allocationId, first.backfill], ['queued', 300, null, false]);
  });

  await t.test('sending the first again replays it', async () => {
    assert.equal((await discovery.ok('POST', TICKETS, body)).createdAt, first.createdAt);
  });

  let match;
  let second;
  await t.test('with the second, they match where the worst latency is least', async () => {
    second = await discovery.ok('POST', TICKETS, { sessionSize: 3, queue: 'ranked', latency: { eu: 90, us: 20 } });

    match = await discovery.matched(first);
    assert.deepEqual(
      [match.serverId, match.location, match.port, (await discovery.matched(second)).allocationId],
      ['gs-1', 'us', 7777, match.allocationId],
    );
  });

  await t.test('the game gets their roster', async () => {
    const [session] = await agent.sessions();
    assert.deepEqual([session.allocationId, session.claims], [match.allocationId, { sessions: 1 }]);
    assert.deepEqual(session.context, {
      matchmaker: true,
      queue: 'ranked',
      sessionSize: 3,
      players: 3,
      relaxed: false,
      backfill: false,
      location: 'us',
      roster: [
        { ticketId: 't1', partySize: 2, playerId: 'ann', attributes: { skill: 5 }, context: { a: 1 } },
        { ticketId: second.ticketId, partySize: 1, playerId: null, attributes: null, context: null },
      ],
    });
  });

  await t.test('a matched ticket cannot be cancelled', async () => {
    assert.equal((await discovery.call('DELETE', `${TICKETS}/t1`)).status, 409);
  });
});

test('tickets that match only after waiting', async (t) => {
  const discovery = await startDiscovery(t);
  const relaxed = await discovery.ok('POST', TICKETS, { sessionSize: 8, minSessionSize: 1, relaxAfterSeconds: 1 });
  const rules = { context: { maxDifference: 0, widenPerSecond: 10 } };
  const [widened] = await times(2, (index) =>
    discovery.ok('POST', TICKETS, { sessionSize: 2, attributes: { context: index * 10 }, rules }),
  );

  await t.test('ask for a server each, once a size has relaxed and a window has widened', async () => {
    await until(async () => (await discovery.state()).desiredReadyServers === 2);
  });

  await t.test('are matched when servers come, and ask for none any more', async () => {
    await times(2, (index) =>
      fakeAgent(t, discovery, { id: `gs-${index}` }).then(async (agent) => {
        const request = await agent.next('allocate');
        assert.equal(request.context.relaxed, request.context.sessionSize === 8);
        agent.report(statusWith({ state: 'in_session', counters: {} }));
        agent.reply(request);
      }),
    );
    for (const ticket of [relaxed, widened]) await discovery.matched(ticket);
    await until(async () => (await discovery.state()).desiredReadyServers === 0);
  });
});

test("a desired capacity that a backend sets shows in the fleet's state", async (t) => {
  const discovery = await startDiscovery(t);
  assert.equal(
    (await discovery.ok('PUT', `${APP}/desired-capacity`, { desiredReadyServers: 5 })).desiredReadyServers,
    5,
  );
  assert.equal((await discovery.state()).desiredReadyServers, 5);
});

test('a ticket that is cancelled as it is matched is one or the other', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: capacities(16, 200) });
  const outcomes = await times(100, async (index) => {
    const path = `${TICKETS}/t${index}`;
    const cancelUntilNot = (unwanted) =>
      until(async () => {
        const { status } = await discovery.call('DELETE', path);
        return status !== unwanted && status;
      });
    let [, cancel] = await Promise.all([
      discovery.ok('POST', TICKETS, { ticketId: `t${index}`, sessionSize: 1 }),
      cancelUntilNot(404),
    ]);
    // On a slow machine the match can stay undecided for 5 s, and the caller asks again.
    if (cancel === 503) cancel = await cancelUntilNot(503);
    assert.ok([200, 409].includes(cancel), `${path}: ${cancel}`);
    assert.equal((await discovery.call('GET', path)).status, cancel === 200 ? 404 : 200);
    return cancel;
  });
  const rostered = (await agent.sessions()).map((session) => session.context.roster[0].ticketId);
  assert.deepEqual(rostered.sort(), outcomes.flatMap((status, index) => (status === 409 ? [`t${index}`] : [])).sort());
});

test('a bad ticket gets its reason', async (t) => {
  const discovery = await startDiscovery(t);
  const entries = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, 1]));
  for (const [reason, body] of Object.entries({
    party_too_large: { partySize: 5 },
    relaxation_incomplete: { minSessionSize: 2 },
    min_session_too_large: { minSessionSize: 5, relaxAfterSeconds: 1 },
    min_session_below_party: { partySize: 3, minSessionSize: 2, relaxAfterSeconds: 1 },
    relax_after_too_long: { minSessionSize: 2, relaxAfterSeconds: 300 },
    rule_without_attribute: { rules: { skill: { maxDifference: 1 } } },
    too_many_attributes: { attributes: entries(9) },
    too_many_latency_entries: { latency: entries(33) },
    max_latency_without_map: { maxLatencyMs: 50 },
    no_location_within_ceiling: { latency: { eu: 51 }, maxLatencyMs: 50 },
    context_too_large: { sessionSize: 1000, context: { big: 'x'.repeat(300) } },
    undefined: { sessionSize: null },
  })) {
    const refused = await discovery.call('POST', TICKETS, { sessionSize: 4, ...body });
    assert.deepEqual([refused.status, String(refused.body.reason)], [400, reason]);
  }
});

test('a running session that offers three seats', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await inSession(t, discovery, { args: ['--location', 'eu'] });
  await startMember(t, discovery, { id: 'idle' });
  await agent.offer({ queue: 'ranked', openSeats: 3, sessionSize: 2, attributes: { skill: 10 } });
  await until(agent.record);
  const join = (body) =>
    discovery.ok('POST', TICKETS, { queue: 'ranked', sessionSize: 2, joinInProgress: true, ...body });
  const tooGood = await join({ attributes: { skill: 50 }, rules: { skill: { maxDifference: 5 } } });
  const joined = await discovery.matched(await join({ partySize: 2, ticketId: 'pair' }));

  await t.test('takes a party as a backfill, ahead of an idle server', () => {
    assert.deepEqual(
      [joined.serverId, joined.backfill],
      ['gs-1', true],
      'ahead of the new match that it could have had',
    );
  });

  const [{ deliveredAt, context, ...backfill }] = await agent.backfills();

  await t.test('gives the game the backfill, with its context', async () => {
    assert.deepEqual(backfill, { allocationId: joined.allocationId, sessionId: agent.session, claims: { players: 2 } });
    assert.deepEqual(
      { ...context, roster: context.roster.length },
      {
        matchmaker: true,
        backfill: true,
        queue: 'ranked',
        sessionSize: 2,
        players: 2,
        location: 'eu',
        sessionId: agent.session,
        roster: 1,
      },
    );
  });

  await t.test('shows the backfill in the annotations, and counts no new session', async () => {
    const {
      object_meta: { annotations },
      status,
    } = await agent.view();
    assert.deepEqual(
      [
        annotations['pingcore.io/allocation-id'],
        annotations['pingcore.io/backfill-id'],
        status.counters.sessions.count,
      ],
      [agent.session, joined.allocationId, '1'],
    );
    assert.deepEqual(JSON.parse(annotations['pingcore.io/backfill-context']), context);
  });

  await t.test('has fewer seats open after the backfill', async () => {
    const record = await agent.record();
    assert.deepEqual([record.openSeats, record.effectiveOpenSeats, record.publisher], [3, 1, 'agent']);
  });

  await t.test('ends one backfill without ending another', async () => {
    const second = await discovery.matched(await join({}));
    await agent.ok('POST', `/v1/sessions/${joined.allocationId}/ended`);
    assert.deepEqual(
      (await agent.backfills()).map((one) => one.allocationId),
      [second.allocationId],
    );
  });

  await t.test('ends its backfills and its offer when it ends', async () => {
    await agent.ok('POST', `/v1/sessions/${agent.session}/ended`);
    assert.deepEqual([await agent.backfills(), (await agent.view()).object_meta.annotations], [[], {}]);
    await until(async () => (await agent.record()) === null);
  });

  await t.test('has left the ticket that its rules do not admit in the queue', async () => {
    assert.equal((await discovery.ok('DELETE', `${TICKETS}/${tooGood.ticketId}`)).cancelled, true);
  });
});

test('a joinable record for a server with four seats', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await inSession(t, discovery, { config: capacities(4) });
  const path = `${SERVER}/joinable-session`;

  await t.test('is refused when a backend offers five', async () => {
    assert.equal(
      (await discovery.call('POST', path, { openSeats: 5, sessionId: agent.session })).body.reason,
      'seats_exceed_capacity',
    );
  });

  await t.test('is not allocatable for a session that has ended', async () => {
    const { allocationId: ended } = await discovery.allocate({ claims: { players: 1 } });
    await agent.ok('POST', `/v1/sessions/${ended}/ended`);
    assert.equal((await discovery.ok('POST', path, { openSeats: 2, sessionId: ended })).allocatable, false);
  });

  await t.test('is allocatable for a session that runs', async () => {
    assert.equal((await discovery.ok('POST', path, { openSeats: 2, sessionId: agent.session })).allocatable, true);
  });

  await t.test("stays when the game offers five, or withdraws another session's", async () => {
    await agent.offer({ openSeats: 5 });
    await agent.said(/not live: it offers 5 seats/);
    await agent.ok('DELETE', '/v1/sessions/another/joinable');
    assert.deepEqual([(await agent.record()).openSeats, (await agent.record()).publisher], [2, 'backend']);
  });

  await t.test('is gone when the backend withdraws it', async () => {
    assert.equal((await discovery.ok('DELETE', path)).withdrawn, true);
    assert.equal(await agent.record(), null);
  });
});
