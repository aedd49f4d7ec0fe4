// This tree against what each release stored and sent, as tests/formats/record.js recorded it.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { test } from 'node:test';
import { APP, startAgent, startDiscovery, startMember, startRedis, times } from '../support/fleet.js';
import { likeness } from '../support/likeness.js';
import { dialAsAgent, fakeDiscovery } from '../support/peers.js';
import { folder, listen, ROOT, sqliteFrom, until } from '../support/processes.js';

const FORMATS = `${ROOT}/tests/formats`;
const RELEASES = fs.readdirSync(FORMATS).filter((name) => /^\d/.test(name));
const readLines = (path) => fs.readFileSync(path, 'utf8').trim().split('\n').map((line) => JSON.parse(line));

async function replayAgent(t, events) {
  const discovery = await startDiscovery(t);
  const { check, translate } = likeness();
  const agent = dialAsAgent(t, discovery);
  await once(agent.socket, 'open');
  // How often Discovery asks for the status is its own affair.
  let status;
  agent.socket.on('message', (text) => {
    const { type, id } = JSON.parse(text);
    if (type === 'get_server_status') agent.send({ type: 'reply', reply_to: id, request: type, ok: true, data: { status } });
  });

  const requestIds = new Map();
  let answer;
  for (const event of events) {
    if ([event.discovery?.type, event.agent?.request].includes('get_server_status')) continue;
    if (event.caller) {
      agent.socket.ping();
      await once(agent.socket, 'pong');
      answer = discovery.call(...translate(event.caller));
    } else if (event.discovery) {
      const frame = await agent.next(event.discovery.type);
      check(frame, event.discovery);
      for (const name of ['id', 'replay_id']) requestIds.set(event.discovery[name], frame[name]);
    } else if (event.agent) {
      const frame = translate(event.agent);
      for (const name of ['reply_to', 'replay_id']) if (frame[name]) frame[name] = requestIds.get(frame[name]);
      status = frame.status ?? status;
      agent.send(frame);
    } else if (event.answer) {
      const { status: code, body, lines } = await answer;
      check({ status: code, body: lines ?? body }, event.answer);
    }
  }
}

async function replayDiscovery(t, [{ setup }, ...events]) {
  const fake = await fakeDiscovery(t);
  const agent = await startAgent(t, { ...setup, discovery: fake });
  const peer = await fake.accept(null);
  const { check } = likeness();
  const lastStatus = () => peer.frames.findLast((frame) => frame.status).status;

  let status;
  for (const event of [...events, { caller: 'the end' }]) {
    if (status && (event.caller || event.game)) await until(() => (check(lastStatus(), status), true));
    if (event.game) await agent.call(...event.game);
    if (event.discovery) peer.send(event.discovery);
    const frame = event.agent;
    status = frame?.status ?? status;
    if (frame?.type === 'hello') check({ ...peer.hello, status: null }, { ...frame, status: null });
    if (frame?.type === 'reply') check(await until(() => peer.frames.find((one) => one.reply_to === frame.reply_to)), frame);
    if (frame?.type === 'server_exited' || frame?.replay_done) check(await peer.next(frame.type), frame);
  }
}

async function expectWhole(discovery) {
  assert.deepEqual((await discovery.ok('GET', '/api/fleets/dev')).agentConfig, { recycle: { emptySeconds: 600 } });
  const server = await discovery.ok('GET', `${APP}/servers/gs-1`);
  assert.deepEqual([server.retiring, server.inUse, server.players, server.exits.length], [true, true, 2, 1]);
  const replay = await discovery.allocate({ idempotencyKey: 'running' });
  assert.deepEqual([replay.replayed, replay.allocationId], [true, server.status.sessions[0].allocation_id]);
  const hold = await discovery.ok('POST', `${APP}/quick-join`, { idempotencyKey: 'held' });
  assert.deepEqual([hold.replayed, hold.playerIds], [true, ['bo']]);
  const [matched, queued] = await times(2, (index) => discovery.ok('GET', `${APP}/tickets/${['matched', 'queued'][index]}`));
  assert.deepEqual([matched.allocationId, queued.status], [server.status.backfills[0].allocation_id, 'queued']);
}

