// POST /gameserverallocation, with real agents.

import assert from 'node:assert/strict';
import net from 'node:net';
import { test } from 'node:test';
import { overRest } from '../support/agones.js';
import { AGONES, APP, TOKEN, startAgent, startDiscovery, startMember, times } from '../support/fleet.js';
import { listen, until } from '../support/processes.js';

const CONFIG = {
  ...AGONES,
  health: { check: 'process' },
  counters: [{ name: 'rooms', capacity: 10 }],
  lists: [{ name: 'players', capacity: 3 }],
};
const withRoom = (gameServerState) => ({ gameServerState, lists: { players: { minAvailable: 1 } } });
const seatRequestFor = (name) => ({
  gameServerSelectors: [withRoom('ALLOCATED'), withRoom('READY')],
  lists: { players: { addValues: [name] } },
});

// `servers` has each one's flags, by its id.
async function startFleet(t, servers, route = (discovery) => discovery) {
  const discovery = await startDiscovery(t);
  const dialled = await route(discovery);
  const fleet = { discovery };
  await Promise.all(
    Object.entries(servers).map(async ([id, args]) => {
      const agent = await startAgent(t, { discovery: dialled, id, config: CONFIG, args: ['--port', 7777, ...args] });
      fleet[id] = { agent, ...(await overRest(t, agent)) };
      await fleet[id].ready();
      await discovery.sees(id, 'ready');
    }),
  );
  fleet.ask = (body, key) =>
    discovery.call('POST', '/gameserverallocation', body, TOKEN, key && { 'Idempotency-Key': key });
  fleet.pick = async (body) => {
    const answer = await fleet.ask(body);
    return answer.body.gameServerName ?? answer.status;
  };
  fleet.free = async (id) => [await fleet[id].ready(), await discovery.sees(id, 'ready')];
  fleet.rooms = async (id, count) => [
    await fleet[id].setCounterCount('rooms', count),
    await until(async () => (await discovery.server(id)).counters.rooms.count === count),
  ];
  return fleet;
}

test('an allocation with metadata and actions', async (t) => {
  const fleet = await startFleet(t, {
    a: ['--address', 'play.example.com', '--meta', 'agones.dev/fleet=ranked', '--meta', 'open=yes', '--location', 'eu'],
  });
  const views = await fleet.a.watch();
  const { body } = await fleet.ask({
    namespace: 'default',
    gameServerSelectors: [{ matchLabels: { 'agones.dev/fleet': 'ranked' } }],
    metadata: { labels: { open: 'no', location: 'us' }, annotations: { map: 'Dust 2' } },
    counters: {
      rooms: { action: 'Increment', amount: '99', capacity: 4 },
      missing: { action: 'Increment', amount: 1 },
    },
    lists: { players: { capacity: '2', addValues: ['ann', 'ann', 'bob', 'cat'], deleteValues: ['ann'] } },
  });
  const labels = { 'agones.dev/fleet': 'ranked', open: 'no', location: 'eu' };
  const view = await until(() => views[1]);
  const annotations = { map: 'Dust 2', 'agones.dev/last-allocated': view.annotations['agones.dev/last-allocated'] };

  await t.test('is answered as Agones answers', () => {
    assert.deepEqual(body, {
      gameServerName: 'a',
      ports: [{ name: 'game', port: 7777 }],
      address: 'play.example.com',
      addresses: [{ type: 'ExternalDNS', address: 'play.example.com' }],
      nodeName: 'play.example.com',
      source: 'local',
      metadata: { labels, annotations },
      counters: { players: { count: '0', capacity: '16' }, rooms: { count: '4', capacity: '4' } },
      lists: { players: { capacity: '2', values: ['bob'] } },
    });
  });

  await t.test('reaches the game with them, in one view', () => {
    assert.deepEqual(
      [view.state, view.labels, view.annotations.map, view.counters.rooms, view.lists],
      ['Allocated', labels, 'Dust 2', [4, 4], { players: [2, ['bob']] }],
    );
  });

  await t.test('puts its server in session', async () => {
    await fleet.discovery.sees('a', 'in_session');
  });
});

