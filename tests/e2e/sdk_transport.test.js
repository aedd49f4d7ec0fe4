// What the stock SDKs need of HTTP and WebSocket, and the traps of the library that serves them.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { describe, test } from 'node:test';
import WebSocket from 'ws';
import { capacities, IDLE_GAME, spawnAgent, startAgent, times } from '../support/fleet.js';
import { fakeDiscovery } from '../support/peers.js';
import {
  connect,
  defer,
  folder,
  MEMORY_CAP,
  program,
  run,
  SANITIZED,
  sleep,
  start,
  statusOf,
  until,
} from '../support/processes.js';

const WATCH = 'GET /watch/gameserver HTTP/1.1\r\nHost: localhost\r\n\r\n';
const answers = (socket) => socket.heard.match(/HTTP\/1.1 \d+/g)?.map((line) => Number(line.slice(-3))) ?? [];

describe("the SDK's endpoint", { concurrency: 2 }, () => {
  test("Unreal's watch over WebSocket", async (t) => {
    const agent = await startAgent(t);
    const socket = new WebSocket(`ws://127.0.0.1:${agent.port}/watch/gameserver`);
    defer(t, () => socket.terminate());
    const states = [];
    socket.on('message', (text, binary) => states.push(binary ? 'binary' : JSON.parse(text).result.status.state));
    await until(() => states.length === 1);

    await t.test('has its pings answered, and its messages ignored', async () => {
      socket.send('ignored');
      socket.ping('there?');
      assert.equal(String((await once(socket, 'pong'))[0]), 'there?');
    });

    await t.test('gets one whole text message for each view', async () => {
      await agent.ok('POST', '/ready');
      await agent.ok('POST', '/allocate');
      await until(() => states.length === 3);
      assert.deepEqual(states, ['Scheduled', 'Ready', 'Allocated']);
    });

    await t.test("does not hold up the agent's stop", async () => {
      const closed = once(socket, 'close');
      assert.equal(await agent.stop(), 0, 'an open WebSocket does not hold up the stop');
      await closed;
    });
  });

  test('Unity decodes each piece by itself: one ASCII line to a chunk, and nothing in between', async (t) => {
    const agent = await startAgent(t);
    const socket = await connect(t, agent.port);
    socket.write('GET /watch/gameserver HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}');
    await until(() => socket.heard.includes('Scheduled'));
    for (let again = 0; again < 2; again += 1) {
      await agent.ok('PUT', '/metadata/label', { key: 'name', value: 'Żółć 🎮' });
    }
    await agent.ok('POST', '/ready');
    await until(() => socket.heard.includes('Ready'));
    const pieces = socket.heard
      .split('\r\n\r\n')[1]
      .split('\r\n')
      .filter((_, index) => index % 2 === 1);
    assert.equal(pieces.length, 3);
    for (const piece of pieces) assert.match(piece, /^\{"result":[ -~]+\}\n$/);
    assert.equal(JSON.parse(pieces[1]).result.object_meta.labels.name, 'Żółć 🎮');
  });

  test('libcurl, at localhost', async (t) => {
    const agent = await startAgent(t);
    const curl = async (path, ...args) =>
      (
        await run(t, 'curl', [
          '-s',
          '--noproxy',
          '*',
          '-w',
          ' %{http_code}',
          ...args,
          `http://localhost:${agent.port}${path}`,
        ])
      ).out;

    await t.test('may send a body with a GET', async () => {
      assert.match(await curl('/gameserver', '-X', 'GET', '-d', '{}'), /"Scheduled".* 200$/);
    });

    await t.test('gets the whole view though it asks for a range', async () => {
      assert.match(await curl('/gameserver', '-r', '0-9'), /"Scheduled".*\} 200$/);
    });

    await t.test('may send Expect: 100-continue', async () => {
      assert.equal(await curl('/health', '-H', 'Expect: 100-continue', '-d', '{}'), '{} 200');
    });

    await t.test('may send JSON as a form, however large, or as multipart', async () => {
      assert.equal(await curl('/health', '-d', JSON.stringify({ padding: 'x'.repeat(20_000) })), '{} 200');
      assert.equal(await curl('/health', '-H', 'Content-Type: multipart/form-data', '-d', '{}'), '{} 200');
    });

    await t.test('may send chunks, up to the limit of a body', async () => {
      assert.equal(await curl('/health', '-H', 'Transfer-Encoding: chunked', '-d', '{}'), '{} 200');
      assert.match(
        await curl('/health', '-H', 'Transfer-Encoding: chunked', '-d', ' '.repeat(70_000)),
        /"message".* 413$/,
      );
    });

    await t.test('reads a watch line by line', async () => {
      assert.match(await curl('/watch/gameserver', '-N', '-m', 1), /^\{"result":.*\}\n 200$/);
    });
  });

  test('a write with no body framing does not swallow the next request', async (t) => {
    const socket = await connect(t, (await startAgent(t)).port);
    socket.write(
      'POST /ready HTTP/1.1\r\nHost: x\r\n\r\nDELETE /v1/sessions/a/joinable HTTP/1.1\r\nHost: x\r\n\r\nGET /gameserver HTTP/1.1\r\nHost: x\r\n\r\n',
    );
    await until(() => socket.heard.includes('"Ready"'));
    assert.deepEqual(answers(socket), [200, 200, 200]);
  });

  test('a connection outlasts 100 requests, a 404 and 5 idle seconds', async (t) => {
    const agent = await startAgent(t);
    const watch = await agent.watch();
    const socket = await connect(t, agent.port);
    socket.write('GET /v1beta1/lists/a HTTP/1.1\r\n\r\n' + 'POST /health HTTP/1.1\r\n\r\n'.repeat(150));
    await until(() => answers(socket).length === 151);
    await sleep(5500);
    socket.write('POST /ready HTTP/1.1\r\n\r\n');
    await until(() => answers(socket).length === 152 && watch.lines.length === 2);
    assert.doesNotMatch(socket.heard, /Connection: close|Keep-Alive/i);
  });

  test('what is not HTTP gets JSON or a closed door, and the agent carries on under a memory cap', async (t) => {
    const agent = await startAgent(t, { prefix: MEMORY_CAP });
    for (const bytes of [
      'NONSENSE\r\n\r\n',
      `GET /${'a'.repeat(9000)} HTTP/1.1\r\n\r\n`,
      'POST /ready HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n',
      'POST /ready HTTP/1.1\r\nContent-Length: 99999999999999\r\n\r\n',
      `GET / HTTP/1.1\r\n${'A: b\r\n'.repeat(500)}\r\n`,
    ]) {
      const socket = await connect(t, agent.port);
      socket.write(bytes);
      await until(() => socket.readableEnded);
      assert.match(socket.heard, /^HTTP\/1.1 4\d\d[^]*\r\n\r\n\{"message":".+"\}$/, bytes.slice(0, 40));
    }
    (await connect(t, agent.port)).write('POST /ready HTTP/1.1\r\nContent-Length: 10\r\n\r\n{');
    assert.equal((await agent.view()).status.state, 'Scheduled');
  });

  test('256 watchers and 256 idle connections, all at once, starve nobody and leave nothing behind', async (t) => {
    const agent = await startAgent(t);
    await agent.view();
    const threads = statusOf(agent.pid, 'Threads');
    const sockets = await times(512, () => connect(t, agent.port));
    const watchers = sockets.slice(0, 256);
    for (const socket of watchers) socket.write(WATCH);
    await until(() => watchers.every((socket) => socket.heard.includes('Scheduled')));
    await agent.ok('POST', '/ready');
    await until(() => watchers.every((socket) => socket.heard.includes('Ready')));
    for (const socket of sockets) socket.destroy();
    await until(() => statusOf(agent.pid, 'Threads') <= threads + 1);
  });

  test('past the limits, a watcher is refused and the oldest idle connection makes room', async (t) => {
    const agent = await startAgent(t);
    const idle = [];
    for (let count = 0; count < 520; count += 1) idle.push(await connect(t, agent.port));
    const watchers = await times(512, () => connect(t, agent.port));
    for (const socket of watchers) socket.write(WATCH);
    await until(() => watchers.every((socket) => socket.heard.includes('Scheduled')));
    await until(() => idle[0].readableEnded);
    assert.equal((await agent.call('GET', '/watch/gameserver')).status, 503);
    await agent.ok('POST', '/ready');
  });

  // An agent whose matches come with a 240 KB roster.
  async function withLargeMatches(t) {
    const discovery = await fakeDiscovery(t);
    const starting = startAgent(t, { discovery, config: capacities(16, 200) });
    const [link, agent] = [await discovery.accept(), await starting];
    await agent.ok('POST', '/ready');
    agent.allocate = async (id) =>
      assert.ok(
        (
          await link.ask({
            type: 'allocate',
            allocation_id: id,
            claims: { sessions: 1 },
            context: { roster: 'x'.repeat(240_000) },
          })
        ).ok,
      );
    return agent;
  }

  test('a watcher outlasts a burst of large views, and sees every allocation and the latest count', async (t) => {
    const agent = await withLargeMatches(t);
    const watch = await agent.watch();
    const ids = ['a1', 'a2', 'a3'];
    for (const id of ids) {
      await agent.allocate(id);
      await times(30, () => agent.counter('players', { countDiff: 1 }));
    }
    await until(() => watch.ended || watch.lines.at(-1).result.status.counters.players.count === '90');
    assert.equal(watch.ended, false);
    assert.deepEqual(
      [...new Set(watch.lines.map((line) => line.result.object_meta.annotations['pingcore.io/allocation-id']))],
      [undefined, ...ids],
    );
  });

  test('a watcher that leaves too many allocations unread is cut off, with a log line', async (t) => {
    const agent = await withLargeMatches(t);
    const stalled = await connect(t, agent.port);
    stalled.write(WATCH);
    await until(() => stalled.heard.includes('Ready'));
    stalled.pause();
    for (let count = 0; count < 100; count += 1) await agent.allocate(`a${count}`);
    await agent.said(/warn: cutting off 1 of the game's watchers/);
    stalled.resume();
    await until(() => stalled.readableEnded || stalled.destroyed);
  });

  test("the view shows the sdk check's interval and threshold", async (t) => {
    const agent = await startAgent(t, { config: { health: { check: 'sdk', intervalSeconds: 7 } } });
    assert.deepEqual((await agent.view()).spec.health, {
      disabled: false,
      period_seconds: 7,
      failure_threshold: 3,
      initial_delay_seconds: 0,
    });
  });

  test('calls that do nothing get one hint each in the log', async (t) => {
    const agent = await startAgent(t);
    for (const call of [
      ['POST', '/reserve'],
      ['POST', '/alpha/player/connect'],
      ['GET', '/alpha/player/count'],
      ['GET', '/v1beta1/lists/a'],
    ]) {
      await times(2, () => agent.call(...call));
    }
    await agent.stop();
    assert.deepEqual(agent.err.match(/(?<=info: ).*(?= nothing in this profile| that is not declared)/g), [
      'Reserve() does',
      'player tracking does',
      'the game asked for a list',
    ]);
  });

  test('a watcher that stops reading skips to the latest count, and the others miss nothing', async (t) => {
    const agent = await startAgent(t);
    const stalled = await connect(t, agent.port);
    stalled.write(WATCH);
    await until(() => stalled.heard.includes('Scheduled'));
    stalled.pause();
    await agent.ok('PUT', '/metadata/annotation', { key: 'big', value: 'x'.repeat(2000) });
    await agent.ok('PUT', '/metadata/label', { key: 'big', value: 'x'.repeat(2000) });
    const watch = await agent.watch();
    const changes = 1000;
    for (let count = 1; count <= changes; count += 1) await agent.counter('players', { count });
    await until(() => watch.lines.length === changes + 1);
    assert.deepEqual(
      watch.lines.map((line) => Number(line.result.status.counters.players.count)),
      [...Array(changes + 1).keys()],
    );
    stalled.resume();
    await until(() => stalled.heard.includes(`"count":"${changes}"`));
    assert.ok(stalled.heard.match(/"result"/g).length < changes / 2);
  });

  test('with few descriptors, a flood of connections is logged, and costs a game that pings nothing', async (t) => {
    const agent = await startAgent(t, { prefix: ['prlimit', '--nofile=1024'], game: IDLE_GAME });
    const game = await connect(t, agent.port);
    for (let batch = 1; batch <= 22; batch += 1) {
      await times(50, () => connect(t, agent.port));
      game.write('POST /health HTTP/1.1\r\n\r\n');
      await until(() => answers(game).length === batch);
    }
    await agent.said(
      /limit of 1024 open files .* allows 512 SDK connections[^]*warn: port \d+ has its 512 connections/,
    );
    await agent.ok('POST', '/ready');
  });

  test('threads have small stacks, and a connection that cannot have one gets 503 and a log line', async (t) => {
    const at = folder(t);
    fs.copyFileSync(program('fleet-agent'), at('fleet-agent'));
    // A user of its own, since the limit counts all of a user's threads.
    const user = 100_000 + process.pid;
    const agent = start(t, 'setpriv', [
      '--reuid',
      user,
      '--regid',
      user,
      '--clear-groups',
      'prlimit',
      '--nproc=32',
      at('fleet-agent'),
      '--sdk-port',
      0,
    ]);
    const port = Number((await agent.said(/SDK endpoint on 127.0.0.1:(\d+)/))[1]);
    const before = statusOf(agent.pid, 'VmSize');
    const statuses = [];
    while (statuses.length < 40) {
      const socket = await connect(t, port);
      socket.write(WATCH);
      await until(() => answers(socket).length > 0 || socket.destroyed);
      statuses.push(answers(socket)[0]);
    }
    assert.deepEqual([...new Set(statuses)], [200, 503]);
    await agent.said(/warn: answering 503 .* cannot start a thread/);
    assert.ok(SANITIZED || statusOf(agent.pid, 'VmSize') - before < 16_000);
  });

  test('the endpoint', async (t) => {
    const agent = await startAgent(t);

    await t.test('binds 127.0.0.1 alone', async () => {
      await assert.rejects(once(net.connect(agent.port, '127.0.0.2'), 'connect'), { code: 'ECONNREFUSED' });
    });

    await t.test('is left out, with a warning, when its port is taken', async () => {
      const second = spawnAgent(t, {
        sdkPort: agent.port,
        game: 'echo "port: ${AGONES_SDK_HTTP_PORT-unset}"',
        env: { AGONES_SDK_HTTP_PORT: '1' },
      });
      assert.equal(await second.exit, 0);
      assert.equal(second.out, 'port: unset\n');
      assert.match(
        second.err,
        /warn: the game runs without an SDK endpoint: .*in use.*end that one's match: use --sdk-port 0/,
      );
    });

    await t.test('ends an agent that has no game when its port is taken', async () => {
      assert.equal(await spawnAgent(t, { sdkPort: agent.port }).exit, 1, 'with no game either, there is nothing to do');
    });
  });
});
