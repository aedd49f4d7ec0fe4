// A buffer that sizes itself, with a real node and a game that is slow to start.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { capacities, startDiscovery, times } from '../support/fleet.js';
import { DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { until } from '../support/processes.js';

test('an automatic buffer', async (t) => {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery, { slots: 8 });
  const { deploy, status } = operate(t, discovery);
  const pool = async () => (await status()).locations[0];
  const file = {
    command: ['sh', '-c', 'sleep 3; echo up; exec sleep 1000'],
    config: { ...capacities(1), health: { check: 'log', logPattern: 'up' } },
  };
  assert.equal((await deploy({ ...file, scale: { ready: 'auto' } }, '--wait')).status, 0);

  await t.test('is one server until matches come', async () => {
    const { buffer, wanted, scale } = await pool();
    assert.deepEqual([buffer, wanted, scale.ready, scale.noWaitPercent], [1, 1, 'auto', 99]);
  });

  await t.test('grows with them, and says why', async () => {
    await times(3, () => discovery.allocate({ waitMs: 30_000 }));
    await until(async () => (await pool()).buffer > 1);
    assert.match(
      (await discovery.ctl('deployments', 'arena')).out,
      /it keeps \d+ ready: it is asked \d+ times an? \w+.*, a server takes \d+ s to start, and 99% of matches are not to wait/,
    );
  });

  await t.test('is turned off and on by fleetctl scale', async () => {
    await discovery.ctl('scale', 'arena', '--ready', '2');
    const { buffer, bufferReason } = await pool();
    assert.deepEqual([buffer, bufferReason], [2, null]);
    await discovery.ctl('scale', 'arena', '--ready', 'auto', '--min-ready', '200');
    const again = await pool();
    assert.deepEqual([again.scale.ready, again.buffer], ['auto', 200]);
  });

  await t.test('refuses a goal that no buffer meets, and a near miss of its name', async () => {
    for (const [change, cause] of [
      [{ noWaitPercent: 100 }, /noWaitPercent must be from 50 to 99.99/],
      [{ noWaitPercent: 0.99 }, /noWaitPercent must be from 50 to 99.99/],
      [{ ready: 'Auto' }, /or "auto"/],
    ]) {
      assert.match((await discovery.call('PATCH', `${DEPLOYMENT}/scale`, change)).body.message, cause);
    }
  });
});