test('each kind of filter picks its server, and the first selector that fits wins', async (t) => {
  const fleet = await startFleet(t, { a: ['--meta', 'mode=ctf'], b: ['--meta', 'mode=duel'], c: [] });
  await fleet.b.appendListValue('players', 'ann');
  await fleet.rooms('b', 2);
  await fleet.rooms('c', 9);
  const expression = (operator, values) => ({ matchExpressions: [{ key: 'mode', operator, values }] });
  for (const [wanted, ...gameServerSelectors] of [
    ['b', { matchLabels: { mode: 'duel' } }],
    ['c', { matchLabels: { mode: 'none' } }, expression('DoesNotExist'), {}],
    ['b', expression('In', ['solo', 'duel'])],
    ['c', expression('NotIn', ['duel', 'ctf'])],
    ['a', expression('Exists')],
    ['b', { counters: { rooms: { minCount: 1, maxCount: '5' } } }],
    ['c', { counters: { rooms: { minAvailable: 1, maxAvailable: 1 } } }],
    ['b', { lists: { players: { containsValue: 'ann' } } }],
    ['b', { players: { minAvailable: 2, maxAvailable: 2 } }],
    [429, { counters: { missing: {} } }, { lists: { missing: {} } }, { gameServerState: 1 }],
  ]) {
    assert.equal(await fleet.pick({ gameServerSelectors }), wanted, JSON.stringify(gameServerSelectors));
    if (fleet[wanted]) await fleet.free(wanted);
  }
  assert.equal(
    await fleet.pick({
      preferredGameServerSelectors: [expression('In', ['solo'])],
      requiredGameServerSelector: expression('DoesNotExist'),
      metaPatch: { labels: { old: 'style' } },
    }),
    'c',
  );
  assert.equal((await fleet.c.view()).labels.old, 'style');
});

test('Packed fills the busiest machine, and Distributed follows priorities or chance', async (t) => {
  const fleet = await startFleet(t, {
    a: ['--address', '192.0.2.1'],
    b: ['--address', '192.0.2.2'],
    c: ['--address', '192.0.2.2'],
  });
  await fleet.rooms('a', 9);
  await fleet.rooms('c', 5);
  const priorities = (order) => [{ type: 'Counter', key: 'rooms', order }];
  const picks = async (body, count) => {
    const picked = [];
    while (picked.length < count) picked.push(await fleet.pick(body));
    for (const id of picked) await fleet.free(id);
    return picked.join('');
  };
  assert.equal(await picks({}, 3), 'bca');
  assert.equal(await picks({ priorities: priorities() }, 3), 'cba');
  assert.equal(await picks({ scheduling: 'Distributed', priorities: priorities('Ascending') }, 3), 'acb');
  assert.equal(await picks({ scheduling: 1, priorities: priorities('Descending') }, 3), 'bca');
  const seen = new Set();
  await until(async () => seen.add(await picks({ scheduling: 'Distributed' }, 1)).size === 3);
});

test('a burst fills each list exactly, in one session to a server', async (t) => {
  const fleet = await startFleet(t, { a: [], b: [] });
  const answers = await times(30, (index) => fleet.ask(seatRequestFor(`p${index}`)));
  assert.deepEqual(answers.map((answer) => answer.status).sort(), [...Array(6).fill(200), ...Array(24).fill(429)]);
  for (const id of ['a', 'b']) {
    const sent = answers.flatMap((answer, index) => (answer.body.gameServerName === id ? [`p${index}`] : []));
    assert.deepEqual((await fleet[id].getListValues('players')).sort(), sent.sort());
    assert.equal((await fleet[id].agent.sessions()).length, 1);
  }
});

test('a label locks a server until its game opens it again', async (t) => {
  const fleet = await startFleet(t, { a: ['--meta', 'agones.dev/sdk-open=true'] });
  await fleet.a.allocate();
  await fleet.discovery.sees('a', 'in_session');
  const lock = {
    gameServerSelectors: [{ gameServerState: 'ALLOCATED', matchLabels: { 'agones.dev/sdk-open': 'true' } }],
    metadata: { labels: { 'agones.dev/sdk-open': 'false' } },
  };
  for (let round = 0; round < 2; ++round) {
    assert.deepEqual((await times(5, () => fleet.pick(lock))).sort(), [429, 429, 429, 429, 'a']);
    await fleet.a.setLabel('open', 'true');
    await until(async () => (await fleet.discovery.server('a')).meta['agones.dev/sdk-open'] === 'true');
  }
});

test('a held seat is not sold as a place, and a private match is not joined', async (t) => {
  const fleet = await startFleet(t, { a: [] });
  const hold = await fleet.discovery.ok('POST', `${APP}/servers/a/reservations`, { seats: 3 });
  assert.equal(await fleet.pick(seatRequestFor('ann')), 429);
  await fleet.discovery.ok('DELETE', `${APP}/reservations/${hold.reservationId}`);
  await fleet.discovery.allocate({ claims: { rooms: 1 }, private: true });
  assert.equal(await fleet.pick(seatRequestFor('ann')), 429);
});

