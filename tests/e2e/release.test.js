// This tree against what each release stored and sent, as tests/formats/record.js recorded it.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { describe, test } from 'node:test';
import { startStudio } from '../formats/studio.js';
import { APP, startAgent, startDiscovery, startMember, startRedis, TOKEN } from '../support/fleet.js';
import { recordingMatcher } from '../support/likeness.js';
import { controlledNode, DEPLOYMENT, makeNode, startNode } from '../support/nodes.js';
import { dialAsAgent, fakeAgent, fakeDiscovery } from '../support/peers.js';
import { folder, isAlive, listen, program, ROOT, run, sqliteFrom, start, until } from '../support/processes.js';

const FORMATS = `${ROOT}/tests/formats`;
const RELEASES = fs.readdirSync(FORMATS).filter((name) => /^\d/.test(name));
const EARLY = 'before-0.1.0'; // It had no deployments, history or players, and its programs are not supported.
const read = (name) => fs.readFileSync(`${FORMATS}/${name}`, 'utf8');
const parseLines = (text) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const ticketAt = (id) => `${APP}/tickets/${id}`;

// As if the recording had just been made. Times are 13 digits, and revisions and cursors have more.
const movedBy = (shift, text) => text.replace(/\b1\d{12}\b/g, (time) => Number(time) + shift);

const inRedisProtocol = (words) =>
  `*${words.length}\r\n${words.map((word) => `$${Buffer.byteLength(String(word))}\r\n${word}\r\n`).join('')}`;

// `restore` answers the options that start a Discovery on the store.
const STORES = {
  SQLite: {
    file: 'store.sql',
    seen: 'store-seen.json',
    restore: async (t, text) => ({ args: ['--store', await sqliteFrom(t, text)] }),
  },
  Redis: {
    file: 'redis.ndjson',
    seen: 'redis-seen.json',
    restore: async (t, text) => {
      const redis = await startRedis(t);
      // The recorded run of Redis is not this one, which would make every test wait as for a restart.
      const runId = (await redis.cli('hget', 'fleet:store', 'run_id')).trim();
      const commands = [...parseLines(text), ['hset', 'fleet:store', 'run_id', runId, 'epoch', 1]];
      const options = { env: { REDISCLI_AUTH: redis.password }, input: commands.map(inRedisProtocol).join('') };
      assert.match((await run(t, 'redis-cli', ['-p', redis.port, '--pipe'], options)).out, /errors: 0,/);
      return { redis };
    },
  },
};

async function replayAgent(t, events) {
  const discovery = await startDiscovery(t);
  const { check, translate } = recordingMatcher();
  const agent = dialAsAgent(t, discovery);
  await once(agent.socket, 'open');
  // How often Discovery asks for the status is its own affair.
  let status;
  agent.socket.on('message', (text) => {
    const { type, id } = JSON.parse(text);
    if (type !== 'get_server_status') return;
    agent.send({ type: 'reply', reply_to: id, request: type, ok: true, data: { status } });
  });

  const requestIds = new Map();
  let answer;
  for (const event of events) {
    if ([event.discovery?.type, event.agent?.request].includes('get_server_status')) continue;
    if (event.discovery?.type === 'matches_kept') continue; // It comes at Discovery's leisure.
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
      const { revision, ...recorded } = event.answer.body; // The config's revision differs from store to store.
      check({ status: code, body: lines ?? body }, { ...event.answer, body: recorded });
      assert.equal(typeof body?.revision, typeof revision);
    }
  }
  await until(() => agent.frames.some((frame) => frame.type === 'matches_kept'));
  assert.deepEqual(
    (await discovery.matches()).map((match) => match.outcome),
    ['running', 'completed'],
  );
}

async function replayDiscovery(t, [{ setup }, ...events]) {
  const fake = await fakeDiscovery(t);
  const agent = await startAgent(t, { ...setup, discovery: fake });
  const peer = await fake.accept(null);
  const { check } = recordingMatcher();
  const lastStatus = () => peer.frames.findLast((frame) => frame.status).status;

  let status;
  for (const event of [...events, { caller: 'the end' }]) {
    if (status && (event.caller || event.game)) await until(() => (check(lastStatus(), status), true));
    if (event.game) await agent.call(...event.game);
    if (event.discovery) peer.send(event.discovery);
    const frame = event.agent;
    status = frame?.status ?? status;
    if (frame?.type === 'hello') check({ ...peer.hello, status: null }, { ...frame, status: null });
    if (frame?.type === 'reply') {
      check(await until(() => peer.frames.find((one) => one.reply_to === frame.reply_to)), frame);
    }
    if (frame?.type === 'server_exited' || frame?.replay_done) check(await peer.next(frame.type), frame);
  }
}

