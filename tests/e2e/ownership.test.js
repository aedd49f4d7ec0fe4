// A player, or a community's host, reaches only what is their own.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, capacities, sha256, startMember, times } from '../support/fleet.js';
import { fakeAgent, statusWith } from '../support/peers.js';
import { publicConfig, startPublic, statusAndReason } from '../support/players.js';
import { until } from '../support/processes.js';

const TICKETS = `${APP}/tickets`;
const HOLDS = `${APP}/servers/gs-1/reservations`;

async function withServer(t, seats = 8) {
  const discovery = await startPublic(t);
  const agent = await startMember(t, discovery, { config: capacities(seats) });
  await agent.ok('POST', '/ready');
  agent.holds = async () => (await agent.ok('GET', '/pingcore/reservations')).reservations;
  agent.offer = async (session, record) => {
    await agent.ok('POST', `/v1/sessions/${session}/joinable`, record);
    await until(async () => (await discovery.ok('GET', `${APP}/servers/gs-1/joinable-session`)).record);
  };
  const [ann, bo] = await times(2, discovery.player);
  return { discovery, agent, ann, bo };
}

const matchmake = async (discovery, more) => discovery.matched(await discovery.ticket({ sessionSize: 1, ...more }));

test('a body that gives a key twice is refused, but a context that does is passed on as it is', async (t) => {
  const { discovery, agent, ann } = await withServer(t);
  const twice = await ann('POST', TICKETS, '{"sessionSize":2,"playerId":"x","playerId":"steam:victim"}');
  assert.deepEqual([twice.status, /"playerId" is given twice/.test(twice.body.message)], [400, true]);

  await ann('POST', TICKETS, '{"sessionSize":2,"context":{"a":1,"a":2}}');
  const match = await matchmake(discovery, { sessionSize: 2, playerId: 'bo' });
  assert.match((await agent.call('GET', '/v1/sessions')).text, /{"a":1,"a":2}/);
  const { roster } = await until(() => discovery.ok('GET', `${APP}/matches/${match.allocationId}`));
  assert.deepEqual(
    roster.map((one) => one.playerId),
    [ann.id, 'bo'],
  );
});

test("a hold that has a running allocation's id hides nothing, and takes its own seat", async (t) => {
  const { discovery, agent, ann, bo } = await withServer(t, 1);
  const { allocationId } = await discovery.allocate();
  await startMember(t, discovery, { id: 'gs-2' });
  assert.equal((await ann('POST', `${APP}/servers/gs-2/reservations`, { reservationId: allocationId })).status, 200);
  assert.equal((await discovery.ok('GET', `${APP}/allocations/${allocationId}`)).serverId, 'gs-1');

  assert.equal((await bo('POST', HOLDS, { reservationId: allocationId })).status, 200);
  assert.deepEqual(
    (await agent.holds()).map((one) => one.ownerPlayerId),
    [bo.id],
  );
});

test('a ticketId that a player has chosen is still free for a backend, and for another player', async (t) => {
  const { discovery, ann, bo } = await withServer(t);
  const body = { ticketId: 'party-7', sessionSize: 8 };
  for (const player of [ann, bo]) assert.equal((await player('POST', TICKETS, body)).body.ownerPlayerId, player.id);
  assert.equal((await discovery.ticket(body)).ownerKind, 'backend');

  await discovery.ok('DELETE', `${TICKETS}/party-7`);
  assert.equal((await discovery.call('GET', `${TICKETS}/party-7`)).status, 404);
  assert.deepEqual((await bo('DELETE', `${TICKETS}/party-7`)).body, {
    error: false,
    ticketId: 'party-7',
    cancelled: true,
  });
  assert.equal((await ann('GET', `${TICKETS}/party-7`)).body.ownerPlayerId, ann.id);
});

test('a game, and a backend, know a ticket by the id that its player chose', async (t) => {
  const { discovery, agent, ann } = await withServer(t);
  await ann('POST', TICKETS, { ticketId: 'minted', sessionSize: 2 });
  await matchmake(discovery, { sessionSize: 2, ticketId: 'ours' });
  assert.deepEqual(
    (await agent.sessions())[0].context.roster.map((one) => one.ticketId),
    ['minted', 'ours'],
  );
  assert.equal((await discovery.ok('GET', `${TICKETS}/minted`)).ownerPlayerId, ann.id);
});

