// The agent in a pod, told of it as Discovery tells it. kubernetes.test.js has it in a cluster.

import assert from 'node:assert/strict';
import net from 'node:net';
import { test } from 'node:test';
import { AGONES, APP, startAgent, startDiscovery, spawnAgent } from '../support/fleet.js';
import { fakeDiscovery } from '../support/peers.js';
import { folder, freePort, sleep, start, until } from '../support/processes.js';
import { MEASURED_SECONDS, settled } from '../support/troubled.js';

// Each container has the mount by which a kubelet's are known.
function makePod(t) {
  const at = folder(t, { message: '' });
  const inContainer = (name) => [
    ...['unshare', '--mount', 'sh', '-c', `mount --bind "$0" ${at('message')} && exec "$@"`],
    at.write(`containers/${name}/0`, ''),
  ];
  const run = async (name, script) => {
    const [command, ...words] = inContainer(name);
    const container = start(t, command, [...words, 'sh', '-c', `${script}; echo runs; exec sleep 1000`]);
    await container.said(/runs/);
    return container;
  };
  return { run, seen: { prefix: inContainer('fleet-agent'), containers: ['game', 'helper'] } };
}

async function startSidecar(t, discovery, { prefix, containers, spares_game, ...brief } = {}) {
  const sidecar = {
    http_port: 0,
    grpc_port: 0,
    hook_port: await freePort(),
    hook_key: 'its-key',
    containers,
    spares_game,
  };
  const pod = {
    discovery: discovery.url,
    server_id: 'pod-1',
    version: '7',
    ports: [],
    config: AGONES,
    grace_seconds: 3600,
    sidecar,
    ...brief,
  };
  const agent = await startAgent(t, { prefix, env: { FLEET_POD: JSON.stringify(pod), FLEET_POD_IP: '127.0.0.1' } });
  agent.hook = (key = 'its-key', host = '127.0.0.1') =>
    fetch(`http://${host}:${sidecar.hook_port}/before-stop/${key}`).then(
      (answer) => answer.status,
      () => 'cut',
    );
  return agent;
}

for (const order of [
  ['hook', 'signal'],
  ['signal', 'hook'],
]) {
  test(`the hook returns only after the match, whichever comes first: ${order}`, async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startSidecar(t, discovery, { config: { ...AGONES, health: { check: 'process' } } });
    await agent.ok('POST', '/ready', {});
    await discovery.sees('pod-1', 'ready');
    assert.equal(await agent.hook('a-guess'), 404);
    await discovery.allocate();

    let hook;
    let hasReturned = false;
    for (const step of order) {
      if (step === 'hook') hook = agent.hook().finally(() => (hasReturned = true));
      else agent.signal('SIGTERM');
      await agent.said(/letting running matches finish/);
    }
    await agent.said(/received SIGTERM/);
    await discovery.sees('pod-1', 'draining/shutdown');
    const watch = await agent.watch();
    assert.deepEqual([(await agent.sessions()).length, hasReturned], [1, false]);

    await agent.ok('POST', '/ready', {});
    assert.equal(await hook, 200);
    assert.ok((await agent.view()).object_meta.deletion_timestamp > 0, 'the SDK answers a game that is stopping');
    watch.close();
    assert.equal(await agent.exit, 0);
  });
}

test('Shutdown() asks for the end of the pod, and the exit that Discovery reports ends the agent', async (t) => {
  const discovery = await fakeDiscovery(t);
  const [agent, peer] = await Promise.all([startSidecar(t, discovery), discovery.accept()]);
  await agent.ok('POST', '/ready', {});
  await agent.ok('POST', '/allocate', {});
  await agent.ok('POST', '/shutdown', {});
  await until(() => peer.frames.some((frame) => frame.status?.ending));
  assert.equal((await peer.ask({ type: 'game_exited', exit_code: 0 })).ok, true);
  const exit = await until(() => peer.frames.find((frame) => frame.type === 'server_exited'));
  assert.deepEqual([exit.reason, exit.exit_code], ['requested', 0]);
  assert.equal(await agent.exit, 0);
});

test('a sidecar that nobody answers ends by itself, and claims no exit status for its game', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startSidecar(t, discovery, { config: { ...AGONES, stop: { termTimeoutSeconds: 1 } } });
  await agent.ok('POST', '/shutdown', {});
  assert.equal(await agent.exit, 0);
  assert.match(agent.err, /the game has gone/);
});

