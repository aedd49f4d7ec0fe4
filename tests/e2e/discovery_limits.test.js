// Discovery against slow, silent and flooding clients, and its store file.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { APP, devConfig, startDiscovery, times, TOKEN } from '../support/fleet.js';
import { dialAsAgent, fakeAgent } from '../support/peers.js';
import {
  connect,
  folder,
  MEMORY_CAP,
  program,
  run,
  SANITIZED,
  sqliteFrom,
  start,
  statusOf,
  until,
} from '../support/processes.js';

const closed = (socket) => socket.readableEnded || socket.destroyed;

test('silent and dripping clients are dropped, and lock nobody out meanwhile', async (t) => {
  const discovery = await startDiscovery(t);
  const mute = dialAsAgent(t, discovery);
  const silent = [];
  while (silent.length < 4200) silent.push(...(await times(100, () => connect(t, discovery.port))));
  const dripping = await connect(t, discovery.port);
  dripping.write('GET /health HTTP/1.1\r\nX: ');
  await until(() => closed(silent[50])); // By then fetch knows that its idle connection made room too.
  await discovery.state();
  await until(() => (dripping.write('x'), closed(dripping)));
  await until(() => silent.every(closed));
  assert.deepEqual(await mute.closed, [1008, 'hello_timeout']);
});

test('input past each limit is refused, under a memory cap', async (t) => {
  const discovery = await startDiscovery(t, { prefix: MEMORY_CAP });
  const head = `POST ${APP}/tickets HTTP/1.1\r\nAuthorization: Bearer ${TOKEN}\r\n`;
  const before = statusOf(discovery.process.pid, 'VmHWM');
  for (const [status, bytes] of [
    [413, `${head}Content-Length: 99999999999\r\n\r\n${'x'.repeat(30_000_000)}`],
    [413, `${head}Transfer-Encoding: chunked\r\n\r\n${`1000\r\n${'x'.repeat(4096)}\r\n`.repeat(8000)}`],
    [431, `${head}X: ${'x'.repeat(30_000_000)}`],
    [400, `${head}Connection: close\r\nContent-Length: 60000\r\n\r\n${'['.repeat(60_000)}`],
    [400, '\0\0\0nonsense\r\n\r\n'],
  ]) {
    const socket = await connect(t, discovery.port);
    socket.write(bytes);
    await until(() => closed(socket));
    assert.match(socket.heard, new RegExp(`^HTTP/1.1 ${status} [^]*"error":true`));
  }
  const agent = await fakeAgent(t, discovery);
  agent.socket.send(Buffer.alloc(50_000_000));
  assert.equal((await agent.closed)[0], 1009);
  assert.ok(SANITIZED || statusOf(discovery.process.pid, 'VmHWM') - before < 10_000);
});

test('a flood without a token is rationed, and spares callers who have one', async (t) => {
  const discovery = await startDiscovery(t, { config: devConfig({ publicList: true }), args: ['--public-rate', 1] });
  const statuses = await times(60, async () => (await discovery.call('GET', `${APP}/servers`, undefined, null)).status);
  assert.ok(statuses.includes(200) && statuses.includes(429));
  await times(60, () => discovery.ok('GET', `${APP}/servers`));
  await discovery.ok('GET', '/health', undefined, null);
});

test('SIGTERM answers the calls in progress, and then sends the agents on', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await fakeAgent(t, discovery);
  const allocating = discovery.allocate();
  const request = await agent.next('allocate');
  discovery.process.signal('SIGTERM');
  await discovery.process.said(/stopping on SIGTERM/);
  agent.reply(request);
  await allocating;
  assert.deepEqual([await agent.closed, await discovery.process.exit], [[1001, 'stopping'], 0]);
});

test('with no config there is still a token, printed once', async (t) => {
  const discovery = start(t, program('fleet-discovery'), ['--listen', '127.0.0.1:0'], { cwd: folder(t)() });
  const [[, token], [, url]] = [await discovery.said(/: ([0-9a-f]{48})\n/), await discovery.said(/listening on (\S+)/)];
  const statuses = await times(
    2,
    async (index) =>
      (await fetch(`${url}${APP}/fleet-state`, { headers: { Authorization: `Bearer ${index ? token : ''}` } })).status,
  );
  assert.deepEqual([statuses, discovery.err.includes(token)], [[401, 200], false]);
});

test("a list's filters are limited in total, and charged by their work", async (t) => {
  const discovery = await startDiscovery(t, { config: devConfig({ publicList: true }), args: ['--public-rate', 2] });
  await times(200, (index) => fakeAgent(t, discovery, { id: `gs-${index}` }));
  const filters = (values) =>
    Array.from({ length: 32 }, (_, key) => `meta.k${key}[in]=${Array(values).fill(1)}`).join('&');
  const list = (query) => discovery.call('GET', `${APP}/servers?${query}`, undefined, null);
  assert.match((await list(filters(100))).body.message, /500 values in all/);
  const statuses = await times(6, async () => (await list(filters(10))).status);
  assert.ok(statuses.includes(429), 'six cheap calls would fit the burst of ten');
});

test(
  'with few descriptors, agents past the limit are refused with a log line, and /health still answers',
  { timeout: 60_000 },
  async (t) => {
    const discovery = await startDiscovery(t, { prefix: ['prlimit', '--nofile=1024:1024'] });
    await discovery.process.said(/1024 open files .* allows 720 agents/);
    let refused = 0;
    for (let made = 0; made < 2000; made += 50) {
      await times(50, (index) => fakeAgent(t, discovery, { id: `gs-${made + index}` }).catch(() => (refused += 1)));
    }
    assert.deepEqual([(await discovery.ok('GET', '/health')).agent.connections, refused], [720, 1280]);
    await discovery.process.said(/refusing agents: all 720 sockets are taken/);
  },
);

test('a store that is in use, foreign, later or no database is refused and left as it is', async (t) => {
  const inUse = (await startDiscovery(t)).at('store.db');
  for (const [store, message, status = 2] of [
    [inUse, /another program has it open/, 1],
    [await sqliteFrom(t, 'CREATE TABLE theirs (x)'), /some other program's/],
    [
      await sqliteFrom(t, 'CREATE TABLE records (x); PRAGMA application_id = 1181512772; PRAGMA user_version = 2'),
      /later version/,
    ],
    [folder(t).write('notes.txt', 'Not a database, but long enough to look like one. '.repeat(9)), /not a database/],
  ]) {
    const before = fs.readFileSync(store);
    const refused = await run(t, program('fleet-discovery'), ['--listen', '127.0.0.1:0', '--store', store]);
    assert.match(refused.err, message);
    assert.ok(refused.status === status && fs.readFileSync(store).equals(before));
  }
});
