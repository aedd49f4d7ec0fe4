// Who gets which server when a deployment keeps none ready.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { AGONES, APP, capacities, startDiscovery, times } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { startPublic } from '../support/players.js';
import { sleep, until } from '../support/processes.js';

const WAITING_CALLERS = {
  allocations: (discovery) => discovery.allocate({ waitMs: 30_000 }),
  tickets: async (discovery) => discovery.matched(await discovery.ticket({ sessionSize: 1 })),
};

describe('from zero', { concurrency: 4 }, () => {
  test('quick-joins that are refused start one server, which they then find', async (t) => {
    const discovery = await startDiscovery(t);
    await startNode(t, discovery);
    const fleet = operate(t, discovery);
    const file = { config: capacities(16), meta: { mode: 'ctf' } };
    await fleet.put({ ...file, scale: { ready: 0 } });
    await fleet.reaches('complete');
    await fleet.has();
    await fleet.put({ ...file, scale: { ready: 0, downAfterSeconds: 120 } });

    const join = () => discovery.call('POST', `${APP}/quick-join`, { filters: { mode: { in: ['CTF', 'dm'] } } });
    assert.equal((await join()).body.reason, 'no_seats');
    await times(8, () => until(async () => (await join()).status === 200));
    assert.equal((await fleet.servers()).length, 1);
  });

  test("a player's quick-join starts one too, but not by a label that players may not see", async (t) => {
    const discovery = await startPublic(t);
    await startNode(t, discovery);
    const fleet = operate(t, discovery);
    await fleet.put({ config: capacities(16), meta: { mode: 'ctf' }, scale: { ready: 0 } });
    await fleet.reaches('complete');
    await fleet.has();
    await fleet.put({ config: capacities(16), meta: { mode: 'ctf' }, scale: { ready: 0, downAfterSeconds: 120 } });
    const player = await discovery.player();
    const join = () => player('POST', `${APP}/quick-join`, { filters: { mode: 'ctf' } });

    await discovery.configure(AGONES);
    await join();
    await sleep(500); // Longer than demand takes to reach the plan.
    assert.deepEqual(await fleet.servers(), []);

    await discovery.configure({ integration: { profile: 'pingcore' } });
    await join();
    await until(async () => (await fleet.status()).servers.length > 0);
  });

  for (const [name, ask] of Object.entries(WAITING_CALLERS)) {
    test(`a canary of 25% gets that share of ${name}, though only it has an idle server`, async (t) => {
      const discovery = await startDiscovery(t);
      await startNode(t, discovery, { slots: 8 });
      const fleet = operate(t, discovery);
      await fleet.put({ scale: { ready: 0 } });
      await fleet.reaches('complete');
      await fleet.put({ version: '2', scale: { ready: 0 }, rollout: { canary: 25 } });
      await fleet.reaches('canary');
      await fleet.has('2 ready');

      const versions = [];
      while (versions.length < 6) versions.push((await ask(discovery)).version);
      assert.deepEqual(versions, ['1', '1', '1', '2', '1', '1']);
    });
  }
});
