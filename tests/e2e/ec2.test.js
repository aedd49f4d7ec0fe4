// The provider for EC2, on the real AWS CLI against moto. That boots nothing, so the test boots a node for each instance.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { bootNode, startEc2, startRenting, variablesIn } from '../support/cloud.js';
import { operate, startNode } from '../support/nodes.js';
import { defer, moveIntoOwnNetwork, sleep, until } from '../support/processes.js';
import { hasTrueRecord, replayDeployment, replayTarget } from '../support/replays.js';

moveIntoOwnNetwork();

const PATIENCE_MS = 180_000;

function powerInstances(t, ec2) {
  const power = { nodes: new Map(), most: 0, isOn: true };
  const done = (async () => {
    for (; power.isOn; await sleep(500)) {
      const instances = await ec2.instances();
      power.most = Math.max(power.most, instances.length);
      for (const id of instances.filter((one) => !power.nodes.has(one))) {
        power.nodes.set(id, bootNode(t, variablesIn(await ec2.userData(id))));
      }
      for (const [id, node] of power.nodes) if (!instances.includes(id) && !node.process.ended) node.powerOff();
    }
  })();
  defer(t, () => ((power.isOn = false), done));
  return power;
}

test('EC2', async (t) => {
  const ec2 = await startEc2(t);

  await t.test('asking twice makes one instance, and another group does not see it', async () => {
    const machine = { group: 'twice', name: 'twice-1', cloudInit: '#cloud-config\n' };
    for (const verb of ['add', 'add']) assert.equal((await ec2.call(verb, machine)).status, 0);
    assert.deepEqual(JSON.parse((await ec2.call('list', machine)).out), { machines: ['twice-1'] });
    assert.deepEqual(JSON.parse((await ec2.call('list', { group: 'other' })).out), { machines: [] });
    for (const verb of ['remove', 'remove']) assert.equal((await ec2.call(verb, machine)).status, 0);
    assert.deepEqual(await ec2.instances(), []);
  });

  await t.test("a day's wave goes from one own machine to four rented ones and back, and ends no match", async (t) => {
    const group = { name: 'burst', command: ec2.command, max: 4, idleSeconds: 3 };
    const discovery = await startRenting(t, [group], { env: ec2.env });
    await startNode(t, discovery, { id: 'own', slots: 2 });
    const power = powerInstances(t, ec2);
    const target = await replayTarget(t);
    const game = replayDeployment(t, target);
    const { put, has, servers } = operate(t, discovery);
    await put({ ...game.file, scale: { ready: 1, max: 10 } });
    await has('1 ready');

    const [played, playing] = [[], []];
    for (const level of [1, 3, 6, 10, 7, 8, 4, 1, 0]) {
      while (playing.length < level) {
        const match = await until(() => discovery.allocate({ waitMs: 5000 }), PATIENCE_MS);
        await game.hasRecorded(match);
        playing.push(match);
      }
      for (const match of playing.splice(0, playing.length - level)) played.push((await game.end(match), match));
      if (level === 1 && played.length === 0) assert.deepEqual(await ec2.instances(), []);
      await sleep(1000);
    }

    await discovery.group((now) => now.machines.length === 0, 'burst', PATIENCE_MS);
    assert.deepEqual([power.most, await ec2.instances()], [4, []]);
    assert.deepEqual(
      (await servers()).map((one) => one.node),
      ['own'],
    );
    for (const match of played) {
      await hasTrueRecord(discovery, match);
      assert.equal(target.replays.get(match.allocationId), match.allocationId);
    }
  });
});