// A Discovery of this tree on a release's store, and what the release had last said of that store.
async function upgrade(t, release, store) {
  const seenText = read(`${release}/${store.seen}`);
  const shift = Date.now() - JSON.parse(seenText).at;
  const discovery = await startStudio(t, await store.restore(t, movedBy(shift, read(`${release}/${store.file}`))));
  return { discovery, seen: JSON.parse(movedBy(shift, seenText)) };
}

// Later trees may add keys, but ids and times are the recorded ones.
function assertIncludes(now, then, path = '') {
  if (then === null || typeof then !== 'object') return assert.equal(now, then, `${path} was ${then}, and is ${now}`);
  if (Array.isArray(then)) assert.equal(now?.length, then.length, `the length of ${path}`);
  for (const [name, value] of Object.entries(then)) {
    if (!['expiresIn', 'message'].includes(name)) assertIncludes(now?.[name], value, `${path}.${name}`);
  }
}

const SCENARIOS = {
  async 'has its holds, tickets, allocations and history'(t, { discovery, seen }) {
    for (const [path, answer] of Object.entries(seen.answers)) {
      assertIncludes(await discovery.ok('GET', path), answer, path);
    }
    for (const [idempotencyKey, answer] of Object.entries(seen.allocations)) {
      assertIncludes(await discovery.allocate({ idempotencyKey }), answer, idempotencyKey);
    }
    const hold = await discovery.ok('POST', `${APP}/quick-join`, { idempotencyKey: 'held' });
    assert.deepEqual([hold.replayed, hold.playerIds], [true, ['bo']]);
    assertIncludes(await discovery.matches(), seen.matches, 'matches');
    assertIncludes((await discovery.events()).slice(0, seen.events.length), seen.events, 'events');
    assert.deepEqual(
      (await discovery.matches('player=cy')).map((match) => match.result),
      [{ winner: 'cy' }],
    );
  },

  async 'leaves players their own holds and tickets'(t, { discovery }) {
    const [pat, quin] = [await discovery.signIn('pat'), await discovery.signIn('quin')];
    const statuses = (path) => Promise.all([pat, quin].map(async (player) => (await player('GET', path)).status));
    assert.deepEqual(await statuses(`${APP}/reservations/pats-hold`), [200, 404]);
    assert.deepEqual(await statuses(ticketAt('pats-matched')), [200, 404]);
    assert.deepEqual(await statuses(ticketAt('quins-queued')), [404, 200]);
    assert.equal((await quin('POST', `${APP}/quick-join`, { idempotencyKey: 'quins-key' })).body.replayed, true);
    assert.equal((await quin('POST', `${APP}/tickets`, { sessionSize: 6 })).body.reason, 'too_many_tickets');
    assert.equal((await quin('DELETE', ticketAt('quins-queued'))).body.cancelled, true);
  },

  async 'matches the tickets that were queued'(t, { discovery }) {
    const agent = await startMember(t, discovery, { id: 'new' });
    // The recorded servers look connected until the lease of their instance ends.
    await discovery.sees('late', 'draining/disconnected');
    await discovery.ticket({ sessionSize: 6, partySize: 4 });
    const { allocationId } = await discovery.matched({ ticketId: 'queued' });
    const [session] = await agent.sessions();
    assert.equal(session.allocationId, allocationId);
    assert.equal((await discovery.ok('GET', ticketAt('quins-queued'))).allocationId, allocationId);
  },

  async 'takes back an agent whose matches run on, and keeps it retired'(t, { discovery, seen }) {
    const agent = dialAsAgent(t, discovery);
    await once(agent.socket, 'open');
    agent.send(seen.hello);
    const welcome = await agent.next('welcome');
    assertIncludes(welcome, { retiring: true, agent_config: { recycle: { emptySeconds: 600 } } });
    assert.ok(welcome.can.includes('match_reports'));
    const { allocationId } = seen.allocations.running;
    assert.equal((await discovery.ok('GET', `${APP}/allocations/${allocationId}`)).serverId, 'gs-1');
    assert.equal((await discovery.ok('GET', `${APP}/matches/${allocationId}`)).outcome, 'running');
    assert.deepEqual(
      agent.frames.filter((frame) => ['end_session', 'release'].includes(frame.type)),
      [],
    );
  },

  async 'has its deployment, with the revision before, and its drain'(t, { discovery, seen }) {
    const { name, revision, version, scale } = seen.deployment;
    assertIncludes(await discovery.ok('GET', DEPLOYMENT), { name, revision, version, scale });
    await startNode(t, discovery, { id: 'n2' });
    const { nodes } = await discovery.ok('GET', `${APP}/nodes`);
    assert.deepEqual(
      nodes.map((node) => [node.nodeId, node.draining]),
      [
        ['n1', false],
        ['n2', true],
      ],
    );
    await discovery.ok('POST', `${DEPLOYMENT}/rollback`);
    assert.equal((await discovery.ok('GET', DEPLOYMENT)).version, '1');
  },

  async 'lists a heartbeat server, whose host goes on with it'(t, { discovery }) {
    assert.ok((await discovery.listed()).includes('den'));
    assert.equal((await discovery.den.verify('at-the-den', { serverId: 'den', playerId: 'eve' })).valid, true);
    assert.equal((await discovery.den.list()).status, 200);
  },

  async 'sends a webhook the events that it had not taken, and no others'(t, { discovery, seen }) {
    const { receiver } = discovery;
    const missed = seen.events.map((event) => event.cursor).filter((cursor) => !seen.delivered.includes(cursor));
    assert.ok(missed.length > 0 && seen.delivered.length > 0);
    await fakeAgent(t, discovery, { id: 'newest' });
    const newest = (await discovery.events()).at(-1).cursor;
    await until(() => [...missed, newest].every((cursor) => receiver.taken.includes(cursor)));
    assert.deepEqual(
      receiver.taken.filter((cursor) => seen.delivered.includes(cursor)),
      [],
    );
  },
};

