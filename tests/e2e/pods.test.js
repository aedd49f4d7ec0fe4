// What Discovery puts in a pod, and what it makes of a pod's and a node's status. The kubelet is played by hand.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { podFile } from '../support/cluster.js';
import { APPS, startFakeApi, startWithFakeApi } from '../support/fake_api.js';
import { AGONES, APP, sha256, spawnAgent } from '../support/fleet.js';
import { DEPLOYMENT, deploymentFile } from '../support/nodes.js';
import { defer, folder, freePort, sleep, until } from '../support/processes.js';

const KEY = 'the-key'.padEnd(32, '0');
const secretsWith = (key) => [{ metadata: { name: 'fleet-pod-key' }, data: { key: btoa(key) } }];
const RUNNING = { running: {} };
const ONE_MATCH = { counters: [{ name: 'sessions', capacity: 1 }], health: { check: 'process' } };
// No kubelet signals our agents, so one that is asked to leave waits out its term timeout.
const QUICK_TO_LEAVE = { ...ONE_MATCH, stop: { termTimeoutSeconds: 1 } };
const nodeOf = (name, { metadata, ...spec } = {}) => ({
  metadata: { name, ...metadata },
  spec,
  status: {
    conditions: [{ type: 'Ready', status: 'True' }],
    addresses: [{ type: 'InternalIP', address: '192.0.2.1' }],
  },
});
const variableOf = (container, name) => container.env?.findLast((one) => one.name === name)?.value;
const avoidedBy = ({ spec }) =>
  spec.affinity.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution[0].preference.matchFields.flatMap(
    (one) => one.values,
  );
const named = (name, more) => ({ name, image: `${name}:1`, ...more });
const HELPER_FAILS = {
  helper: { terminated: { exitCode: 3, reason: 'Error', message: 'cannot reach the log sink\n' } },
};
const withHelper = (more) => ({
  ...podFile({ spec: { containers: [named('game'), named('helper')], ...more?.spec }, config: more?.config }),
  container: 'game',
});

