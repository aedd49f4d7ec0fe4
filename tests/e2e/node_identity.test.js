// A node is known by its state folder, and its id is a name.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { APP, startDiscovery } from '../support/fleet.js';
import { makeNode, operate, startNode } from '../support/nodes.js';
import { relay } from '../support/peers.js';
import { folder, sleep, until } from '../support/processes.js';

// The node n1 has a match and an idle server. `image` is its state folder from before it had either.
async function startFleet(t) {
  const discovery = await startDiscovery(t);
  const link = await relay(t, [discovery.port]);
  const node = await startNode(t, link);
  const image = folder(t)('image');
  fs.cpSync(node.stateDir, image, { recursive: true });
  const fleet = operate(t, discovery);
  await fleet.put({ scale: { ready: 1, max: 2 } });
  const match = await discovery.allocate({ waitMs: 30_000 });
  await fleet.has('1 in_session', '1 ready');

  const nodes = async () =>
    (await discovery.ok('GET', `${APP}/nodes`)).nodes.map(
      (one) => `${one.nodeId} ${one.servers}${one.draining ? ' draining' : ''}`,
    );
  const lists = (...wanted) => until(async () => (assert.deepEqual(await nodes(), wanted), true));
  const outcome = async () => (await discovery.ok('GET', `${APP}/matches/${match.allocationId}`)).outcome;
  return { discovery, link, node, image, ...fleet, lists, outcome };
}

describe("a node's identity", { concurrency: 6 }, () => {
  test('under another name it keeps its servers', async (t) => {
    const { discovery, node, servers, lists, outcome } = await startFleet(t);
    const before = (await servers()).map((one) => `${one.serverId} ${one.state}`);
    await node.process.stop();
    await startNode(t, discovery, { id: 'renamed', stateDir: node.stateDir });
    await lists('renamed 2');
    assert.deepEqual(
      [(await servers()).map((one) => `${one.serverId} ${one.state}`), await outcome()],
      [before, 'running'],
    );
  });

  test('under another name it is still drained, and reports what has ended meanwhile', async (t) => {
    const { discovery, node, has, lists, outcome } = await startFleet(t);
    await discovery.ok('POST', `${APP}/nodes/n1/drain`);
    await has('1 retiring');
    await node.process.stop();
    node.killServers();
    await has('1 disconnected');
    await startNode(t, discovery, { id: 'renamed', stateDir: node.stateDir });
    await lists('renamed 0 draining');
    assert.equal(await outcome(), 'lost');
  });

  for (const twin of ['another machine', 'a copy of its disk']) {
    test(`${twin} with its id is turned away, though it is the first to dial a restarted Discovery`, async (t) => {
      const { discovery, link, image, has, lists, outcome } = await startFleet(t);
      link.setSilent(true);
      await discovery.process.stop('SIGKILL');
      await discovery.start();
      const second = makeNode(t, discovery.url, twin === 'another machine' ? {} : { stateDir: image });
      await second.start().said(/another node is connected with this node id/);
      assert.match(JSON.stringify(await discovery.ok('GET', `${APP}/overview`)), /Node n1 has a twin at 127.0.0.1/);

      link.cut();
      link.setSilent(false);
      await has('1 in_session', '1 ready');
      await lists('n1 2');
      assert.equal(await outcome(), 'running');
      assert.doesNotMatch(second.process.err, /connected to Discovery/);
    });
  }

  test('a copy of its disk under another name is a node of its own', async (t) => {
    const { discovery, image, lists } = await startFleet(t);
    await startNode(t, discovery, { id: 'n2', stateDir: image });
    await lists('n1 2', 'n2 0');
  });

  test('a machine that is reinstalled rejoins under its id', async (t) => {
    const discovery = await startDiscovery(t);
    const node = await startNode(t, discovery);
    const fleet = operate(t, discovery);
    await fleet.put();
    await fleet.has('1 ready');
    await sleep(2000); // A silence that begins as Discovery starts is given 40 s, and not 5.
    await node.process.stop('SIGKILL');
    node.killServers();
    const again = await startNode(t, discovery);
    await until(() => again.agents().length === 1);
  });
});
