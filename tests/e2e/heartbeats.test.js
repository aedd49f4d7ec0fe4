// Servers that have no agent. In a network of its own, so that a probe of a public address reaches only this test.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import net from 'node:net';
import { describe, test } from 'node:test';
import { APP, startMember, startRedis, times } from '../support/fleet.js';
import { startPublic, statusAndReason, udpEcho } from '../support/players.js';
import { defer, moveIntoOwnNetwork, until } from '../support/processes.js';

moveIntoOwnNetwork();
const [HOME, ELSEWHERE] = ['198.51.100.7', '198.51.100.8'];
for (const address of [HOME, ELSEWHERE]) execFileSync('ip', ['address', 'add', `${address}/32`, 'dev', 'lo']);

const reserve = (discovery, body, id = 'den') => discovery.call('POST', `${APP}/servers/${id}/reservations`, body);
const verdictOn = (discovery, id) =>
  until(async () => {
    const server = await discovery.server(id);
    return server.verified !== 'pending' && server;
  });

describe('heartbeats', { concurrency: 2 }, () => {
  test('a server that sends one heartbeat', async (t) => {
    const discovery = await startPublic(t, { heartbeat: { probe: 'udp-echo' } });
    const echo = await udpEcho(t, HOME);
    const host = discovery.host(HOME);
    const before = Date.now();
    const { body } = await host.beat({
      serverId: 'den',
      queryPort: echo.port,
      players: 1,
      meta: { mode: 'ctf', mods: ['a'], level: 3 },
    });

    await t.test('is told its address and lifetime, and that its probe is pending', () => {
      assert.deepEqual(
        [body.ip, body.expiresIn, body.verificationMode, body.verified],
        [HOME, 90, 'udp-echo', 'pending'],
      );
    });

    await t.test('is verified by a probe of its query port', async () => {
      const server = await verdictOn(discovery, 'den');
      assert.deepEqual(
        [server.verified, server.tier, server.state, server.counters, server.meta],
        ['verified', 'heartbeat', 'external', null, { mode: 'ctf', mods: ['a'], level: 3 }],
      );
      assert.deepEqual(echo.heard.map((datagram) => [datagram.length, datagram.toString('latin1', 0, 5)])[0], [
        21,
        'DSCV1',
      ]);
    });

    await t.test('is listed by its meta', async () => {
      assert.deepEqual(await discovery.listed('meta.level=3'), ['den']);
    });

    await t.test('takes no allocation', async () => {
      assert.equal(statusAndReason(await discovery.tryAllocate()), '409 no_capacity');
    });

    await t.test("can verify a hold, for that hold's players and server alone", async () => {
      await reserve(discovery, { reservationId: 'r', seats: 2, playerIds: ['ann', 'bo'], context: { team: 1 } });
      const verified = await host.verify('r', { serverId: 'den', playerId: 'ann' });
      assert.deepEqual([verified.valid, verified.seats, verified.context], [true, 2, { team: 1 }]);
      assert.equal((await host.verify('r', { serverId: 'den', playerId: 'cy' })).reason, 'not_in_reservation');
      assert.equal((await host.verify('r', { serverId: 'other' })).reason, 'wrong_server');
    });

    await t.test('takes no hold beyond its seats', async () => {
      assert.equal(statusAndReason(await reserve(discovery, { seats: 2 })), '409 no_seats');
    });

    await t.test('cannot verify a hold that was released', async () => {
      await discovery.ok('DELETE', `${APP}/reservations/r`);
      assert.deepEqual(await host.verify('r', { serverId: 'den' }), { error: false, valid: false });
    });

    await t.test('takes a quick-join, whose seats are free again when it expires', async () => {
      assert.equal((await discovery.ok('POST', `${APP}/quick-join`, { seats: 3, ttlSeconds: 5 })).serverId, 'den');
      await until(async () => (await reserve(discovery, { seats: 3 })).status === 200);
    });

    await t.test('vanishes 90 s after its last beat', async () => {
      await until(async () => !(await discovery.server('den')), 120_000);
      assert.ok(Date.now() - before >= 90_000);
      assert.deepEqual(await discovery.listed(), []);
    });
  });

  test('across two instances on Redis, the last seat is sold once', async (t) => {
    const redis = await startRedis(t);
    const instances = await times(2, () => startPublic(t, {}, { redis }));
    for (let round = 0; round < 10; ++round) {
      const id = `den-${round}`;
      await instances[round % 2].host(HOME).beat({ serverId: id, players: 3 });
      const answers = await times(12, (index) =>
        index % 4 < 2
          ? reserve(instances[index % 2], { ttlSeconds: 300 }, id)
          : instances[index % 2].call('POST', `${APP}/quick-join`, { ttlSeconds: 300 }),
      );
      assert.deepEqual(answers.map(statusAndReason).sort(), ['200', ...Array(11).fill('409 no_seats')]);
    }
  });

  test('a probe over TCP', async (t) => {
    const discovery = await startPublic(t, { heartbeat: { probe: 'tcp' } });
    const listener = net.createServer((socket) => socket.destroy()).listen(0, HOME);
    defer(t, () => listener.close());
    await once(listener, 'listening');
    await discovery.host(ELSEWHERE).beat({ serverId: 'open', ip: HOME, port: listener.address().port });
    await discovery.host(HOME).beat({ serverId: 'den', port: 1 });
    await startMember(t, discovery, { args: ['--address', ELSEWHERE] });

    await t.test('verifies a server that listens, and gives the error for those that do not', async () => {
      assert.equal((await verdictOn(discovery, 'open')).verified, 'verified');
      for (const id of ['den', 'gs-1']) assert.match((await verdictOn(discovery, id)).lastProbeError, /refused/);
    });

    await t.test('keeps a server that failed it from the list and from holds, unless it has an agent', async () => {
      assert.deepEqual(await discovery.listed(), ['gs-1', 'open']);
      assert.equal((await reserve(discovery, {})).status, 404);
    });

    await t.test('is needed again when a server moves', async () => {
      await discovery.host(HOME).beat({ serverId: 'open', port: 1 });
      assert.deepEqual(await discovery.listed(), ['gs-1'], 'a server that moves must be probed again');
    });
  });

  test('a heartbeat', async (t) => {
    const discovery = await startPublic(t, { heartbeat: { maxServers: 2 } });
    await startMember(t, discovery);
    const host = discovery.host(HOME);

    await t.test('is refused by name for a bad field', async () => {
      const inside = [
        '127.0.0.1',
        '10.0.0.1',
        '169.254.0.9',
        '100.64.0.1',
        '::1',
        'fe80::1',
        'fd00::1',
        '::ffff:192.168.0.1',
        '0.0.0.0',
        'localhost',
      ];
      for (const [field, values] of Object.entries({
        ip: inside,
        name: [null, ''],
        port: [0, 65_536],
        players: [-1],
        serverId: ['a/b'],
        meta: [{ x: 'x'.repeat(2048) }],
      })) {
        for (const value of values) {
          assert.match((await host.beat({ [field]: value })).body.message, new RegExp(`^${field}`), value);
        }
      }
    });

    await t.test('needs a heartbeat token, which can do nothing else', async () => {
      assert.equal(statusAndReason(await discovery.call('POST', '/v1/heartbeat', {})), '403 scope');
      assert.equal(statusAndReason(await host('POST', `${APP}/allocations`, {})), '403 scope');
    });

    await t.test("cannot take the id of an agent's server", async () => {
      assert.equal(statusAndReason(await host.beat({ serverId: 'gs-1' })), '409 server_id_taken');
    });

    await t.test('without an id gets its address and port as one', async () => {
      assert.equal((await host.beat({ ip: '2001:db8::1' })).body.serverId, '[2001:db8::1]:7777');
    });

    await t.test('is refused past maxServers, unless its server is known', async () => {
      const answers = await times(5, (port) => host.beat({ port: port + 1 }));
      assert.deepEqual(answers.map(({ body }) => body.limit ?? 'taken').sort(), [2, 2, 2, 2, 'taken']);
      assert.equal((await host.beat({ ip: '2001:db8::1' })).status, 200);
    });

    await t.test('is withdrawn once by a DELETE', async () => {
      for (const removed of [true, false]) {
        assert.equal(
          (await host('DELETE', `/v1/servers/${encodeURIComponent('[2001:db8::1]:7777')}`)).body.removed,
          removed,
        );
      }
    });
  });

  test("an open app's token", async (t) => {
    const discovery = await startPublic(t, { heartbeat: { open: true, maxPerAddress: 3 } });
    const [echo, bystander, liar] = [
      await udpEcho(t, HOME),
      await udpEcho(t, ELSEWHERE),
      await udpEcho(t, HOME, () => 'DSCV1'),
    ];
    const [host, other] = [discovery.host(HOME), discovery.host(ELSEWHERE)];

    await t.test('cannot have another address probed', async () => {
      assert.match(
        (await host.beat({ serverId: 'aimed', ip: ELSEWHERE, port: bystander.port })).body.lastProbeError,
        /another address/,
      );
    });

    await t.test('cannot list more than maxPerAddress servers', async () => {
      await host.beat({ serverId: 'liar', port: liar.port });
      await host.beat({ serverId: 'den', port: echo.port });
      assert.equal(statusAndReason(await host.beat({ serverId: 'fourth' })), '409 ip_cap');
    });

    await t.test('cannot take or remove the server of another address', async () => {
      assert.equal(statusAndReason(await other.beat({ serverId: 'den' })), '409 server_id_taken');
      assert.equal((await other('DELETE', '/v1/servers/den')).body.removed, false);
    });

    await t.test("cannot read the fleet's state or its queues", async () => {
      for (const path of ['fleet-state', 'matchmaking/queues', 'matchmaking-stats']) {
        assert.equal(statusAndReason(await host('GET', `${APP}/${path}`)), '403 scope');
      }
    });

    await t.test('lists only the server that echoes its probe', async () => {
      assert.deepEqual(
        [(await verdictOn(discovery, 'liar')).verified, (await verdictOn(discovery, 'den')).verified],
        ['unverified', 'verified'],
      );
      assert.deepEqual([await discovery.listed(), bystander.heard], [['den'], []]);
    });

    const ann = await discovery.player();
    await ann('POST', `${APP}/servers/den/reservations`, { reservationId: 'r', seats: 2 });

    await t.test('learns nothing of a hold without naming a player', async () => {
      assert.deepEqual(await host.verify('r', { serverId: 'den' }), { error: false, valid: false });
    });

    await t.test("admits a hold's owner, and only as many guests as it has other seats", async () => {
      const admitted = async (playerId) => (await host.verify('r', { serverId: 'den', playerId })).valid;
      const guests = await times(4, (index) => admitted(`guest-${index}`));
      assert.equal(guests.filter(Boolean).length, 1);
      assert.deepEqual([await admitted(ann.id), await admitted(`guest-${guests.indexOf(true)}`)], [true, true]);
    });
  });

  test('an untrusted server', async (t) => {
    const discovery = await startPublic(t, { heartbeat: { open: true } });
    await startMember(t, discovery);
    const meta = { deployment: 'ranked', location: 'ams', mode: 'ctf' };
    const beat = { serverId: 'den', port: (await udpEcho(t, HOME)).port, players: 900, maxPlayers: 1000, meta };
    assert.match((await discovery.host(HOME).beat(beat)).body.warnings[0], /^meta.deployment belongs to the platform/);
    await verdictOn(discovery, 'den');

    await t.test('is listed as untrusted, without the meta that belongs to the platform', async () => {
      const { servers } = await discovery.ok('GET', `${APP}/servers`);
      assert.deepEqual(
        servers.map((one) => [one.tier, one.trusted, one.meta]),
        [
          ['heartbeat', false, { mode: 'ctf' }],
          ['agent', true, {}],
        ],
      );
    });

    await t.test('wins only the quick-join that asks for such servers', async () => {
      assert.equal((await discovery.ok('POST', `${APP}/quick-join`, {})).serverId, 'gs-1');
      assert.equal((await discovery.ok('POST', `${APP}/quick-join`, { includeUntrusted: true })).serverId, 'den');
    });
  });

  test('an agent at a private address is probed only if the app allows it', async (t) => {
    const echo = await udpEcho(t, '127.0.0.1');
    for (const privateAddresses of [false, true]) {
      const discovery = await startPublic(t, { heartbeat: { probe: 'udp-echo', privateAddresses } });
      await startMember(t, discovery, { port: echo.port });
      assert.deepEqual(
        [(await verdictOn(discovery, 'gs-1')).verified, echo.heard.length > 0],
        [privateAddresses ? 'verified' : 'unverified', privateAddresses],
      );
    }
  });
});
