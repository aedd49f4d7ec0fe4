// The real Discovery against agents that the test plays. It runs on each store.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { APP, startDiscovery } from '../support/fleet.js';
import { dialAsAgent, fakeAgent, runningStatus, statusWith } from '../support/peers.js';
import { SANITIZED, until } from '../support/processes.js';

test('the upgrade needs a token and our major version', async (t) => {
  const discovery = await startDiscovery(t);
  for (const [options, status] of [
    [{ token: 'wrong' }, 401],
    [{ protocol: '2.0' }, 426],
    [{ protocol: '10.0' }, 426],
  ]) {
    assert.equal((await once(dialAsAgent(t, discovery, options).socket, 'unexpected-response'))[1].statusCode, status);
  }
  await fakeAgent(t, discovery, { protocol: '1.7' });
});

test("an agent's socket", async (t) => {
  const discovery = await startDiscovery(t);

  await t.test('is closed after a hello with no server id, which is named', async () => {
    const refused = await fakeAgent(t, discovery, { id: '', welcomed: false });
    assert.match((await refused.next('hello_refused')).detail, /server_id/);
    assert.deepEqual(await refused.closed, [1008, 'hello_refused']);
  });

  await t.test(
    'passes over what is unknown or malformed, and has a close for each breach of the protocol',
    async () => {
      for (const [breach, close] of [
        [(agent) => agent.send(agent.hello), [1008, 'duplicate_hello']],
        [(agent) => agent.socket.send('x'.repeat(960 * 1024 + 1)), [1009, '']],
        [() => discovery.ok('DELETE', `${APP}/servers/gs-1`), [1008, 'agent_deleted']],
      ]) {
        const agent = await fakeAgent(t, discovery);
        for (const frame of [
          'nonsense',
          '{"type": "from_the_future"}',
          '{"type": "server_status", "status": {"state": 3}}',
          '{"type": "reply", "reply_to": 99}',
        ]) {
          agent.socket.send(frame);
        }
        agent.socket.ping();
        await once(agent.socket, 'pong');
        assert.equal((await discovery.server('gs-1')).state, 'ready');
        await breach(agent);
        assert.deepEqual(await agent.closed, close);
      }
      assert.equal(await discovery.server('gs-1'), undefined);
    },
  );
});

test('a flood of frames closes the socket', async (t) => {
  const agent = await fakeAgent(t, await startDiscovery(t));
  for (let sent = 0; sent < 30_000; sent++) agent.socket.send('{"type": "chatter"}');
  agent.send(agent.hello);
  const [code, reason] = await agent.closed;
  assert.equal(code, 1008);
  // A sanitizer's build may read more slowly than the limit, and so reach the hello. peer_test.cpp has the exact rule.
  assert.match(reason, SANITIZED ? /^(rate_limited|duplicate_hello)$/ : /^rate_limited$/);
});

test('a server id belongs to the run of the agent that still answers', async (t) => {
  const discovery = await startDiscovery(t);
  const first = await fakeAgent(t, discovery);
  assert.deepEqual(await (await fakeAgent(t, discovery, { run: 'rival', welcomed: false })).closed, [
    1008,
    'node_connected',
  ]);
  const frozen = await fakeAgent(t, discovery, { autoPong: false });
  assert.deepEqual(await first.closed, [1008, 'resync']);
  await fakeAgent(t, discovery, { run: 'successor' });
  assert.deepEqual(await frozen.closed, [1008, 'resync']);
  await discovery.sees('gs-1', 'ready');
});

test('a server that is cut off', async (t) => {
  const discovery = await startDiscovery(t);
  (await fakeAgent(t, discovery, { status: runningStatus('a1') })).socket.terminate();

  await t.test('keeps its allocations, through a restart of Discovery', async () => {
    await discovery.sees('gs-1', 'draining/disconnected');
    await discovery.process.stop('SIGKILL');
    await discovery.start();
    await discovery.sees('gs-1', 'draining/disconnected');
    await discovery.ok('GET', `${APP}/allocations/a1`);
  });

  await t.test('cannot be recycled', async () => {
    assert.equal((await discovery.call('POST', `${APP}/servers/gs-1/recycle`)).status, 503);
  });

  let successor;
  await t.test('loses its allocations when another run says hello', async () => {
    successor = await fakeAgent(t, discovery, { run: 'run-2', status: statusWith() });
    assert.equal((await discovery.call('GET', `${APP}/allocations/a1`)).status, 404);
  });

  await t.test('leaves the fleet when that run says shutdown', async () => {
    successor.send({ type: 'shutdown', signal: 'SIGTERM' });
    await until(async () => (await discovery.state()).counts.total === 0);
  });
});
