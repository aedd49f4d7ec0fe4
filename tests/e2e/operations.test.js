// The operator routes, metrics and probes. It runs on each store.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, discoveryContract, startDiscovery, startMember } from '../support/fleet.js';
import { freePort, run, until } from '../support/processes.js';

const SERVER = `${APP}/servers/gs-1`;
const ECHO = 'seq 2500; while read line; do echo "you said $line"; done';

test('the log of a game that has written 2,500 lines', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { game: ECHO });
  await agent.said(/^2500$/m);
  const numbers = Array.from({ length: 2000 }, (_, index) => String(index + 501));

  await t.test('replays the last 2,000', async () => {
    assert.deepEqual(
      (await discovery.ok('GET', `${SERVER}/logs`)).map((one) => one.line),
      numbers,
    );
  });

  await t.test('is followed with no line missed or repeated, and a long one cut', async () => {
    const followers = [
      await discovery.follow(`${SERVER}/logs?follow=true`),
      await discovery.follow(`${SERVER}/logs?follow=true`),
    ];
    assert.equal((await discovery.ok('POST', `${SERVER}/console`, { command: 'hello' })).output, null);
    agent.child.stdin.write(`${'é'.repeat(5000)}\n`);
    for (const { lines } of followers) {
      await until(() => lines.at(-1)?.line.includes('é'));
      assert.deepEqual(
        lines.slice(-1002).map((one) => one.line),
        [...numbers.slice(-1000), 'you said hello', `you said ${'é'.repeat(1991)}`],
      );
    }
  });

  await t.test("is apart from the agent's own", async () => {
    assert.ok(
      (await discovery.ok('GET', `${SERVER}/logs?source=agent`)).some(
        (one) => one.level === 'info' && one.line === 'state: ready',
      ),
    );
  });

  await t.test('has no other source', async () => {
    assert.equal((await discovery.call('GET', `${SERVER}/logs?source=kernel`)).status, 400);
  });
});

test('resource ticks', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  const [first] = await discovery.ok('GET', `${SERVER}/resources`);
  assert.ok(first.cpu === null && first.memory.used > 0 && first.memory.used < first.memory.cap && first.disk.cap > 0);
  const { lines } = await discovery.follow(`${SERVER}/resources?follow=true`);
  await until(() => lines.length >= 2);
  assert.ok(lines[1].at > lines[0].at && lines[1].cpu.average <= 100);
});

test('an agent with a status port, and JSON logs', async (t) => {
  const discovery = await startDiscovery(t, { args: ['--log-format', 'json'] });
  const status = `127.0.0.1:${await freePort()}`;
  const agent = await startMember(t, discovery, { args: ['--status-listen', status, '--log-format', 'json'] });
  const probes = () =>
    Promise.all(['healthz', 'readyz'].map(async (path) => (await fetch(`http://${status}/${path}`)).status));

  await t.test('passes both probes while it is ready', async () => {
    assert.deepEqual(await probes(), [200, 200]);
  });

  await t.test('fails only readyz while its game boots', async () => {
    await agent.ok('POST', '/v1/sessions/two%0Alines%1B[2J/joinable', { openSeats: 0 });
    assert.deepEqual(await probes(), [200, 503]);
    await discovery.sees('gs-1', 'draining/booting');
  });

  const metrics = [await (await fetch(`http://${status}/metrics`)).text(), await discovery.ok('GET', '/metrics')];

  await t.test("shows its state in its own metrics, and in Discovery's", () => {
    assert.match(metrics[0], /^fleet_agent_state\{state="draining",reason="booting"\} 1$[^]*^fleet_agent_link_up 1$/m);
    assert.match(metrics[1], /^fleet_discovery_servers\{app="dev",state="draining"\} 1$/m);
  });

  await t.test('has metrics that promtool accepts, as has Discovery', async () => {
    for (const input of metrics) {
      const checked = await run(t, 'promtool', ['check', 'metrics'], { input });
      assert.equal(checked.status, 0, checked.err);
    }
  });

  await t.test('logs one JSON object to a line, whatever the game sends, as does Discovery', async () => {
    await agent.said(/not live: session two ?lines is/);
    for (const line of (agent.err + discovery.process.err).trim().split('\n')) {
      assert.deepEqual(Object.keys(JSON.parse(line)), ['time', 'level', 'program', 'message']);
    }
  });
});

test('a recycle that is only for an idle server is refused by the agent of one that has a hold', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: { capacities: { players: 2 } } });
  const recycle = () => discovery.call('POST', `${APP}/servers/gs-1/recycle`, { onlyIfIdle: true });
  const { reservationId } = await discovery.ok('POST', `${APP}/quick-join`, {});
  const { status, body } = await recycle();
  assert.deepEqual([status, body.reason], [409, 'in_use']);
  await discovery.ok('DELETE', `${APP}/reservations/${reservationId}`);
  assert.equal((await recycle()).status, 200);
  await agent.started(2);
});

test('every documented route exists, and the document is served', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  assert.equal((await discovery.ok('GET', '/openapi.json', undefined, null)).openapi, '3.1.0');
  for (const route of discoveryContract.untried) {
    const [method, path] = route
      .replace('{publicId}', 'dev')
      .replace('{serverId}', 'gs-1')
      .replace(/{\w+}/g, 'x')
      .split(' ');
    assert.notEqual((await discovery.call(method, `${path}?follow=false`)).body?.message, 'route not found', route);
  }
});
