// What a player's token can do, and what it cannot.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import {
  CompactSign,
  exportJWK,
  exportPKCS8,
  exportSPKI,
  generateKeyPair,
  jwtVerify,
  SignJWT,
  UnsecuredJWT,
} from 'jose';
import WebSocket from 'ws';
import {
  APP,
  capacities,
  devConfig,
  IDLE_GAME,
  startAgent,
  startDiscovery,
  startMember,
  times,
} from '../support/fleet.js';
import { startNode } from '../support/nodes.js';
import { PLAYER_SECRET, startPublic, statusAndReason } from '../support/players.js';
import { folder, program, run, until } from '../support/processes.js';

const bytes = (text) => new TextEncoder().encode(text);
const [first, second, stranger] = await times(3, () => generateKeyPair('ES256', { extractable: true }));
const publicKeys = [
  { kid: 'first', pem: await exportSPKI(first.publicKey) },
  { ...(await exportJWK(second.publicKey)), kid: 'second' },
];
const now = () => Math.floor(Date.now() / 1000);
const claims = (changes) => ({ sub: 'steam:76', aud: 'dev', iat: now(), exp: now() + 600, ...changes });
const signed = (changes, header = {}, key = first.privateKey) =>
  new CompactSign(bytes(JSON.stringify(claims(changes)))).setProtectedHeader({ alg: 'ES256', ...header }).sign(key);
const queue = (player, more) => player('POST', `${APP}/tickets`, { sessionSize: 4, ...more });

test('an anonymous token', async (t) => {
  const discovery = await startPublic(t);
  const [ann, bo] = await times(2, discovery.player);

  await t.test('is a JWT that any library reads, and lasts six hours', async () => {
    const { payload } = await jwtVerify(ann.token, bytes(PLAYER_SECRET), {
      audience: 'dev',
      issuer: 'pingcore-discovery',
      algorithms: ['HS256'],
    });
    assert.deepEqual([payload.sub, payload.exp - payload.iat], [ann.id, 21_600]);
  });

  await t.test('names a new player each time', () => {
    assert.match(ann.id, /^anon:[0-9a-f-]{36}$/);
    assert.notEqual(ann.id, bo.id);
  });

  await t.test('is not given for an unknown app', async () => {
    assert.equal((await discovery.call('POST', '/v1/apps/other/player-tokens', undefined, null)).status, 404);
  });

  await t.test('does not open the app to signed tokens', async () => {
    assert.equal(statusAndReason(await queue(discovery.as(await signed()))), '403 signed_tokens_disabled');
  });

  await t.test('is neither given nor taken until the config and the secret allow it', async () => {
    for (const [options, expected] of [
      [{ config: devConfig() }, '403 anonymous_tokens_disabled'],
      [{ env: {} }, '503 anonymous_tokens_unavailable'],
    ]) {
      const other = await startPublic(t, {}, options);
      assert.equal(statusAndReason(await other.as(null)('POST', `${APP}/player-tokens`)), expected);
      assert.equal(statusAndReason(await queue(other.as(ann.token))), expected);
    }
  });

  await t.test('is not in the log, nor is its secret', () => {
    assert.ok(!discovery.process.err.includes(PLAYER_SECRET) && !discovery.process.err.includes(ann.token));
  });
});

