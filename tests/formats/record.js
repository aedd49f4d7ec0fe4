// Records what a release stores and sends, for release.test.js to hold every later tree to:
//   TEST_BIN=RELEASE/build/bin node tests/formats/record.js tests/formats/VERSION
// What has been recorded is never edited.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import http from 'node:http';
import { test } from 'node:test';
import WebSocket, { WebSocketServer } from 'ws';
import { APP, capacities, startAgent, startDiscovery, startMember, startRedis } from '../support/fleet.js';
import { archive, operate, startNode } from '../support/nodes.js';
import { fakeDiscovery, relay } from '../support/peers.js';
import { folder, freePort, listen, run, sleep, until } from '../support/processes.js';
import { startStudio } from './studio.js';

const OUT = process.argv[2];
const SERVER = `${APP}/servers/gs-1`;
const READY_AT_ONCE = { health: { check: 'process' } };
const AGENT = {
  game: 'echo started; cat',
  args: ['--port', 7777, '--location', 'eu', '--game-version', '1'],
  config: { ...capacities(8, 2), ...READY_AT_ONCE },
};

const save = (name, text) => fs.writeFileSync(`${OUT}/${name}`, text);
const saveLines = (name, values) => save(name, values.map((value) => `${JSON.stringify(value)}\n`).join(''));

async function recordingProxy(t, discovery, events) {
  const server = http.createServer();
  new WebSocketServer({ server }).on('connection', (near, { url, headers }) => {
    const passedOn = { Authorization: headers.authorization, 'Fleet-Protocol': headers['fleet-protocol'] };
    const far = new WebSocket(discovery.url + url, { headers: passedOn });
    near.pause();
    far.on('open', () => near.resume());
    for (const [name, from, to] of [
      ['agent', near, far],
      ['discovery', far, near],
    ]) {
      from
        .on('error', () => {})
        .on('close', () => to.close())
        .on('message', (text) => {
          events.push({ [name]: JSON.parse(text) });
          to.send(String(text));
        });
    }
  });
  return { url: `http://127.0.0.1:${await listen(t, server)}` };
}

// One thing at a time, so that the order of the frames has one explanation.
async function play(t, discovery) {
  const events = [{ setup: AGENT }];
  const agent = await startAgent(t, { ...AGENT, discovery: await recordingProxy(t, discovery, events) });
  await discovery.sees('gs-1', 'ready');
  const game = async (...call) => {
    await sleep(400);
    events.push({ game: call });
    await agent.call(...call);
  };
  const caller = async (...call) => {
    await sleep(400);
    events.push({ caller: call });
    const { status, body, lines } = await discovery.call(...call);
    events.push({ answer: { status, body: lines ?? body } });
    return body;
  };
  const allocate = (key) =>
    caller('POST', `${APP}/allocations`, { idempotencyKey: key, claims: { sessions: 1 }, context: { map: 'dust' } });

  await caller('GET', `${SERVER}/logs`);
  await game('POST', '/ready');
  await game('PUT', '/metadata/label', { key: 'mode', value: 'duel' });
  const ended = await allocate('ended');
  await game('POST', `/v1/sessions/${ended.allocationId}/ended`);
  await caller('POST', `${SERVER}/recycle`);
  await game('POST', '/ready');
  await caller('PATCH', '/api/fleets/dev', { agentConfig: { recycle: { emptySeconds: 600 } } });
  await allocate('running');
  await game('PATCH', '/v1beta1/counters/players', { count: 2 });
  await caller('POST', `${SERVER}/joinable-session`, { openSeats: 2, sessionSize: 4 });
  const joiner = { ticketId: 'matched', sessionSize: 4, joinInProgress: true, playerId: 'ann' };
  await caller('POST', `${APP}/tickets`, joiner);
  await caller('GET', `${APP}/tickets/matched`);
  await caller('DELETE', `${SERVER}/joinable-session`);
  await caller('POST', `${APP}/tickets`, { ticketId: 'queued', sessionSize: 6, context: { kept: true } });
  await caller('POST', `${SERVER}/reservations`, { reservationId: 'released' });
  await caller('DELETE', `${APP}/reservations/released`);
  await caller('POST', `${APP}/quick-join`, { idempotencyKey: 'held', playerIds: ['bo'] });
  await caller('POST', `${SERVER}/reservations`, { seats: 8 });
  await caller('POST', `${SERVER}/console`, { command: 'hello' });
  await caller('GET', `${APP}/servers`);
  await caller('POST', `${SERVER}/retire`);
  await caller('POST', `${SERVER}/recycle`);
  await caller('GET', `${APP}/fleet-state`);
  await sleep(400);
  return events;
}

