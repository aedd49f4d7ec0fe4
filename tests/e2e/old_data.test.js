// A store, or an instance's copy of it, that comes back as it was some time ago.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { APP, capacities, startDiscovery, startMember, startRedis } from '../support/fleet.js';
import { DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { relay } from '../support/peers.js';
import { folder, run, until } from '../support/processes.js';
import { copyStore, removeStore } from '../support/stores.js';

const CLAIM = 'attempt/dev/allocation:k';
const isOpen = (record) => record.includes('"confirmed":false');
const isConfirmed = (record) => record.includes('"confirmed":true');
const claimIn = (redis) => () => redis.cli('get', `fleet:r:${CLAIM}`);
const claimInFile = (t, file) => async () =>
  (await run(t, 'sqlite3', ['-readonly', file, `SELECT value FROM records WHERE key = '${CLAIM}'`])).out;

// Allocates with the key "k", and runs `save` between the claim and its confirmation.
async function allocateAround(discovery, agent, readClaim, save) {
  agent.signal('SIGSTOP');
  const match = until(() => discovery.allocate({ idempotencyKey: 'k' }));
  await until(async () => isOpen(await readClaim()));
  await save();
  agent.signal('SIGCONT');
  return match;
}

// What ten minutes do. An instance that starts afterwards knows of no erasure.
async function ageErasures(redis) {
  const script = `for _, key in ipairs(redis.call('KEYS', 'fleet:r:*')) do
    if string.match(redis.call('GET', key) or '', '^%d+ $') then redis.call('DEL', key) end end`;
  await redis.cli('eval', script, 0);
}

async function removeDeployment(discovery) {
  await discovery.ok('DELETE', DEPLOYMENT);
  await until(async () => (await discovery.call('GET', DEPLOYMENT)).status === 404);
}

describe('old data', { concurrency: 4 }, () => {
  test("an open claim in Redis's snapshot is confirmed and not given up on, though no instance is left", async (t) => {
    const redis = await startRedis(t);
    const discovery = await startDiscovery(t, { redis });
    const agent = await startMember(t, discovery);
    const match = await allocateAround(discovery, agent, claimIn(redis), () => redis.cli('save'));
    await Promise.all([discovery.process.stop('SIGKILL'), redis.process.stop('SIGKILL')]);
    await redis.start();
    assert.ok(isOpen(await claimIn(redis)()));

    await discovery.start();
    await until(async () => isConfirmed(await claimIn(redis)()));
    assert.deepEqual(await discovery.allocate({ idempotencyKey: 'k' }), { ...match, replayed: true });
    assert.equal((await agent.sessions())[0].allocationId, match.allocationId);
  });

  test('so is one in a backup of SQLite', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startMember(t, discovery);
    const [store, backup] = [discovery.at('store.db'), folder(t)('backup.db')];
    const backUp = () => copyStore(t, store, '--backup', backup);
    const match = await allocateAround(discovery, agent, claimInFile(t, store), backUp);
    await discovery.process.stop('SIGKILL');
    assert.ok(isOpen(await claimInFile(t, backup)()));
    removeStore(store);
    assert.equal((await copyStore(t, store, '--restore', backup)).status, 0);

    await discovery.start();
    await until(async () => isConfirmed(await claimInFile(t, store)()));
    assert.equal((await agent.sessions())[0].allocationId, match.allocationId);
  });

  test("so is one in sqlite3's own copy, which is put in the store's place by hand", async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startMember(t, discovery);
    const [store, copy] = [discovery.at('store.db'), folder(t)('copy.db')];
    await allocateAround(discovery, agent, claimInFile(t, store), () => run(t, 'sqlite3', [store, `.backup ${copy}`]));
    await discovery.process.stop('SIGKILL');
    removeStore(store);
    fs.copyFileSync(copy, store);
    assert.ok(isOpen(await claimInFile(t, copy)()));

    await discovery.start();
    await until(async () => isConfirmed(await claimInFile(t, store)()));
  });

  test('a snapshot brings back no deployment, drain or ticket that an instance knows to have gone', async (t) => {
    const redis = await startRedis(t);
    const discovery = await startDiscovery(t, { redis });
    await startNode(t, discovery);
    await operate(t, discovery).put({ scale: { ready: 0 } });
    await discovery.ok('POST', `${APP}/nodes/n1/drain`);
    await discovery.ticket({ ticketId: 'cancelled', sessionSize: 2 });
    await discovery.ticket({ ticketId: 'queued', sessionSize: 4 });
    await redis.cli('save');
    await removeDeployment(discovery);
    await discovery.ok('DELETE', `${APP}/nodes/n1/drain`);
    await discovery.ok('DELETE', `${APP}/tickets/cancelled`);
    await ageErasures(redis);
    await discovery.process.stop().then(discovery.start);

    await redis.process.stop('SIGKILL');
    await redis.start();
    for (const instance of [await startDiscovery(t, { redis }), discovery]) {
      await until(() => instance.ok('GET', `${APP}/tickets/queued`));
      assert.equal((await instance.call('GET', DEPLOYMENT)).status, 404);
      assert.equal((await instance.call('GET', `${APP}/tickets/cancelled`)).status, 404);
      assert.equal((await instance.ok('GET', `${APP}/nodes`)).nodes[0].draining, false);
    }
  });

  test('a match whose end the snapshot lacks is lost, and does not run for ever', async (t) => {
    const redis = await startRedis(t);
    const discovery = await startDiscovery(t, { redis });
    const agent = await startMember(t, discovery, { config: capacities(8, 2) });
    await agent.ok('POST', '/ready');
    const [over, running] = [await discovery.allocate(), await discovery.allocate()];
    await until(async () => (await discovery.matches()).length === 2);
    await redis.cli('save');
    await agent.ok('POST', `/v1/sessions/${over.allocationId}/ended`);
    await discovery.ended(over);
    await discovery.allocate();
    await redis.process.stop('SIGKILL');
    await redis.start();

    assert.equal((await discovery.ended(over)).outcome, 'lost');
    assert.equal((await discovery.ok('GET', `${APP}/matches/${running.allocationId}`)).outcome, 'running');
  });

  test('an instance that was cut off does not put back what was removed meanwhile', async (t) => {
    const redis = await startRedis(t);
    const link = await relay(t, [redis.port]);
    const cutOff = await startDiscovery(t, { redis: { ...redis, url: link.url.replace('http', 'redis') } });
    await operate(t, cutOff).put({ scale: { ready: 0 } });
    link.setSilent(true);
    link.cut();
    const other = await startDiscovery(t, { redis });
    await removeDeployment(other);
    await other.process.stop();
    await ageErasures(redis);
    await redis.cli('save');
    await redis.process.stop('SIGKILL');
    await redis.start();

    link.setSilent(false);
    await until(cutOff.state);
    assert.equal((await cutOff.call('GET', DEPLOYMENT)).status, 404);
  });

  test('instances that began on an empty Redis erase nothing when its own data is found again', async (t) => {
    const redis = await startRedis(t);
    const discovery = await startDiscovery(t, { redis });
    await operate(t, discovery).put({ scale: { ready: 0 } });
    await discovery.process.stop();
    await redis.cli('save');
    await redis.cli('eval', 'for _, key in ipairs(redis.call("KEYS", "*")) do redis.call("DEL", key) end', 0);
    await discovery.start();
    assert.equal((await discovery.call('GET', DEPLOYMENT)).status, 404);

    await redis.process.stop('SIGKILL');
    await redis.start();
    await until(() => discovery.ok('GET', DEPLOYMENT));
  });
});
