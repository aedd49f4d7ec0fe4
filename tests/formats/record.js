// Records what a release stores and sends, for release.test.js to hold every later tree to:
//   TEST_TREE=RELEASE TEST_BIN=RELEASE/build/bin node tests/formats/record.js tests/formats/VERSION
// What has been recorded is never edited.

import fs from 'node:fs';
import http from 'node:http';
import { test } from 'node:test';
import WebSocket, { WebSocketServer } from 'ws';
import { APP, capacities, startAgent, startDiscovery, startRedis } from '../support/fleet.js';
import { folder, freePort, listen, run, sleep, until } from '../support/processes.js';

const OUT = process.argv[2];
const SERVER = `${APP}/servers/gs-1`;
const AGENT = { game: 'echo started; cat', args: ['--port', 7777, '--location', 'eu', '--game-version', '1'], config: capacities(8, 2) };

async function tap(t, discovery, events) {
  const server = http.createServer();
  new WebSocketServer({ server }).on('connection', (near, { url, headers }) => {
    const far = new WebSocket(discovery.url + url, { headers: { Authorization: headers.authorization, 'Fleet-Protocol': headers['fleet-protocol'] } });
    near.pause();
    far.on('open', () => near.resume());
    for (const [name, from, to] of [['agent', near, far], ['discovery', far, near]]) {
      from.on('error', () => {}).on('close', () => to.close()).on('message', (text) => {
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
  const agent = await startAgent(t, { ...AGENT, discovery: await tap(t, discovery, events) });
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
  const allocate = (key) => caller('POST', `${APP}/allocations`, { idempotencyKey: key, claims: { sessions: 1 }, context: { map: 'dust' } });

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
  await caller('POST', `${APP}/tickets`, { ticketId: 'matched', sessionSize: 4, joinInProgress: true, playerId: 'ann' });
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

const save = (name, values) => fs.writeFileSync(`${OUT}/${name}`, values.map((value) => `${JSON.stringify(value)}\n`).join(''));

test('frames, and a store in SQLite', async (t) => {
  fs.mkdirSync(OUT);
  const discovery = await startDiscovery(t);
  save('frames.ndjson', await play(t, discovery));
  await discovery.process.stop('SIGKILL');
  const header = ['application_id', 'user_version'].map((name) => `SELECT 'PRAGMA ${name} = ' || ${name} || ';' FROM pragma_${name}`);
  fs.writeFileSync(`${OUT}/store.sql`, (await run(t, 'sqlite3', [discovery.at('store.db'), ...header, '.dump'])).out);
});

test('a store in Redis', async (t) => {
  const redis = await startRedis(t);
  await redis.cli('flushall');
  const discovery = await startDiscovery(t, { redis });
  await play(t, discovery);
  await discovery.process.stop('SIGKILL');
  const ask = async (...words) => (await redis.cli(...words)).replace(/\n$/, '').split('\n');
  const commands = [['hset', 'fleet:store', ...(await ask('hgetall', 'fleet:store'))]];
  for (const key of (await ask('keys', 'fleet:r:*')).sort()) {
    const [ttl] = await ask('pttl', key);
    commands.push(['set', key, ...(await ask('get', key)), ...(ttl > 0 ? ['px', ttl] : [])]);
  }
  save('redis.ndjson', commands);
});

test('a spool', async (t) => {
  const at = folder(t, { 'root/demos/found at start.dem': 'first' });
  let asked = 0;
  const port = await listen(t, http.createServer((request, response) => request.resume().on('end', () => response.writeHead(++asked === 1 ? 422 : 503).end())));
  const artifacts = { paths: ['demos'], url: `http://127.0.0.1:${port}`, spoolDir: `${OUT}/spool` };
  const agent = await startAgent(t, { discovery: { url: `http://127.0.0.1:${await freePort()}` }, game: 'cat', config: { game: { root: at('root') }, artifacts } });
  await until(() => asked === 1);
  await agent.ok('POST', '/allocate');
  at.write('root/demos/żółw.dem', 'second');
  await agent.ok('POST', '/shutdown');
  await until(() => asked > 1);
  await agent.stop('SIGKILL');
});