// Two revisions of a deployment with a match on the second, and a node that is drained.
async function deploy(t, discovery) {
  const node = await startNode(t, discovery);
  const fleet = operate(t, discovery);
  const build = await archive(t, { server: '#!/bin/sh\nexec sleep 1000\n' });
  const config = { ...capacities(4), ...READY_AT_ONCE };
  for (const version of ['1', '2']) {
    await fleet.put({ version, build, config, command: ['./server'], env: { MODE: `mode-${version}` } });
    await fleet.has(`${version} ready`);
    await fleet.reaches('complete');
  }
  await discovery.allocate({ idempotencyKey: 'deployed', context: { roster: ['di'] } });
  await fleet.has('2 in_session', '2 ready');
  await startNode(t, discovery, { id: 'n2' });
  await discovery.ok('POST', `${APP}/nodes/n2/drain`);
  return node;
}

// A server with an ended match, two that run, and the holds and tickets of a backend and of players.
async function host(t, discovery, link) {
  const config = { ...capacities(16, 4), ...READY_AT_ONCE };
  const agent = await startMember(t, { ...discovery, url: link.url }, { config, args: ['--game-version', 'own'] });
  await agent.ok('POST', '/ready');
  const filters = { version: 'own' };
  const ended = await discovery.allocate({ idempotencyKey: 'ended', filters, context: { roster: ['cy'] } });
  await discovery.allocate({ idempotencyKey: 'running', filters, context: { map: 'dust' } });
  await agent.ok('POST', `/v1/sessions/${ended.allocationId}/ended`, { result: { winner: 'cy' } });
  await discovery.ended(ended);

  const [pat, quin] = [await discovery.signIn('pat'), await discovery.signIn('quin')];
  const succeeds = async (call) => assert.equal((await call).status, 200, (await call).text);
  await succeeds(pat('POST', `${SERVER}/reservations`, { reservationId: 'pats-hold' }));
  await succeeds(quin('POST', `${APP}/quick-join`, { idempotencyKey: 'quins-key', filters }));
  await discovery.ok('POST', `${SERVER}/reservations`, { reservationId: 'backends-hold', playerIds: ['al'] });
  await discovery.ok('POST', `${APP}/quick-join`, { idempotencyKey: 'held', playerIds: ['bo'], filters });

  await succeeds(pat('POST', `${APP}/tickets`, { ticketId: 'pats-matched', sessionSize: 2, filters }));
  await discovery.matched(await discovery.ticket({ ticketId: 'matched', sessionSize: 2, playerId: 'ann', filters }));
  await succeeds(quin('POST', `${APP}/tickets`, { ticketId: 'quins-queued', sessionSize: 6 }));
  await discovery.ticket({ ticketId: 'queued', sessionSize: 6, context: { kept: true } });
}

// Leaves Discovery killed, and answers what it had said of its store, with the hello that gs-1 sends to the next one.
async function fill(t, discovery) {
  const node = await deploy(t, discovery);
  const ports = [discovery.port];
  await host(t, discovery, await relay(t, ports));
  assert.equal((await discovery.den.list()).status, 200);
  await discovery.ok('POST', `${APP}/servers/den/reservations`, { reservationId: 'at-the-den', playerIds: ['eve'] });
  await discovery.configure({ recycle: { emptySeconds: 600 } });
  await discovery.ok('POST', `${SERVER}/retire`);

  await until(async () => discovery.receiver.taken.length === (await discovery.events()).length);
  await sleep(3000); // For the webhook's position, and whatever else is written at leisure.
  discovery.receiver.status = 503;
  await startMember(t, discovery, { id: 'late', config: READY_AT_ONCE });
  await sleep(2000);

  const matches = await discovery.matches();
  const paths = [
    ...['backends-hold', 'pats-hold', 'at-the-den'].map((id) => `${APP}/reservations/${id}`),
    ...['matched', 'pats-matched', 'queued', 'quins-queued'].map((id) => `${APP}/tickets/${id}`),
    ...matches.map(({ allocationId }) => `${APP}/matches/${allocationId}`),
  ];
  const seen = { at: Date.now(), matches, events: await discovery.events(), delivered: discovery.receiver.taken };
  seen.answers = Object.fromEntries(await Promise.all(paths.map(async (one) => [one, await discovery.ok('GET', one)])));
  seen.deployment = await operate(t, discovery).status();
  seen.allocations = {};
  for (const idempotencyKey of ['running', 'deployed']) {
    seen.allocations[idempotencyKey] = await discovery.allocate({ idempotencyKey });
  }

  const next = await fakeDiscovery(t);
  ports[0] = Number(new URL(next.url).port);
  await discovery.process.stop('SIGKILL');
  seen.hello = (await next.accept(null)).hello;
  return { seen, node };
}