test("the hook answers at both of a pod's families, and on the host's network only at loopback", async (t) => {
  const discovery = await startDiscovery(t);
  const own = await startSidecar(t, discovery);
  const shared = await startSidecar(t, discovery, { server_id: 'pod-2', host_network: true });
  const answersOf = (agent) =>
    Promise.all(['127.0.0.1', '127.0.0.2', '[::1]'].map((host) => agent.hook('guess', host)));
  assert.deepEqual(await answersOf(own), [404, 404, 404]);
  assert.deepEqual(await answersOf(shared), [404, 'cut', 'cut']);
});

const RUNS = { counters: [{ name: 'sessions', capacity: 1 }], health: { check: 'process' } };
const SEES_GAME = /the game's container is running/;
const stopsWithin = (termTimeoutSeconds) => ({ ...AGONES, stop: { termTimeoutSeconds, shutdownGraceMs: 0 } });

test('a game that exits while idle is out of rotation before the kubelet has said so', async (t) => {
  const [discovery, pod] = [await startDiscovery(t), makePod(t)];
  const game = await pod.run('game', 'true');
  await pod.run('helper', 'true');
  const agent = await startSidecar(t, discovery, { ...pod.seen, config: RUNS });
  await discovery.sees('pod-1', 'ready');
  await agent.said(SEES_GAME);
  await game.stop('SIGKILL');
  assert.match((await discovery.sees('pod-1', 'draining/shutdown')).detail, /its game has exited/);
  assert.equal((await discovery.tryAllocate()).body.reason, 'no_capacity');
  await agent.stop('SIGKILL'); // It would wait for the helper.
});

test('a sidecar stays for as long as its game saves', async (t) => {
  const [discovery, pod] = [await startDiscovery(t), makePod(t)];
  const game = await pod.run('game', 'true');
  const agent = await startSidecar(t, discovery, { ...pod.seen, config: stopsWithin(600) });
  await agent.said(SEES_GAME);
  await agent.ok('POST', '/shutdown', {});
  assert.equal(await agent.hook(), 200);
  await sleep(2000); // A game that it could not see would be taken to have gone after 1 s.
  assert.doesNotMatch(agent.err, /the game has gone/);

  assert.equal(await game.stop(), 'SIGTERM');
  await agent.said(/the game has gone/);
  assert.equal(await agent.exit, 0);
});

for (const spares_game of [false, true]) {
  test(`a sidecar kills what outlives its time, ${spares_game ? 'but not a game in its own hook' : 'in its own pod'}`, async (t) => {
    const [discovery, pod] = [await startDiscovery(t), makePod(t)];
    const [game, helper] = [await pod.run('game', 'true'), await pod.run('helper', 'true')];
    const others = [await pod.run('unlisted', 'true'), await makePod(t).run('game', 'true')];
    const agent = await startSidecar(t, discovery, { ...pod.seen, spares_game, config: stopsWithin(1) });
    await agent.said(SEES_GAME);
    await agent.ok('POST', '/shutdown', {});
    assert.equal(await agent.hook(), 200);
    assert.deepEqual([await agent.exit, await helper.exit], [0, 'SIGKILL']);
    assert.equal(await game.stop(), spares_game ? 'SIGTERM' : 'SIGKILL');
    for (const one of others) assert.equal(await one.stop(), 'SIGTERM');
  });
}

test('a sidecar kills a helper though the pod is deleted only after its game has gone', async (t) => {
  const [discovery, pod] = [await startDiscovery(t), makePod(t)];
  const [game, helper] = [await pod.run('game', 'true'), await pod.run('helper', 'true')];
  const agent = await startSidecar(t, discovery, { ...pod.seen, config: stopsWithin(1) });
  await agent.said(SEES_GAME);
  await agent.ok('POST', '/ready', {});
  await discovery.sees('pod-1', 'ready');
  await agent.ok('POST', '/shutdown', {});
  await game.stop();
  await until(async () => !(await discovery.server('pod-1')));
  agent.signal('SIGTERM');
  assert.deepEqual([await agent.exit, await helper.stop()], [0, 'SIGKILL']);
});