test("a backend's hold takes the place of a player's that has its id, and that player cannot release it", async (t) => {
  const { discovery, agent, ann } = await withServer(t);
  await ann('POST', HOLDS, { reservationId: 'party-7' });
  assert.equal((await discovery.ok('POST', HOLDS, { reservationId: 'party-7', seats: 2 })).ownerKind, 'backend');
  await ann('DELETE', `${APP}/reservations/party-7`);
  assert.deepEqual(
    (await agent.holds()).map((one) => [one.ownerKind, one.seats]),
    [['backend', 2]],
  );
  assert.equal((await discovery.ok('GET', `${APP}/reservations/party-7`)).seats, 2);
});

test('an id that a player has used and released is not used up for a backend', async (t) => {
  const { discovery, ann } = await withServer(t);
  await ann('POST', HOLDS, { reservationId: 'party-7' });
  await ann('DELETE', `${APP}/reservations/party-7`);
  await discovery.ok('POST', HOLDS, { reservationId: 'party-7' });
});

test("a player's hold names nobody else", async (t) => {
  const { ann, bo } = await withServer(t);
  for (const path of [HOLDS, `${APP}/quick-join`]) {
    assert.match(
      (await ann('POST', path, { seats: 2, playerIds: [ann.id, bo.id] })).body.message,
      /^playerIds may name only/,
    );
  }
  assert.deepEqual((await ann('POST', HOLDS, { playerIds: [ann.id] })).body.playerIds, [ann.id]);
});

test("a private match has no holds but its backend's", async (t) => {
  const { discovery, agent, ann } = await withServer(t);
  const { body: early } = await ann('POST', HOLDS, {});
  await discovery.ok('POST', `${APP}/quick-join`, {});
  await discovery.ok('POST', HOLDS, { reservationId: 'invited' });
  await discovery.allocate({ private: true });
  assert.deepEqual(
    (await agent.holds()).map((one) => one.reservationId),
    ['invited'],
  );
  assert.equal((await ann('GET', `${APP}/reservations/${early.reservationId}`)).status, 404);
  assert.equal(statusAndReason(await ann('POST', HOLDS, {})), '409 no_seats');
});

test("a player's ticket never fills a private match, and a backend's does", async (t) => {
  const { discovery, agent, ann, bo } = await withServer(t);
  await agent.offer((await discovery.allocate({ private: true })).allocationId, { openSeats: 4 });
  const join = { sessionSize: 4, joinInProgress: true };
  const tickets = [
    (await ann('POST', TICKETS, join)).body,
    (await bo('POST', TICKETS, { ...join, private: true })).body,
  ];
  assert.equal((await matchmake(discovery, join)).backfill, true);
  for (const { ticketId } of tickets) {
    assert.equal((await discovery.ok('GET', `${TICKETS}/${ticketId}`)).status, 'queued');
  }
});

test("a player's ticket makes no match with a backend's private one", async (t) => {
  const { discovery, agent, ann } = await withServer(t);
  await ann('POST', TICKETS, { sessionSize: 2 });
  await discovery.ticket({ sessionSize: 2, private: true, playerId: 'host' });
  await matchmake(discovery, { sessionSize: 2, private: true, playerId: 'guest' });
  assert.deepEqual(
    (await agent.sessions())[0].context.roster.map((one) => one.playerId),
    ['host', 'guest'],
  );
});

test('a player holds only those seats of a matchmade match that its game has offered', async (t) => {
  const { discovery, agent, ann, bo } = await withServer(t);
  await bo('POST', HOLDS, { seats: 4 });
  const { allocationId } = await matchmake(discovery);
  assert.deepEqual(await agent.holds(), [], 'not even one from before the match');
  const { body } = await ann('POST', HOLDS, {});
  assert.deepEqual([body.reason, body.available], ['no_seats', 0]);
  assert.equal(statusAndReason(await ann('POST', `${APP}/quick-join`, {})), '409 no_seats');

  await agent.offer(allocationId, { openSeats: 3 });
  assert.equal((await ann('POST', `${APP}/quick-join`, { seats: 2 })).status, 200);
  assert.equal((await bo('POST', HOLDS, { seats: 2 })).body.available, 1);
  await discovery.ok('POST', HOLDS, { seats: 5 });
});

test('an offered seat is sold once, though its hold is released', async (t) => {
  const { discovery, agent, ann, bo } = await withServer(t);
  await agent.offer((await matchmake(discovery)).allocationId, { openSeats: 1 });
  const { body: hold } = await ann('POST', HOLDS, {});
  await ann('DELETE', `${APP}/reservations/${hold.reservationId}`);
  assert.equal(statusAndReason(await bo('POST', HOLDS, {})), '409 no_seats');
});

