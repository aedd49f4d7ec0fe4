// fleet-discovery under a real systemd, set up and restored by the manual's commands.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { devConfig, TOKEN } from '../support/fleet.js';
import { commandsAfter, makePackage, PATIENCE_MS, startGuest } from '../support/guest.js';
import { deploymentFile } from '../support/nodes.js';
import { certificate, moveIntoOwnNetwork, sleep, until } from '../support/processes.js';

moveIntoOwnNetwork();

test("Discovery's unit", async (t) => {
  const [guest, deb, { cert, key }] = await Promise.all([startGuest(t), makePackage(t), certificate(t, 'localhost')]);
  await guest.copy(deb, '/root/new.deb');
  await guest.copy(cert, '/root/cert.pem');
  await guest.copy(key, '/root/key.pem');
  await guest.write('/root/discovery.json', JSON.stringify(devConfig()), '600');
  await guest.write('/root/arena.json', JSON.stringify(deploymentFile({ command: ['sleep', '1000'] })));
  await guest.sh('dpkg -i /root/new.deb');
  const ctl = (words) =>
    guest.sh(`FLEET_TOKEN=${TOKEN} fleetctl --discovery https://localhost:9350 --ca-file cert.pem ${words}`);
  const deployments = () => until(() => sleep(500).then(() => ctl('deployments --json')), PATIENCE_MS / 2);

  await t.test('serves TLS with a key that only root may read', async () => {
    await guest.sh(commandsAfter('deploying', '### Discovery under systemd'));
    assert.deepEqual(JSON.parse(await deployments()).deployments, []);
  });

  await t.test('starts on a store that root has restored', async () => {
    await ctl('deploy arena.json');
    await guest.sh(commandsAfter('stores', "To back up [the package's]"));
    await guest.sh(commandsAfter('stores', "To restore [the package's]"));
    assert.equal(JSON.parse(await deployments()).deployments[0].name, 'arena');
    assert.match(await guest.sh('ls /var/lib/fleet-discovery/old'), /fleet-discovery.db/);
  });
});
