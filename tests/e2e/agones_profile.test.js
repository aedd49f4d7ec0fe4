// The agones profile in a fleet.

import assert from 'node:assert/strict';
import dgram from 'node:dgram';
import { once } from 'node:events';
import fs from 'node:fs';
import { test } from 'node:test';
import { overGrpc } from '../support/agones.js';
import { startDev } from '../support/dev.js';
import {
  AGONES,
  APP,
  devConfig,
  IDLE_GAME,
  spawnAgent,
  startAgent,
  startDiscovery,
  startMember,
} from '../support/fleet.js';
import { ROOT, defer, folder, until } from '../support/processes.js';

const UNPINGED = { ...AGONES, health: { check: 'process' } };
const DEAF_GAME = 'trap "echo asked to stop" TERM; echo listening; while :; do sleep 0.05; done';

async function startReady(t, discovery, config = UNPINGED, game = IDLE_GAME) {
  const agent = await startAgent(t, { discovery, config, game, args: ['--port', 7777] });
  const sdk = await overGrpc(t, agent);
  await discovery.sees('gs-1', 'draining/booting');
  await sdk.ready();
  await discovery.sees('gs-1', 'ready');
  return { agent, sdk };
}

test('the Node game plays match after match under fleetctl dev, in one process', async (t) => {
  const at = folder(t);
  fs.cpSync(`${ROOT}/examples/node-game`, at(), { recursive: true, filter: (path) => !path.includes('node_modules') });
  fs.symlinkSync(`${ROOT}/tests/node_modules`, at('node_modules'));
  const dev = await startDev(t, ['--config', at('fleet-config.json'), '--', process.execPath, at('game.js')]);
  const [, url, token] = dev.page.match(/(.*)\/#token=(.*)/);
  const player = dgram.createSocket('udp4');
  defer(t, () => player.close());

  for (const map of ['dunes', 'harbour', 'glacier']) {
    await dev.shows(/ready/);
    const answer = await fetch(`${url}/gameserverallocation`, {
      method: 'POST',
      headers: { Authorization: `Bearer ${token}` },
      body: JSON.stringify({ metadata: { annotations: { map } } }),
    });
    const {
      address,
      ports: [{ port }],
    } = await answer.json();
    const say = async (line) => {
      player.send(line, port, address);
      return String((await once(player, 'message'))[0]).trim();
    };
    await dev.said(new RegExp(`a match starts on ${map}`));
    for (const name of ['ann', 'bob', 'cat', 'dan']) assert.equal(await say(`join ${name}`), `welcome to ${map}`);
    assert.match(await say('join eve'), /list players is at its capacity of 4/);
    await dev.shows(/in_session.*4\/4/);
    for (const name of ['ann', 'bob', 'cat', 'dan']) assert.equal(await say(`leave ${name}`), 'goodbye');
  }
  await dev.shows(/ready/);
  assert.equal(dev.out.match(/listening on UDP/g).length, 1);
});

test('its defaults show in --check-config, and any key overrides them', async (t) => {
  const effective = async (config) => {
    const agent = spawnAgent(t, { config, args: ['--check-config'] });
    assert.equal(await agent.exit, 0, agent.err);
    const { integration, health, stop } = JSON.parse(agent.out);
    return [integration.requireReady, integration.readyEndsSessions, health.check, stop.shutdownGraceMs];
  };
  assert.deepEqual(await effective({}), [false, false, 'process', 0]);
  assert.deepEqual(await effective(AGONES), [true, true, 'sdk', 1000]);
  const overridden = {
    integration: { profile: 'agones', requireReady: false, readyEndsSessions: false },
    health: { check: 'process' },
    stop: { shutdownGraceMs: 0 },
  };
  assert.deepEqual(await effective(overridden), [false, false, 'process', 0]);
});

test('a list or a first count that cannot be is refused by name', async (t) => {
  for (const [config, message] of [
    [
      { lists: [{ name: 'a', capacity: 1, values: ['x', 'y'] }] },
      /lists\[0\].values must be distinct, and no more than the capacity/,
    ],
    [{ lists: [{ name: 'a' }, { name: 'a' }] }, /lists\[1\].name is declared twice/],
    [{ lists: [{ name: 'a', capacity: 1001 }] }, /capacity must be a whole number from 0 to 1000/],
    [{ lists: [{ name: 'a', value: [] }] }, /the nearest is "values"/],
    [{ counters: [{ name: 'a', capacity: 1, count: 2 }] }, /count must be a whole number from 0 to 1/],
    [{ integration: { profile: 'Agones' } }, /profile must be one of: pingcore, agones/],
  ]) {
    const agent = spawnAgent(t, { config });
    assert.equal(await agent.exit, 2);
    assert.match(agent.err, message);
  }
});

test('REST in the agones profile', async (t) => {
  const agent = await startAgent(t, { config: { ...AGONES, lists: [{ name: 'a', values: ['x', 'y'] }] } });

  await t.test("refuses with Agones's codes", async () => {
    for (const [status, code, ...call] of [
      [404, 5, 'GET', '/nothing'],
      [501, 12, 'GET', '/ready'],
      [400, 3, 'POST', '/ready', '{'],
      [400, 3, 'POST', '/reserve', { seconds: 'soon' }],
    ]) {
      const answer = await agent.call(...call);
      assert.deepEqual([answer.status, answer.body.code, answer.body.details], [status, code, []], call.join(' '));
    }
  });

  const patch = (query, body) => agent.ok('PATCH', `/v1beta1/lists/a${query}`, body);

  await t.test("replaces a list's values, without repeats", async () => {
    assert.deepEqual(await patch('', { name: 'a', values: ['z', 'y', 'z'] }), {
      name: 'a',
      capacity: '1000',
      values: ['y', 'z'],
    });
  });

  await t.test('changes only what a mask names', async () => {
    assert.deepEqual(await patch('?update_mask=capacity', { capacity: '5', values: [] }), {
      name: 'a',
      capacity: '5',
      values: ['y', 'z'],
    });
  });

  await t.test('empties a list', async () => {
    assert.deepEqual((await patch('', { values: [] })).values, []);
  });
});

test('a Reserved server', async (t) => {
  const discovery = await startDiscovery(t);
  const { agent, sdk } = await startReady(t, discovery);

  await t.test('lapses to Ready', async () => {
    // Asked for again if a busy machine has kept us from seeing that second.
    await until(async () => {
      await sdk.reserve(1);
      return discovery.sees('gs-1', 'draining/reserved', 2000);
    });
    await discovery.sees('gs-1', 'ready');
  });

  await t.test('is in use, and given to nobody', async () => {
    await sdk.reserve(0);
    assert.equal((await discovery.sees('gs-1', 'draining/reserved')).inUse, true);
    assert.equal((await discovery.tryAllocate()).status, 409);
    assert.equal((await discovery.call('POST', '/gameserverallocation', {})).status, 429);
  });

  await t.test('leaves on retiring only when its reservation ends', async () => {
    await discovery.ok('POST', `${APP}/servers/gs-1/retire`, { exit: true });
    await discovery.sees('gs-1', 'draining/retiring');
    assert.equal((await sdk.view()).state, 'Reserved');
    await sdk.ready();
    assert.equal(await agent.exit, 0);
  });
});

test('each allocation is stamped anew, and Ready() frees the server for the next', async (t) => {
  const discovery = await startDiscovery(t);
  const { sdk } = await startReady(t, discovery);
  const stamps = [];
  for (const allocate of [
    () => discovery.allocate(),
    sdk.allocate,
    sdk.allocate,
    async () => [await sdk.ready(), await discovery.sees('gs-1', 'ready'), await discovery.allocate()],
  ]) {
    await allocate();
    stamps.push(Date.parse((await sdk.view()).annotations['agones.dev/last-allocated']));
  }
  assert.ok(
    stamps.every((stamp, index) => stamp > (stamps[index - 1] ?? 0)),
    String(stamps),
  );
});

test('when the container stops, the game sees a deletion_timestamp, and the SDK answers until it has exited', async (t) => {
  const discovery = await startDiscovery(t);
  const { agent, sdk } = await startReady(t, discovery, UNPINGED, DEAF_GAME);
  const views = await sdk.watch();
  await agent.said(/listening/);
  agent.signal('SIGTERM');
  await agent.said(/asked to stop/);
  assert.ok((await until(() => views.find((view) => view.deleted > 0))).state === 'Ready');
  await sdk.setAnnotation('saved', 'yes');
  await agent.ok('POST', '/shutdown');
  await until(() => views.at(-1).state === 'Shutdown');
  assert.equal(views.error, undefined);
});

test('a game with a players list, on a public list that shows none of its values', async (t) => {
  const discovery = await startDiscovery(t, { config: devConfig({ publicList: true }) });
  const { agent, sdk } = await startReady(t, discovery, {
    ...UNPINGED,
    lists: [{ name: 'players', capacity: 20 }],
  });
  const shows = (players, maxPlayers) =>
    until(async () => {
      const answer = await discovery.call('GET', `${APP}/servers`, undefined, null);
      assert.doesNotMatch(answer.text, /secret/);
      return answer.body.servers[0].players === players && answer.body.servers[0].maxPlayers === maxPlayers;
    });

  await t.test("has the list's values and capacity as its players", async () => {
    await shows(0, 20);
    await discovery.allocate();
    await sdk.appendListValue('players', 'secret-ann');
    await shows(1, 20);
  });

  await t.test('has tracked players in their place, apart from the list', async () => {
    await sdk.setPlayerCapacity(3);
    for (const id of ['secret-bob', 'secret-cat']) await sdk.playerConnect(id);
    await shows(2, 3);
    assert.deepEqual(await sdk.getListValues('players'), ['secret-ann']);
  });

  await t.test('takes no hold beyond the tracked capacity', async () => {
    assert.equal((await discovery.call('POST', `${APP}/servers/gs-1/reservations`, { seats: 2 })).status, 409);
  });

  await t.test('is recycled when both are empty', async () => {
    // Not sooner, or a busy machine could recycle the match before its first player.
    await discovery.configure({ recycle: { emptySeconds: 1 } });
    for (const id of ['secret-bob', 'secret-cat']) await sdk.playerDisconnect(id);
    await sdk.deleteListValue('players', 'secret-ann');
    await agent.started(2);
    assert.match(agent.err, /the session had no players/);
  });
});

test("the fleet's config", async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery);
  const sdk = await overGrpc(t, agent);

  await t.test('declares a list at once', async () => {
    assert.equal((await discovery.configure({ ...AGONES, lists: [{ name: 'a', values: ['x'] }] })).servers.applied, 1);
    await sdk.appendListValue('a', 'y');
  });

  await t.test('leaves the profile as it is while the game runs', async () => {
    await sdk.setLabel('map', 'dust');
    assert.deepEqual((await sdk.view()).labels, { map: 'dust' });
  });

  await t.test("changes the profile from the game's next start", async () => {
    await sdk.shutdown();
    await agent.started(2);
    await sdk.setLabel('map', 'dust');
    const { labels, lists } = await sdk.view();
    assert.deepEqual([labels, lists], [{ 'agones.dev/sdk-map': 'dust' }, { a: [1000, ['x']] }]);
  });
});
