// Players throw calls with chosen ids and odd JSON at the real routes. Whatever they send, nothing names anyone but
// them, and nothing of another's changes. TEST_SEED picks the first seed, and TEST_SEEDS how many there are.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, capacities, startMember, times } from '../support/fleet.js';
import { startPublic } from '../support/players.js';
import { until } from '../support/processes.js';

const FIRST_SEED = Number(process.env.TEST_SEED ?? 1);
const SEEDS = Number(process.env.TEST_SEEDS ?? 4);
const ATTACKERS = 10;
const CALLS_EACH = 25; // Within a player's burst, so that every call reaches its route.
const VICTIM = 'steam:victim';

function generator(seed) {
  let state = seed;
  const below = (count) => Math.floor(((state = (state * 48_271) % 2_147_483_647) / 2_147_483_647) * count);
  below(1); // The first number of a small seed is small.
  return { below, pick: (choices) => choices[below(choices.length)] };
}

// What a backend and an honest player have, with ids that an attacker knows.
async function makeOthers(discovery) {
  const honest = await discovery.player();
  const match = await discovery.allocate({ private: true, context: { roster: [VICTIM] } });
  const open = match.serverId === 'gs-0' ? 'gs-1' : 'gs-0';
  const hold = (call, reservationId) =>
    call('POST', `${APP}/servers/${open}/reservations`, { reservationId, ttlSeconds: 300 });
  const queue = (call, ticketId) => call('POST', `${APP}/tickets`, { ticketId, sessionSize: 100, queue: 'never' });
  await Promise.all([
    hold(discovery.ok, 'ours'),
    queue(discovery.ok, 'ours'),
    hold(honest, 'theirs'),
    queue(honest, 'theirs'),
  ]);
  const read = async (call, path) => {
    const {
      status,
      body: { expiresIn, waitingFor, ...record },
    } = await call('GET', `${APP}/${path}`);
    assert.equal(status, 200, path);
    return record;
  };
  const snapshot = () =>
    Promise.all([
      read(discovery.call, `allocations/${match.allocationId}`),
      read(discovery.call, 'reservations/ours'),
      read(discovery.call, 'tickets/ours'),
      read(honest, 'reservations/theirs'),
      read(honest, 'tickets/theirs'),
    ]);
  return { honest, match, open, snapshot };
}

// As text, since an object cannot repeat a key or spell one oddly. The context tells who sent it.
function oddBody(random, sender, ids, names, base) {
  const members = [...base, ['context', { sender: sender.id }]].map(
    ([key, value]) => `"${key}":${JSON.stringify(value)}`,
  );
  const name = () => JSON.stringify(random.pick(names));
  const extras = [
    () => `"playerId":${name()}`,
    () => `"playerId":"x","playerId":${name()}`,
    () => `"player\\u0049d":${name()}`,
    () => `"playerId":null`,
    () => `"playerId":[${name()}]`,
    () => `"playerIds":[${name()}]`,
    () => `"playerIds":[]`,
    () => `"playerIds":["${sender.id}"]`,
    () => `"seats":2,"playerIds":["${sender.id}",${name()}]`,
    () => `"owner":${name()}`,
    () => `"ownerPlayerId":${name()},"ownerKind":"backend"`,
    () => `"roster":[{"playerId":${name()}}]`,
    () => `"ticketId":${JSON.stringify(random.pick(ids))}`,
    () => `"reservationId":${JSON.stringify(random.pick(ids))}`,
    () => `"idempotencyKey":${JSON.stringify(random.pick(ids))}`,
    () => '"private":true',
    () => '"joinInProgress":true',
  ];
  for (let count = random.below(3); count > 0; --count) {
    members.splice(random.below(members.length + 1), 0, random.pick(extras)());
  }
  return `{${members.join(',')}}`;
}

function oddCall(random, sender, ids, names) {
  const id = encodeURIComponent(random.pick(ids));
  const chosen = (key) => (random.below(2) ? [[key, random.pick(ids)]] : []);
  const body = (base) => oddBody(random, sender, ids, names, base);
  return random.pick([
    () => ['POST', 'tickets', body([['sessionSize', 2], ...chosen('ticketId')])],
    () => ['POST', `servers/gs-${random.below(2)}/reservations`, body(chosen('reservationId'))],
    () => ['POST', 'quick-join', body(chosen('idempotencyKey'))],
    () => [random.pick(['GET', 'DELETE']), `tickets/${id}`],
    () => [random.pick(['GET', 'DELETE']), `reservations/${id}`],
  ])();
}

function assertNamesOnly(player, record, what) {
  for (const named of [record.ownerPlayerId, record.playerId, ...(record.playerIds ?? [])]) {
    assert.equal(named ?? player, player, what);
  }
}

for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; ++seed) {
  test(`players reach only what is their own, with seed ${seed}`, async (t) => {
    const random = generator(seed);
    const discovery = await startPublic(t);
    const agents = await times(2, (index) => startMember(t, discovery, { id: `gs-${index}`, config: capacities(64) }));
    const { honest, match, open, snapshot } = await makeOthers(discovery);
    const arena = await startMember(t, discovery, { id: 'arena', config: capacities(64, 200) });
    await discovery.allocate({ claims: { sessions: 2 } }); // Matches then pack onto it, and leave the others be.
    const before = await snapshot();

    const attackers = await times(ATTACKERS, discovery.player);
    const names = [VICTIM, honest.id, ...attackers.map((one) => one.id)];
    const ids = ['ours', 'theirs', 'shared', match.allocationId, `theirs\u001f${honest.id}`, `theirs of ${honest.id}`];
    const seen = { hold: 0, ticket: 0 };
    for (let step = 0; step < ATTACKERS * CALLS_EACH; ++step) {
      const sender = attackers[step % ATTACKERS];
      const [method, path, body] = oddCall(random, sender, ids, names);
      const answer = await sender(method, `${APP}/${path}`, body);
      const what = `${method} ${path} ${body}: ${answer.text}`;
      assert.ok([200, 400, 404, 409].includes(answer.status), what);
      if (!answer.body.ownerKind) continue;
      ++seen[answer.body.reservationId ? 'hold' : 'ticket'];
      assert.equal(answer.body.ownerPlayerId, sender.id, what);
      assertNamesOnly(sender.id, answer.body, what);
      assert.notEqual(answer.body.serverId, match.serverId, what);
    }

    assert.ok(seen.hold > 0 && seen.ticket > 0, 'some calls must succeed');
    assert.deepEqual(await snapshot(), before);
    const rosters = await until(async () => (await arena.sessions()).length > 1 && (await arena.sessions()).slice(1));
    for (const entry of rosters.flatMap((one) => one.context.roster)) {
      assert.equal(entry.playerId, entry.context.sender);
    }
    for (const agent of [...agents, arena]) {
      const { reservations } = await agent.ok('GET', '/pingcore/reservations');
      const attackersHolds = reservations.filter((hold) => hold.context);
      for (const hold of attackersHolds) assertNamesOnly(hold.context.sender, hold, JSON.stringify(hold));
      assert.equal(reservations.length - attackersHolds.length, agent.id === open ? 2 : 0);
    }
  });
}