test("a studio's token", async (t) => {
  const discovery = await startPublic(t, { playerTokens: { anonymous: true, publicKeys } });

  await t.test('is taken when any listed key has signed it', async () => {
    for (const [sub, header, key] of [
      ['a', { kid: 'first' }, first],
      ['b', { kid: 'second' }, second],
      ['c', {}, second],
    ]) {
      const token = await new SignJWT()
        .setSubject(sub)
        .setAudience(['other', 'dev'])
        .setIssuedAt()
        .setExpirationTime('1h')
        .setProtectedHeader({ alg: 'ES256', ...header })
        .sign(key.privateKey);
      assert.equal((await queue(discovery.as(token))).body.ownerPlayerId, sub);
    }
  });

  await t.test('is refused with a reason for each fault', async () => {
    const ours = { iss: 'pingcore-discovery', sub: 'anon:1' };
    const [header, , signature] = (await signed()).split('.');
    for (const [reason, ...tokens] of [
      ['malformed_token', 'one.two', 'a.b.c', signed({ padding: 'x'.repeat(4096) })],
      [
        'unsupported_alg',
        new UnsecuredJWT(claims()).encode(),
        new UnsecuredJWT(claims(ours)).encode(),
        signed(ours),
        signed({}, { alg: 'HS256' }, bytes(publicKeys[0].pem)),
        signed({}, { alg: 'HS256' }, bytes(PLAYER_SECRET)),
      ],
      ['unknown_kid', signed({}, { kid: 'third' })],
      [
        'bad_signature',
        signed({}, {}, stranger.privateKey),
        signed({}, { kid: 'second' }),
        signed(ours, { alg: 'HS256' }, bytes('another secret')),
        signed({}, { jwk: await exportJWK(stranger.publicKey) }, stranger.privateKey),
        [header, (await signed({ sub: 'admin' })).split('.')[1], signature].join('.'),
      ],
      ['missing_claim', ...['sub', 'aud', 'iat', 'exp'].map((name) => signed({ [name]: undefined }))],
      ['invalid_sub', ...['anon:1', 'a b', 'x'.repeat(129), 7].map((sub) => signed({ sub }))],
      ['invalid_claims', signed({ exp: 'soon' }), signed({ exp: now() - 1 })],
      [
        'audience_mismatch',
        signed({ aud: 'other' }),
        signed({ ...ours, aud: 'other' }, { alg: 'HS256' }, bytes(PLAYER_SECRET)),
      ],
      ['token_expired', signed({ iat: now() - 600, exp: now() - 1 })],
      ['token_not_yet_valid', signed({ iat: now() + 300 }), signed({ nbf: now() + 300 })],
      ['lifetime_too_long', signed({ exp: now() + 90_000 })],
    ]) {
      for (const token of await Promise.all(tokens)) {
        assert.equal(statusAndReason(await queue(discovery.as(token))), `401 ${reason}`, token);
      }
    }
  });

  await t.test('is refused by an app that lists no keys', async () => {
    const keyless = await startPublic(t, { playerTokens: { publicKeys: [] } });
    assert.equal(statusAndReason(await queue(keyless.as(await signed()))), '401 no_signing_keys');
  });
});

test('a key or a secret that will not do stops the start, and says why', async (t) => {
  const rsa = await generateKeyPair('RS256');
  for (const [key, secret, why] of [
    [await exportPKCS8(first.privateKey), '', /publicKeys\[0\] is a private key/],
    [await exportSPKI(rsa.publicKey), '', /must be a P-256 public key/],
    [publicKeys[0], 'short', /FLEET_PLAYER_SECRET must have at least 32/],
  ]) {
    const config = folder(t).write('config.json', devConfig({ playerTokens: { publicKeys: [key] } }));
    const failed = await run(
      t,
      program('fleet-discovery'),
      ['--listen', '127.0.0.1:0', '--store', ':memory:', '--config', config],
      { env: { FLEET_PLAYER_SECRET: secret } },
    );
    assert.notEqual(failed.status, 0);
    assert.match(failed.err, why);
    assert.doesNotMatch(failed.err, /BEGIN/);
  }
});

test("a player's hold", async (t) => {
  const discovery = await startPublic(t);
  const agent = await startMember(t, discovery, { config: capacities(20) });
  const [ann, bo] = await times(2, discovery.player);
  const reserve = (player, body) => player('POST', `${APP}/servers/gs-1/reservations`, body);

  await t.test('is refused for too many seats, or too large a context', async () => {
    for (const body of [{ seats: 9 }, { context: { note: 'x'.repeat(1024) } }]) {
      assert.equal((await reserve(ann, body)).status, 400);
    }
  });

  await t.test('names the player as its owner', async () => {
    const hold = (await reserve(ann, { reservationId: 'mine' })).body;
    assert.deepEqual([hold.ownerKind, hold.ownerPlayerId], ['player', ann.id]);
    assert.equal((await agent.ok('GET', '/pingcore/reservations/mine')).ownerPlayerId, ann.id);
  });

  await t.test('cannot be taken, read or released by another player', async () => {
    assert.equal(statusAndReason(await reserve(bo, { reservationId: 'mine' })), '409 reservation_id_taken');
    assert.equal((await bo('GET', `${APP}/reservations/mine`)).status, 404);
    assert.equal((await bo('DELETE', `${APP}/reservations/mine`)).status, 200);
    assert.equal((await discovery.ok('GET', `${APP}/reservations/mine`)).ownerPlayerId, ann.id);
  });

  const join = (player, idempotencyKey) => player('POST', `${APP}/quick-join`, { idempotencyKey });

  await t.test('is not replayed for another player with the same key', async () => {
    assert.notEqual((await join(ann, 'k')).body.reservationId, (await join(bo, 'k')).body.reservationId);
  });

  await t.test('is refused when the player has two', async () => {
    const { body: third } = await join(ann, 'other');
    assert.deepEqual([third.reason, third.limit, third.active], ['too_many_reservations', 2, 2]);
  });

  await t.test("is granted once when five race for the player's last", async () => {
    await ann('DELETE', `${APP}/reservations/mine`);
    assert.deepEqual(
      (await times(5, (index) => join(ann, `race-${index}`))).map(({ status }) => status).sort(),
      [200, 409, 409, 409, 409],
    );
  });
});

