// Whose a pod is: its token, its namespace and its store.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { podFile } from '../support/cluster.js';
import { APPS, startFakeApi } from '../support/fake_api.js';
import { sha256 } from '../support/fleet.js';
import { deploymentFile } from '../support/nodes.js';
import { KEY, secretsWith, startCluster, variableOf } from '../support/played_kubelet.js';
import { folder, sleep, until } from '../support/processes.js';

describe('a pod', { concurrency: 4 }, () => {
  test('that has not joined when its key changes is replaced, through no fault of its revision', async (t) => {
    const api = await startFakeApi(t, { secrets: secretsWith(KEY) });
    const { discovery, put, nextPod, report, startAgent, status } = await startCluster(t, { api });
    const join = async (pod, key) => {
      report(pod);
      await startAgent(pod, variableOf(pod.spec.containers[0], 'FLEET_TOKEN').replace('$(FLEET_TOKEN)', key));
      await discovery.sees(pod.metadata.name, 'ready');
    };
    await put(podFile({ scale: { ready: 2 } }));
    await join(await nextPod(), KEY);
    const pending = await nextPod();
    api.tellOfSecret(secretsWith(`${KEY}2`)[0]);
    await join(await nextPod(), `${KEY}2`);
    const deleted = await until(() => api.asked('delete').length > 0 && api.asked('delete'));
    assert.deepEqual([deleted.map((one) => one.name), (await status()).lastFailure], [[pending.metadata.name], null]);
  });

  test("has a token that is of no use without its namespace's secret", async (t) => {
    const secrets = secretsWith(`${KEY}\n`);
    const { discovery, put, nextPod, report, startAgent } = await startCluster(t, {
      api: await startFakeApi(t, { secrets }),
    });
    assert.doesNotMatch(String((await put(podFile())).warnings), /whoever can read a pod/);
    const pod = await nextPod();
    assert.doesNotMatch(JSON.stringify(pod), /the-key/);
    report(pod);
    const written = variableOf(pod.spec.containers[0], 'FLEET_TOKEN');
    const statusWith = async (token) =>
      (await fetch(`${discovery.url}/v1/agent`, { headers: { Authorization: `Bearer ${token}` } })).status;
    for (const key of ['$(FLEET_TOKEN)', ''])
      assert.equal(await statusWith(written.replace('$(FLEET_TOKEN)', key)), 401);
    await startAgent(pod, written.replace('$(FLEET_TOKEN)', `${KEY}\n`));
    await discovery.sees(pod.metadata.name, 'ready');
  });

  test('has no use for a key that could be guessed', async (t) => {
    const api = await startFakeApi(t, { secrets: secretsWith(KEY.slice(1)) });
    const { put, runNext } = await startCluster(t, { api });
    assert.match(String((await put(podFile())).warnings), /no usable secret .* must be 32 to 256 letters/);
    await runNext();
  });

  test('runs under a role that may read no secret, with a warning', async (t) => {
    const { put, runNext } = await startCluster(t, { api: await startFakeApi(t, { secrets: 403 }) });
    assert.match(
      String((await put(podFile())).warnings),
      /whoever can read a pod .* fleet-pod-key in the namespace games/,
    );
    await runNext();
  });

  test("is in its app's own namespace, and one from before that is still looked after", async (t) => {
    const apps = [...APPS, { publicId: 'other', tokens: [{ sha256: sha256('others'), scopes: ['deploy'] }] }];
    const store = folder(t)('store.db');
    const deployOther = ({ discovery }) =>
      discovery.call('PUT', '/v1/apps/other/deployments/arena', deploymentFile(podFile()), 'others');
    const shared = await startCluster(t, { apps, store });
    await shared.put(podFile());
    const old = await shared.nextPod();
    const refused = await deployOther(shared);
    assert.deepEqual([refused.status, /kubernetes.namespaces/.test(refused.body.message)], [400, true]);
    await shared.discovery.process.stop();

    const { api } = shared;
    const apart = await startCluster(t, { api, apps, store, more: { namespaces: { dev: 'devs', other: 'others' } } });
    assert.equal((await deployOther(apart)).status, 200);
    const { metadata } = await apart.nextPod();
    assert.deepEqual([metadata.namespace, metadata.ownerReferences[0].name], ['others', 'others']);
    assert.ok(api.pods.has(old.metadata.name));
    apart.report(old, { game: { terminated: { exitCode: 1 } } });
    assert.equal((await apart.nextPod()).metadata.namespace, 'devs');
    assert.ok(!api.pods.has(old.metadata.name));
  });

  test("of another store is left alone until its agent dials, and one with no store's id is taken in", async (t) => {
    const first = await startCluster(t);
    await first.put(podFile({ scale: { ready: 3 } }));
    const [running, pending, older] = [await first.nextPod(), await first.nextPod(), await first.nextPod()];
    await first.discovery.process.stop();
    delete older.metadata.labels['fleet-discovery/store'];
    for (const pod of [running, older]) first.report(pod);

    const { api, discovery, startAgent } = await startCluster(t, { api: first.api });
    await discovery.process.said(new RegExp(`${older.metadata.name} is taken in`));
    await sleep(6000); // A stray of its own that it cannot take in is deleted after 5 s.
    assert.deepEqual([api.asked('delete'), api.pods.has(pending.metadata.name)], [[], true]);
    assert.equal(discovery.process.err.match(/is taken in/g).length, 1);
    const forged = { Authorization: `Bearer ${variableOf(running.spec.containers[0], 'FLEET_TOKEN')}x` };
    assert.equal((await fetch(`${discovery.url}/v1/agent`, { headers: forged })).status, 401);
    assert.equal(discovery.process.err.match(/is taken in/g).length, 1);
    await startAgent(running);
    await discovery.sees(running.metadata.name, 'ready');
  });
});