// A node's state in which the server that plays has the process of `standIn`, or only its pid.
function stateWith(t, release, standIn, { isTheSame }) {
  const state = JSON.parse(read(`${release}/node-state.json`));
  const [server] = state.servers;
  server.process.pid = standIn.pid;
  server.process.boot = fs.readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  const started = Number(fs.readFileSync(`/proc/${standIn.pid}/stat`, 'utf8').split(' ')[21]);
  server.process.started = isTheSame ? started : started - 1;
  for (const exit of state.exits) exit.fleet.at = Date.now();
  return { state, server, stateDir: folder(t, { 'state.json': state })() };
}

for (const release of RELEASES) {
  describe(`release ${release}`, { concurrency: 3 }, () => {
    const frames = parseLines(read(`${release}/frames.ndjson`));
    test("Discovery works with its agent's frames", (t) => replayAgent(t, frames));
    test("the agent works with its Discovery's frames", (t) => replayDiscovery(t, frames));

    for (const [kind, store] of Object.entries(STORES)) {
      for (const [name, check] of Object.entries(SCENARIOS)) {
        test(`on its ${kind} store, Discovery ${name}`, async (t) => check(t, await upgrade(t, release, store)));
      }
    }

    test('on its state, the node adopts the server that plays, and reports the one that ended', async (t) => {
      const { state, server, stateDir } = stateWith(t, release, start(t, 'sleep', ['1000']), { isTheSame: true });
      const node = await controlledNode(t, { stateDir });
      const { slot_status: slots, server_exits: exits } = node.peer.hello;
      const slot = slots.find((one) => one.slot_id === server.slot);
      assert.deepEqual([slot.state, slot.allocation_id], ['running', server.allocation_id]);
      assert.deepEqual(
        exits.map((exit) => exit.allocation_id),
        state.exits.map((exit) => exit.allocation_id),
      );
      assert.equal((await node.launch({}, state.used_ids[0])).error.code, 'allocation_reused');
    });

    test("on its state, the node signals no stranger with a server's pid, and keeps exits until sent", async (t) => {
      const stranger = start(t, 'sleep', ['1000']);
      const { state, server, stateDir } = stateWith(t, release, stranger, { isTheSame: false });
      const alone = makeNode(t, 'http://127.0.0.1:1', { stateDir }).start();
      await alone.said(new RegExp(`has left slot ${server.slot}`));
      await alone.stop('SIGKILL');
      const { server_exits: exits } = (await controlledNode(t, { stateDir })).peer.hello;
      const ended = [...state.exits, server];
      assert.deepEqual(
        exits.map((exit) => exit.allocation_id),
        ended.map((one) => one.allocation_id),
      );
      assert.ok(isAlive(stranger.pid));
    });
  });
}

test('a node refuses a state folder that another uses', async (t) => {
  const { stateDir } = await controlledNode(t);
  const args = ['--discovery', 'http://127.0.0.1:1', '--state-dir', stateDir, '--slots', 1];
  const second = await run(t, program('fleet-node'), args, { env: { FLEET_TOKEN: TOKEN } });
  assert.match(second.err, /another fleet-node uses/);
});

