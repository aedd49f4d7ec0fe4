// The contract's routes, on an agent that wraps no game.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { capacities, sdkContract, startAgent } from '../support/fleet.js';
import { MEMORY_CAP, until } from '../support/processes.js';

test('the view has every key that the stock Unity SDK needs', async (t) => {
  const agent = await startAgent(t, {
    args: ['--port', '7777:7000', '--port', 'query=7778', '--address', 'play.example.com'],
  });
  const {
    object_meta: { uid, creation_timestamp: created, ...meta },
    ...rest
  } = await agent.view();
  assert.match(uid, /^[0-9a-f-]{36}$/);
  assert.ok(Math.abs(Number(created) - Date.now() / 1000) < 120);
  assert.deepEqual(meta, {
    name: 'gs-1',
    namespace: 'default',
    resource_version: '1',
    generation: '1',
    labels: {},
    annotations: {},
  });
  assert.deepEqual(rest, {
    spec: { health: { disabled: true } },
    status: {
      state: 'Scheduled',
      address: 'play.example.com',
      addresses: [],
      ports: [
        { name: 'game', port: 7777 },
        { name: 'query', port: 7778 },
      ],
      counters: { players: { count: '0', capacity: '16' }, sessions: { count: '0', capacity: '1' } },
    },
  });
});

test('a game with a watcher', async (t) => {
  const agent = await startAgent(t);
  const watch = await agent.watch();

  await t.test('gets an empty answer to each call, also when it repeats one', async () => {
    for (const path of ['/health', '/ready', '/ready', '/allocate', '/allocate']) {
      assert.deepEqual(await agent.ok('POST', path), {});
    }
  });

  const [session, ...others] = await agent.sessions();

  await t.test('has one session after allocating itself twice, with its id in the annotations', async () => {
    assert.deepEqual(others, []);
    assert.match(session.allocationId, /^self-\d{13}$/);
    assert.deepEqual((await agent.view()).object_meta.annotations, {
      'pingcore.io/allocation-id': session.allocationId,
      'pingcore.io/allocation-context': '{}',
    });
  });

  await t.test('can end that session, or an unknown one', async () => {
    for (const id of ['unknown', session.allocationId]) {
      assert.deepEqual(await agent.ok('POST', `/v1/sessions/${id}/ended`), {});
    }
  });

  await t.test('stays at Shutdown after a late Ready(), and its watcher has a line for each state', async () => {
    await agent.ok('POST', '/shutdown');
    await agent.ok('POST', '/ready');
    await until(() => watch.lines.length >= 5);
    assert.deepEqual(watch.states(), ['Scheduled', 'Ready', 'Allocated', 'Ready', 'Shutdown']);
    assert.equal((await agent.view()).status.state, 'Shutdown');
  });
});

test('Ready() during a session ends it only with readyEndsSessions', async (t) => {
  for (const readyEndsSessions of [false, true]) {
    const agent = await startAgent(t, { config: { integration: { readyEndsSessions } } });
    for (const path of ['/allocate', '/ready', '/ready']) await agent.ok('POST', path);
    assert.equal((await agent.view()).status.state, readyEndsSessions ? 'Ready' : 'Allocated');
    await agent.stop();
    assert.equal(agent.err.match(/does not end a session/g)?.length, readyEndsSessions ? undefined : 1);
  }
});

test('--reset-on-shutdown starts afresh, as a new process would', async (t) => {
  const agent = await startAgent(t, { args: ['--reset-on-shutdown'] });
  await agent.counter('players', { count: 3 });
  await agent.ok('POST', '/ready');
  const watch = await agent.watch();
  await agent.ok('POST', '/shutdown');
  await until(() => watch.lines.length === 3);
  assert.deepEqual(watch.states(), ['Ready', 'Shutdown', 'Scheduled']);
  assert.equal((await agent.counter('players')).count, '0');
});