test("a player's token opens no route of a backend or an operator", async (t) => {
  const discovery = await startPublic(t);
  await startMember(t, discovery);
  const ann = await discovery.player();
  for (const route of [
    'POST allocations',
    'GET fleet-state',
    'GET matches',
    'GET matchmaking/tickets',
    'GET servers/gs-1',
    'PUT desired-capacity',
  ]) {
    const [method, path] = route.split(' ');
    assert.equal((await ann(method, `${APP}/${path}`)).status, 401, route);
  }
});

test("a player's ticket", async (t) => {
  const discovery = await startPublic(t, { playerTokens: { anonymous: true, attributes: ['mode'], maxTickets: 2 } });
  const [ann, bo, cy] = await times(3, discovery.player);

  await t.test(
    "is refused with its reason when it is past a player's limits, or could take a server alone",
    async () => {
      for (const [reason, body] of [
        ['party_too_large_for_player', { partySize: 9, sessionSize: 20 }],
        ['session_too_small_for_player', { sessionSize: 1 }],
        ['session_too_small_for_player', { minSessionSize: 1, relaxAfterSeconds: 10 }],
        ['party_fills_session_for_player', { partySize: 4 }],
        ['context_too_large', { context: { note: 'x'.repeat(1024) } }],
        ['too_many_attributes', { attributes: { skill: 9000 } }],
        ['invalid_ticket_id', { ticketId: 'a b' }],
      ]) {
        assert.equal(statusAndReason(await queue(ann, body)), `400 ${reason}`);
      }
    },
  );

  await t.test('names the player as its owner, and relaxes no sooner than after 10 s', async () => {
    const { body: ticket } = await queue(ann, {
      ticketId: 'mine',
      playerId: 'admin',
      attributes: { mode: 1 },
      minSessionSize: 3,
      relaxAfterSeconds: 1,
    });
    assert.deepEqual([ticket.ownerPlayerId, ticket.relaxAfterSeconds], [ann.id, 10]);
  });

  await t.test("replays for its id, and is the player's only one", async () => {
    assert.equal((await queue(ann, { ticketId: 'mine' })).status, 200);
    assert.equal(statusAndReason(await queue(ann)), '409 too_many_tickets');
  });

  await t.test('cannot be read or cancelled by another player', async () => {
    for (const method of ['GET', 'DELETE']) assert.equal((await bo(method, `${APP}/tickets/mine`)).status, 404);
  });

  await t.test("is refused past the app's maxTickets, which does not bind a backend", async () => {
    await queue(bo, { queue: 'other' });
    assert.equal(statusAndReason(await queue(cy)), '429 rate_limited');
    await discovery.ticket({ sessionSize: 8 });
  });

  await t.test('can be made anew once the first is cancelled', async () => {
    assert.equal((await ann('DELETE', `${APP}/tickets/mine`)).status, 200);
    assert.equal((await queue(ann)).status, 200);
  });
});

test("past a budget a caller is told when to come back, and nobody else's is spent", async (t) => {
  const discovery = await startPublic(t);
  await startMember(t, discovery);
  const ann = await discovery.player();
  const greedy = discovery.as(null, '198.51.100.1');
  for (const [burst, call] of [
    [10, () => greedy('POST', `${APP}/player-tokens`)],
    [30, () => ann('GET', `${APP}/tickets/none`)],
  ]) {
    let taken = 0;
    const refused = await until(async () => {
      const answers = await times(burst, call);
      taken += answers.filter(({ status }) => status !== 429).length;
      return answers.find(({ status }) => status === 429);
    });
    assert.ok(taken >= burst);
    assert.match(refused.headers.get('retry-after'), /^[1-9]\d*$/);
    assert.match(refused.headers.get('access-control-expose-headers'), /Retry-After/);
  }
  assert.equal((await queue(await discovery.player())).status, 200);
  await discovery.allocate();
});