async function dumpRedis(redis) {
  const ask = async (...words) => JSON.parse(await redis.cli('-2', '--json', ...words));
  const readers = {
    string: async (key) => [['set', key, await ask('get', key)]],
    hash: async (key) => [['hset', key, ...(await ask('hgetall', key))]],
    zset: async (key) => [['zadd', key, ...(await ask('zrange', key, 0, -1, 'withscores')).reverse()]],
    stream: async (key) => (await ask('xrange', key, '-', '+')).map(([id, fields]) => ['xadd', key, id, ...fields]),
    none: async () => [], // It has just expired.
  };
  const commands = [];
  for (const key of (await ask('keys', '*')).sort()) {
    const ttl = await ask('pttl', key);
    commands.push(...(await readers[await ask('type', key)](key)), ...(ttl > 0 ? [['pexpire', key, ttl]] : []));
  }
  return commands;
}

fs.mkdirSync(OUT);

test('frames', async (t) => saveLines('frames.ndjson', await play(t, await startDiscovery(t))));

test('a store in SQLite, and the state of its node', async (t) => {
  const discovery = await startStudio(t);
  const { seen, node } = await fill(t, discovery);
  const header = ['application_id', 'user_version'].map(
    (name) => `SELECT 'PRAGMA ${name} = ' || ${name} || ';' FROM pragma_${name}`,
  );
  save('store.sql', (await run(t, 'sqlite3', [discovery.at('store.db'), ...header, '.dump'])).out);
  save('store-seen.json', `${JSON.stringify(seen)}\n`);

  // The idle server ends while Discovery is away, so the node has an exit to report beside the server that plays.
  const state = () => fs.readFileSync(`${node.stateDir}/state.json`, 'utf8');
  const idle = JSON.parse(state()).servers.find(({ role }) => role.server_id !== seen.allocations.deployed.serverId);
  process.kill(idle.process.pid, 'SIGKILL');
  await until(() => JSON.parse(state()).exits.some((exit) => exit.allocation_id === idle.allocation_id));
  save('node-state.json', state());
});

test('a store in Redis', async (t) => {
  const redis = await startRedis(t);
  const { seen } = await fill(t, await startStudio(t, { redis }));
  saveLines('redis.ndjson', await dumpRedis(redis));
  save('redis-seen.json', `${JSON.stringify(seen)}\n`);
});

test('a spool', async (t) => {
  const at = folder(t, { 'root/demos/found at start.dem': 'first' });
  let asked = 0;
  const port = await listen(
    t,
    http.createServer((request, response) => {
      request.resume().on('end', () => response.writeHead(++asked === 1 ? 422 : 503).end());
    }),
  );
  const artifacts = { paths: ['demos'], url: `http://127.0.0.1:${port}`, spoolDir: `${OUT}/spool` };
  const discovery = { url: `http://127.0.0.1:${await freePort()}` };
  const agent = await startAgent(t, { discovery, game: 'cat', config: { game: { root: at('root') }, artifacts } });
  await until(() => asked === 1);
  await agent.ok('POST', '/allocate');
  at.write('root/demos/żółw.dem', 'second');
  await agent.ok('POST', '/shutdown');
  await until(() => asked > 1);
  await agent.stop('SIGKILL');
});
