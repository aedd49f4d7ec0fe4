// Discovery with more to do at once than fits in a turn of its loop.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { test } from 'node:test';
import tls from 'node:tls';
import { APP, capacities, startAgent, startDiscovery, startMember, times } from '../support/fleet.js';
import { fakeAgent } from '../support/peers.js';
import { certificate, connect, defer, folder, listen, program, run, SANITIZED, until } from '../support/processes.js';

// The first bytes that `dial` sends to a port.
async function helloOf(t, dial) {
  const server = net.createServer((socket) =>
    socket.on('error', () => {}).once('data', (bytes) => [server.emit('hello', bytes), socket.destroy()]),
  );
  const heard = once(server, 'hello');
  await dial(await listen(t, server));
  return (await heard)[0];
}

test("a caller's handshake goes before those of a crowd of agents, and agents that stall keep none out", async (t) => {
  const { cert, key } = await certificate(t, 'localhost');
  const discovery = await startDiscovery(t, { args: ['--tls-cert', cert, '--tls-key', key], awaitsHealth: false });
  const agentFor = (port) =>
    startAgent(t, { discovery: { url: `https://localhost:${port}` }, args: ['--ca-file', cert, '--port', 7777] });
  const [ofAgent, ofCaller] = [
    await helloOf(t, agentFor),
    await helloOf(t, (port) => tls.connect(port, '127.0.0.1').on('error', () => {})),
  ];

  const [caller, ...crowd] = await times(301, () => connect(t, discovery.port));
  const answered = [];
  discovery.process.signal('SIGSTOP');
  for (const socket of [caller, ...crowd]) {
    socket.once('data', () => answered.push(socket));
    await new Promise((resolve) => socket.write(socket === caller ? ofCaller : ofAgent, resolve));
  }
  discovery.process.signal('SIGCONT');
  await until(() => answered.length > 100);
  assert.ok(answered.slice(0, 20).includes(caller));
  await (await agentFor(discovery.port)).said(/connected to Discovery/);
});

test('--max-connections', async (t) => {
  const discovery = await startDiscovery(t, {
    prefix: ['prlimit', '--nofile=1024:1024'],
    args: ['--max-connections', 64],
  });

  await t.test('leaves the other descriptors to agents', async () => {
    await discovery.process.said(/allows 896 agents and 64 HTTP connections/);
  });

  await t.test('is refused below 64', async () => {
    assert.match((await run(t, program('fleet-discovery'), ['--max-connections', 1])).err, /--max-connections.*64/);
  });
});

test('a queue that is planned aside is matched, each ticket once, while others come and go', async (t) => {
  const discovery = await startDiscovery(t);
  for (let made = 0; made < 600; made += 50) {
    await times(50, () => discovery.ticket({ sessionSize: 2, filters: { version: 'none' } }));
  }
  const agent = await startMember(t, discovery, { config: capacities(64, 20) });
  const [tickets] = await Promise.all([
    times(40, () => discovery.ticket({ sessionSize: 2 })),
    times(40, async () => {
      await discovery.ok('DELETE', `${APP}/tickets/${(await discovery.ticket({ sessionSize: 900 })).ticketId}`);
    }),
  ]);
  const matched = await Promise.all(tickets.map(discovery.matched));
  assert.deepEqual(
    matched.map((ticket) => ticket.allocationId).sort(),
    (await agent.sessions()).flatMap(({ allocationId }) => [allocationId, allocationId]).sort(),
  );
});

test('a fleet of 600 servers, which takes many turns', async (t) => {
  const discovery = await startDiscovery(t);
  const agents = [];
  while (agents.length < 600) {
    agents.push(...(await times(50, (index) => fakeAgent(t, discovery, { id: `gs-${agents.length + index}` }))));
  }

  await t.test('is listed whole', async () => {
    const states = await times(3, () => discovery.ok('GET', `${APP}/fleet-state`));
    for (const { servers } of states) assert.equal(new Set(servers.map((server) => server.serverId)).size, 600);
  });

  await t.test('has each agent told of a new config before it is asked about it', async () => {
    const orders = agents.map((agent) => {
      const types = [];
      agent.socket.on('message', (text) => types.push(JSON.parse(text).type));
      return types;
    });
    await discovery.configure(capacities(5));
    await until(() => orders.every((types) => types.length === 2));
    assert.deepEqual(new Set(orders.map(String)), new Set(['set_config,get_server_status']));
  });
});

async function withManyRecords(t) {
  const discovery = await startDiscovery(t, { awaitsHealth: false });
  const ticket = await discovery.ticket({ sessionSize: 2 });
  discovery.process.signal('SIGTERM');
  await discovery.process.exit;
  const filled = await run(t, 'sqlite3', [
    discovery.at('store.db'),
    `INSERT INTO records
    SELECT 1000 + value, 'attempt/dev/allocation:' || value, '{"confirmed":true,"id":"a","answer":{}}', NULL FROM generate_series(1, ${SANITIZED ? 100_000 : 900_000})`,
  ]);
  assert.equal(filled.status, 0, filled.err);
  return [discovery, ticket];
}

test('a large store', async (t) => {
  const [discovery, ticket] = await withManyRecords(t);
  const store = folder(t)('store.db');
  fs.copyFileSync(discovery.at('store.db'), store);

  await t.test('reads as loading in /health, and a call waits for all of it', async () => {
    await discovery.start();
    const [health, found] = await Promise.all([
      discovery.call('GET', '/health'),
      discovery.call('GET', `${APP}/tickets/${ticket.ticketId}`),
    ]);
    assert.deepEqual([health.status, health.body.status, found.body.status], [503, 'loading', 'queued']);
    await until(() => discovery.ok('GET', '/health'));
  });

  await t.test('ends the program, with its name, if it turns out to be damaged', async () => {
    const file = fs.openSync(store, 'r+');
    defer(t, () => fs.closeSync(file));
    fs.writeSync(file, Buffer.alloc(1 << 16, 0xff), 0, 1 << 16, fs.fstatSync(file).size - (1 << 17));
    const ended = await run(t, program('fleet-discovery'), ['--listen', '127.0.0.1:0', '--store', store]);
    assert.match(ended.err, /cannot use the store .*store.db: .*malformed/);
    assert.equal(ended.status, 1);
  });
});
