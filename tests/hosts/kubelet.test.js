// Pods under a real kubelet and containerd, with the roles that we ship. It needs `scripts/guest.sh containers`, and
// static programs.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { makePodKey, PODS, say } from '../support/cluster.js';
import { API_PORT, HOST as API_HOST, startControlPlane } from '../support/control_plane.js';
import { APP, clientOf, sha256, TOKEN } from '../support/fleet.js';
import { HOST, startGuest } from '../support/guest.js';
import { NODE, startKubelet } from '../support/guest_kubelet.js';
import { DEPLOYMENT, operate } from '../support/nodes.js';
import { folder, moveIntoOwnNetwork, program, ROOT, sleep, start, until } from '../support/processes.js';

moveIntoOwnNetwork();

const TERM_TIMEOUT_S = 5;
const eventually = (check) => until(() => sleep(250).then(check), 120_000);
const shell = (script) => ['/busybox', 'sh', '-c', script];
const IGNORES_SIGTERM = shell('trap "" TERM; exec /example-game');

function makeImages(busybox) {
  const agent = { 'fleet-agent': fs.readFileSync(program('fleet-agent')) };
  const game = { busybox, 'example-game': fs.readFileSync(program('example-game')) };
  return {
    'fleet-agent:1': { files: agent, config: {} },
    'sidecar:1': { files: game, config: { User: '1000', Cmd: ['/example-game'] } },
    'entrypoint:1': {
      files: { ...game, ...agent },
      config: { User: '1000', Entrypoint: ['/fleet-agent', '--'], Cmd: ['/example-game'] },
    },
  };
}

async function startDiscoveryOutside(t, plane) {
  for (const name of ['namespaces', 'access', 'budget']) {
    await plane.kubectl('apply', '-f', `${ROOT}/deploy/kubernetes/${name}.yaml`);
  }
  await makePodKey(plane);
  const at = folder(t, { token: await plane.kubectl('--namespace', 'fleet', 'create', 'token', 'discovery') });
  const config = at.write('config.json', {
    apps: [{ publicId: 'dev', tokens: [{ sha256: sha256(TOKEN), scopes: ['allocate', 'manage', 'deploy'] }] }],
    kubernetes: {
      url: `https://${API_HOST}:${API_PORT}`,
      tokenFile: at('token'),
      caFile: plane.ca,
      namespace: 'games',
      agentImage: 'fleet-agent:1',
      discoveryUrl: `http://${HOST}:9350`,
    },
  });
  const flags = ['--listen', '0.0.0.0:9350', '--config', config, '--store', at('store.db')];
  await start(t, program('fleet-discovery'), flags).said(/watching the pods/);
  return clientOf(t, 'http://127.0.0.1:9350');
}

