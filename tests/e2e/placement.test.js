// Who is sent to which server.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, capacities, devConfig, sha256, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { fakeAgent } from '../support/peers.js';
import { until } from '../support/processes.js';

async function endAll(agent) {
  await agent.ok('POST', '/ready');
  for (const { allocationId } of await agent.sessions()) await agent.ok('POST', `/v1/sessions/${allocationId}/ended`);
}

test('ten matches on three servers, of which one always crashes', async (t) => {
  const discovery = await startDiscovery(t);
  const agents = {};
  for (const id of ['gs0', 'gs1', 'gs2']) agents[id] = await startMember(t, discovery, { id });
  const matches = [];
  while (matches.length < 10) {
    const match = await discovery.allocate();
    matches.push(match);
    if (match.serverId === 'gs0') {
      const starts = agents.gs0.gamePids();
      process.kill(starts.at(-1), 'SIGKILL');
      await agents.gs0.started(starts.length + 1);
    } else {
      await endAll(agents[match.serverId]);
    }
    await discovery.sees(match.serverId, 'ready');
  }
  const [crashed, ...others] = ['gs0', 'gs1', 'gs2'].map((id) => matches.filter((match) => match.serverId === id));

  await t.test('at most two go to that one', () => {
    assert.ok([1, 2].includes(crashed.length), `gs0 got ${crashed.length}`);
  });

  await t.test('the others take turns', () => {
    assert.ok(Math.abs(others[0].length - others[1].length) <= 1, 'the longest idle goes first');
  });

  await t.test('its state says why it is passed over, and names the last match', async () => {
    const { detail, lastExit } = await discovery.server('gs0');
    assert.match(detail, /crashed, so other servers go first/);
    assert.deepEqual(lastExit.allocationIds, [crashed.at(-1).allocationId]);
  });

  await t.test("its log and fleetctl name a crash's match", async () => {
    await agents.gs0.said(`SIGKILL during match ${crashed[0].allocationId}`);
    assert.match(
      (await discovery.ctl('servers', 'gs0')).out,
      new RegExp(`exit +\\d{4}-\\d\\d-\\d\\d.* crashed.*${crashed[0].allocationId}`),
    );
  });
});

test('nobody is matched against themselves', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery);
  const tickets = [];
  for (const playerId of ['ann', 'ann', 'bo']) tickets.push(await discovery.ticket({ sessionSize: 2, playerId }));
  await discovery.matched(tickets[0]);
  assert.deepEqual(
    (await agent.sessions())[0].context.roster.map((one) => one.playerId),
    ['ann', 'bo'],
  );
});

test('a match prefers a server with room for it, and is otherwise made with a warning', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery, { id: 'a-small', config: capacities(8) });
  await startMember(t, discovery, { id: 'b-large', config: capacities(40) });
  const match = async () =>
    discovery.matched((await times(5, () => discovery.ticket({ sessionSize: 40, partySize: 8 })))[0]);
  const [first, second] = [await match(), await match()];
  assert.deepEqual([first.serverId, first.warnings], ['b-large', undefined]);
  assert.deepEqual(
    [second.serverId, second.warnings],
    ['a-small', ['sessionSize is 40, but the players capacity of its server is 8']],
  );
});

test('allocations and tickets go to servers that are not in use first', async (t) => {
  const discovery = await startDiscovery(t);
  for (const id of ['a', 'b', 'c']) await startMember(t, discovery, { id });
  await discovery.ok('POST', `${APP}/servers/a/reservations`, {});
  assert.equal((await discovery.allocate()).serverId, 'b');
  assert.equal((await discovery.matched(await discovery.ticket({ sessionSize: 1 }))).serverId, 'c');
  assert.equal((await discovery.allocate()).serverId, 'a');
});

for (const [what, begin] of [
  ['allocation', (discovery) => discovery.allocate({ private: true })],
  ['ticket', async (discovery) => discovery.matched(await discovery.ticket({ sessionSize: 1, private: true }))],
]) {
  test(`a private ${what} takes its server off the list, and from quick-joins, until it ends`, async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startMember(t, discovery);
    await begin(discovery);
    assert.deepEqual(await discovery.listed(), []);
    assert.equal((await discovery.call('POST', `${APP}/quick-join`, {})).body.reason, 'no_seats');
    await discovery.ok('POST', `${APP}/servers/gs-1/reservations`, {});
    await endAll(agent);
    await until(async () => (await discovery.listed()).length === 1);
    await discovery.ok('POST', `${APP}/quick-join`, {});
  });
}

