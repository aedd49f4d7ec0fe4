// A machine that is out of reach holds up nothing.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { APP, startDiscovery } from '../support/fleet.js';
import { agentsOn, DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { relay } from '../support/peers.js';
import { until } from '../support/processes.js';

// A deployment that has all its servers on the node n1, which `cutOff` parts from Discovery with its agents.
async function startOnOneMachine(t, scale) {
  const discovery = await startDiscovery(t);
  const link = await relay(t, [discovery.port]);
  const node = await startNode(t, link);
  const fleet = operate(t, discovery);
  await fleet.put({ scale });
  await fleet.reaches('complete');
  await fleet.has(...Array(scale.ready).fill('1 ready'));
  const cutOff = () => {
    link.setSilent(true);
    link.cut();
  };
  return { discovery, link, node, cutOff, ...fleet };
}

describe('lost machines', { concurrency: 6 }, () => {
  test('a machine with all the servers that max allows is cut off, and returns', async (t) => {
    const { discovery, link, node, cutOff, status, has } = await startOnOneMachine(t, { ready: 2, max: 2 });
    const match = await discovery.allocate();
    cutOff();

    await t.test('its servers are missing while no other has room', async () => {
      await until(async () => /missing_servers{.*} 2/.test(await discovery.ok('GET', '/metrics')), 25_000);
      assert.match((await status()).waitingFor.join(), /2 servers are out of reach, such as arena-\w+ on n1/);
    });

    const spare = await startNode(t, discovery, { id: 'n2' });

    await t.test('they are started on the next machine that has', async () => {
      await has('1 disconnected', '1 disconnected', '1 ready', '1 ready');
    });

    await t.test('the surplus leaves when it returns, and its match goes on', async () => {
      link.setSilent(false);
      await has('1 in_session', '1 ready');
      await until(() => agentsOn([node, spare]).length === 2);
      await discovery.ok('GET', `${APP}/allocations/${match.allocationId}`);
    });
  });

  test('what a frozen node is asked to start is started on another', async (t) => {
    const { discovery, node } = await startOnOneMachine(t, { ready: 1, max: 3 });
    const spare = await startNode(t, discovery, { id: 'n2' });
    node.process.signal('SIGSTOP');
    await discovery.ok('PATCH', `${DEPLOYMENT}/scale`, { ready: 3 });
    await until(() => spare.agents().length === 2, 30_000);
  });

  test('undeploy ends a frozen agent that was idle, and leaves one that has a match', async (t) => {
    const { discovery, node, status, has } = await startOnOneMachine(t, { ready: 2, max: 2 });
    const match = await discovery.allocate();
    await has('1 in_session', '1 ready');
    for (const { pid } of node.agents()) process.kill(pid, 'SIGSTOP');
    await discovery.ok('DELETE', DEPLOYMENT);

    await until(() => node.agents().length === 1);
    assert.ok(node.agents()[0].words.includes(`--server-id=${match.serverId}`));
    await until(async () => (await status()).waitingFor.join().includes(`${match.serverId} on n1 is out of reach`));
  });

  test('a rollout does not wait for a machine that has gone', async (t) => {
    const { discovery, cutOff, put, reaches } = await startOnOneMachine(t, { ready: 1 });
    await startNode(t, discovery, { id: 'n2' });
    cutOff();
    await put({ version: '2' });
    assert.match((await reaches('complete')).waitingFor.join(), /arena-\w+ on n1 is out of reach/);
  });

  test('forgetting a drained machine that has a match', async (t) => {
    const { discovery, node, cutOff, has } = await startOnOneMachine(t, { ready: 1, max: 1 });
    const match = await discovery.allocate();
    await discovery.ok('POST', `${APP}/nodes/n1/drain`);
    const refusal = async () => (await discovery.ctl('forget', 'n1')).err;

    await t.test('is refused while its node is connected', async () => {
      assert.match(await refusal(), /the node is connected/);
    });

    await t.test('is refused while one of its agents is', async () => {
      await node.process.stop('SIGKILL');
      await until(async () => /its server arena-\w+ is connected/.test(await refusal()));
    });

    await t.test('ends the match as lost, and leaves nothing of the machine', async () => {
      cutOff();
      await has('1 disconnected');
      assert.match((await discovery.ctl('forget', 'n1')).out, /n1 is forgotten/);
      assert.equal((await discovery.ended(match)).outcome, 'lost');
      assert.deepEqual((await discovery.ok('GET', `${APP}/nodes`)).nodes, []);
      await has();
    });

    await t.test('is refused the second time', async () => {
      assert.match(await refusal(), /node not found/);
    });
  });
});