test('a key replays its answer, even when the reply to the first try was lost', async (t) => {
  let losesReply = false;
  const fleet = await startFleet(t, { a: [] }, async (discovery) => ({
    url: `http://127.0.0.1:${await listen(
      t,
      net.createServer((agent) => {
        const upstream = net.connect(discovery.port, '127.0.0.1').on('error', () => {});
        let asked = false;
        upstream.on('data', (bytes) => (asked ||= losesReply && bytes.includes('"select"'))).pipe(agent);
        agent.on('data', (bytes) =>
          asked ? [(losesReply = false), agent.destroy(), upstream.destroy()] : upstream.write(bytes),
        );
      }),
    )}`,
  }));
  const take = {
    gameServerSelectors: [{ gameServerState: 'ALLOCATED' }, {}],
    counters: { rooms: { action: 'Increment', amount: 1 } },
  };
  for (const [key, count, isLost] of [
    ['first', '1', true],
    ['second', '2', true],
    ['third', '3', false],
  ]) {
    losesReply = isLost;
    const answer = await until(async () => {
      const tried = await fleet.ask(take, key);
      return tried.status !== 503 && tried;
    });
    assert.deepEqual([answer.body.counters.rooms.count, losesReply], [count, false]);
    assert.deepEqual((await fleet.ask(take, key)).body, answer.body);
  }
  assert.equal(await fleet.a.getCounterCount('rooms'), 3);
});

test('a refused allocation', async (t) => {
  const fleet = await startFleet(t, { a: [] });
  const selecting = (selector) => ({ gameServerSelectors: [selector] });
  const labels = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`k${index}`, 'v'.repeat(60)]));

  await t.test("has Agones's code, and names its cause", async () => {
    for (const [status, code, message, body, key] of [
      [429, 8, /^there is no available GameServer to allocate$/, selecting({ matchLabels: { a: 'b' } })],
      [400, 3, /not valid JSON/, '{'],
      [400, 3, /gameServerSelectors must be a list/, { gameServerSelectors: {} }],
      [400, 3, /Idempotency-Key/, {}, 'k'.repeat(101)],
      [500, 422, /gameServerState must be one of/, selecting({ gameServerState: 'BUSY' })],
      [
        500,
        422,
        /maxCount must be at least minCount/,
        selecting({ counters: { rooms: { minCount: 2, maxCount: 1 } } }),
      ],
      [500, 422, /values is required by In/, selecting({ matchExpressions: [{ key: 'a', operator: 'In' }] })],
      [500, 422, /amount must not be negative/, { counters: { rooms: { action: 'Increment', amount: -1 } } }],
      [500, 422, /action must be Increment or Decrement/, { counters: { rooms: { amount: 1 } } }],
      [500, 422, /key is required/, { priorities: [{}] }],
      [500, 422, /labels.map must be at most 63/, { metadata: { labels: { map: 'two words' } } }],
      [500, 422, /belongs to the platform/, { metadata: { annotations: { 'pingcore.io/allocation-id': 'x' } } }],
      [500, 422, /larger than 2048 bytes/, { metadata: { labels }, lists: { players: { addValues: ['ann'] } } }],
    ]) {
      const answer = await fleet.ask(body, key);
      assert.deepEqual([answer.status, answer.body.code], [status, code], answer.text);
      assert.match(answer.body.message, message);
    }
  });

  await t.test('is 401 without a token', async () => {
    assert.equal((await fleet.discovery.call('POST', '/gameserverallocation', {}, null)).status, 401);
  });

  await t.test("has changed nothing in the game's view", async () => {
    const { state, lists } = await fleet.a.view();
    assert.deepEqual([state, lists.players], ['Ready', [3, []]]);
  });
});

test("a field that protobuf's JSON leaves out has its default", async (t) => {
  const discovery = await startDiscovery(t);
  for (const mode of ['ctf', 'dm']) await startMember(t, discovery, { id: mode, args: ['--meta', `mode=${mode}`] });
  const gameServerSelectors = [{ matchExpressions: [{ key: 'mode', values: ['dm'] }] }];
  assert.equal((await discovery.ok('POST', '/gameserverallocation', { gameServerSelectors })).gameServerName, 'dm');
});

test("a key that means nothing is named in a header, and the body has only Agones's keys", async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  const { status, headers, body } = await discovery.call('POST', '/gameserverallocation', { traceId: 'abc' });
  assert.deepEqual([status, body.warnings], [200, undefined]);
  assert.match(JSON.parse(headers.get('fleet-warnings'))[0], /^traceId is not a known key/);
});