test("a backend's hold that is refused leaves the player's that has its id", async (t) => {
  const { discovery, agent, ann } = await withServer(t);
  await ann('POST', HOLDS, { reservationId: 'party-7' });
  assert.equal(
    statusAndReason(await discovery.call('POST', HOLDS, { reservationId: 'party-7', seats: 50 })),
    '409 no_seats',
  );
  assert.deepEqual(
    (await agent.holds()).map((one) => one.ownerKind),
    ['player'],
  );
});

test("a player's hold that a backend's has replaced is gone for that player", async (t) => {
  const { discovery, ann } = await withServer(t);
  await ann('POST', HOLDS, { reservationId: 'party-7' });
  await discovery.ok('POST', HOLDS, { reservationId: 'party-7' });
  assert.equal((await ann('GET', `${APP}/reservations/party-7`)).status, 404);
});

test("an agent that names no hold's owner, as in 0.1.0, is not asked to take a player's for a backend's", async (t) => {
  const discovery = await startPublic(t);
  const [agent, ann] = [await fakeAgent(t, discovery), await discovery.player()];
  const holding = ann('POST', HOLDS, { reservationId: 'party-7' });
  const request = await agent.next('reserve');
  agent.report(statusWith({ holds: [{ reservation_id: 'party-7', seats: 1, ttl_ms: 60_000 }] }));
  agent.reply(request);
  assert.equal((await holding).status, 200);

  assert.equal(
    statusAndReason(await discovery.call('POST', HOLDS, { reservationId: 'party-7' })),
    '409 reservation_id_taken',
  );
  assert.equal((await ann('GET', `${APP}/reservations/party-7`)).status, 200);
});

test("the event of a player's ticket is not under the id of a backend's", async (t) => {
  const { discovery, ann, bo } = await withServer(t);
  await discovery.ticket({ ticketId: 'user-42', sessionSize: 2, queue: 'ranked' });
  await ann('POST', TICKETS, { ticketId: 'user-42', sessionSize: 2 });
  await bo('POST', TICKETS, { ticketId: 'other', sessionSize: 2 });
  const told = await until(async () => {
    const events = (await discovery.events()).filter(({ type }) => type === 'ticket.matched');
    return events.length === 2 && events.map(({ data }) => [data.ticketId, data.ownerKind, data.ownerPlayerId]);
  });
  assert.deepEqual(told, [
    [null, 'player', ann.id],
    ['other', 'player', bo.id],
  ]);
});

test('a player still joins a match that has no roster', async (t) => {
  const { discovery, ann } = await withServer(t);
  await discovery.allocate({ context: { map: 'dust' } });
  assert.equal((await ann('POST', `${APP}/quick-join`, {})).status, 200);
});

async function twoHosts(t) {
  const config = publicConfig();
  config.apps[0].tokens.push({ sha256: sha256('dsc_other'), scopes: ['heartbeat'] });
  const discovery = await startPublic(t, {}, { config });
  const [host, other] = [discovery.host(), discovery.as('dsc_other')];
  await host.beat({ serverId: 'den' });
  await discovery.ok('POST', `${APP}/servers/den/reservations`, { reservationId: 'r', playerIds: ['ann'] });
  return { discovery, host, other };
}

test("a host cannot replace or delete another's server, or read its holds", async (t) => {
  const { discovery, other } = await twoHosts(t);
  const beat = { serverId: 'den', name: 'Mine now', port: 1, players: 0, maxPlayers: 4 };
  assert.equal(statusAndReason(await other('POST', '/v1/heartbeat', beat)), '409 server_id_taken');
  assert.equal((await other('DELETE', '/v1/servers/den')).body.removed, false);
  for (const query of ['', '?serverId=den']) {
    assert.deepEqual((await other('GET', `/v1/reservations/verify/r${query}`)).body, { error: false, valid: false });
  }
  assert.equal((await discovery.server('den')).name, 'Den');
});

test('a hold that names players admits nobody whose id is empty, or given twice', async (t) => {
  const { host } = await twoHosts(t);
  const isValid = async (query) => (await host.verify('r', `serverId=den&${query}`)).valid;
  assert.deepEqual(await Promise.all(['playerId=ann', 'playerId=', 'playerId=ann&playerId=eve'].map(isValid)), [
    true,
    false,
    false,
  ]);
});

test('a host verifies the hold that is on its own server, though another has the same id', async (t) => {
  const { discovery, host } = await twoHosts(t);
  await host.beat({ serverId: 'loft', port: 7778 });
  const ann = await discovery.player();
  await ann('POST', `${APP}/servers/loft/reservations`, { reservationId: 'r' });
  assert.equal((await host.verify('r', { serverId: 'loft' })).ownerPlayerId, ann.id);
  assert.equal((await host.verify('r', { serverId: 'den' })).ownerKind, 'backend');
});
