// What Discovery makes of a pod's and a node's status.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { podFile } from '../support/cluster.js';
import { APP } from '../support/fleet.js';
import { DEPLOYMENT } from '../support/nodes.js';
import {
  avoidedBy,
  HELPER_FAILS,
  nodeOf,
  ONE_MATCH,
  QUICK_TO_LEAVE,
  startCluster,
  withHelper,
} from '../support/played_kubelet.js';
import { sleep, until } from '../support/processes.js';

describe('a pod', { concurrency: 4 }, () => {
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

  test('that is killed with its machine says nothing of its release', async (t) => {
    const { api, put, nextPod, report, status } = await startCluster(t);
    api.tellOfNode({ ...nodeOf('lost'), status: { conditions: [{ type: 'Ready', status: 'False' }] } });
    await put(withHelper({ config: QUICK_TO_LEAVE }));
    const pod = await nextPod();
    const killed = { terminated: { exitCode: 137, reason: 'Error' } };
    report(pod, { 'fleet-agent': killed, game: killed, helper: killed }, 'lost');
    await until(() => api.asked('delete').length > 0);
    assert.equal((await status()).lastFailure, null);
  });

  test('that a quota refuses while its forerunner is terminating says nothing of its release', async (t) => {
    const { api, put, nextPod, report, startAgent, reaches, status } = await startCluster(t);
    await put({ ...podFile({ config: QUICK_TO_LEAVE }), scale: { max: 1 } });
    const first = await nextPod();
    report(first);
    const agent = await startAgent(first);
    await reaches('complete');
    api.refuse = (verb) => verb === 'create' && [403, { message: 'pods is forbidden: exceeded quota: small' }];
    api.terminate(first);
    await agent.stop();
    await put({ ...podFile({ config: QUICK_TO_LEAVE }), scale: { max: 1 }, version: '2' });
    await until(() => api.asked('create').length > 4, 60_000);
    const { version, rolledBackFrom, lastFailure } = await status();
    assert.deepEqual([version, rolledBackFrom], ['2', null]);
    assert.match(lastFailure.reason, /exceeded quota/);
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
});