test('a match whose game goes unasked, in a pod that is ending, is lost', async (t) => {
  const [discovery, pod] = [await startDiscovery(t), makePod(t)];
  const game = await pod.run('game', 'true');
  const agent = await startSidecar(t, discovery, { ...pod.seen, config: RUNS });
  await discovery.sees('pod-1', 'ready');
  const match = await discovery.allocate();
  agent.signal('SIGTERM');
  await agent.said(/letting running matches finish/);
  await agent.said(SEES_GAME);
  await game.stop('SIGKILL');
  assert.deepEqual([await agent.exit, (await discovery.ended(match)).outcome], [0, 'lost']);
});

for (const shares of [true, false]) {
  test(`a sidecar ${shares ? 'measures the game of a pod that shares its processes' : 'says that it cannot see its game'}`, async (t) => {
    const [discovery, pod] = [await startDiscovery(t), makePod(t)];
    await pod.run('game', 'true');
    const config = { health: { check: 'process' }, keep: { log: 'always' } };
    const agent = await startSidecar(t, discovery, { ...(shares && pod.seen), config });
    await agent.ok('POST', '/ready');
    const match = await discovery.allocate({ waitMs: 30_000 });
    await sleep(MEASURED_SECONDS * 1000);
    await agent.ok('POST', `/v1/sessions/${match.allocationId}/ended`);
    const { usage, verdict, kept } = await settled(discovery, match, 'log');
    assert.deepEqual([usage.peakMemoryMb !== null, /could not see its CPU/.test(verdict)], [shares, !shares]);
    assert.match(kept.log.problem, /does not start this game/);
  });
}

test('a sidecar leaves the wait for Ready() to its deployment, and counts no ping within the initial delay', async (t) => {
  const discovery = await startDiscovery(t);
  const sidecar = { http_port: 0, grpc_port: 0, hook_port: 0, hook_key: 'its-key' };
  const pod = { discovery: discovery.url, server_id: 'pod-1', config: AGONES, grace_seconds: 3600, sidecar };
  const checked = spawnAgent(t, { args: ['--check-config'], env: { FLEET_POD: JSON.stringify(pod) } });
  assert.deepEqual([await checked.exit, JSON.parse(checked.out).health.startTimeoutSeconds], [0, 0]);

  const health = { intervalSeconds: 1, failures: 1, initialDelaySeconds: 2 };
  const since = Date.now();
  const agent = await startSidecar(t, discovery, { config: { ...AGONES, health } });
  await agent.ok('POST', '/ready', {});
  await agent.ok('POST', '/health', {});
  await agent.said(/draining \/ unhealthy/);
  assert.ok(Date.now() - since >= 2900);
  await agent.stop('SIGKILL');
});

test('a game with no SDK is ready once its port is open, and is reached at the outer one', async (t) => {
  const discovery = await startDiscovery(t);
  const local = await freePort();
  const agent = await startSidecar(t, discovery, {
    config: { health: { intervalSeconds: 1 } },
    ports: [{ name: 'game', public: 7001, local }],
  });
  await until(async () => /port check/.test((await discovery.sees('pod-1', 'draining/booting')).detail));
  const game = net.createServer().listen(local, '127.0.0.1');
  t.after(() => game.close());
  await discovery.sees('pod-1', 'ready');
  assert.deepEqual(
    [(await discovery.allocate()).port, (await discovery.ok('GET', `${APP}/servers`)).servers.length],
    [7001, 1],
  );
  await agent.stop('SIGKILL'); // It would wait for that match.
});

test('an agent that wraps its game in a pod waits for the match too, and keeps the sections of its own file', async (t) => {
  const discovery = await startDiscovery(t);
  const pod = {
    discovery: discovery.url,
    server_id: 'pod-1',
    ports: [],
    config: { capacities: { players: 5 } },
    grace_seconds: 600,
  };
  const checked = spawnAgent(t, {
    config: { stop: { termTimeoutSeconds: 7 } },
    args: ['--check-config'],
    env: { FLEET_POD: JSON.stringify(pod) },
  });
  assert.equal(await checked.exit, 0, checked.err);
  const { stop, counters } = JSON.parse(checked.out);
  assert.deepEqual([stop.waitForSessionsSeconds, counters.find((one) => one.name === 'players').capacity], [593, 5]);

  const confused = spawnAgent(t, { env: { FLEET_POD: 'mine' } });
  assert.deepEqual([await confused.exit, /FLEET_POD is Discovery's to set/.test(confused.err)], [2, true]);
});
