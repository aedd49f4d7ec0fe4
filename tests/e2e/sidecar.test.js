// The agent in a pod, told of it as Discovery tells it. kubernetes.test.js has it in a cluster.

import assert from 'node:assert/strict';
import net from 'node:net';
import { test } from 'node:test';
import { AGONES, APP, startAgent, startDiscovery, spawnAgent } from '../support/fleet.js';
import { fakeDiscovery } from '../support/peers.js';
import { freePort, until } from '../support/processes.js';

async function startSidecar(t, discovery, brief = {}) {
  const sidecar = { http_port: 0, grpc_port: 0, hook_port: await freePort(), hook_key: 'its-key' };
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
  const agent = await startAgent(t, { env: { FLEET_POD: JSON.stringify(pod), FLEET_POD_IP: '127.0.0.1' } });
  agent.hook = (key = 'its-key') =>
    fetch(`http://127.0.0.1:${sidecar.hook_port}/before-stop/${key}`).then(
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