test('a real kubelet', async (t) => {
  const [guest, plane] = await Promise.all([
    startGuest(t, { kind: 'containers', memoryMb: 3072 }),
    startControlPlane(t),
  ]);
  const discovery = await startDiscoveryOutside(t, plane);
  await startKubelet(t, guest, plane, makeImages);

  const { put, servers, status } = operate(t, discovery);
  const pod = async (id) => (await plane.call('GET', `${PODS}/${id}`)).body;
  const logOf = async (id, container) => (await plane.call('GET', `${PODS}/${id}/log?container=${container}`)).text;
  const hasGone = (id) => eventually(async () => (await pod(id)).reason === 'NotFound');
  const ready = () =>
    eventually(async () => {
      const now = await servers();
      assert.deepEqual(
        now.map((one) => one.state),
        ['ready'],
        JSON.stringify({ now, status: await status() }),
      );
      return now[0].serverId;
    });
  const isPlayable = async (match, name) => assert.equal(await say(match, `JOIN ${name}`, 2000), 'WELCOME');
  const play = async () => {
    await ready();
    const match = await discovery.allocate();
    await eventually(() => isPlayable(match, 'ann').then(() => true));
    return match;
  };
  const outcomeOf = (match) =>
    eventually(async () => {
      const now = await discovery.ok('GET', `${APP}/matches/${match.allocationId}`);
      return now.outcome !== 'running' && now;
    });
  // The example game ends a match when its last player has left, and each of our messages is from another player.
  const finish = async (match) => {
    const pid = await guest.sh(`for pid in $(pidof example-game); do
      if grep -q '/pods/${(await pod(match.serverId)).metadata.uid}/' /proc/$pid/mountinfo; then echo $pid; fi; done`);
    await guest.sh(`nsenter --target ${pid} --net curl -sf -d '{}' \\
      "127.0.0.1:$(tr '\\0' '\\n' </proc/${pid}/environ | sed -n 's/^AGONES_SDK_HTTP_PORT=//p')/shutdown"`);
    assert.equal((await outcomeOf(match)).outcome, 'completed');
  };
  const takesSeconds = async (t, what, most, action) => {
    const since = Date.now();
    await action();
    const seconds = (Date.now() - since) / 1000;
    t.diagnostic(`${what} took ${seconds} s`);
    assert.ok(seconds < most, `${what} took ${seconds} s`);
  };
  const outlivesDeletion = async (match) => {
    await plane.ok('DELETE', `${PODS}/${match.serverId}`);
    await eventually(async () => (await discovery.server(match.serverId)).reason === 'shutdown');
    await sleep((TERM_TIMEOUT_S + 2) * 1000);
    await isPlayable(match, 'bob');
  };

  for (const agent of ['sidecar', 'entrypoint']) {
    const file = ({ helper, spec, ...more } = {}) => ({
      provider: 'kubernetes',
      agent,
      container: 'game',
      command: undefined,
      config: {
        counters: [{ name: 'sessions', capacity: 1 }],
        integration: { requireReady: true },
        stop: { termTimeoutSeconds: TERM_TIMEOUT_S },
      },
      template: {
        spec: {
          containers: [
            { name: 'game', image: `${agent}:1` },
            ...(helper ? [{ name: 'helper', image: 'sidecar:1', command: shell(helper) }] : []),
          ],
          ...spec,
        },
      },
      scale: { max: 1 },
      ...more,
    });
    // Each begins with one ready server of its own.
    const scene = (name, more, body) =>
      t.test(`${agent}: ${name}`, async (t) => {
        await put(file(more));
        try {
          await body(t, await ready());
        } finally {
          await discovery.ok('DELETE', DEPLOYMENT);
          await plane.kubectl('uncordon', NODE);
          await eventually(async () => (await discovery.call('GET', DEPLOYMENT)).status === 404);
        }
      });

    await scene('a first match, its log, and a crash with its last lines', {}, async (t, id) => {
      const first = await play();
      assert.match((await discovery.ctl('logs', id)).out, /ann joins/);
      const following = discovery.startCtl('logs', '--follow', id);
      await following.said(/ann joins/);
      await isPlayable(first, 'bob');
      await following.said(/bob joins/);
      await takesSeconds(t, 'from Shutdown() to a ready server', 60, () => finish(first).then(ready));

      const second = await play();
      await guest.sh('kill -SEGV $(pidof example-game)');
      const { outcome, lastLines } = await outcomeOf(second);
      assert.equal(outcome, 'crashed');
      assert.match(lastLines.at(-1), /ann joins/);
    });

    await scene('a drain and a deletion wait for the match', {}, async () => {
      const match = await play();
      await eventually(async () => (await pod(match.serverId)).metadata.labels['fleet-discovery/in-use'] === 'true');
      const drain = plane.startKubectl('drain', NODE);
      await drain.said(/would violate the pod's disruption budget/);
      await outlivesDeletion(match);
      assert.equal(drain.ended, false);
      await finish(match);
      await hasGone(match.serverId);
      assert.equal(await drain.exit, 0, drain.err);
    });

    await scene('an idle game that ignores SIGTERM holds up nothing', { command: IGNORES_SIGTERM }, async (t, id) => {
      await takesSeconds(t, 'a deletion', 45, () => plane.ok('DELETE', `${PODS}/${id}`).then(() => hasGone(id)));
      await ready();
      await takesSeconds(t, 'a drain', 45, () => plane.kubectl('drain', NODE, '--timeout=60s'));
    });

    await scene("a match on the host's network outlives a deletion", { spec: { hostNetwork: true } }, async () => {
      const match = await play();
      await outlivesDeletion(match);
      await finish(match);
      await hasGone(match.serverId);
    });

    // Only a sidecar holds back a helper's signal, and kills one that ignores it, if the template lets it see that.
    const helper = `trap "${agent === 'sidecar' ? 'echo signalled' : 'exit'}" TERM
      until /busybox wget -qO- "127.0.0.1:\${AGONES_SDK_HTTP_PORT:?}/gameserver"; do /busybox sleep 1; done
      echo
      while :; do /busybox sleep 9999 & wait; done`;
    const spec = agent === 'sidecar' ? { shareProcessNamespace: true } : {};
    await scene('a helper calls the SDK, and ends with its pod', { helper, spec }, async (t, id) => {
      await eventually(async () => (await logOf(id, 'helper')).includes(`"name":"${id}"`));
      const match = await play();
      await outlivesDeletion(match);
      assert.doesNotMatch(await logOf(id, 'helper'), /signalled/);
      await takesSeconds(t, "the pod's end", 45, () => finish(match).then(() => hasGone(id)));
    });

    await scene('a rollout leaves a match alone', { scale: { max: 2, ready: 0, min: 1 } }, async () => {
      const match = await play();
      await put(file({ version: '2', scale: { max: 2 } }));
      await eventually(async () => (await discovery.server(match.serverId)).reason === 'retiring');
      await isPlayable(match, 'bob');
      await finish(match);
      await hasGone(match.serverId);
      await eventually(async () => (await status()).state === 'complete');
      assert.equal((await discovery.server(await ready())).version, '2');
    });

    await scene('a release whose helper fails after its trial is rolled back', { scale: { max: 3 } }, async () => {
      await eventually(async () => (await status()).state === 'complete');
      const failing = 'trap exit TERM; /busybox sleep 15 & wait; echo cannot reach the log sink; exit 3';
      await put(file({ version: '2', helper: failing, scale: { max: 3 } }));
      const { reason } = await until(() => sleep(1000).then(async () => (await status()).rolledBackFrom), 300_000);
      assert.match(reason, /its container helper exited with status 3/);
      assert.deepEqual((await status()).lastFailure.lastLines, ['cannot reach the log sink']);
    });

    const eatsMemory = shell('trap "/busybox tail /dev/zero" USR1; /example-game & wait');
    const limited = { command: eatsMemory, resources: { cpu: 0.25, memoryMb: 48 } };
    await scene('a game runs out of its memory', limited, async (t, id) => {
      assert.deepEqual((await pod(id)).spec.containers.at(-1).resources, {
        requests: { cpu: '250m', memory: '48Mi' },
        limits: { memory: '48Mi' },
      });
      const match = await play();
      await guest.sh('kill -USR1 $(ps -o ppid= -p $(pidof example-game))');
      const { outcome, exit } = await outcomeOf(match);
      assert.deepEqual([outcome, exit?.reason], ['crashed', 'oom']);
    });
  }
});