test('what is ignored is named in warnings, with the nearest that is known', async (t) => {
  const config = {
    apps: [{ publicId: 'dev', tokens: [{ sha256: sha256(TOKEN), scopes: ['agent', 'allocate', 'manage'] }] }],
    locations: [{ id: 'eu-west' }],
  };
  const discovery = await startDiscovery(t, { config });
  await startMember(t, discovery);
  assert.match(
    `${(await discovery.ticket({ sessionSize: 2, maxLatencyMillis: 50 })).warnings}`,
    /^maxLatencyMillis is not a known key; the nearest is "maxLatencyMs"$/,
  );
  assert.match(
    `${(await discovery.ticket({ sessionSize: 3, latency: { 'eu-wset': 5 } })).warnings}`,
    /eu-wset.*"eu-west"/,
  );
  assert.match(
    `${(await discovery.ok('POST', `${APP}/quick-join`, { seatCount: 2 })).warnings}`,
    /^seatCount .*"seats"$/,
  );
  assert.match(
    `${(await discovery.allocate({ selector: {} })).warnings}`,
    /^selector is not a known key; the nearest is "\w+"$/,
  );
  assert.match(
    (await discovery.ctl('ticket', '--size', 4, '--meta', 'location=eu-wset')).err,
    /warning: .*eu-wset.*"eu-west"/,
  );
});

test('no_capacity says', async (t) => {
  const discovery = await startDiscovery(t);
  const refusal = async (body) => {
    const answer = await discovery.tryAllocate(body);
    assert.equal(answer.body.reason, 'no_capacity');
    return answer.body.message;
  };

  await t.test('that no server has joined', async () => {
    assert.match(await refusal(), /no server has joined/);
  });

  await startMember(t, discovery, { args: ['--game-version', '1.4.0'] });

  await t.test('that none has the version, and the nearest', async () => {
    assert.match(
      await refusal({ filters: { version: '1.40' } }),
      /no server has the version "1.40"; the nearest is "1.4.0"/,
    );
  });

  await t.test('that none has the meta', async () => {
    assert.match(await refusal({ filters: { meta: { mode: 'duel' } } }), /no server has the meta mode=duel/);
  });

  await t.test('that none has the counter, and the nearest', async () => {
    assert.match(
      await refusal({ claims: { session: 1 } }),
      /no server has a counter "session"; the nearest is "sessions"/,
    );
  });

  await t.test('that none has the capacity', async () => {
    assert.match(await refusal({ claims: { players: 99 } }), /a players capacity of 99/);
  });

  await t.test('that all that fit are full', async () => {
    await discovery.allocate();
    assert.match(await refusal(), /all that fit are full/);
  });
});

test('every answer that names a server gives all its ports, and its version', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery, { config: capacities(8, 2), args: ['--port', 'voice=7778', '--game-version', '3'] });
  const match = await discovery.allocate();
  for (const { port, ports, version } of [
    match,
    await discovery.ok('GET', `${APP}/allocations/${match.allocationId}`),
    await discovery.matched(await discovery.ticket({ sessionSize: 1 })),
    await discovery.ok('POST', `${APP}/quick-join`, {}),
  ]) {
    assert.deepEqual(
      [port, ports?.map((one) => one.port), ports?.[1].name, version],
      [7777, [7777, 7778], 'voice', '3'],
    );
  }
});

const forwardedFor = (addresses) => ({ 'X-Forwarded-For': addresses });

test("a trusted proxy's X-Forwarded-For gives an agent's address, and each caller a rate limit of its own", async (t) => {
  const discovery = await startDiscovery(t, {
    config: devConfig({ publicList: true }),
    args: ['--trusted-proxy', '127.0.0.0/8', '--trusted-proxy', '10.0.0.1', '--public-rate', 1],
  });
  await fakeAgent(t, discovery, { headers: forwardedFor('192.0.2.66, 203.0.113.7, 10.0.0.1') });
  assert.equal((await discovery.server('gs-1')).ip, '203.0.113.7', 'what the client itself put first is not believed');
  const list = async (address) =>
    (await discovery.call('GET', `${APP}/servers`, undefined, null, forwardedFor(address))).status;
  await until(async () => (await list('203.0.113.8')) === 429);
  assert.equal(await list('203.0.113.9'), 200);
});

test('without --trusted-proxy the header is not believed, and a warning names both flags', async (t) => {
  const discovery = await startDiscovery(t);
  await fakeAgent(t, discovery, { headers: forwardedFor('203.0.113.7') });
  const { ip, detail } = await discovery.server('gs-1');
  assert.equal(ip, '127.0.0.1');
  assert.match(`${detail}`, /--trusted-proxy.*--address/);
  await discovery.process.said(/--address.*--trusted-proxy/);
});