test('the matchmaking routes', async (t) => {
  const discovery = await startPublic(t);
  const get = (path) => discovery.ok('GET', `${APP}/${path}`);
  const ann = await discovery.player();
  const tickets = [
    (await queue(ann, { sessionSize: 2, queue: 'duel', latency: { ams: 20, nyc: 90 }, context: { secret: 1 } })).body,
  ];
  await discovery.ticket({ sessionSize: 4, queue: 'team', latency: { ams: 20, nyc: 90 }, maxLatencyMs: 50 });

  await t.test("show each queue's tickets by location", async () => {
    assert.deepEqual(
      (await get('matchmaking/queues')).queues.map((one) => [one.queue, one.queuedTickets, one.queuedByLocation]),
      [
        ['duel', 1, { '*': 1 }],
        ['team', 1, { ams: 1 }],
      ],
    );
  });

  await t.test("show the oldest ticket, without its player's id or its context", async () => {
    const oldest = await get('matchmaking/tickets?limit=0');
    assert.deepEqual([oldest.returned, oldest.truncated, oldest.tickets[0].ownerKind], [1, true, 'player']);
    assert.match(oldest.tickets[0].playerIdHash, /^[0-9a-f]{12}$/);
    assert.doesNotMatch(JSON.stringify(oldest), /secret|anon:/);
  });

  await t.test('show where a match lacks a server', async () => {
    tickets.push(await discovery.ticket({ sessionSize: 2, queue: 'duel' }));
    await until(
      async () => (assert.deepEqual((await get('matchmaking-stats')).desiredReadyServersByLocation, { ams: 1 }), true),
    );
  });

  const agent = await startAgent(t, { discovery, game: IDLE_GAME, config: capacities(8), args: ['--port', 7777] });
  await agent.ok('POST', '/ready');

  let allocationId;
  await t.test('show the match once it has a server', async () => {
    ({ allocationId } = await discovery.matched(tickets[0]));
    const [match] = await until(
      async () => (await get('matchmaking/matches')).matches.at(0) && (await get('matchmaking/matches')).matches,
    );
    assert.deepEqual(
      [match.allocationId, match.queue, match.players, match.tickets, match.backfill],
      [allocationId, 'duel', 2, 2, false],
    );
    await until(async () => (await get('matchmaking-stats')).recentAllocations[0]?.allocationId === allocationId);
  });

  await t.test('show the seats that its session offers', async () => {
    await agent.ok('POST', '/ready');
    await agent.ok('POST', `/v1/sessions/${allocationId}/joinable`, { queue: 'duel', openSeats: 3 });
    const [opening] = await until(
      async () =>
        (await get('matchmaking/queues')).joinableSessions.at(0) && (await get('matchmaking/queues')).joinableSessions,
    );
    assert.deepEqual(
      [opening.serverId, opening.effectiveOpenSeats, opening.publisher, opening.deliveredToAgent],
      ['gs-1', 3, 'agent', null],
    );
  });
});

test('a pingUrl that is no WebSocket is warned of', async (t) => {
  const discovery = await startDiscovery(t, {
    config: devConfig(
      {},
      {
        locations: [
          { id: 'a', pingUrl: 'https://a.example.com' },
          { id: 'b', pingUrl: 'wss://b.example.com' },
        ],
      },
    ),
  });
  assert.deepEqual(
    [...discovery.process.err.matchAll(/the pingUrl of (\w+)/g)].map((found) => found[1]),
    ['a'],
  );
});

test("Discovery and a node answer 31 of a beacon's pings, and no plain HTTP", async (t) => {
  const discovery = await startDiscovery(t);
  const node = await startNode(t, discovery, { args: ['--beacon-listen', '127.0.0.1:0'] });
  for (const address of [`${discovery.port}/v1/ping`, (await node.process.said(/beacon on port (\d+)/))[1]]) {
    const socket = new WebSocket(`ws://127.0.0.1:${address}`).on('error', () => {});
    const heard = [];
    socket.on('message', (text, isBinary) => [heard.push(isBinary || String(text)), socket.send('ping')]);
    await once(socket, 'open');
    socket.send('other');
    socket.send('ping');
    await new Promise((resolve) => socket.on('close', resolve));
    assert.deepEqual(heard, Array(31).fill('pong'));
    assert.equal((await fetch(`http://127.0.0.1:${address}`)).status, 400);
  }
});
