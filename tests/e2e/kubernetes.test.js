// A fleet's life on a real control plane, under the manifests and the roles that we ship.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { installCluster, onGameNodes, podFile, PODS, say } from '../support/cluster.js';
import { HOST } from '../support/control_plane.js';
import { APP, TOKEN } from '../support/fleet.js';
import { DEPLOYMENT, operate } from '../support/nodes.js';
import { folder, moveIntoOwnNetwork, ROOT, sleep, until } from '../support/processes.js';
import { REPLAY_GAME, replayConfig, replayTarget } from '../support/replays.js';
import { MEASURED_SECONDS, settled } from '../support/troubled.js';

moveIntoOwnNetwork();

test('a fleet in Kubernetes', async (t) => {
  const cluster = await installCluster(t);
  const installedAt = Date.now();
  const { plane, kubelets, discovery } = cluster;
  const { has, reaches, servers, status, deploy } = operate(t, discovery);
  const imported = JSON.parse((await discovery.ctl('import', `${ROOT}/examples/node-game/fleet.yaml`)).out);
  const release = (version, { image = `node-game:${version}`, ...scale } = {}, ...flags) =>
    discovery.ctl(
      'deploy',
      folder(t).write('arena.json', {
        ...imported,
        version,
        scale: { ...imported.scale, downAfterSeconds: 0, ...scale },
        rollout: { ...imported.rollout, trialSeconds: 2 },
        template: {
          ...imported.template,
          spec: onGameNodes({ containers: [{ ...imported.template.spec.containers[0], image }] }),
        },
      }),
      ...flags,
    );
  const succeeds = async (running) => assert.equal((await running).status, 0, (await running).err);
  const scale = (keys) => discovery.ok('PATCH', `${DEPLOYMENT}/scale`, keys);
  const isMarked = (id) => cluster.pod(id).metadata.labels['fleet-discovery/in-use'] === 'true';
  const evict = (name) =>
    plane.call('POST', `${PODS}/${name}/eviction`, { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
  const join = async (match) => {
    assert.match(await until(async () => (await say(match, 'join ann')).match(/welcome.*/)?.[0]), /welcome/);
    return match;
  };
  const play = async () => join(await discovery.allocate({ waitMs: 30_000 }));
  // A server that is leaving may be stopped before it has answered.
  const finish = async (match) => {
    const game = kubelets.pod(match.serverId ?? match.gameServerName).container('game');
    const before = game.log.length;
    assert.equal(await say(match, 'join ann').then((answer) => answer.split(' ')[0]), 'welcome', 'its match was lost');
    say(match, 'leave ann', 1000).catch(() => {});
    await until(() => game.log.includes('the match is over', before));
  };
  const hasPodsOnlyFor = async (...wanted) => {
    await has(...wanted);
    await until(async () => {
      assert.deepEqual(
        cluster
          .pods()
          .map((pod) => pod.metadata.name)
          .sort(),
        (await servers()).map((one) => one.serverId).sort(),
      );
      return true;
    });
    return has(...wanted);
  };

  await t.test('is imported from Agones, and its unchanged game takes a match over gRPC', async () => {
    await succeeds(release('1', {}, '--wait'));
    await has('1 ready', '1 ready');
    const body = {
      gameServerSelectors: [{ matchLabels: { 'agones.dev/fleet': 'arena', mode: 'duel' } }],
      metadata: { annotations: { map: 'dunes' } },
    };
    const match = await discovery.ok('POST', '/gameserverallocation', body);
    const pod = cluster.pod(match.gameServerName);
    assert.equal(match.address, cluster.addresses[pod.spec.nodeName]);
    assert.equal(await say(await join(match), 'join bob'), 'welcome to dunes');
    assert.equal(pod.spec.automountServiceAccountToken, false);

    await has('1 in_session', '1 ready', '1 ready');
    assert.equal(new Set(cluster.pods().map((one) => one.spec.nodeName)).size, 1, 'they are packed');
    await until(() => isMarked(match.gameServerName));
    assert.equal(
      cluster.pod(match.gameServerName).metadata.annotations['cluster-autoscaler.kubernetes.io/safe-to-evict'],
      'false',
    );
    assert.equal((await evict(match.gameServerName)).status, 429);
    await say(match, 'leave bob');
    await finish(match);
    await hasPodsOnlyFor('1 ready', '1 ready');
    await until(() => cluster.pods().every((pod) => !isMarked(pod.metadata.name)));
  });

  await t.test(
    'scales down to zero, is not scaled by its file again, and comes back for either kind of request',
    async () => {
      await scale({ ready: 0 });
      await hasPodsOnlyFor();
      assert.match((await release('1')).out, /unchanged/);
      await finish(await play());
      await hasPodsOnlyFor();

      await scale({ downAfterSeconds: 60 });
      const ask = () =>
        discovery.call('POST', '/gameserverallocation', { gameServerSelectors: [{ matchLabels: { mode: 'duel' } }] });
      assert.equal((await ask()).status, 429);
      await has('1 ready');
      await finish(await join((await ask()).body));
      await scale({ ready: 2, downAfterSeconds: 0 });
    },
  );

  await t.test('rolls out and back under matches', async () => {
    const old = await play();
    const rollout = release('2', {}, '--wait');
    await has('1 retiring', '2 ready', '2 ready');
    const young = await play();
    assert.equal(young.version, '2');
    await finish(old);
    await succeeds(rollout);

    await succeeds(discovery.ctl('rollback', 'arena'));
    await has('2 retiring', '1 ready', '1 ready');
    await finish(young);
    await reaches('complete');
    await hasPodsOnlyFor('1 ready', '1 ready');
  });

  await t.test('replaces a pod that is deleted, gently or not', async () => {
    const before = (await servers()).map((one) => one.serverId);
    await plane.ok('DELETE', `${PODS}/${before[0]}`);
    await plane.ok('DELETE', `${PODS}/${before[1]}?gracePeriodSeconds=0`);
    await until(async () => (await servers()).every((one) => !before.includes(one.serverId)));
    await hasPodsOnlyFor('1 ready', '1 ready');
    assert.equal((await status()).lastFailure, null);
  });

  await t.test('lets a match finish on a pod whose eviction came before its mark', async () => {
    const match = await play();
    await plane.ok('DELETE', `${PODS}/${match.serverId}`);
    const pod = kubelets.pod(match.serverId);
    await until(() => pod.container('fleet-agent').log.includes('letting running matches finish'));
    await has('1 shutdown', '1 ready', '1 ready');
    assert.equal(await say(match, 'join bob'), 'welcome to meadow');
    await say(match, 'leave bob');
    await finish(match);
    await hasPodsOnlyFor('1 ready', '1 ready');
    assert.doesNotMatch(pod.container('game').log, /lost the sidecar/);
  });

  await t.test('gives a drain its idle servers at once, and the others after their matches', async () => {
    const match = await play();
    await hasPodsOnlyFor('1 in_session', '1 ready', '1 ready');
    await until(() => isMarked(match.serverId));
    const node = cluster.pod(match.serverId).spec.nodeName;
    const here = () =>
      cluster
        .pods()
        .filter((pod) => pod.spec.nodeName === node)
        .map((pod) => pod.metadata.name);
    assert.equal(here().length, 3);
    const drain = plane.startKubectl('drain', node);
    await drain.said(/would violate the pod's disruption budget/);
    await until(() => here().length === 1);
    await hasPodsOnlyFor('1 retiring', '1 ready', '1 ready');
    assert.deepEqual([here(), drain.ended], [[match.serverId], false]);
    await finish(match);
    assert.equal(await drain.exit, 0, drain.err);
    await plane.kubectl('uncordon', node);
  });

  for (const [version, victim, kill] of [
    [
      '2',
      'the API server',
      async () => {
        await plane.apiServer.stop('SIGKILL');
        await until(async () => /cannot reach the API server/.test((await status()).waitingFor));
        await finish(await play());
        await plane.startApiServer();
      },
    ],
    ['3', 'every instance of Discovery', cluster.killInstances],
  ]) {
    await t.test(`doubles and orphans no pod when ${victim} is killed during a rollout`, async () => {
      await succeeds(release(version === '2' ? '1' : '2', { ready: 4, max: 5 }, '--wait'));
      const match = await play();
      await until(
        async () =>
          (await servers()).filter((one) => one.state === 'ready').length === 4 && cluster.pods().length === 5,
      );
      let most = 0;
      const counting = setInterval(() => (most = Math.max(most, cluster.pods().length)), 5).unref();
      await succeeds(release(version, { ready: 4, max: 5 }));
      await reaches('rolling');
      await kill();
      await until(
        async () => (await servers()).filter((one) => one.version === version && one.state === 'ready').length >= 3,
        90_000,
      );
      await finish(match);
      await reaches('complete');
      await hasPodsOnlyFor(...Array(4).fill(`${version} ready`));
      clearInterval(counting);
      assert.ok(most <= 5 + 2, `${most} pods are past the max and the surge`);
    });
  }

  await t.test('ends a pod with its game, and counts a crash against the match', async () => {
    await scale({ ready: 1 });
    const match = await play();
    const pod = kubelets.pod(match.serverId);
    pod.container('game').signal('SIGKILL');
    await hasPodsOnlyFor('3 ready');
    const { outcome, lastLines } = await discovery.ended(match);
    assert.deepEqual([outcome, lastLines.at(-1)], ['crashed', 'a match starts on meadow']);
    assert.match(
      pod.container('fleet-agent').log,
      new RegExp(`exited with status 137 during match ${match.allocationId}`),
    );
  });

  await t.test('leaves a match to its game when the sidecar dies', async () => {
    const match = await play();
    await until(() => isMarked(match.serverId));
    const pod = kubelets.pod(match.serverId);
    pod.container('game').signal('SIGSTOP'); // Or this game would give up by itself.
    pod.container('fleet-agent').signal('SIGKILL');
    await until(async () => (await status()).servers.some((one) => one.leaving === 1));
    await sleep(3000);
    assert.equal(cluster.pod(match.serverId).metadata.deletionTimestamp, undefined);
    pod.container('game').signal('SIGKILL');
    await hasPodsOnlyFor('3 ready');
  });

  await t.test('maps each kind of port, and fills in the command and the variables', async () => {
    const ports = [
      'query',
      { name: 'mapped', containerPort: 7654, protocol: 'TCPUDP' },
      { name: 'fixed', policy: 'Static', containerPort: 27015, hostPort: 27016 },
      { name: 'inner', policy: 'None', containerPort: 8080 },
    ];
    const command = [
      'sh',
      '-c',
      'echo "$0 $1 $NOTE $AGONES_SDK_HTTP_PORT"; exec sleep 1000',
      '{port}',
      '{port.mapped}',
    ];
    await succeeds(
      deploy(
        podFile({ version: 'ports', ports, command, env: { NOTE: '{id} $(PATH) $$' }, meta: { motd: 'a,b $(PATH)' } }),
        '--wait',
      ),
    );
    const [server] = await hasPodsOnlyFor('ports ready');
    const match = await discovery.allocate({ filters: { meta: { motd: 'a,b $(PATH)' } } });
    const [query, mapped, fixed, inner] = match.ports.map((one) => one.port);
    assert.deepEqual(
      [fixed, inner, query === mapped, [query, mapped].every((port) => port >= 7000 && port <= 8000)],
      [27016, 8080, false, true],
    );
    assert.deepEqual(
      cluster
        .pod(server.serverId)
        .spec.containers[1].ports.map((one) => [one.hostPort, one.containerPort, one.protocol]),
      [
        [query, query, 'UDP'],
        [mapped, 7654, 'UDP'],
        [mapped, 7654, 'TCP'],
        [27016, 27015, 'UDP'],
        [undefined, 8080, 'UDP'],
      ],
    );
    assert.equal(
      kubelets.pod(server.serverId).container('game').log,
      `${query} 7654 ${server.serverId} $(PATH) $$ 9358\n`,
    );
    await discovery.ok('POST', `${APP}/servers/${match.serverId}/recycle`);
    await until(() => !cluster.pod(server.serverId));
  });

  await t.test("fits several sidecars on the host's own network", async () => {
    const containers = ['game', 'helper'].map((name) => ({ name, image: 'shell:1', args: ['-c', 'exec sleep 1000'] }));
    const spec = { hostNetwork: true, containers, shareProcessNamespace: true }; // As PID 1, sleep would ignore SIGTERM.
    const file = podFile({ version: 'host', spec, scale: { ready: 3 } });
    await succeeds(deploy({ ...file, container: 'game' }, '--wait'));
    await hasPodsOnlyFor('host ready', 'host ready', 'host ready');
  });

  await t.test("holds back SIGTERM from every container of a match on the host's network", async () => {
    const match = await discovery.allocate();
    const pod = kubelets.pod(match.serverId);
    await plane.ok('DELETE', `${PODS}/${match.serverId}`);
    await until(() => pod.container('fleet-agent').log.includes('letting running matches finish'));
    await sleep(500);
    assert.deepEqual(
      pod.containers.map((one) => Object.keys(one.state)),
      [['running'], ['running'], ['running']],
    );
    await discovery.ok('POST', `${APP}/servers/${match.serverId}/recycle`);
    await until(() => !cluster.pod(match.serverId));
  });

  await t.test('ends a deleted pod whose idle game and helper ignore SIGTERM', async () => {
    const deaf = { image: 'shell:1', args: ['-c', 'trap "" TERM; echo deaf; exec sleep 1000'] };
    const containers = ['game', 'helper'].map((name) => ({ name, ...deaf }));
    const config = { health: { check: 'process' }, stop: { termTimeoutSeconds: 1 } };
    await succeeds(
      deploy(
        {
          ...podFile({ version: 'deaf', spec: { containers, shareProcessNamespace: true }, config }),
          container: 'game',
        },
        '--wait',
      ),
    );
    const [{ serverId }] = await hasPodsOnlyFor('deaf ready');
    await until(() => containers.every(({ name }) => kubelets.pod(serverId).container(name).log.includes('deaf')));
    await plane.ok('DELETE', `${PODS}/${serverId}`);
    await until(() => !cluster.pod(serverId));
    assert.deepEqual(
      kubelets.pod(serverId).containers.map(({ state }) => state.terminated.exitCode),
      [0, 137, 137],
    );
  });

  await t.test('recycles in place when the image has the agent, whatever port its entrypoint names', async () => {
    await succeeds(
      deploy(
        podFile({
          version: 'wrapped',
          agent: 'entrypoint',
          container: { image: 'with-agent:1', args: undefined },
          scale: { max: 1 },
          config: { health: { check: 'process' }, keep: { log: 'always' } },
        }),
        '--wait',
      ),
    );
    const [{ serverId }] = await hasPodsOnlyFor('wrapped ready');
    const match = await discovery.allocate();
    assert.deepEqual(
      cluster.pod(serverId).spec.containers.map((one) => one.ports[0].hostPort),
      [match.port],
    );
    await until(() => isMarked(serverId));
    await sleep(MEASURED_SECONDS * 1000);
    await discovery.ok('POST', `${APP}/servers/${match.serverId}/recycle`);
    const { node, usage, kept } = await settled(discovery, match, 'log');
    assert.deepEqual([node, usage.peakMemoryMb > 0], [cluster.pod(serverId).spec.nodeName, true]);
    assert.ok(kept.log.uploaded || kept.log.problem === 'the game printed nothing', kept.log.problem);
    const { out } = await discovery.ctl('deployments', 'arena', '--spec');
    assert.match((await discovery.ctl('deploy', folder(t).write('arena.json', out))).out, /is unchanged/);
    await until(
      () =>
        kubelets
          .pod(serverId)
          .container('game')
          .log.match(/as pid/g).length === 2 && !isMarked(serverId),
    );
    await succeeds(discovery.ctl('undeploy', 'arena', '--wait'));
    assert.deepEqual((await plane.ok('GET', PODS)).items, []);
  });

  await t.test('keeps a pod that has a replay to deliver, though its deployment is being removed', async () => {
    const target = await replayTarget(t, HOST);
    const file = podFile({
      agent: 'entrypoint',
      container: { image: 'with-agent:1', args: [REPLAY_GAME] },
      env: { LEDGER: '/dev/null', MATCH_SECONDS: '3' },
      config: replayConfig(target),
    });
    await succeeds(deploy(file, '--wait'));
    target.status = 503;
    const match = await discovery.allocate({ waitMs: 30_000 });
    await discovery.ok('DELETE', DEPLOYMENT);
    await until(async () => /delivering match files/.test((await status()).waitingFor) && target.tries > 1);
    assert.equal(cluster.pod(match.serverId).metadata.deletionTimestamp, undefined);

    target.status = 200;
    await until(() => cluster.pods().length === 0, 100_000); // The wait between uploads grows to a minute.
    assert.equal(target.replays.get(match.allocationId), match.allocationId);
    await until(async () => (await discovery.call('GET', DEPLOYMENT)).status === 404);
  });

  for (const profile of ['gamelift', 'playfab']) {
    await t.test(
      `plays a ${profile} game beside a sidecar, which asks it to stop before the kubelet signals it`,
      async () => {
        const container = { image: 'host-game:1', args: [] };
        await succeeds(
          deploy(podFile({ container, config: { integration: { profile } }, scale: { max: 1 } }), '--wait'),
        );
        const { serverId } = await discovery.allocate({ context: { map: 'dust' } });
        const game = kubelets.pod(serverId).container('game');
        await until(() => game.log.includes('playing {"map":"dust"}'));
        await succeeds(discovery.ctl('recycle', serverId, '--force'));
        await game.exit;
        assert.match(game.log, /asked to stop/);
        await succeeds(discovery.ctl('undeploy', 'arena', '--wait'));
      },
    );
  }

  await t.test('takes in its pods when the store has been lost', async () => {
    await succeeds(release('1', { ready: 1 }, '--wait'));
    const match = await play();
    await hasPodsOnlyFor('1 in_session', '1 ready');
    await cluster.loseStore();
    await hasPodsOnlyFor('1 in_session', '1 ready');
    assert.equal((await status()).state, 'set_aside');

    await succeeds(release('2', { ready: 1 }));
    await has('1 retiring', '2 ready');
    await finish(match);
    await hasPodsOnlyFor('2 ready');
  });

  await t.test('was never refused anything, and no log has a token', () => {
    const hadItsRoles = (at) => at > installedAt && !plane.startups.some(({ from, to }) => at >= from && at <= to);
    assert.deepEqual(
      plane
        .requests()
        .filter((one) => one.responseStatus?.code === 403 && hadItsRoles(Date.parse(one.requestReceivedTimestamp))),
      [],
    );
    for (const pod of kubelets.all()) {
      for (const { log } of pod.containers) assert.doesNotMatch(log, new RegExp(`${TOKEN}|launch/dev/|eyJ`));
    }
  });
});
