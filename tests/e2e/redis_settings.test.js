// A Redis that is set up to lose data, or is full.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { APP, capacities, startDiscovery, startMember, startRedis } from '../support/fleet.js';
import { until } from '../support/processes.js';
import { playBulkyMatches, runDiscovery } from '../support/stores.js';

const WITHOUT_THE_FLAG = { FLEET_REDIS_MAY_LOSE_DATA: '' };

describe("Redis's settings", { concurrency: 4 }, () => {
  for (const policy of ['volatile-lru', 'allkeys-random']) {
    test(`with maxmemory-policy ${policy}, Discovery exits with 2, though CONFIG is forbidden`, async (t) => {
      const args = ['--maxmemory-policy', policy, '--appendonly', 'yes', '--rename-command', 'CONFIG', ''];
      const redis = await startRedis(t, { args, isKnown: false });
      const refused = await runDiscovery(t, ['--store', redis.url]);
      assert.equal(refused.status, 2);
      assert.match(refused.err, new RegExp(`maxmemory-policy is ${policy}.*noeviction`));
      assert.equal(Number(await redis.cli('dbsize')), 0);
    });
  }

  test('when the policy changes under a running Discovery, it goes on and puts back what is evicted', async (t) => {
    const redis = await startRedis(t);
    const discovery = await startDiscovery(t, { redis });
    await startMember(t, discovery, { config: capacities(8, 2) });
    const match = await discovery.allocate({ idempotencyKey: 'k' });
    await redis.cli('config', 'set', 'maxmemory-policy', 'volatile-lru');
    await discovery.process.said(/maxmemory-policy is volatile-lru/);

    await redis.cli('config', 'set', 'maxmemory', '500kb');
    await until(async () => /evicted_keys:[1-9]/.test(await redis.cli('info', 'stats')));
    await discovery.process.said(/it has evicted keys/);
    await redis.cli('config', 'set', 'maxmemory', '0', 'maxmemory-policy', 'noeviction');
    const newcomer = await startDiscovery(t, { redis });
    assert.deepEqual(await until(() => newcomer.allocate({ idempotencyKey: 'k' })), { ...match, replayed: true });
  });

  test('an eviction is noticed after the count of evictions has been reset', async (t) => {
    const redis = await startRedis(t);
    const discovery = await startDiscovery(t, { redis });
    await startMember(t, discovery, { config: capacities(8, 2) });
    const match = await discovery.allocate({ idempotencyKey: 'k' });
    await redis.cli('hset', 'fleet:store', 'evicted', 1000); // What earlier evictions leave, and a reset does not clear.

    await redis.cli('config', 'set', 'maxmemory-policy', 'volatile-lru', 'maxmemory', '500kb');
    await discovery.process.said(/it has evicted keys/);
    await redis.cli('config', 'set', 'maxmemory', '0', 'maxmemory-policy', 'noeviction');
    assert.deepEqual(await until(() => discovery.allocate({ idempotencyKey: 'k' })), { ...match, replayed: true });
  });

  test('no new store is made on a Redis with neither an append-only file nor a replica', async (t) => {
    const redis = await startRedis(t, { isKnown: false });
    const refused = await runDiscovery(t, ['--store', redis.url]);
    assert.equal(refused.status, 2);
    assert.match(refused.err, /appendonly.*--redis-may-lose-data/);
    assert.equal(Number(await redis.cli('dbsize')), 0);
  });

  test('--redis-may-lose-data makes one there, which then works without the flag, with a warning', async (t) => {
    const redis = await startRedis(t, { isKnown: false });
    await startDiscovery(t, { redis, args: ['--redis-may-lose-data'], env: WITHOUT_THE_FLAG });
    const discovery = await startDiscovery(t, { redis, env: WITHOUT_THE_FLAG });
    await discovery.ticket({ sessionSize: 2 });
    await discovery.process.said(/neither an append-only file nor a replica/);
    const { attention } = await discovery.ok('GET', `${APP}/overview`);
    assert.match(attention.find(({ kind }) => kind === 'store').message, /neither an append-only file nor a replica/);
  });

  test('an append-only file is enough for a new store', async (t) => {
    const redis = await startRedis(t, { args: ['--appendonly', 'yes'], isKnown: false });
    const discovery = await startDiscovery(t, { redis, env: WITHOUT_THE_FLAG });
    assert.doesNotMatch(discovery.process.err, /append-only/);
  });

  test('a replica is enough for a new store', async (t) => {
    const redis = await startRedis(t, { args: ['--repl-diskless-sync-delay', 0], isKnown: false });
    const args = ['--replicaof', '127.0.0.1', redis.port, '--masterauth', redis.password];
    await startRedis(t, { args, isKnown: false });
    await until(async () => /connected_slaves:1/.test(await redis.cli('info', 'replication')));
    const discovery = await startDiscovery(t, { redis, env: WITHOUT_THE_FLAG });
    assert.doesNotMatch(discovery.process.err, /append-only/);
  });

  test('a Redis at maxmemory', async (t) => {
    const redis = await startRedis(t, { args: ['--maxmemory', '8mb'] });
    const discovery = await startDiscovery(t, { redis });
    const agent = await startMember(t, discovery, { config: capacities(8, 2) });
    const match = await discovery.allocate({ idempotencyKey: 'k' });
    await redis.cli('setrange', 'another-program', 9 << 20, 'x');
    await until(async () => (await discovery.call('POST', `${APP}/tickets`, { sessionSize: 1000 })).status === 429);
    await discovery.process.stop().then(discovery.start);

    await t.test('gives 429 to a new allocation', async () => {
      assert.equal((await discovery.tryAllocate()).status, 429);
    });

    await t.test('replays a known key', async () => {
      assert.deepEqual(await discovery.allocate({ idempotencyKey: 'k' }), { ...match, replayed: true });
    });

    await t.test("still keeps a match's end", async () => {
      await agent.ok('POST', `/v1/sessions/${match.allocationId}/ended`, { result: 'won' });
      assert.equal((await discovery.ended(match)).result, 'won');
    });

    await t.test('takes tickets again once there is room', async () => {
      await redis.cli('del', 'another-program');
      await until(() => discovery.ticket({ sessionSize: 1000 }));
    });
  });

  test('a Redis that the history has filled is trimmed until there is room again', async (t) => {
    const redis = await startRedis(t);
    const discovery = await startDiscovery(t, { redis });
    const played = await playBulkyMatches(discovery, await startMember(t, discovery), 200);
    await discovery.process.stop();
    const used = Number((await redis.cli('info', 'memory')).match(/used_memory:(\d+)/)[1]);
    await redis.cli('config', 'set', 'maxmemory', used - 1_000_000); // Some of it is buffers that will be freed.
    await discovery.start();
    await until(() => discovery.allocate());
    assert.equal((await discovery.call('GET', `${APP}/matches/${played[0].allocationId}`)).status, 404);
  });
});
