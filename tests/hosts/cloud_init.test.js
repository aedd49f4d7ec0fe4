// A rented machine's first boot: the real cloud-init, with the user data that the provider has given EC2.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startEc2, startRenting, statesOf } from '../support/cloud.js';
import { commandsAfter, HOST, makePackage, PATIENCE_MS, startGuest } from '../support/guest.js';
import { operate } from '../support/nodes.js';
import { moveIntoOwnNetwork, until } from '../support/processes.js';

moveIntoOwnNetwork();

test('cloud-init makes a node of an image that has only the package', async (t) => {
  const [guest, deb, ec2] = await Promise.all([startGuest(t, { kind: 'cloud' }), makePackage(t), startEc2(t)]);
  await guest.copy(deb, '/root/new.deb');
  await guest.sh('dpkg -i /root/new.deb');
  await guest.sh(commandsAfter('machines', '**Make an image**'));

  const location = 'eu "west" $1';
  const group = { name: 'burst', command: ec2.command, location, max: 1 };
  const discovery = await startRenting(t, [group], { host: HOST, env: ec2.env });
  const { put } = operate(t, discovery);
  await put({ scale: { max: 1 } });
  const instance = await until(async () => (await ec2.instances())[0], PATIENCE_MS);
  await guest.write('/var/lib/cloud/seed/nocloud/user-data', await ec2.userData(instance), '600');
  await guest.write('/var/lib/cloud/seed/nocloud/meta-data', `instance-id: ${instance}`);
  await guest.reboot();

  const [machine] = (await discovery.group((now) => statesOf(now) === 'running', 'burst', PATIENCE_MS)).machines;
  const { serverId, port } = await until(() => discovery.allocate(), PATIENCE_MS);
  assert.deepEqual([port, (await discovery.server(serverId)).meta.location], [8000, location]);
  await guest.sh('cloud-init status --wait --long');
  assert.equal(await guest.sh('stat -c %a /etc/fleet/node.env'), '600');

  await t.test('it is the same node after a reboot, though its token for joining is spent', async () => {
    await guest.reboot();
    await until(async () => (await discovery.allocate()).serverId !== serverId, PATIENCE_MS);
    assert.equal((await discovery.groups())[0].machines[0].name, machine.name);
  });
});
