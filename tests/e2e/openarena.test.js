// Debian's unmodified OpenArena server, with the config in examples/.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { APP, startAgent, startDiscovery } from '../support/fleet.js';
import { folder, moveIntoOwnNetwork, ROOT, until } from '../support/processes.js';

moveIntoOwnNetwork();

test('OpenArena', async (t) => {
  const discovery = await startDiscovery(t);
  const root = folder(t);
  const config = JSON.parse(fs.readFileSync(`${ROOT}/examples/openarena/fleet-config.json`));
  Object.assign(config, {
    game: { ...config.game, root: root() },
    health: { check: 'console', sessionGraceSeconds: 600 },
    integration: { rcon: { intervalMs: 1200 } },
  });
  config.console.timeoutMs = 1000;
  const settings = {
    com_basegame: 'baseoa',
    fs_basepath: '/usr/lib/openarena-server',
    fs_homepath: root(),
    com_protocol: 71,
    com_legacyprotocol: 71,
    dedicated: 1,
    net_enabled: 1,
    net_ip: '127.0.0.1',
    net_port: 27960,
    sv_strictAuth: 0,
    sv_master1: '""',
    sv_master2: '""',
    rconPassword: 'pw',
    sv_maxclients: 32,
  };
  const game = [
    '/usr/lib/ioquake3/ioq3ded',
    ...Object.entries(settings).flatMap((setting) => ['+set', ...setting]),
    '+map',
    'oa_dm1',
  ];
  const agent = await startAgent(t, {
    discovery,
    game,
    config,
    args: ['--port', 27960],
    env: { FLEET_RCON_PASSWORD: 'pw' },
  });

  await t.test('is ready by its console', async () => {
    await discovery.sees('gs-1', 'ready');
  });

  await t.test("changes to its match's map", async () => {
    await discovery.allocate({ context: { map: 'oa_dm4' } });
    await until(async () =>
      (await discovery.ok('POST', `${APP}/servers/gs-1/console`, { command: 'status' })).output.includes('map: oa_dm4'),
    );
  });

  await t.test('counts 20 bots', async () => {
    // More than the server's burst, through the console: none may be dropped.
    for (let bot = 0; bot < 12; bot += 1) {
      await discovery.ok('POST', `${APP}/servers/gs-1/console`, { command: 'addbot Sarge 1' });
    }
    agent.child.stdin.write('addbot Sarge 1\n'.repeat(8));
    await until(async () => (await discovery.server('gs-1')).players === 20);
  });

  await t.test('reads unhealthy while it is frozen, and then comes back', async () => {
    const pid = await agent.started(1);
    process.kill(pid, 'SIGSTOP');
    await discovery.sees('gs-1', 'draining/unhealthy');
    process.kill(pid, 'SIGCONT');
    await until(async () => (await discovery.sees('gs-1', 'in_session')).players === 20);
  });

  await t.test('is wiped between matches', async () => {
    root.write('baseoa/left-behind', '');
    await discovery.ok('POST', `${APP}/servers/gs-1/recycle`);
    const { lastExit, players } = await discovery.sees('gs-1', 'ready');
    assert.deepEqual([lastExit.exitCode, players, root.has('baseoa/left-behind')], [0, 0, false]);
  });
});
