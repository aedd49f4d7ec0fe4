// Debian's unmodified OpenArena server, with the config in examples/.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, startDiscovery } from '../support/fleet.js';
import { startOpenArena } from '../support/openarena.js';
import { moveIntoOwnNetwork, until } from '../support/processes.js';

moveIntoOwnNetwork();

test('OpenArena', async (t) => {
  const discovery = await startDiscovery(t);
  const { agent, root } = await startOpenArena(t, discovery);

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