test('counters', async (t) => {
  const agent = await startAgent(t, { config: capacities(32, 4) });
  const patch = async (name, body) =>
    Object.values(await agent.counter(name, body))
      .slice(1)
      .join('/');

  await t.test("one starts at zero, with the config's capacity", async () => {
    assert.deepEqual(await agent.counter('players'), { name: 'players', count: '0', capacity: '32' });
  });

  await t.test('a count or a difference is applied, as a number or as text', async () => {
    assert.equal(await patch('players', { count: '5' }), '5/32');
    assert.equal(await patch('players', { countDiff: -2, count: null, unknown: true }), '3/32');
    assert.equal(await patch('players', { count: 7, countDiff: 100 }), '7/32');
    assert.equal(await patch('players', '{"countDiff": 2.0, "capacity": "8"}'), '9/8');
  });

  await t.test('a count goes from zero to the largest of 64 bits', async () => {
    assert.equal(await patch('players', { countDiff: '-100' }), '0/8');
    assert.equal(await patch('players', { count: '9223372036854775807' }), '9223372036854775807/8');
  });

  await t.test('a bad patch is refused, and changes nothing', async () => {
    for (const body of [
      { count: 1.5 },
      { count: true },
      { count: '' },
      { count: 'many' },
      { capacity: -1 },
      { countDiff: 1 },
      '{"count": 99999999999999999999}',
      '[]',
    ]) {
      assert.equal((await agent.call('PATCH', '/v1beta1/counters/players', body)).status, 400, JSON.stringify(body));
    }
    assert.deepEqual((await agent.view()).status.counters.players, { count: '9223372036854775807', capacity: '8' });
  });

  await t.test("sessions counts an allocation, beside the game's own count", async () => {
    await agent.ok('POST', '/allocate');
    assert.equal(await patch('sessions', { capacity: 2 }), '1/2');
    assert.equal(await patch('sessions', { countDiff: 1 }), '1/2', "a difference applies to the game's own count");
  });

  await t.test('an unknown one is made by its first patch', async () => {
    assert.equal((await agent.call('GET', '/v1beta1/counters/rooms')).status, 404);
    assert.equal(await patch('rooms', { count: 1 }), '1/0');
  });

  await t.test('a name with a space is refused', async () => {
    assert.equal((await agent.call('PATCH', '/v1beta1/counters/no%20spaces', {})).status, 400);
  });

  await t.test('a 65th is refused', async () => {
    for (let made = 3; made < 64; made += 1) await patch(`c${made}`, {});
    assert.match((await agent.call('PATCH', '/v1beta1/counters/one-more', {})).body.message, /at most 64/);
  });
});

test('labels and annotations are stored as given, within their limits', async (t) => {
  const agent = await startAgent(t);
  for (const kind of ['label', 'annotation']) {
    const put = (body) => agent.call('PUT', `/metadata/${kind}`, body);
    assert.deepEqual((await put({ key: 'map', value: 'düst' })).body, {});
    for (const bad of [
      { key: 'k' },
      { key: 1, value: 'v' },
      { key: 'k', value: 1 },
      { key: '', value: '' },
      { key: 'k'.repeat(254), value: '' },
    ]) {
      assert.equal((await put(bad)).status, 400, JSON.stringify(bad));
    }
    const room = 2048 - Buffer.byteLength(JSON.stringify({ map: 'düst', big: '' }));
    assert.equal((await put({ key: 'big', value: 'x'.repeat(room + 1) })).status, 400);
    assert.deepEqual((await agent.view()).object_meta[`${kind}s`], { map: 'düst' });
    assert.equal((await put({ key: 'big', value: 'x'.repeat(room) })).status, 200);
  }
  assert.match(
    (await agent.call('PUT', '/metadata/annotation', { key: 'pingcore.io/allocation-id', value: 'x' })).body.message,
    /platform/,
  );
});

