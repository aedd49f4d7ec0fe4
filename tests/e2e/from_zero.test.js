// Who gets which server when a deployment keeps none ready.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, capacities, startDiscovery, times } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { until } from '../support/processes.js';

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
