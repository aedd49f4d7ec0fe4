// Several instances of Discovery on one Redis.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { APP, capacities, startDiscovery, startMember, startRedis, times } from '../support/fleet.js';
import { fakeAgent, relay } from '../support/peers.js';
import { certificate, freePort, until } from '../support/processes.js';

async function startTwoInstances(t) {
  const redis = await startRedis(t);
  return [redis, ...(await times(2, () => startDiscovery(t, { redis })))];
}

describe('instances on one Redis', { concurrency: 2 }, () => {
  test("the instance that does not hold an agent's socket", async (t) => {
    const [, near, far] = await startTwoInstances(t);
    const agent = await startMember(t, near, { game: 'while read line; do echo "you said $line"; done' });
    const server = `${APP}/servers/gs-1`;

    await t.test('allocates its server, and the other instance knows the allocation', async () => {
      const { allocationId } = await far.allocate();
      assert.equal((await agent.sessions())[0].allocationId, allocationId);
      await near.ok('GET', `${APP}/allocations/${allocationId}`);
    });

    await t.test('reads a hold that the other instance made', async () => {
      await far.ok('GET', `${APP}/reservations/${(await near.ok('POST', `${APP}/quick-join`, {})).reservationId}`);
    });

    await t.test('types at its console, and follows its log', async () => {
      const { lines } = await far.follow(`${server}/logs?follow=true`);
      await far.ok('POST', `${server}/console`, { command: 'hello' });
      await until(() => lines.at(-1)?.line === 'you said hello');
    });

    await t.test('changes its config', async () => {
      await far.configure(capacities(5));
      await until(async () => (await agent.counter('players')).capacity === '5');
    });

    await t.test('retires it', async () => {
      await far.ok('POST', `${server}/retire`);
      assert.equal((await near.server('gs-1')).reason, 'retiring');
    });

    await t.test('turns away a rival with its id', async () => {
      assert.deepEqual(await (await fakeAgent(t, far, { run: 'rival', welcomed: false })).closed, [
        1008,
        'node_connected',
      ]);
    });
  });

  test('keys and tickets are shared', async (t) => {
    const [, ...instances] = await startTwoInstances(t);
    const agents = await times(4, (index) =>
      startMember(t, instances[index % 2], { id: `gs-${index}`, config: capacities(16, 10) }),
    );
    const answers = await times(40, (index) => instances[index % 2].allocate({ idempotencyKey: `k${index % 5}` }));
    const tickets = await times(40, (index) => instances[index % 2].ok('POST', `${APP}/tickets`, { sessionSize: 4 }));
    const matches = await times(40, (index) => instances[(index + 1) % 2].matched(tickets[index]));
    const told = new Set([...answers, ...matches].map((one) => one.allocationId));
    assert.equal(told.size, 5 + 10);
    assert.deepEqual(
      new Set((await times(4, (index) => agents[index].sessions())).flat().map((one) => one.allocationId)),
      told,
    );
  });

  test('when an instance is killed, its servers read disconnected until they dial the other', async (t) => {
    const [, doomed, survivor] = await startTwoInstances(t);
    const ports = [doomed.port];
    await startMember(t, { ...doomed, url: (await relay(t, ports)).url });
    const { allocationId } = await survivor.allocate();
    await fakeAgent(t, doomed, { id: 'stays-away' });
    ports[0] = survivor.port;
    await doomed.process.stop('SIGKILL');
    await survivor.sees('stays-away', 'draining/disconnected');
    await survivor.sees('gs-1', 'in_session');
    await survivor.ok('GET', `${APP}/allocations/${allocationId}`);
  });

  test('Redis is killed under a match', async (t) => {
    const [redis, one, other] = await startTwoInstances(t);
    const playing = await startMember(t, one, { id: 'gs-0' });
    await other.configure(capacities(9));
    const match = await other.allocate({ idempotencyKey: 'k' });
    const finishing = await startMember(t, one, { id: 'gs-1' });
    const ticket = await one.ok('POST', `${APP}/tickets`, { sessionSize: 2 });

    await redis.process.stop('SIGKILL');

    await t.test('while it is away, each instance reads degraded and answers 503', async () => {
      for (const instance of [one, other]) {
        await until(async () => (await instance.call('GET', '/health')).body.degraded?.includes('store'));
        assert.deepEqual(
          [(await instance.tryAllocate()).status, (await instance.call('GET', `${APP}/fleet-state`)).status],
          [503, 503],
        );
      }
    });

    await t.test('while it is away, a game can allocate itself', async () => {
      await finishing.ok('POST', '/allocate');
    });

    const intact = async () => {
      await other.sees('gs-1', 'in_session');
      assert.deepEqual(await until(() => one.allocate({ idempotencyKey: 'k' })), { ...match, replayed: true });
      const newcomer = await startDiscovery(t, { redis });
      await newcomer.sees('gs-0', 'in_session');
      assert.equal((await newcomer.ok('GET', `${APP}/tickets/${ticket.ticketId}`)).status, 'queued');
      assert.deepEqual((await newcomer.ok('GET', '/api/fleets/dev')).agentConfig, capacities(9));
      await newcomer.process.stop();
    };

    await t.test('when it returns empty, servers, keys, tickets and settings are put back', async () => {
      await redis.start();
      await intact();
    });

    await t.test('when it is flushed, all is put back again', async () => {
      await redis.cli('flushall');
      await one.process.said(/lost its data/);
      await intact();
    });

    await t.test('the match has gone on throughout', async () => {
      assert.equal((await playing.sessions()).length, 1);
    });

    await t.test('its password is not in the log', () => {
      assert.ok(!one.process.err.includes(redis.password));
    });
  });

  test('after a failover to a replica that was behind, no key gets a second server and the matches go on', async (t) => {
    const [primary, replica] = await times(2, () =>
      startRedis(t, { args: ['--masterauth', 'redis-secret', '--repl-diskless-sync-delay', 0] }),
    );
    const replication = await relay(t, [primary.port]);
    await replica.cli('replicaof', '127.0.0.1', new URL(replication.url).port);
    const endpoint = [primary.port];
    const redis = { ...primary, url: (await relay(t, endpoint)).url.replace('http', 'redis') };
    const [one, other] = await times(2, () => startDiscovery(t, { redis }));
    const agents = await times(3, (index) => startMember(t, index % 2 ? one : other, { id: `gs-${index}` }));
    const matches = { copied: await one.allocate({ idempotencyKey: 'copied' }) };
    const offsetOf = async (server) =>
      Number((await server.cli('info', 'replication')).match(/master_repl_offset:(\d+)/)[1]);
    await until(async () => /master_link_status:up/.test(await replica.cli('info', 'replication')));
    replication.setSilent(true);
    matches.lost = await one.allocate({ idempotencyKey: 'lost' });
    await other.configure(capacities(9));
    assert.ok((await offsetOf(replica)) < (await offsetOf(primary)));

    await primary.process.stop('SIGKILL');
    endpoint[0] = replica.port;
    await one.process.said(/READONLY|read only/);
    await replica.cli('replicaof', 'no', 'one');
    for (const instance of [other, one, await startDiscovery(t, { redis })]) {
      for (const [idempotencyKey, match] of Object.entries(matches)) {
        assert.deepEqual(await until(() => instance.allocate({ idempotencyKey })), { ...match, replayed: true });
      }
      assert.deepEqual((await instance.ok('GET', '/api/fleets/dev')).agentConfig, capacities(9));
    }
    await until(() => other.allocate({ idempotencyKey: 'new' }));
    assert.deepEqual(await times(3, async (index) => (await agents[index].sessions()).length), [1, 1, 1]);
  });

  test('rediss://', async (t) => {
    const [{ cert, key }, port] = [await certificate(t, 'localhost'), await freePort()];
    const redis = await startRedis(t, {
      args: ['--tls-port', port, '--tls-cert-file', cert, '--tls-key-file', key, '--tls-auth-clients', 'no'],
    });
    const dial = (host, args, more) =>
      startDiscovery(t, { redis: { ...redis, url: `rediss://${host}:${port}` }, args, ...more });

    await t.test('reaches a Redis whose certificate is trusted and has its name', async () => {
      const [near, far] = await times(2, () => dial('localhost', ['--redis-ca-file', cert]));
      const agent = await startMember(t, near);
      assert.equal(
        (await far.allocate({ context: { padding: 'x'.repeat(4000) } })).allocationId,
        (await agent.sessions())[0].allocationId,
      );
    });

    await t.test('refuses a certificate that is not trusted, or has another name', async () => {
      for (const [host, args] of [
        ['localhost', []],
        ['127.0.0.1', ['--redis-ca-file', cert]],
      ]) {
        await (await dial(host, args, { awaitsHealth: false })).process.said(/unavailable: certificate verify failed/);
      }
    });
  });

  test('a Redis that cannot be used', async (t) => {
    const [redis, discovery] = await startTwoInstances(t);

    await t.test('is reported when it wants another password', async () => {
      const stranger = await startDiscovery(t, { redis: { ...redis, password: 'wrong' }, awaitsHealth: false });
      await stranger.process.said(/unavailable: WRONGPASS/);
    });

    await t.test('gives store_unavailable while it is frozen, and is used again when it thaws', async () => {
      redis.process.signal('SIGSTOP');
      assert.equal((await discovery.tryAllocate()).body.reason, 'store_unavailable');
      redis.process.signal('SIGCONT');
      await until(discovery.state);
    });
  });

  for (const [fate, hinder] of [
    ['its old sockets go silent', (_, link) => link.strand()],
    [
      'it is paused for 3 s',
      (survivor) => [survivor.process.signal('SIGSTOP'), setTimeout(() => survivor.process.signal('SIGCONT'), 3000)],
    ],
  ]) {
    test(`Redis and one instance start again empty, and no key gets a second match, though ${fate} at the other`, async (t) => {
      const redis = await startRedis(t);
      const link = await relay(t, [redis.port]);
      const survivor = await startDiscovery(t, { redis: { ...redis, url: link.url.replace('http', 'redis') } });
      const doomed = await startDiscovery(t, { redis });
      const agent = await startMember(t, doomed, { config: capacities(16, 200) });
      const allocate = async (index) =>
        (await until(() => doomed.allocate({ idempotencyKey: `k${index}` }))).allocationId;
      // One by one, since an agent under a sanitizer may take longer over 100 at once than Discovery waits.
      const matches = [];
      while (matches.length < 100) matches.push(await allocate(matches.length));
      await survivor.state();

      hinder(survivor, link);
      await Promise.all([redis.process.stop('SIGKILL'), doomed.process.stop('SIGKILL')]);
      await redis.start();
      await doomed.start();
      assert.deepEqual(await times(100, allocate), matches);
      assert.equal((await agent.sessions()).length, 100);
    });
  }
});
