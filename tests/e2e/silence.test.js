// Machines and instances that fall silent, with their sockets still open.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { APP, startDiscovery, startMember, startRedis, times } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { fakeAgent, relay, runningStatus } from '../support/peers.js';
import { sleep, until } from '../support/processes.js';

const BEFORE_THE_SOCKET_IS_DROPPED = 20_000;

// Each asks once, and answers the server that it was given.
const CALLERS = {
  'an allocation': async (discovery) => (await discovery.allocate()).serverId,
  "a ticket's match": async (discovery) => {
    const { ticketId } = await discovery.ticket({ sessionSize: 1 });
    return (await discovery.ok('GET', `${APP}/tickets/${ticketId}?waitMs=10000`)).serverId;
  },
  'a quick-join': async (discovery) => (await discovery.ok('POST', `${APP}/quick-join`, { ttlSeconds: 300 })).serverId,
  "Agones's request": async (discovery) => (await discovery.ok('POST', '/gameserverallocation', {})).gameServerName,
};

async function startNodeWithServers(t) {
  const discovery = await startDiscovery(t);
  const node = await startNode(t, discovery);
  const fleet = operate(t, discovery);
  await fleet.put({ scale: { ready: 2 } });
  await fleet.has('1 ready', '1 ready');
  const isConnected = async () => (await discovery.ok('GET', `${APP}/nodes`)).nodes[0].connected;
  return { discovery, node, fleet, isConnected };
}

describe('silence', { concurrency: 4 }, () => {
  for (const [name, ask] of Object.entries(CALLERS)) {
    test(`${name} leaves a silent machine with twenty idle servers, and what it began there is ended`, async (t) => {
      const discovery = await startDiscovery(t);
      const cable = await relay(t, [discovery.port]);
      await startMember(t, { ...discovery, url: cable.url }, { id: 'a', args: ['--address', '203.0.113.1'] });
      await times(19, (index) => fakeAgent(t, cable, { id: `b-${index}`, server: { address: '203.0.113.1' } }));
      await startMember(t, discovery, { id: 'spare', args: ['--address', '203.0.113.2'] });

      cable.setSilent(true);
      assert.equal(await ask(discovery), 'spare');

      cable.setSilent(false);
      await discovery.process.said(/ending \S+ at dev\/a, of which nobody was told/);
      await until(async () => {
        const { state, inUse } = await discovery.server('a');
        return state === 'ready' && inUse === false;
      });
    });
  }

  test('an allocation leaves the servers of an instance that has died', async (t) => {
    const redis = await startRedis(t);
    const [doomed, survivor] = await times(2, () => startDiscovery(t, { redis }));
    await times(3, (index) => fakeAgent(t, doomed, { id: `a-${index}` }));
    await startMember(t, survivor, { id: 'spare' });
    await doomed.process.stop('SIGKILL');
    assert.equal((await survivor.allocate()).serverId, 'spare');
  });

  test('a frozen machine is cut off though nobody allocates, and returns on the sockets that it had', async (t) => {
    const { discovery, node, fleet, isConnected } = await startNodeWithServers(t);
    const agents = node.agents();
    const signal = (name) => [node.process.signal(name), agents.forEach(({ pid }) => process.kill(pid, name))];
    signal('SIGSTOP');
    await until(async () => {
      assert.deepEqual(
        (await fleet.servers()).map((server) => server.reason),
        ['disconnected', 'disconnected'],
      );
      return !(await isConnected());
    }, BEFORE_THE_SOCKET_IS_DROPPED);

    signal('SIGCONT');
    await until(isConnected);
    await fleet.has('1 ready', '1 ready');
    assert.doesNotMatch(discovery.process.err, /the node dev\/n1 disconnected/);
  });

  test('a node that is frozen alone costs its agents nothing', async (t) => {
    const { discovery, node, isConnected } = await startNodeWithServers(t);
    node.process.signal('SIGSTOP');
    await until(async () => !(await isConnected()), BEFORE_THE_SOCKET_IS_DROPPED);
    await sleep(1500);
    await discovery.allocate();
    node.process.signal('SIGCONT');
    assert.doesNotMatch(discovery.process.err, /arena-\w+ (has fallen silent|disconnected)/);
  });

  test("Discovery's own pause cuts nobody off, and gives up on no allocation", async (t) => {
    const { discovery, node } = await startNodeWithServers(t);
    const slow = await fakeAgent(t, discovery, { server: { version: 'slow' } });
    const allocate = () => discovery.tryAllocate({ idempotencyKey: 'k', filters: { version: 'slow' } });
    const first = allocate();
    const request = await slow.next('allocate');
    discovery.process.signal('SIGSTOP');
    await sleep(7000);
    discovery.process.signal('SIGCONT');
    await discovery.state();
    slow.report(runningStatus(request.allocation_id));
    await first;
    assert.equal((await allocate()).body.allocationId, request.allocation_id);
    assert.equal(node.agents().length, 2);
    assert.doesNotMatch(discovery.process.err, /has fallen silent|giving up/);
  });
});
