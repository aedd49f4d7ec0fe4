// Deployments that want more slots than there are.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, startDiscovery } from '../support/fleet.js';
import { deploymentFile, operate, startNode } from '../support/nodes.js';
import { until } from '../support/processes.js';

test("a match that waits gets the slot of a neighbour's spare server, and of none within its min", async (t) => {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery, { slots: 2 });
  const { put, has } = operate(t, discovery);
  const zulu = `${APP}/deployments/zulu`;
  await discovery.ok('PUT', zulu, deploymentFile({ name: 'zulu', version: 'z', scale: { ready: 0 } }));
  await until(async () => (await discovery.ok('GET', zulu)).state === 'complete');
  await put({ scale: { ready: 2, min: 1 } });
  await has('1 ready', '1 ready');

  const forZulu = { filters: { meta: { deployment: 'zulu' } } };
  await discovery.allocate({ ...forZulu, waitMs: 20_000 });
  assert.equal((await discovery.tryAllocate({ ...forZulu, waitMs: 1000 })).body.reason, 'no_capacity');
  await has('1 ready', 'z in_session');
});
