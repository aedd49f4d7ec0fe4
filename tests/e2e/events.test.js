// The stream of events, and tickets that need no polling.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { APP, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { connect, SANITIZED, statusOf, until } from '../support/processes.js';
import { fakeAgent } from '../support/peers.js';

const typesOf = (events) => events.map((event) => event.type);

async function stalledReader(t, discovery) {
  const socket = await connect(t, discovery.port);
  socket
    .pause()
    .write(
      `GET ${APP}/events?after=oldest&types=match.ended HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer ${TOKEN}\r\n\r\n`,
    );
  return socket;
}

async function endLargeMatches(t, discovery, count) {
  const agent = await fakeAgent(t, discovery);
  for (let number = 1; number <= count; number += 1) {
    agent.send({
      type: 'match_reports',
      matches_through: number,
      matches: [
        { allocation_id: `m${number}`, outcome: 'completed', started_at: 1, ended_at: 2, result: 'x'.repeat(16_000) },
      ],
    });
    if (number % 100 === 0) await discovery.ended({ allocationId: `m${number}` });
  }
}

describe('events', { concurrency: 3 }, () => {
  test('the events of a server and its match', async (t) => {
    const discovery = await startDiscovery(t);
    const live = await discovery.follow(`${APP}/events`);
    const agent = await startMember(t, discovery);
    const match = await discovery.matched(await discovery.ticket({ sessionSize: 1, playerId: 'ann' }));

    await t.test('are told in order to a reader that follows', async () => {
      await until(() => live.lines.length === 4);
      assert.deepEqual(typesOf(live.lines), ['position', 'server.joined', 'match.started', 'ticket.matched']);
      assert.deepEqual(
        [live.lines[3].data.playerId, live.lines[3].data.allocationId, live.lines[3].data.port],
        ['ann', match.allocationId, 7777],
      );
    });

    let resumed;
    await t.test("go on from a reader's cursor after a restart of Discovery", async () => {
      await discovery.process.stop();
      await until(() => live.ended);
      process.kill(await agent.started(1), 'SIGKILL');
      await agent.started(2);
      await discovery.start();
      await discovery.sees('gs-1', 'ready');
      await agent.stop();
      resumed = await discovery.follow(`${APP}/events?after=${live.lines.at(-1).cursor}`);
      await until(() => resumed.lines.length === 3);
      assert.deepEqual(typesOf(resumed.lines), ['server.crashed', 'match.ended', 'server.left']);
    });

    await t.test('are the same when read from the oldest', async () => {
      assert.deepEqual(await discovery.events(), [...live.lines.slice(1), ...resumed.lines]);
    });

    await t.test('are filtered by type in fleetctl', async () => {
      assert.match(
        (await discovery.ctl('events', '--types', 'server.left')).out,
        /^\S+Z +server.left .*"shutdown"\}\n$/,
      );
    });

    await t.test('are refused for a bad cursor or an unknown type', async () => {
      for (const query of ['after=x', 'types=match.end']) {
        assert.equal((await discovery.call('GET', `${APP}/events?${query}`)).status, 400);
      }
    });
  });

  test('a deployment with a match', async (t) => {
    const discovery = await startDiscovery(t);
    const { put, reaches } = operate(t, discovery);
    await startNode(t, discovery);
    await put();
    await reaches('complete');
    const match = await discovery.allocate({ waitMs: 10_000 });

    await t.test('finds the match by its name', async () => {
      assert.deepEqual(
        (await discovery.matches('deployment=arena')).map((one) => one.allocationId),
        [match.allocationId],
      );
    });

    await t.test('tells each step of a rollout and its rollback', async () => {
      await put({ version: '2', rollout: { canary: 10 } });
      await reaches('canary');
      await discovery.ok('POST', `${DEPLOYMENT}/rollback`);
      await reaches('complete');
      assert.deepEqual(
        (await discovery.events('types=rollout.*')).map(({ type, data }) => `${type.slice(8)} ${data.version}`),
        ['started 1', 'released 1', 'completed 1', 'started 2', 'canary 2', 'rolled_back 1', 'completed 1'],
      );
    });

    await t.test("is named in its servers' events, which come once each", async () => {
      const servers = await discovery.events('types=server.joined,server.left');
      assert.ok(servers.every(({ data }) => data.deployment === 'arena'));
      assert.equal(new Set(servers.map(({ type, data }) => type + data.serverId)).size, servers.length);
    });
  });

  test('a reader that stalls misses nothing', async (t) => {
    const discovery = await startDiscovery(t);
    const stalled = await stalledReader(t, discovery);
    const count = 1500; // Three times what may wait for one reader.
    await endLargeMatches(t, discovery, count);
    stalled.resume();
    await until(() => stalled.heard.slice(-20_000).includes(`"m${count}"`));
    assert.deepEqual(
      stalled.heard.match(/"m\d+"/g),
      Array.from({ length: count }, (_, index) => `"m${index + 1}"`),
    );
  });

  test('readers that stall far behind, as many as may be, keep little memory', async (t) => {
    const discovery = await startDiscovery(t);
    const count = 600; // More than the kernel takes for a socket.
    await endLargeMatches(t, discovery, count);
    const before = statusOf(discovery.process.pid, 'VmHWM');
    await times(SANITIZED ? 3 : 63, () => stalledReader(t, discovery));
    // It is served in the same turns as they are, so they have stalled by its end.
    const last = (await stalledReader(t, discovery)).resume();
    await until(() => last.heard.slice(-20_000).includes(`"m${count}"`));
    const grown = statusOf(discovery.process.pid, 'VmHWM') - before;
    assert.ok(SANITIZED || grown < 64_000, `it grew by ${grown} KB`);
  });

  test('a ticket that waits', async (t) => {
    const discovery = await startDiscovery(t);
    const read = (id, query = '') => discovery.call('GET', `${APP}/tickets/${id}?${query}`);
    const waits = (id, reason) => until(async () => (await read(id)).body.waitingFor.reason === reason);
    const picky = {
      sessionSize: 2,
      attributes: { skill: 1 },
      rules: { skill: { maxDifference: 5 } },
      latency: { eu: 10 },
      maxLatencyMs: 50,
    };

    await t.test('says how many players it has', async () => {
      assert.match((await discovery.ticket({ ticketId: 'a', ...picky })).waitingFor.message, /1 of 2 players/);
    });

    await t.test('says that it waits for a server, when there is none', async () => {
      await discovery.ticket({ ticketId: 'b', sessionSize: 2, attributes: { skill: 99 } });
      await waits('a', 'server');
    });

    await t.test('says that it waits for a location, or for compatible players', async () => {
      await startMember(t, discovery, { args: ['--location', 'us'] });
      await waits('a', 'location');
      await waits('b', 'compatible_players');
    });

    await t.test("reads as queued when a reader's wait runs out", async () => {
      assert.equal((await read('a', 'waitMs=50')).body.status, 'queued');
    });

    await t.test('answers a reader as soon as it is cancelled or matched', async () => {
      const [cancelled, matched] = [read('a', 'waitMs=60000'), read('b', 'waitMs=60000')];
      await read('a', 'waitMs=100'); // Sent after them, so by its answer they are waiting.
      await discovery.ok('DELETE', `${APP}/tickets/a`);
      await discovery.ticket({ sessionSize: 2 });
      assert.deepEqual([(await cancelled).status, (await matched).body.status], [404, 'matched']);
    });

    await t.test('refuses a wait of more than 60 s', async () => {
      assert.equal((await read('b', 'waitMs=60001')).status, 400);
    });

    await t.test('answers its readers when Discovery stops', async () => {
      await discovery.ticket({ ticketId: 'c', sessionSize: 9 });
      const waiting = times(3, () => read('c', 'waitMs=60000'));
      await read('c', 'waitMs=200'); // Sent after them, so by its answer they are waiting.
      await discovery.process.stop();
      assert.deepEqual(
        (await waiting).map(({ body }) => body.status),
        ['queued', 'queued', 'queued'],
      );
    });
  });
});
