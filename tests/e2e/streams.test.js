// Logs as they are read through proxies, across restarts and by many at once.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { connect, until } from '../support/processes.js';

const LOGS = `${APP}/servers/gs-1/logs`;

test('a quiet stream sends something before a proxy would close it, and fleetctl reads on', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { game: 'echo first; cat' });
  const reader = discovery.startCtl('logs', '-f', 'gs-1');
  await reader.said(/first/);
  const socket = await connect(t, discovery.port);
  socket.write(`GET ${LOGS}?follow=true HTTP/1.1\r\nAuthorization: Bearer ${TOKEN}\r\n\r\n`);
  await until(() => socket.heard.includes('first'));
  await until(() => socket.heard.endsWith('1\r\n \r\n'));
  agent.child.stdin.write('second\n');
  await reader.said(/first\n.*second\n/);
});

test("an open log gets a restarted agent's first lines, though someone else reads them first", async (t) => {
  const discovery = await startDiscovery(t);
  const first = await startMember(t, discovery, { game: 'echo old; exec sleep 1000' });
  const { lines } = await discovery.follow(`${LOGS}?follow=true`);
  await until(() => lines.length === 1);
  process.kill(first.gamePids()[0], 'SIGSTOP');
  first.signal('SIGKILL');
  process.kill(first.gamePids()[0], 'SIGKILL');
  const second = await startMember(t, discovery, { game: 'echo new; cat' });
  await until(async () => (await discovery.ok('GET', LOGS)).some((one) => one.line === 'new'));
  second.child.stdin.write('later\n');
  await until(() => lines.at(-1).line === 'later');
  assert.deepEqual(
    lines.map((one) => one.line),
    ['old', 'new', 'later'],
  );
});

test('30 readers who ask for one log at once are all served', { timeout: 60_000 }, async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { game: 'seq 2000; exec sleep 1000' });
  await agent.said(/^2000$/m);
  assert.deepEqual(await times(30, async () => (await discovery.ok('GET', LOGS)).length), Array(30).fill(2000));
});

test('a log that is read again and again, with no pause, shows its new lines', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery, { game: ['cat'] });
  const server = `${APP}/servers/gs-1`;
  const read = async () => (await discovery.ok('GET', `${server}/logs`)).map((one) => one.line);

  for (const command of ['one', 'two', 'three']) {
    await discovery.ok('POST', `${server}/console`, { command });
    await until(async () => (await read()).includes(command));
  }
});
