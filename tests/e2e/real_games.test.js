// Debian's unmodified DDNet and Teeworlds servers, with the configs in examples/.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import teeworlds from 'teeworlds';
import { APP, CONTRACT_EXAMPLE, startAgent, startDiscovery, times } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { defer, folder, isAlive, moveIntoOwnNetwork, ROOT, until } from '../support/processes.js';

moveIntoOwnNetwork();

const COMMON = ['sv_register 0', 'bindaddr 127.0.0.1', 'sv_port 8303', 'ec_port 8404', 'ec_password pw', 'sv_map dm1'];
const DDNET = [
  '/usr/games/DDNet-Server',
  ...COMMON,
  'ec_bindaddr [::1]',
  'sv_ipv4only 1',
  'sv_max_clients_per_ip 16',
  'sv_connlimit_time 0',
];
const TEEWORLDS = ['/usr/games/teeworlds-server', ...COMMON, 'ec_bindaddr 127.0.0.1'];

function example(game, recycle) {
  const config = JSON.parse(fs.readFileSync(`${ROOT}/examples/${game}/fleet-config.json`));
  config.integration.rcon.intervalMs = 200;
  return { ...config, recycle };
}

function wrap(t, discovery, game, config) {
  const home = folder(t)();
  return startAgent(t, {
    discovery,
    game,
    config,
    args: ['--port', 8303],
    env: { FLEET_RCON_PASSWORD: 'pw', HOME: home, XDG_DATA_HOME: home },
    cwd: home,
  });
}

test("with the contract's example config, DDNet reads ready, takes an allocation and stops cleanly", async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await wrap(t, discovery, DDNET, CONTRACT_EXAMPLE);
  await agent.said(/server name is/);
  await discovery.sees('gs-1', 'ready');
  await discovery.allocate();
  await discovery.sees('gs-1', 'in_session');
  assert.equal(await agent.stop(), 0);
  assert.match(agent.err, /the game exited with status 0/);
});

test('DDNet, with three real clients', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await wrap(t, discovery, DDNET, example('ddnet', { emptySeconds: 1 }));
  await discovery.sees('gs-1', 'ready');
  const clients = [];
  for (const name of ['bot0', 'bot1', 'bot2']) {
    const client = new teeworlds.Client('127.0.0.1', 8303, name);
    clients.push(client);
    await new Promise((resolve) => client.once('connected', resolve).connect());
  }
  defer(t, () => Promise.all(clients.map((client) => client.Disconnect())));

  await t.test('counts them', async () => {
    await until(async () => (await discovery.server('gs-1')).players === 3);
  });

  await discovery.allocate();

  await t.test('does not count a line of chat that looks like a client', async () => {
    const watch = await agent.watch();
    await until(
      () => (clients[0].game.Say('I server: id=9 addr=<{1.2.3.4:5}> name=fake'), agent.out.includes('id=9 addr')),
    );
    assert.match(
      (await discovery.ok('POST', `${APP}/servers/gs-1/console`, { command: 'status' })).output,
      /name='bot2'/,
    );
    assert.equal(watch.lines.length, 1);
  });

  await t.test('is recycled for the next match when they leave', async () => {
    await Promise.all(clients.splice(0).map((client) => client.Disconnect()));
    await agent.started(2);
    const { lastExit } = await discovery.sees('gs-1', 'ready');
    assert.deepEqual([lastExit.reason, lastExit.exitCode], ['idle_empty', 0]);
    await discovery.allocate();
  });
});

test('Teeworlds gets its console back straight after a recycle or a crash', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await wrap(t, discovery, TEEWORLDS, example('teeworlds'));
  for (let start = 1; start <= 3; start += 1) {
    const pid = await agent.started(start);
    await until(async () => (await discovery.ok('GET', `${APP}/servers/gs-1`)).exits.length === start - 1);
    await discovery.sees('gs-1', 'ready', 20_000);
    assert.match(
      (await discovery.ok('POST', `${APP}/servers/gs-1/console`, { command: 'echo hello' })).output,
      /^[^\n]*: hello\n$/,
    );
    if (start === 1) await discovery.ok('POST', `${APP}/servers/gs-1/recycle`);
    if (start === 2) process.kill(pid, 'SIGKILL');
  }
  assert.match(agent.err, /exited with status 0/);
});

test('of two Teeworlds servers that name one console port, recycling the second spares the first', async (t) => {
  const discovery = await startDiscovery(t);
  const first = await wrap(t, discovery, TEEWORLDS, example('teeworlds'));
  await discovery.sees('gs-1', 'ready');
  await discovery.allocate();
  const home = folder(t)();
  const second = await startAgent(t, {
    discovery,
    id: 'gs-2',
    game: [...TEEWORLDS, 'sv_port 8304'],
    args: ['--port', 8304],
    cwd: home,
    config: { ...example('teeworlds'), health: {}, stop: { shutdownTimeoutSeconds: 2 } },
    env: { FLEET_RCON_PASSWORD: 'pw', HOME: home, XDG_DATA_HOME: home },
  });
  await discovery.ok('POST', `${APP}/servers/gs-2/recycle`);
  await second.started(2);
  assert.deepEqual([first.gamePids().map(isAlive), (await discovery.server('gs-1')).state], [[true], 'in_session']);
  assert.match((await discovery.server('gs-2')).detail, /console port 8404 belongs to another process/);
});

test('the example deployment of Teeworlds, on one node', async (t) => {
  const discovery = await startDiscovery(t);
  const secrets = folder(t, { ECON_PASSWORD: 'not-on-a-command-line', FLEET_RCON_PASSWORD: 'not-on-a-command-line\n' });
  const node = await startNode(t, discovery, {
    args: ['--secrets-dir', secrets()],
    env: { HOME: secrets(), XDG_DATA_HOME: secrets() },
  });
  const deployed = await discovery.ctl('deploy', `${ROOT}/examples/teeworlds/deployment.json`, '--wait');
  assert.equal(deployed.status, 0, deployed.err);

  await t.test('runs four servers, each with its own console', async () => {
    for (const { serverId, port } of await operate(t, discovery).has(...Array(4).fill('0.7.5 ready'))) {
      assert.match(
        (await discovery.ok('POST', `${APP}/servers/${serverId}/console`, { command: 'sv_port' })).output,
        new RegExp(`Value: ${port}`),
      );
    }
  });

  await t.test('gives four matches four ports', async () => {
    assert.equal(new Set((await times(4, () => discovery.allocate())).map((match) => match.port)).size, 4);
  });

  await t.test('keeps the password off every command line', () => {
    assert.doesNotMatch(JSON.stringify(node.running()), /not-on-a-command-line/);
  });

  await t.test('makes the node warn of nothing', () => {
    assert.doesNotMatch(node.process.err, /warn/);
  });
});