async function startCluster(t, options) {
  const cluster = await startWithFakeApi(t, options);
  const { api, discovery } = cluster;
  const taken = new Set(api.pods.keys());
  api.tellOfNode(nodeOf('n1'));

  cluster.nextPod = async () => {
    const pod = await until(() => [...api.pods.values()].find((one) => !taken.has(one.metadata.name)));
    taken.add(pod.metadata.name);
    return pod;
  };
  // Each container that `states` leaves out is running.
  cluster.report = (pod, states = {}, nodeName = pod.spec.nodeName ?? 'n1') => {
    pod.spec.nodeName = nodeName;
    pod.status = {
      containerStatuses: pod.spec.containers.map(({ name }) => ({ name, state: states[name] ?? RUNNING })),
    };
    api.tell('MODIFIED', pod);
  };
  cluster.startAgent = async (pod, token = variableOf(pod.spec.containers[0], 'FLEET_TOKEN')) => {
    const brief = JSON.parse(variableOf(pod.spec.containers[0], 'FLEET_POD'));
    const sidecar = brief.sidecar && { ...brief.sidecar, http_port: 0, grpc_port: 0, hook_port: await freePort() };
    const env = { FLEET_TOKEN: token, FLEET_POD: JSON.stringify({ ...brief, sidecar, discovery: discovery.url }) };
    const agent = spawnAgent(t, { env, args: ['--grpc-port', 0] });
    defer(t, () => agent.stop('SIGKILL')); // It would wait for its match.
    return agent;
  };
  // The pod that a file makes, and the warnings about it.
  cluster.tryOut = async (file) => {
    const { warnings = [] } = await cluster.put(file);
    const { spec } = await cluster.nextPod();
    await discovery.ok('DELETE', DEPLOYMENT);
    await until(async () => (await discovery.call('GET', DEPLOYMENT)).status === 404);
    const { sidecar } = JSON.parse(variableOf(spec.containers[0], 'FLEET_POD'));
    return { spec, sidecar, warning: warnings.find((one) => /holds up a drain/.test(one)) ?? '' };
  };
  cluster.runNext = async (node) => {
    const pod = await cluster.nextPod();
    cluster.report(pod, {}, node);
    await cluster.startAgent(pod);
    await discovery.sees(pod.metadata.name, 'ready');
    return pod;
  };
  return cluster;
}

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

  test("tells its match how the game ended, as far as that is the match's own end", async (t) => {
    const { discovery, put, runNext, report } = await startCluster(t);
    await put(podFile({ config: ONE_MATCH, scale: { max: 1 } }));
    const endOf = async (terminated, agoMs) => {
      const pod = await runNext();
      const finishedAt = new Date(Date.now() - agoMs).toISOString().replace(/\.\d+/, '');
      const match = await discovery.allocate();
      report(pod, { game: { terminated: { ...terminated, finishedAt } } });
      const { outcome, exit, lastLines } = await discovery.ended(match);
      return [outcome, exit?.reason, lastLines];
    };
    assert.deepEqual(await endOf({ exitCode: 137, reason: 'OOMKilled', message: 'one\ntwo\n' }, -60_000), [
      'crashed',
      'oom',
      ['one', 'two'],
    ]);
    assert.deepEqual(await endOf({ exitCode: 0 }, -60_000), ['completed', 'clean_exit', null]);
    assert.deepEqual(await endOf({ exitCode: 0 }, 0), ['lost', undefined, null]);
    assert.deepEqual(await endOf({ exitCode: 1 }, 1500), ['lost', undefined, null]);
  });

  test('whose agent is killed with its game, for lack of memory, says so for it', async (t) => {
    const { discovery, put, nextPod, report, startAgent } = await startCluster(t);
    await put(podFile({ agent: 'entrypoint', config: ONE_MATCH }));
    const pod = await nextPod();
    report(pod);
    const agent = await startAgent(pod);
    await discovery.sees(pod.metadata.name, 'ready');
    const match = await discovery.allocate();
    await agent.stop('SIGKILL');
    report(pod, { game: { terminated: { exitCode: 137, reason: 'OOMKilled', message: 'loading\n' } } });
    await until(async () => !(await discovery.server(pod.metadata.name)));
    const { outcome, exit, lastLines } = await discovery.ended(match);
    assert.deepEqual([outcome, exit.reason, lastLines], ['crashed', 'oom', ['loading']]);
  });

  test("gives its game's log through the API server", async (t) => {
    const { api, discovery, put, runNext } = await startCluster(t);
    await put(podFile());
    const { name } = (await runNext()).metadata;
    const path = `${APP}/servers/${name}/logs`;
    let followed;
    api.serveLog = (response, query) => {
      response.write(`2026-01-02T04:04:05.678901234+01:00 from ${query.get('container')}\n2026-01-02T03:04:06Z in `);
      if (query.has('follow')) followed = response;
      else response.end('two pieces');
    };
    assert.deepEqual(await discovery.ok('GET', path), [
      { at: Date.parse('2026-01-02T03:04:05.678Z'), level: null, line: 'from game' },
      { at: Date.parse('2026-01-02T03:04:06Z'), level: null, line: 'in two pieces' },
    ]);
    assert.match((await discovery.ctl('logs', '--agent', name)).out, /state: ready/);

    const following = discovery.startCtl('logs', '--follow', name);
    await following.said(/from game/);
    followed.write('time\n');
    await following.said(/in time/);

    api.refuse = (verb) => verb === 'log' && [403, { message: 'cannot get resource "pods/log"' }];
    const refused = await discovery.call('GET', path);
    assert.deepEqual([refused.status, /cannot get resource "pods\/log"/.test(refused.body.message)], [502, true]);
  });

  test('gets time for a pull that may pass, and its failure holds up none of its fellows', async (t) => {
    const { api, discovery, put, status, runNext, nextPod, report, reaches } = await startCluster(t);
    await put(podFile({ scale: { ready: 2, max: 30 } }));
    await runNext();
    const pod = await nextPod();
    report(pod, { game: { waiting: { reason: 'ErrImagePull', message: 'pull QPS exceeded' } } });
    await until(async () => /is waiting: ErrImagePull: pull QPS exceeded/.test((await status()).waitingFor));
    await reaches('rolling');
    assert.deepEqual([api.asked('delete'), (await status()).lastFailure], [[], null]);

    report(pod, { game: { waiting: { reason: 'ErrImagePull', message: 'arena:1: not found' } } });
    await until(() => !api.pods.has(pod.metadata.name));
    await discovery.ok('PATCH', `${DEPLOYMENT}/scale`, { ready: 30 });
    await until(() => api.pods.size === 30);
  });

  test('that is still being set up at its timeout says so, and its node is avoided only the second time', async (t) => {
    const { api, put, status, nextPod } = await startCluster(t);
    // From its first moment, so that no report has to come before the timeout.
    api.admit = (pod) => {
      pod.spec.nodeName = 'n1';
      pod.status = { containerStatuses: [{ name: 'game', state: { waiting: { reason: 'ContainerCreating' } } }] };
    };
    await put(podFile({ rollout: { readyTimeoutSeconds: 12 } }));
    await nextPod();
    const second = await nextPod();
    assert.match(
      (await status()).lastFailure.reason,
      /within 12 s: ContainerCreating: the image of its container game/,
    );
    assert.deepEqual([avoidedBy(second), avoidedBy(await nextPod())], [undefined, ['n1']]);
  });

  test('whose helper has crashed is replaced, after its match', async (t) => {
    const { api, discovery, put, runNext, report, status } = await startCluster(t);
    await put(withHelper({ config: ONE_MATCH }));
    const pod = await runNext();
    await discovery.allocate();
    report(pod, { helper: { terminated: { exitCode: 1 } } });
    await discovery.sees(pod.metadata.name, 'draining/retiring');
    await sleep(500);
    assert.deepEqual(api.asked('delete'), []);
    assert.match(
      String((await status()).waitingFor),
      /leaves after its match: its container helper exited with status 1/,
    );
  });

  test('whose helper fails after its trial takes its release back', async (t) => {
    const { put, runNext, report, reaches, status } = await startCluster(t);
    const more = { scale: { max: 3 }, rollout: { trialSeconds: 2 } };
    await put({ ...podFile({ config: QUICK_TO_LEAVE }), ...more });
    await runNext();
    await reaches('complete');
    await put({ ...withHelper({ config: QUICK_TO_LEAVE }), ...more, version: '2' });
    for (let failures = 0; failures < 3; failures++) {
      const pod = await runNext();
      await sleep(2500);
      await reaches('complete');
      report(pod, HELPER_FAILS);
    }
    const { rolledBackFrom, lastFailure } = await until(async () => (await status()).rolledBackFrom && status());
    assert.deepEqual(
      [rolledBackFrom.reason, lastFailure.lastLines],
      ['it failed to start 3 times: its container helper exited with status 3', ['cannot reach the log sink']],
    );
  });

  test('passes no trial before its helper is seen to run, and fails it with that helper', async (t) => {
    const { discovery, put, nextPod, report, startAgent, reaches } = await startCluster(t);
    await put(withHelper({ config: QUICK_TO_LEAVE }));
    const first = await nextPod();
    // A kubelet reports only once it has started them all.
    const creating = { waiting: { reason: 'ContainerCreating' } };
    report(first, { 'fleet-agent': creating, game: creating, helper: creating });
    await startAgent(first);
    await discovery.sees(first.metadata.name, 'ready');
    await sleep(2500);
    report(first, HELPER_FAILS);
    report(await nextPod(), HELPER_FAILS);
    report(await nextPod(), HELPER_FAILS);
    assert.match((await reaches('failed')).failure, /3 times: its container helper exited with status 3/);
    const { out } = await discovery.ctl('deployments', 'arena');
    assert.equal(out.match(/exited with status 3/g).length, 1, out);
  });

  test('whose helper never starts is not ready in time, though its game is', async (t) => {
    const { discovery, put, nextPod, report, startAgent, status } = await startCluster(t);
    await put({ ...withHelper({ config: ONE_MATCH }), rollout: { readyTimeoutSeconds: 6 } });
    const pod = await nextPod();
    report(pod, { helper: { waiting: { reason: 'ErrImagePull', message: 'pull QPS exceeded' } } });
    await startAgent(pod);
    await discovery.sees(pod.metadata.name, 'ready');
    assert.match((await until(async () => (await status()).lastFailure)).reason, /within 6 s: ErrImagePull/);
  });

  for (const [agent, container, advice] of [
    ['sidecar', 'fleet-agent', /its pod runs, but its agent has not connected: check that pods can reach/],
    ['entrypoint', 'game', /its pod runs, but its agent has not connected: check that its image starts fleet-agent/],
  ]) {
    test(`whose ${agent} never connects says so, and gives its logs`, async (t) => {
      const { api, discovery, put, nextPod, report, status } = await startCluster(t);
      api.serveLog = (response, query) => response.end(`from ${query.get('container')}\n`);
      await put(podFile({ agent, rollout: { readyTimeoutSeconds: 10 } }));
      const pod = await nextPod();
      report(pod);
      await until(async () => advice.test((await status()).waitingFor));
      assert.match((await discovery.ctl('logs', pod.metadata.name)).out, /from game/);
      assert.match((await discovery.ctl('logs', '--agent', pod.metadata.name)).out, new RegExp(`from ${container}`));
      assert.match((await until(async () => (await status()).lastFailure)).reason, advice);
    });
  }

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

  test('that stays terminating with no agent is replaced at max, as often as max, and says why it stays', async (t) => {
    const { api, discovery, put, nextPod, report, startAgent, status } = await startCluster(t);
    await put({ ...withHelper({ config: ONE_MATCH }), scale: { max: 1 } });
    const stick = async (states) => {
      const pod = await nextPod();
      report(pod);
      const agent = await startAgent(pod);
      await discovery.sees(pod.metadata.name, 'ready');
      api.terminate(pod);
      await agent.stop();
      report(pod, states);
      return pod.metadata.name;
    };
    const says = (words) => until(async () => words.test((await status()).waitingFor));
    const name = await stick({ 'fleet-agent': { terminated: { exitCode: 0 } }, game: { terminated: { exitCode: 0 } } });
    await says(
      new RegExp(`3600 s, and still runs its container helper: .kubectl --namespace games delete pod ${name} --force`),
    );
    await stick({}); // A kubelet may report nothing until all have stopped.
    await says(/2 servers have ended.* container game or helper may still run/);
    assert.equal(api.asked('create').length, 2);
    await discovery.startCtl('undeploy', 'arena', '--wait').said(/waiting for 2 servers; .* --force/);
  });

  test('that has failed to start says why before it has gone', async (t) => {
    const { api, put, nextPod, report, status } = await startCluster(t);
    api.isSlowToStop = true;
    await put(podFile({ scale: { max: 1 } }));
    const pod = await nextPod();
    report(pod, { game: { terminated: { exitCode: 128, reason: 'StartError', message: '/nope: no such file' } } });
    await until(() => pod.metadata.deletionTimestamp);
    const { waitingFor, lastFailure } = await status();
    assert.deepEqual(
      [waitingFor, lastFailure.lastLines],
      [
        [`${pod.metadata.name} failed to start on n1: its container game exited with status 128 (StartError)`],
        ['/nope: no such file'],
      ],
    );
    assert.ok(Math.abs(lastFailure.at - Date.now()) < 60_000);
  });

  test('whose sidecar dies in a match says so, and is left to finish', async (t) => {
    const { api, discovery, put, nextPod, report, startAgent, status } = await startCluster(t);
    await put(podFile({ config: ONE_MATCH }));
    const pod = await nextPod();
    report(pod);
    const agent = await startAgent(pod);
    await discovery.sees(pod.metadata.name, 'ready');
    await discovery.allocate();
    await until(() => pod.metadata.labels['fleet-discovery/in-use'] === 'true');
    await agent.stop('SIGKILL');
    report(pod, { 'fleet-agent': { terminated: { exitCode: 137, reason: 'Error' } } });
    const cause = /leaves after its match: its container fleet-agent exited with status 137/;
    await until(async () => cause.test((await status()).waitingFor));
    assert.deepEqual(api.asked('delete'), []);
  });

  test('leaves a node that is being emptied, whoever says so', async (t) => {
    const { api, put, nextPod, runNext } = await startCluster(t);
    await put(podFile());
    const taint = (key, effect = 'NoSchedule') => ({ taints: [{ key, effect }] });
    let pod = await runNext();
    api.tellOfNode(nodeOf('n1', taint('DeletionCandidateOfClusterAutoscaler', 'PreferNoSchedule')));
    await sleep(500);
    assert.equal(api.asked('create').length, 1);

    for (const [index, sign] of [taint('karpenter.sh/disrupted'), taint('ToBeDeletedByClusterAutoscaler')].entries()) {
      const { name } = pod.metadata;
      api.tellOfNode(nodeOf(pod.spec.nodeName, sign));
      api.tellOfNode(nodeOf(`m${index}`));
      pod = await runNext(`m${index}`);
      await until(() => !api.pods.has(name));
    }
    api.tellOfNode(nodeOf('m1', { metadata: { deletionTimestamp: '2026-01-02T03:04:05Z' } }));
    assert.deepEqual(avoidedBy(await nextPod()), ['m1']);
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