test('a node refuses the state of a later release', async (t) => {
  const node = makeNode(t, 'http://127.0.0.1:1', { stateDir: folder(t, { 'state.json': { format: 99 } })() }).start();
  assert.equal(await node.exit, 2);
  assert.match(node.err, /a later release has written it/);
});

for (const release of [EARLY, ...RELEASES]) {
  test(`a spool of ${release} is sent, but for the file that was set aside`, async (t) => {
    const place = folder(t, { 'root/keep': '' });
    fs.cpSync(`${FORMATS}/${release}/spool`, place('spool'), { recursive: true });
    const uploads = [];
    const port = await listen(
      t,
      http.createServer(async (request, response) => {
        const { 'fleet-file-name': name, 'fleet-server-id': server, 'fleet-allocation-id': match } = request.headers;
        uploads.push([decodeURIComponent(name), server, Boolean(match), (await request.toArray()).join('')]);
        response.end();
      }),
    );
    const discovery = await startDiscovery(t);
    const artifacts = { paths: ['demos'], url: `http://127.0.0.1:${port}`, spoolDir: place('spool') };
    await startMember(t, discovery, { id: 'successor', config: { game: { root: place('root') }, artifacts } });
    const [kept] = await until(async () => {
      const files = (await discovery.ok('GET', `${APP}/servers/successor`)).artifacts;
      return files.length === 1 && uploads.length > 0 && files;
    });
    assert.deepEqual(uploads, [['demos/żółw.dem', 'gs-1', true, 'second']]);
    assert.deepEqual([kept.name, kept.state], ['demos/found at start.dem', 'rejected']);
    assert.equal(place.read(`spool/${kept.id}.data`), 'first');
  });
}

for (const [kind, store] of Object.entries(STORES)) {
  test(`a ${kind} store of ${EARLY}`, async (t) => {
    const text = read(`${EARLY}/${store.file}`);
    const shift = Date.now() - Number(text.match(/updated_at\\?":(\d+)/)[1]);
    const discovery = await startDiscovery(t, await store.restore(t, movedBy(shift, text)));

    await t.test("has its fleet's settings", async () => {
      assert.deepEqual((await discovery.ok('GET', '/api/fleets/dev')).agentConfig, { recycle: { emptySeconds: 600 } });
    });

    const server = await discovery.ok('GET', `${APP}/servers/gs-1`);

    await t.test('has its server, which is retiring and in use', () => {
      assert.deepEqual([server.retiring, server.inUse, server.players, server.exits.length], [true, true, 2, 1]);
    });

    await t.test('replays an allocation', async () => {
      const replay = await discovery.allocate({ idempotencyKey: 'running' });
      assert.deepEqual([replay.replayed, replay.allocationId], [true, server.status.sessions[0].allocation_id]);
    });

    await t.test('replays a quick-join', async () => {
      const hold = await discovery.ok('POST', `${APP}/quick-join`, { idempotencyKey: 'held' });
      assert.deepEqual([hold.replayed, hold.playerIds], [true, ['bo']]);
    });

    await t.test('has its matched and its queued ticket', async () => {
      const [matched, queued] = await Promise.all(['matched', 'queued'].map((id) => discovery.ok('GET', ticketAt(id))));
      assert.deepEqual([matched.allocationId, queued.status], [server.status.backfills[0].allocation_id, 'queued']);
    });
  });
}

test('a store that was left with nothing set to expire', async (t) => {
  const text = read('store-1.sql');
  const shift = Date.now() - Number(text.match(/updated_at":(\d+)/)[1]);
  const discovery = await startDiscovery(t, await STORES.SQLite.restore(t, movedBy(shift, text)));

  await t.test("has its fleet's settings", async () => {
    assert.deepEqual((await discovery.ok('GET', '/api/fleets/dev')).agentConfig, { recycle: { emptySeconds: 60 } });
  });

  const server = await discovery.ok('GET', `${APP}/servers/gs-1`);

  await t.test('has its server, which is retiring and disconnected', () => {
    assert.deepEqual([server.reason, server.retiring, server.exits.length], ['disconnected', true, 1]);
  });

  await t.test('replays an allocation', async () => {
    const replay = await discovery.allocate({ idempotencyKey: 'k1' });
    assert.deepEqual([replay.replayed, replay.allocationId], [true, server.status.sessions[0].allocation_id]);
  });

  await t.test('has its hold', async () => {
    assert.deepEqual((await discovery.ok('GET', `${APP}/reservations/r1`)).playerIds, ['ann']);
  });

  await t.test('has its queued ticket', async () => {
    assert.equal((await discovery.ok('GET', `${APP}/tickets/t1`)).status, 'queued');
  });

  await t.test('has its desired capacity', async () => {
    assert.equal((await discovery.state()).desiredReadyServers, 3);
  });
});
