// A store that fills, and one that is too large to be put back at once.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { APP, capacities, sha256, startDiscovery, startMember, startRedis, times, TOKEN } from '../support/fleet.js';
import { connect, httpPost, SANITIZED, smallVolume, until } from '../support/processes.js';

const BULKY = {
  sessionSize: 2,
  queue: 'nobody-plays',
  filters: { version: 'none' },
  context: { filler: 'x'.repeat(8000) },
};
// A sanitizer makes each ticket twenty times dearer, and needs only the same paths, not the same load.
const [BURSTS, RESTORED] = SANITIZED ? [2, 1000] : [6, 34_000];

async function fillWithTickets(discovery, token = TOKEN) {
  const ids = [];
  for (;;) {
    const answers = await times(50, () => discovery.call('POST', `${APP}/tickets`, BULKY, token));
    ids.push(...answers.filter((answer) => answer.status === 200).map((answer) => answer.body.ticketId));
    const refusal = answers.find((answer) => answer.status !== 200);
    if (refusal) return { ids, refusal };
  }
}

test("a burst of tickets fills only its app's share of a 24 MB volume, and there is room again when they go", async (t) => {
  const { at, prefix } = await smallVolume(t, 24);
  const app = (publicId, token) => ({ publicId, tokens: [{ sha256: sha256(token), scopes: ['agent', 'allocate'] }] });
  const discovery = await startDiscovery(t, {
    prefix,
    args: ['--store', at('store.db')],
    config: { apps: [app('dev', TOKEN), app('other', 'other')] },
  });
  await startMember(t, discovery);
  for (let round = 0; round < BURSTS; round++) {
    const { ids, refusal } = await fillWithTickets(discovery);
    assert.deepEqual([refusal.status, /filled its share/.test(refusal.body.message)], [429, true], refusal.text);
    assert.equal((await discovery.allocate({ idempotencyKey: 'k' })).replayed, round > 0);
    await discovery.ok('POST', '/v1/apps/other/tickets', BULKY, 'other');
    for (const id of ids) await discovery.ok('DELETE', `${APP}/tickets/${id}`);
  }
});

test('a volume that is full to the last byte still opens, replays a known key, and recovers as its records run out', async (t) => {
  const volume = await smallVolume(t, 24);
  const store = volume.at('store.db');
  const discovery = await startDiscovery(t, { prefix: volume.prefix, args: ['--store', store] });
  const agent = await startMember(t, discovery, { config: capacities(8, 2) });
  const match = await discovery.allocate({ idempotencyKey: 'k' });
  await discovery.process.stop();
  // Its return is a write that may not fit, after which every call would be answered 503 for a moment.
  agent.signal('SIGSTOP');

  const rows = `INSERT INTO records SELECT NULL, 'filler/dev/' || value, hex(zeroblob(4000)), ${Date.now() + 12_000} FROM generate_series(1, 2800)`;
  assert.equal(
    (await volume.run('sqlite3', store, `PRAGMA journal_mode = OFF; ${rows}; PRAGMA journal_mode = WAL`)).status,
    0,
  );
  await volume.run('sh', '-c', 'cat /dev/zero > "$0"; truncate -s -300K "$0"', volume.at('ballast'));
  await discovery.start();
  assert.deepEqual(await until(() => discovery.allocate({ idempotencyKey: 'k' })), { ...match, replayed: true });
  assert.equal((await discovery.tryAllocate()).status, 429);
  agent.signal('SIGCONT');
  await until(() => discovery.allocate({ idempotencyKey: 'new' }));
  const bulky = (index) => discovery.ticket({ ...BULKY, ticketId: `t${index}` });
  await until(() => bulky('first'));
  await times(200, (index) => until(() => bulky(index)));
  // The file has not shrunk, so the log must go on fitting in the little that is beside it.
  for (let index = 200; index < 300; index++) await bulky(index);
  assert.doesNotMatch(discovery.process.err, /cannot write to the store: not an error/);
});

test(`${RESTORED} tickets with 8 KB contexts are put back after Redis restarts`, async (t) => {
  const redis = await startRedis(t);
  const discovery = await startDiscovery(t, { redis });
  await times(20, async (lane) => {
    const socket = await connect(t, discovery.port);
    for (let index = lane; index < RESTORED; index += 20) {
      socket.heard = '';
      socket.write(httpPost(`${APP}/tickets`, TOKEN, { ...BULKY, ticketId: `t${index}` }));
      await once(socket, 'data');
      assert.match(socket.heard, /^HTTP\/1.1 200/);
    }
  });
  await redis.process.stop('SIGKILL');
  await redis.start();
  await until(async () => Number(await redis.cli('dbsize')) > RESTORED, 120_000);
  await until(() => discovery.ok('GET', `${APP}/tickets/t${RESTORED - 1}`));
  assert.match(
    await discovery.ok('GET', '/metrics'),
    new RegExp(`^fleet_discovery_queued_tickets\\S* ${RESTORED}$`, 'm'),
  );
});
