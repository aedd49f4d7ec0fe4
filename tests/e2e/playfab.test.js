// What is particular to PlayFab's GSDK. codecs.test.js has what it shares with the others.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { APP, startAgent, startDiscovery } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { PlayFabSdk } from '../support/playfab.js';
import { defer, folder, run, sleep, until } from '../support/processes.js';
import { environmentOf, PUPPET, sdkFor, startPuppet } from '../support/puppets.js';

const PLAYFAB = { integration: { profile: 'playfab' } };

async function readyGame(t, { config, args } = {}) {
  const discovery = await startDiscovery(t);
  const agent = await startPuppet(t, PlayFabSdk, { discovery, config: { ...PLAYFAB, ...config }, args });
  const sdk = await agent.next();
  sdk.readyForPlayers();
  await discovery.sees('gs-1', 'ready');
  return { discovery, agent, sdk };
}

describe('a PlayFab game', { concurrency: 4 }, () => {
  test('finds its ports, its address and its build in a file, which goes with its agent', async (t) => {
    const root = folder(t)();
    const args = ['--port', 'query=7778', '--address', '192.0.2.7', '--location', 'eu', '--game-version', '1.2'];
    const { agent, sdk } = await readyGame(t, {
      args,
      config: { game: { root }, stop: { shutdownTimeoutSeconds: 0 } },
    });
    const { GSDK_CONFIG_FILE, PF_BUILD_ID, PF_REGION } = await environmentOf(sdk.pid);
    assert.deepEqual([PF_BUILD_ID, PF_REGION], ['1.2', 'eu']);
    const { gamePorts, logFolder, buildMetadata, gameServerConnectionInfo } = sdk.config;
    assert.deepEqual([gamePorts, logFolder], [{ game: '7777', query: '7778' }, `${root}/logs/`]);
    assert.ok(fs.statSync(logFolder).isDirectory());
    assert.deepEqual(buildMetadata, { location: 'eu' });
    assert.deepEqual(gameServerConnectionInfo, {
      publicIpV4Address: '192.0.2.7',
      publicIpV4Adress: '192.0.2.7',
      IpV4Address: '192.0.2.7',
      gamePortsConfiguration: [
        { name: 'game', serverListeningPort: 7777, clientConnectionPort: 17777 },
        { name: 'query', serverListeningPort: 7778, clientConnectionPort: 7778 },
      ],
    });
    await agent.stop();
    assert.ok(!fs.existsSync(GSDK_CONFIG_FILE));
  });

  test('gets an allocation as its session config', async (t) => {
    const { discovery, sdk } = await readyGame(t);
    const context = {
      sessionCookie: 'map=dust',
      mode: 'ctf',
      rounds: 3,
      sessionId: 'not ours',
      game: 'not a port',
      roster: ['ann', { playerIds: ['bob', 'cat'] }],
    };
    const { allocationId } = await discovery.allocate({ context });
    assert.deepEqual(sdk.session, {
      sessionId: allocationId,
      sessionCookie: 'map=dust',
      initialPlayers: ['ann', 'bob', 'cat'],
      metadata: { mode: 'ctf', rounds: '3' },
    });
  });

  test('has its beat kept waiting until there is a match', async (t) => {
    // A beat is kept for under a second, which an allocation on a busy machine can miss.
    const { discovery, sdk, answer } = await until(async () => {
      const { discovery, sdk } = await readyGame(t);
      sdk.destroy();
      const beat = sdk.send('POST', `${sdk.path}/heartbeats`, { currentGameState: 'StandingBy', currentPlayers: [] });
      await sleep(200);
      const answer = discovery.allocate().catch((error) => error);
      assert.equal((await beat).body.operation, 'Active');
      return { discovery, sdk, answer };
    });
    await sdk.send('POST', `${sdk.path}/heartbeats`, {
      currentgamestate: 'Active',
      currentPlayers: [{ playerId: 'ann' }],
    });
    assert.equal((await answer).serverId, 'gs-1');
    await until(async () => (await discovery.server('gs-1')).counters.players.count === 1);
  });

  test('is not taken for empty if it never names its players', async (t) => {
    const { discovery, agent, sdk } = await readyGame(t, { config: { recycle: { emptySeconds: 1 } } });
    const match = await discovery.allocate();
    await sleep(2500);
    assert.equal((await agent.sessions()).length, 1);
    sdk.players = ['ann'];
    await until(async () => (await discovery.server('gs-1')).counters.players.count === 1);
    sdk.on('Terminate', sdk.exit).players = [];
    assert.equal((await discovery.ended(match)).outcome, 'empty');
  });

  test('is warned of a stop as of maintenance, and plays on until then', async (t) => {
    const { discovery, agent, sdk } = await readyGame(t, { config: { stop: { waitForSessionsSeconds: 600 } } });
    await discovery.allocate();
    agent.signal('SIGTERM');
    const warning = await until(() => sdk.maintenance);
    assert.match(warning, /^[\d-]+T[\d:]+Z$/);
    assert.ok(Math.abs(Date.parse(warning) - Date.now() - 600_000) < 20_000, warning);
    assert.ok(!sdk.operations.includes('Terminate'));
    sdk.exit();
    assert.equal(await agent.exit, 0);
  });

  test('is told what is wrong with a beat, which changes nothing', async (t) => {
    const { discovery, sdk } = await readyGame(t);
    const crowd = { CurrentGameState: 'Terminated', CurrentPlayers: Array(1001).fill({ PlayerId: 'a' }) };
    for (const [body, status, why] of [
      ['{', 400, /not valid JSON/],
      [{}, 400, /CurrentGameState/],
      [{ CurrentGameState: 'Terminated', CurrentGameHealth: 3 }, 400, /CurrentGameHealth/],
      [crowd, 400, /CurrentPlayers.*1000/],
      [' '.repeat(70_000), 413, /over 65536 bytes/],
    ]) {
      const answer = await sdk.send('PATCH', sdk.path, body);
      assert.equal(answer.status, status);
      assert.match(answer.body.message, why);
    }
    await discovery.allocate();
  });

  test('gets no second match after it has ended its first by our own route', async (t) => {
    const { discovery, agent, sdk } = await readyGame(t);
    const match = await discovery.allocate();
    await agent.ok('POST', `/v1/sessions/${match.allocationId}/ended`, { result: 'won' });
    await discovery.sees('gs-1', 'draining/shutdown');
    sdk.exit();
    const { outcome, result } = await discovery.ended(match);
    assert.deepEqual([outcome, result], ['completed', 'won']);
  });

  test('with no health callback can be judged by its process', async (t) => {
    const discovery = await startDiscovery(t);
    const config = { ...PLAYFAB, health: { check: 'process' } };
    const sdk = await (await startPuppet(t, PlayFabSdk, { discovery, config })).next();
    sdk.isHealthy = false;
    sdk.readyForPlayers();
    await discovery.allocate({ waitMs: 20_000 });
  });

  test('has no routes in another profile', async (t) => {
    const agent = await startAgent(t);
    const body = '{"CurrentGameState": "StandingBy"}';
    assert.equal((await fetch(`${agent.url}/v1/sessionHosts/gs-1`, { method: 'PATCH', body })).status, 501);
  });

  test('runs in an editor, and starts afresh with each process', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startAgent(t, { discovery, config: PLAYFAB, args: ['--reset-on-shutdown'] });
    const [, GSDK_CONFIG_FILE] = await agent.said(/start the game with GSDK_CONFIG_FILE=(\S+)/);
    for (let round = 0; round < 2; round++) {
      const sdk = await new PlayFabSdk({ GSDK_CONFIG_FILE }).init();
      defer(t, () => sdk.destroy());
      sdk.readyForPlayers();
      const { allocationId } = await discovery.allocate({ waitMs: 10_000 });
      assert.equal(sdk.session.sessionId, allocationId);
      sdk.destroy();
    }
  });

  test('runs under a node, as a user who can read its file', async (t) => {
    const discovery = await startDiscovery(t);
    const node = await startNode(t, discovery);
    await operate(t, discovery).put({ command: PUPPET, config: PLAYFAB, scale: { max: 1 } });
    const { pid } = await until(() => node.running().find((one) => one.words[0] === 'sleep'));
    const { uid, gid } = fs.statSync(`/proc/${pid}`);
    assert.equal((await run(t, 'cat', [(await environmentOf(pid)).GSDK_CONFIG_FILE], { uid, gid })).status, 0);
    (await sdkFor(t, PlayFabSdk, pid)).readyForPlayers();
    const { allocationId } = await discovery.allocate({ waitMs: 20_000 });
    await discovery.ok('GET', `${APP}/allocations/${allocationId}`);
  });
});
