// The real agent against a Discovery that the test plays. The slow timers are in discovery/link_test.cpp.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { IDLE_GAME, spawnAgent, startAgent, startDiscovery, TOKEN } from '../support/fleet.js';
import { fakeDiscovery } from '../support/peers.js';
import { certificate, folder, freePort, isAlive, until } from '../support/processes.js';

async function startLinkedAgent(t, options = {}, welcome = {}) {
  const discovery = await fakeDiscovery(t);
  const starting = startAgent(t, { discovery, game: IDLE_GAME, ...options });
  const link = await discovery.accept(welcome);
  return { discovery, link, agent: await starting };
}

test('the handshake', async (t) => {
  const tokenFile = folder(t).write('token', '\uFEFFfrom-a-file\r\n');
  const { discovery, link, agent } = await startLinkedAgent(t, {
    args: [
      '--port',
      7777,
      '--location',
      'eu',
      '--game-version',
      '1.2',
      '--meta',
      'mode=a,b',
      '--token-file',
      tokenFile,
    ],
  });
  const [{ url, headers }] = discovery.dials;
  assert.deepEqual([url, headers.authorization, headers['fleet-protocol']], ['/v1/agent', 'Bearer from-a-file', '1.0']);
  const { agent: about, host, server, status, server_exits: exits } = link.hello;
  assert.deepEqual(server, {
    server_id: 'gs-1',
    name: 'gs-1',
    address: null,
    ports: [{ name: 'game', port: 7777 }],
    version: '1.2',
  });
  assert.deepEqual(
    [status.state, status.reason, status.meta, exits],
    ['draining', 'booting', { location: 'eu', mode: 'a,b' }, []],
  );
  assert.ok(host.cpu_count > 0 && host.kernel);
  const view = await agent.view();
  assert.deepEqual([view.object_meta.uid, view.status.address], [about.instance_id, '203.0.113.1']);
});

test("the fleet's sdkPort applies from the first start", async (t) => {
  const sdkPort = await freePort();
  const { agent } = await startLinkedAgent(t, { sdkPort: null }, { agent_config: { integration: { sdkPort } } });
  assert.equal(agent.port, sdkPort);
});

test('requests', async (t) => {
  const { link, agent } = await startLinkedAgent(t);
  const code = async (frame) => (await link.ask(frame)).error?.code;
  const allocate = (id) => ({ type: 'allocate', allocation_id: id, claims: { sessions: 1 }, context: null });

  await t.test('allocate sends the status ahead of its reply', async () => {
    const reply = await link.ask(allocate('a1'));
    assert.deepEqual(reply, { type: 'reply', reply_to: 'r1', request: 'allocate', ok: true, data: {} });
    assert.equal(link.frames[link.frames.indexOf(reply) - 1].status.sessions[0].allocation_id, 'a1');
  });

  await t.test('a null context is an empty one to the game', async () => {
    assert.equal((await agent.view()).object_meta.annotations['pingcore.io/allocation-context'], '{}');
  });

  await t.test('a live id changes nothing, and a second finds no capacity', async () => {
    assert.deepEqual([await code(allocate('a1')), await code(allocate('a2'))], [undefined, 'no_capacity']);
  });

  await t.test('get_server_status reads in_session', async () => {
    assert.equal((await link.ask({ type: 'get_server_status' })).data.status.state, 'in_session');
  });

  await t.test('an ended id cannot be allocated or ended again', async () => {
    await agent.ok('POST', '/v1/sessions/a1/ended');
    assert.deepEqual([await code(allocate('a1')), await code(allocate('a3'))], ['allocation_reused', 'draining']);
    assert.equal(await code({ type: 'end_session', allocation_id: 'a1' }), 'unknown_allocation');
  });

  await t.test('a malformed one is invalid_request', async () => {
    assert.equal(await code({ type: 'allocate', claims: 3 }), 'invalid_request');
    assert.equal(await code({ type: 'console_command', command: 'a\nb' }), 'invalid_request');
  });

  await t.test('set_config refuses what the agent cannot do', async () => {
    assert.equal(
      await code({ type: 'set_config', agent_config: { recycle: { policy: 'reinstall' } } }),
      'reinstall_requires_image_source',
    );
  });

  await t.test('nonsense is passed over, and an unknown type is unsupported', async () => {
    for (const nonsense of ['not json', '[]', '{"type": "from_the_future"}']) link.socket.send(nonsense);
    assert.equal(await code({ type: 'from_the_future' }), 'unsupported_request');
  });
});