// As if the recording had just been made. Times are 13 digits, and revisions that come from a clock have more.
function broughtUpToDate(text) {
  const TIME = /\b1\d{12}\b/g;
  const recordedAt = Number(text.match(/updated_at\\?":(\d+)/)[1]);
  const shift = Date.now() - recordedAt;
  return text.replace(TIME, (time) => Number(time) + shift);
}

for (const release of RELEASES) {
  const at = (name) => `${FORMATS}/${release}/${name}`;
  test(`Discovery works with the frames of an agent of ${release}`, (t) => replayAgent(t, readLines(at('frames.ndjson'))));
  test(`the agent works with the frames of a Discovery of ${release}`, (t) => replayDiscovery(t, readLines(at('frames.ndjson'))));

  test(`a SQLite store of ${release} opens whole`, async (t) => {
    const store = await sqliteFrom(t, broughtUpToDate(fs.readFileSync(at('store.sql'), 'utf8')));
    await expectWhole(await startDiscovery(t, { args: ['--store', store] }));
  });

  test(`a Redis store of ${release} opens whole`, async (t) => {
    const redis = await startRedis(t);
    for (const line of broughtUpToDate(fs.readFileSync(at('redis.ndjson'), 'utf8')).trim().split('\n')) await redis.cli(...JSON.parse(line));
    await expectWhole(await startDiscovery(t, { redis }));
  });

  test(`a spool of ${release} is sent, but for the file that was set aside`, async (t) => {
    const place = folder(t, { 'root/keep': '' });
    fs.cpSync(at('spool'), place('spool'), { recursive: true });
    const uploads = [];
    const port = await listen(t, http.createServer(async (request, response) => {
      const { 'fleet-file-name': name, 'fleet-server-id': server, 'fleet-allocation-id': match } = request.headers;
      uploads.push([decodeURIComponent(name), server, Boolean(match), (await request.toArray()).join('')]);
      response.end();
    }));
    const discovery = await startDiscovery(t);
    const artifacts = { paths: ['demos'], url: `http://127.0.0.1:${port}`, spoolDir: place('spool') };
    await startMember(t, discovery, { id: 'successor', config: { game: { root: place('root') }, artifacts } });
    const [kept] = await until(async () => {
      const files = (await discovery.ok('GET', `${APP}/servers/successor`)).artifacts;
      return files.length === 1 && uploads.length > 0 && files;
    });
    assert.deepEqual(uploads, [['demos/żółw.dem', 'gs-1', true, 'second']]);
    assert.deepEqual([kept.name, kept.state, place.read(`spool/${kept.id}.data`)], ['demos/found at start.dem', 'rejected', 'first']);
  });
}

test('a store that was left with nothing set to expire opens whole', async (t) => {
  const discovery = await startDiscovery(t, { args: ['--store', await sqliteFrom(t, fs.readFileSync(`${FORMATS}/store-1.sql`))] });
  assert.deepEqual((await discovery.ok('GET', '/api/fleets/dev')).agentConfig, { recycle: { emptySeconds: 60 } });
  const server = await discovery.ok('GET', `${APP}/servers/gs-1`);
  assert.deepEqual([server.reason, server.retiring, server.exits.length], ['disconnected', true, 1]);
  const replay = await discovery.allocate({ idempotencyKey: 'k1' });
  assert.deepEqual([replay.replayed, replay.allocationId], [true, server.status.sessions[0].allocation_id]);
  assert.deepEqual((await discovery.ok('GET', `${APP}/reservations/r1`)).playerIds, ['ann']);
  assert.equal((await discovery.ok('GET', `${APP}/tickets/t1`)).status, 'queued');
  assert.equal((await discovery.state()).desiredReadyServers, 3);
});