test('routes that answer but do nothing', async (t) => {
  const agent = await startAgent(t);
  const before = await agent.view();
  for (const [route, status, body] of [
    ['POST /reserve', 200, {}],
    ['POST /alpha/player/connect', 200, { bool: true }],
    ['POST /alpha/player/disconnect', 200, { bool: true }],
    ['PUT /alpha/player/capacity', 200, {}],
    ['POST /alpha/player/capacity', 200, {}],
    ['GET /alpha/player/capacity', 200, { count: '0' }],
    ['GET /alpha/player/count', 200, { count: '0' }],
    ['GET /alpha/player/connected', 200, { list: [] }],
    ['GET /alpha/player/connected/{0}', 200, { bool: false }],
    ['GET /v1beta1/lists/a%20b', 404, { message: 'list a b not found' }],
    ['PATCH /v1beta1/lists/rooms', 404, { message: 'list rooms not found' }],
    ['POST /v1beta1/lists/rooms:addValue', 404, { message: 'list rooms not found' }],
    ['POST /v1beta1/lists/rooms:removeValue', 404, { message: 'list rooms not found' }],
    ['POST /v1beta1/lists/rooms:shuffle', 501, { error: 'not_implemented' }],
    ['GET /ready', 501, { error: 'not_implemented' }],
    ['OPTIONS /gameserver', 501, { error: 'not_implemented' }],
    ['GET /', 501, { error: 'not_implemented' }],
    ['GET /v1/backfills?ignored=1', 200, { backfills: [] }],
    ['GET /pingcore/reservations', 200, { reservations: [] }],
    ['GET /pingcore/reservations/r1', 404, { message: 'reservation not found' }],
    ['DELETE /v1/sessions/a1/joinable', 200, {}],
    ['POST /v1/sessions/a1/loaded', 404, { message: 'session a1 is not running' }],
    ['PUT /v1/sessions/a1/result', 400, { message: 'result is required' }],
  ]) {
    const answer = await agent.call(...route.split(' '));
    assert.deepEqual([answer.status, answer.body], [status, body], route);
  }
  assert.deepEqual(await agent.view(), before);
});

test('a joinable record', async (t) => {
  const agent = await startAgent(t);
  const publish = (body) => agent.call('POST', '/v1/sessions/a%2F1/joinable', body);

  await t.test('is echoed, with defaults for what it leaves unset', async () => {
    assert.deepEqual((await publish({ openSeats: 3 })).body, { queue: 'default', openSeats: 3, sessionId: 'a/1' });
    const whole = { queue: 'ranked', openSeats: 0, sessionSize: 8, attributes: { skill: 1210.5 }, ttlSeconds: 60 };
    assert.deepEqual((await publish(whole)).body, { ...whole, sessionId: 'a/1' });
    const unset = { openSeats: 3, queue: '', sessionSize: 0 };
    assert.deepEqual((await publish(unset)).body, { queue: 'default', openSeats: 3, sessionId: 'a/1' });
  });

  await t.test('is logged as not live when its session is not running', async () => {
    await agent.said(/the joinable record is not live: session a\/1 is not running/);
  });

  await t.test('is refused by name for a bad field', async () => {
    const nine = Object.fromEntries([...'abcdefghi'].map((name) => [name, 1]));
    for (const [field, values] of Object.entries({
      openSeats: [null, -1, 1.5, '2'],
      queue: [7, 'q'.repeat(51)],
      sessionSize: [-1, 1001],
      attributes: [{ a: true }, nine, 3],
      ttlSeconds: [4, 301],
    })) {
      for (const value of values) {
        const answer = await publish({ openSeats: 1, [field]: value });
        assert.deepEqual([answer.status, answer.body.message.startsWith(field)], [400, true], answer.text);
      }
    }
  });
});

test('a malformed or oversized body is refused in JSON, and changes nothing, under a memory cap', async (t) => {
  const agent = await startAgent(t, { prefix: MEMORY_CAP });
  for (const body of ['{', '{"a": tru}', '{} {}', '{"a": "\\ud800"}', '['.repeat(60_000), '{"skipped": [1,,2]}']) {
    assert.equal((await agent.call('POST', '/ready', body)).status, 400, body.slice(0, 20));
  }
  const padded = (size) => '{}'.padEnd(size);
  for (const size of [65_537, 5_000_000]) assert.equal((await agent.call('POST', '/ready', padded(size))).status, 413);
  assert.equal((await agent.view()).status.state, 'Scheduled');
  assert.equal((await agent.call('POST', '/ready', padded(65_536))).status, 200);
});

test('every documented route has been tried', () => assert.deepEqual([...sdkContract.untried], []));