test('ending the only session recycles the game, since nothing else would tell it', async (t) => {
  const { link, agent } = await startLinkedAgent(t);
  await link.ask({ type: 'allocate', allocation_id: 'a1', claims: { sessions: 1 } });
  assert.ok((await link.ask({ type: 'end_session', allocation_id: 'a1' })).ok);
  assert.equal((await link.next('server_exited')).reason, 'requested');
  await agent.started(2);
});

test('the link', async (t) => {
  const { discovery, link, agent } = await startLinkedAgent(t);

  let second;
  await t.test('is dialled again after a close and a 503, with the session and the exit that is owed', async () => {
    discovery.refuseWith = 503;
    link.socket.close(1008, 'resync');
    await agent.said(/answered 503/);
    process.kill(await agent.started(1), 'SIGKILL');
    await agent.started(2);
    await agent.ok('POST', '/allocate');
    discovery.refuseWith = 0;

    second = await discovery.accept();
    assert.equal(second.hello.status.sessions.length, 1);
    assert.deepEqual(
      second.hello.server_exits.map(({ reason, signal, exit_code: code }) => [reason, signal, code]),
      [['crashed', 'SIGKILL', null]],
    );
  });

  await t.test('is dialled again after an oversized frame, with no exit told twice', async () => {
    second.socket.send('x'.repeat(2 * 1024 * 1024 + 1));
    assert.equal((await second.closed)[0], 1009);
    assert.deepEqual((await discovery.accept()).hello.server_exits, []);
  });
});

test('when it is turned away for good, or its token is, it says why and the game runs on', async (t) => {
  for (const [turnAway, message] of [
    [(discovery) => (discovery.refuseWith = 426), /\(426\).*dials no more/],
    [(discovery) => (discovery.refuseWith = 401), /does not know this token/],
    [
      async (discovery) =>
        (await discovery.accept(null)).send({ type: 'hello_refused', reason: 'no', detail: 'because' }),
      /because.*dials no more/,
    ],
    [
      async (discovery) => (await discovery.accept()).socket.close(1008, 'agent_deleted'),
      /removed this server.*dials no more/,
    ],
  ]) {
    const discovery = await fakeDiscovery(t);
    const agent = spawnAgent(t, { discovery, game: IDLE_GAME });
    await turnAway(discovery);
    await agent.said(message);
    assert.ok(isAlive(await agent.started(1)));
    assert.equal(discovery.dials.length, 1);
    assert.ok(!agent.err.includes(TOKEN));
  }
});

test('a log flood is paced, cleaned and sent only under a lease', async (t) => {
  const { link } = await startLinkedAgent(t, {
    game: ['sh', '-c', 'exec yes "$(printf "\\033[31mred\\033]0;title\\007\\033[2J\\010")"'],
    stdio: ['pipe', 'ignore', 'pipe'],
    keepsOutput: false,
  });
  await link.ask({ type: 'get_server_status' });
  assert.ok(!link.frames.some((frame) => frame.type === 'log_batch'));
  link.send({ type: 'watch_logs', source: 'server', replay_id: 'mine' });
  const first = await link.next('log_batch');
  assert.deepEqual([first.replay_id, first.reset], ['mine', true]);
  assert.ok((await link.ask({ type: 'allocate', allocation_id: 'a1', claims: { sessions: 1 } })).ok);
  const live = await until(() => link.frames.find((frame) => frame.type === 'log_batch' && frame.replay_id === null));
  assert.equal(live.lines.at(-1).line, '\x1b[31mred');
  assert.ok(JSON.stringify(live).length < 100_000);
});

test('TLS is verified, by issuer and by name', async (t) => {
  const [right, stranger] = [await certificate(t, 'localhost'), await certificate(t, 'localhost')];
  const { port, process: discovery } = await startDiscovery(t, {
    args: ['--tls-cert', right.cert, '--tls-key', right.key],
    awaitsHealth: false,
  });
  const dial = (host, ca) => spawnAgent(t, { discovery: { url: `https://${host}:${port}/` }, args: ['--ca-file', ca] });
  await dial('localhost', stranger.cert).said(/certificate verify failed/);
  await dial('127.0.0.1', right.cert).said(/certificate verify failed/);
  assert.doesNotMatch(discovery.err, /connected from/);
  await dial('localhost', right.cert).said(/connected to Discovery/);
});
