// What a real control plane refuses, how much Discovery asks of it, and Discovery behind a real ingress.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import { test } from 'node:test';
import { installCluster, podFile, PODS } from '../support/cluster.js';
import { APP, TOKEN } from '../support/fleet.js';
import { DEPLOYMENT, operate } from '../support/nodes.js';
import { certificate, moveIntoOwnNetwork, sleep, until } from '../support/processes.js';

moveIntoOwnNetwork();

test('a cluster', async (t) => {
  const cluster = await installCluster(t);
  const { plane, kubelets, discovery } = cluster;
  const { has, reaches, status, put, deploy } = operate(t, discovery);
  const shows = (pattern) => until(async () => assert.match((await discovery.ctl('deployments')).out, pattern) ?? true);
  const clear = async () => assert.equal((await discovery.ctl('undeploy', 'arena', '--wait')).status, 0);
  const asked = (since) =>
    plane
      .requests()
      .filter((one) => one.stage === 'RequestReceived' && Date.parse(one.requestReceivedTimestamp) >= since);
  const creations = (since) =>
    asked(since)
      .filter((one) => one.verb === 'create')
      .map((one) => Date.parse(one.requestReceivedTimestamp));
  const allowOnly = (...verbs) =>
    plane.ok('PATCH', '/apis/rbac.authorization.k8s.io/v1/namespaces/games/roles/fleet-discovery', {
      rules: [{ apiGroups: [''], resources: ['pods'], verbs }],
    });

  // The waits are at least 1, 2 and 4 s, on top of however long each attempt takes.
  async function isRefused(file, words, attemptMs = 0) {
    const since = Date.now();
    await put(podFile(file));
    await shows(words);
    const times = await until(() => creations(since).length >= 4 && creations(since), 60_000);
    for (const attempt of [1, 2, 3]) {
      assert.ok(
        times[attempt] - times[attempt - 1] >= attemptMs + 2 ** (attempt - 1) * 1000 - 10,
        `attempts at ${times}`,
      );
    }
    assert.match((await status()).lastFailure.reason, words);
  }

  await t.test('says why a pod cannot be scheduled, and runs it once a node comes', async () => {
    await isRefused(
      { spec: { nodeSelector: { pool: 'large' } }, rollout: { readyTimeoutSeconds: 5 } },
      /0\/3 nodes are available: .*didn't match Pod's node affinity/,
      5000,
    );
    await kubelets.addNode('large', { labels: { pool: 'large' }, cpu: '1' });
    await has('1 ready');
    await reaches('complete');
  });

  await t.test(
    'makes way for a rollout on a full node, and gives up a waiting pod that is no longer wanted',
    async () => {
      const large = (version, ready) =>
        podFile({
          version,
          spec: { nodeSelector: { pool: 'large' } },
          container: { resources: { requests: { cpu: '400m' } } },
          scale: { ready },
        });
      for (const version of ['2', '3']) assert.equal((await deploy(large(version, 2), '--wait')).status, 0);
      await has('3 ready', '3 ready');
      await put(large('3', 3));
      await shows(/Insufficient cpu/);
      await put(large('3', 2));
      await until(() => cluster.pods().length === 2);
      await has('3 ready', '3 ready');
      await clear();
    },
  );

  await t.test('says why an image cannot be pulled, and tries another node', async () => {
    await isRefused({ container: { image: 'nothing:1' } }, /ErrImagePull: failed to pull image "nothing:1"/);
    assert.equal(
      new Set(
        kubelets
          .all()
          .filter((pod) => pod.container('game')?.spec.image === 'nothing:1')
          .map((pod) => pod.object.spec.nodeName),
      ).size,
      2,
    );
    await clear();
  });

  await t.test('rolls back a game that exits, with its last lines, and a template that has a mistake', async () => {
    await deploy(podFile(), '--wait');
    const crashing = await deploy(
      podFile({ version: '2', config: {}, container: { args: ['-c', 'echo no map; exit 3'] } }),
      '--wait',
    );
    assert.match(
      crashing.err,
      /\| no map\n.*rolled back: it failed to start 3 times: its container game exited with status 3/,
    );
    const misspelt = await deploy(podFile({ version: '3', container: { imagePulPolicy: 'Always' } }), '--wait');
    assert.match(misspelt.err, /unknown field "spec.containers\[1\].imagePulPolicy"/);
    await has('1 ready');
    await clear();
  });

  await t.test('says that a quota is exceeded', async () => {
    await plane.kubectl('create', 'quota', 'small', '--hard', 'pods=0');
    await until(async () => (await plane.ok('GET', '/api/v1/namespaces/games/resourcequotas/small')).status.hard);
    await isRefused({}, /is forbidden: exceeded quota: small, requested: pods=1/);
    await plane.kubectl('delete', 'quota', 'small');
    await has('1 ready');
    await clear();
  });

  await t.test('says what its role lacks, at every instance', async () => {
    await allowOnly('list', 'watch');
    await isRefused({}, /cannot create resource "pods" in API group "" in the namespace "games"/);
    await allowOnly('list', 'watch', 'create');
    const match = await discovery.allocate({ waitMs: 30_000 });
    for (let turn = 0; turn < 4; ++turn) await shows(/does not let us mark pods: .*cannot patch resource "pods"/);
    await discovery.ok('POST', `${APP}/servers/${match.serverId}/recycle`);
    await shows(/does not let us remove pods: .*cannot delete resource "pods"/);
    await cluster.install();
    await clear();
  });

  await t.test('removes a pod of its own that nothing wants, and no other', async () => {
    const ours = { 'app.kubernetes.io/managed-by': 'fleet-discovery', 'fleet-discovery/launch': 'forgotten' };
    for (const [name, labels, app] of [
      ['arena-stranger', {}, 'dev'],
      ['arena-of-another', ours, 'other'],
      ['arena-stray', ours, 'dev'],
    ]) {
      await plane.ok('POST', PODS, {
        metadata: { name, labels, annotations: { 'fleet-discovery/app': app } },
        spec: { ...podFile().template.spec, terminationGracePeriodSeconds: 1 },
      });
    }
    await until(async () => (await plane.call('GET', `${PODS}/arena-stray`)).status === 404);
    assert.deepEqual(
      (await plane.ok('GET', PODS)).items
        .filter((pod) => !pod.metadata.deletionTimestamp)
        .map((pod) => pod.metadata.name),
      ['arena-of-another', 'arena-stranger'],
    );
    await plane.kubectl('delete', 'pods', '--all');
  });

  await t.test('has Discovery behind an ingress, whose word it takes on who is calling', async () => {
    const host = 'discovery.example.com';
    const { cert, key } = await certificate(t, host);
    await plane.kubectl(
      '--namespace',
      'fleet',
      'create',
      'secret',
      'tls',
      'discovery-tls',
      '--cert',
      cert,
      '--key',
      key,
    );
    plane.daemon(
      'traefik',
      '--entrypoints.secure.address=:8443',
      '--entrypoints.secure.http.tls',
      '--providers.kubernetesingress',
      '--global.checknewversion=false',
    );
    const open = async (path, options) =>
      (
        await once(
          https.get({
            host: '127.0.0.1',
            port: 8443,
            servername: host,
            ca: fs.readFileSync(cert),
            path,
            agent: false,
            ...options,
            headers: { Host: host, ...options?.headers },
          }),
          'response',
        )
      )[0];
    await until(async () => (await open('/health')).resume().statusCode === 200);

    await deploy(podFile(), '--wait');
    const listed = JSON.parse(
      Buffer.concat(await (await open(`${APP}/servers`, { headers: { Authorization: `Bearer ${TOKEN}` } })).toArray()),
    );
    const [{ serverId, ip }] = listed.servers;
    assert.equal(ip, cluster.addresses[cluster.pod(serverId).spec.nodeName]);
    const following = await open(`${APP}/servers/${serverId}/logs?source=agent&follow=true`, {
      headers: { Authorization: `Bearer ${TOKEN}` },
    });
    assert.match(String(await once(following, 'data')), /"line"/);
    following.destroy();
    for (const { log } of cluster.instances()) assert.doesNotMatch(log, /which is not believed/);
    await clear();
  });

  await t.test('is asked for 1,000 pods at a bounded rate, and then for nothing', async () => {
    const since = Date.now();
    await put(
      podFile({
        spec: { schedulerName: 'nobody' },
        scale: { ready: 1000, max: 1000 },
        rollout: { readyTimeoutSeconds: 3600 },
      }),
    );
    await until(() => cluster.pods().length === 1000, 120_000);
    const times = creations(since).sort();
    assert.equal(times.length, 1000);
    assert.equal(new Set(cluster.pods().map((pod) => pod.spec.containers[1].ports[0].hostPort)).size, 1000);
    for (let index = 0; index + 120 < times.length; ++index) {
      assert.ok(times[index + 120] - times[index] >= 1000, 'more than 100 a second, and a burst');
    }

    const quiet = Date.now();
    await sleep(10_000);
    assert.deepEqual(
      asked(quiet).filter((one) => one.verb !== 'watch'),
      [],
    );
    assert.ok(asked(quiet).length <= 8, 'each instance has four watches');
    await discovery.ok('DELETE', DEPLOYMENT);
    await until(() => cluster.pods().length === 0, 120_000);
  });
});
