// Redis 6.0, which is the newest that some managed services offer.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { APP, startDiscovery, startMember, startRedis } from '../support/fleet.js';
import { folder, program, ROOT, run, until } from '../support/processes.js';
import { copyStore, playBulkyMatches } from '../support/stores.js';

const HOME = `${ROOT}/.deps/redis-6.0/usr`;

async function startOldRedis(t) {
  assert.ok(fs.existsSync(HOME), 'Redis 6.0 is missing: run scripts/setup.sh ci');
  const libraries = fs
    .readdirSync(`${HOME}/lib`)
    .map((name) => `${HOME}/lib/${name}`)
    .join(':');
  const redis = await startRedis(t, { command: `${HOME}/bin/redis-server`, env: { LD_LIBRARY_PATH: libraries } });
  assert.match(await redis.cli('info', 'server'), /redis_version:6\.0\./);
  return redis;
}

test('Redis 6.0 keeps the contract of Store', async (t) => {
  const redis = await startOldRedis(t);
  const env = { TEST_REDIS_PORT: redis.port, TEST_REDIS_PASSWORD: redis.password };
  const suite = await run(t, program('store-conformance'), ['--gtest_brief=1', '--gtest_filter=*/redis'], { env });
  assert.equal(suite.status, 0, suite.out + suite.err);
  assert.match(suite.out, /PASSED +\] [1-9]\d+ tests/);
});

test('on Redis 6.0 the history is trimmed, and Discovery goes on', async (t) => {
  const discovery = await startDiscovery(t, { redis: await startOldRedis(t), args: ['--history-mb', 1] });
  const [first] = await playBulkyMatches(discovery, await startMember(t, discovery), 80);
  await until(async () => (await discovery.call('GET', `${APP}/matches/${first.allocationId}`)).status === 404);
  await discovery.allocate({ waitMs: 5000 });
  assert.doesNotMatch(discovery.process.err, /is unavailable/);
});

test('Redis 6.0 at its maxmemory refuses what is new, and replays a known key', async (t) => {
  const redis = await startOldRedis(t);
  const discovery = await startDiscovery(t, { redis });
  await startMember(t, discovery);
  const match = await discovery.allocate({ idempotencyKey: 'k' });
  await discovery.process.stop();
  await redis.cli('config', 'set', 'maxmemory', '500kb');
  await discovery.start();
  assert.equal((await discovery.tryAllocate()).status, 429);
  assert.deepEqual(await discovery.allocate({ idempotencyKey: 'k' }), { ...match, replayed: true });
});

test('a backup of Redis 6.0 restores into another', async (t) => {
  const [from, to, file] = [await startOldRedis(t), await startOldRedis(t), folder(t)('backup.db')];
  const discovery = await startDiscovery(t, { redis: from });
  const [match] = await playBulkyMatches(discovery, await startMember(t, discovery), 1);
  assert.equal((await copyStore(t, from.url, '--backup', file)).status, 0);
  assert.equal((await copyStore(t, to.url, '--restore', file)).status, 0);
  assert.deepEqual(await (await startDiscovery(t, { redis: to })).ended(match), await discovery.ended(match));
});
