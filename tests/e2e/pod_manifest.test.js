// What Discovery puts in a pod.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { podFile } from '../support/cluster.js';
import { AGONES } from '../support/fleet.js';
import { DEPLOYMENT } from '../support/nodes.js';
import { named, ONE_MATCH, startCluster, variableOf, withHelper } from '../support/played_kubelet.js';
import { folder, until } from '../support/processes.js';

describe('a pod', { concurrency: 4 }, () => {
  test('has the resources of its deployment, beside those of its template', async (t) => {
    const { put, nextPod } = await startCluster(t);
    await put(podFile({ resources: { cpu: 0.5, memoryMb: 800 }, container: { resources: { limits: { gpu: 1 } } } }));
    assert.deepEqual((await nextPod()).spec.containers[1].resources, {
      requests: { cpu: '500m', memory: '800Mi' },
      limits: { gpu: 1, memory: '800Mi' },
    });
  });

  test('gives each of its containers what Agones would', async (t) => {
    const { put, nextPod } = await startCluster(t);
    await put(withHelper({ spec: { initContainers: [named('first')] }, config: AGONES }));
    const { metadata, spec } = await nextPod();
    for (const one of [...spec.containers.slice(1), ...spec.initContainers]) {
      const ports = ['HTTP', 'GRPC'].map((kind) => variableOf(one, `AGONES_SDK_${kind}_PORT`));
      assert.deepEqual([one.name, ports, variableOf(one, 'FLEET_TOKEN')], [one.name, ['9358', '9357'], undefined]);
    }
    assert.deepEqual(
      [metadata.labels['agones.dev/role'], metadata.labels['agones.dev/gameserver']],
      ['gameserver', metadata.name],
    );
  });

  test('gives its sidecar no more rights than it takes to end the game, and says if that is too few', async (t) => {
    const { discovery, put, nextPod } = await startCluster(t);
    const rightsUnder = async (version, spec) => {
      const { warnings = [] } = await put(podFile({ version, spec }));
      const pod = await nextPod();
      const { runAsUser, capabilities } = pod.spec.containers[0].securityContext;
      await discovery.ok('DELETE', DEPLOYMENT);
      await until(async () => (await discovery.call('GET', DEPLOYMENT)).status === 404);
      return [pod.spec.shareProcessNamespace, runAsUser, capabilities.add, /holds up a drain/.test(warnings)];
    };
    assert.deepEqual(await rightsUnder('1', {}), [true, 0, ['KILL'], false]);
    assert.deepEqual(await rightsUnder('2', { securityContext: { runAsUser: 7 } }), [true, 7, undefined, false]);
    assert.deepEqual(await rightsUnder('3', { securityContext: { runAsNonRoot: true } }), [
      true,
      65532,
      undefined,
      true,
    ]);
    assert.deepEqual(await rightsUnder('4', { shareProcessNamespace: false }), [false, 65532, undefined, true]);
    assert.deepEqual(await rightsUnder('5', { hostPID: true }), [undefined, 65532, undefined, true]);
  });

  test("shares its processes unasked only if the game can then read no helper's secrets", async (t) => {
    const { tryOut } = await startCluster(t);
    const as = (name, runAsUser, more) => named(name, { securityContext: { runAsUser, ...more } });
    const exposed = /might let the game read the secrets of the container helper/;
    for (const [spec, shares, warns] of [
      [{}, undefined, exposed],
      [{ securityContext: { runAsUser: 7 } }, undefined, exposed],
      [{ containers: [as('game'), as('helper', 8)] }, undefined, exposed],
      [{ containers: [as('game', 7), as('helper')] }, undefined, exposed],
      [{ containers: [as('game', 0), as('helper', 8)] }, undefined, exposed],
      [{ containers: [as('game', 7, { privileged: true }), as('helper', 8)] }, undefined, exposed],
      [
        { containers: [as('game')], initContainers: [named('helper', { restartPolicy: 'Always' })] },
        undefined,
        exposed,
      ],
      [{ containers: [as('game'), as('fleet-agent', 0)], initContainers: [as('first')] }, true, /^$/],
      [{ containers: [as('game', 7), as('helper', 8)] }, true, /cannot kill the container helper/],
      [{ containers: [as('game', 7), as('fleet-agent', 8)] }, true, /cannot kill the container game/],
      [{ containers: [as('game'), as('fleet-agent', 0, { capabilities: { drop: ['ALL'] } })] }, true, /cannot kill/],
      [{ shareProcessNamespace: true }, true, /^$/],
    ]) {
      const made = await tryOut(withHelper({ spec }));
      assert.equal(made.spec.shareProcessNamespace, shares, JSON.stringify(spec));
      assert.match(made.warning, warns, JSON.stringify(spec));
    }
  });

  test('has its sidecar kill no container that has a hook of its own', async (t) => {
    const { tryOut } = await startCluster(t);
    const lifecycle = { preStop: { exec: { command: ['save'] } } };
    for (const [hooked, wanted] of [
      ['helper', [['game'], false]],
      ['game', [['game', 'helper'], true]],
    ]) {
      const containers = ['game', 'helper'].map((name) => named(name, name === hooked && { lifecycle }));
      const { sidecar, warning } = await tryOut(withHelper({ spec: { containers, shareProcessNamespace: true } }));
      assert.deepEqual([sidecar.containers, sidecar.spares_game], wanted);
      assert.match(warning, new RegExp(`does not kill the container ${hooked}`));
    }
  });

  test('with match files lets its sidecar read them, and gets a short grace once that has ended', async (t) => {
    const { api, put, nextPod, report, startAgent, discovery } = await startCluster(t);
    const artifacts = { paths: ['*.replay'], url: 'http://127.0.0.1:1', spoolDir: folder(t)('spool') };
    await put(podFile({ config: { ...ONE_MATCH, artifacts, stop: { termTimeoutSeconds: 7 } } }));
    const pod = await nextPod();
    assert.deepEqual(pod.spec.containers[0].securityContext.capabilities.add, ['KILL', 'DAC_OVERRIDE']);
    report(pod);
    await startAgent(pod);
    await discovery.sees(pod.metadata.name, 'ready');
    const ended = { terminated: { exitCode: 0 } };
    report(pod, { game: ended, 'fleet-agent': ended });
    assert.equal((await until(() => api.asked('delete')[0])).grace, '17');
  });
});
