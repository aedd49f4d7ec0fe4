// --backup and --restore, and who can read a store's files.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { describe, test } from 'node:test';
import { APP, capacities, startDiscovery, startMember, startRedis, times } from '../support/fleet.js';
import { DEPLOYMENT, operate } from '../support/nodes.js';
import { folder, program, run, smallVolume, sqliteFrom, until } from '../support/processes.js';
import { copyStore, playBulkyMatches, runDiscovery } from '../support/stores.js';

const KINDS = ['sqlite', 'redis'];
const eventsAfter = (cursor) => `${APP}/events?follow=false&after=${cursor}`;
const modeOf = (file) => fs.statSync(file).mode & 0o777;

async function emptyStore(t, kind) {
  const redis = kind === 'redis' ? await startRedis(t) : undefined;
  const location = redis?.url ?? folder(t)('store.db');
  const serve = (args = [], more = {}) => startDiscovery(t, { redis, args: ['--store', location, ...args], ...more });
  return { redis, location, serve };
}

async function assertCopies(t, store, ...flags) {
  const done = await copyStore(t, store, ...flags);
  assert.equal(done.status, 0, done.err);
}

async function assertRefuses(t, message, store, ...flags) {
  const refused = await copyStore(t, store, ...flags);
  assert.match(refused.err, message);
  assert.ok([1, 2].includes(refused.status), `it ended with ${refused.status}`);
}

// A backup of a store that has only a ticket.
async function smallBackup(t) {
  const [store, file] = [await emptyStore(t, 'sqlite'), folder(t)('backup.db')];
  await (await store.serve()).ticket({ ticketId: 'from-the-backup', sessionSize: 2 });
  await assertCopies(t, store.location, '--backup', file);
  return file;
}

// Matches follow one another until stop() is called.
function playSteadily(discovery, agent) {
  const steady = { played: [], isStopped: false };
  const playing = (async () => {
    await agent.ok('POST', '/ready');
    while (!steady.isStopped) {
      const context = { roster: [`player-${steady.played.length % 3}`] };
      const match = await discovery.allocate({ waitMs: 5000, context });
      await agent.ok('POST', `/v1/sessions/${match.allocationId}/ended`, { result: { winner: 'é' } });
      steady.played.push(await discovery.ended(match));
    }
  })();
  steady.stop = () => Object.assign(steady, { isStopped: true }) && playing;
  return steady;
}

// Their ids, oldest first.
async function listed(discovery, query, cursor) {
  const page = await discovery.ok('GET', `${APP}/matches?limit=200&${query}${cursor ? `&cursor=${cursor}` : ''}`);
  const older = page.next ? await listed(discovery, query, page.next) : [];
  return [...older, ...page.matches.map((match) => match.allocationId).reverse()];
}

describe('backups', { concurrency: 3 }, () => {
  for (const from of KINDS) {
    test(`a backup of ${from} under steady matches`, async (t) => {
      const [source, file] = [await emptyStore(t, from), folder(t)('backup.db')];
      const discovery = await source.serve();
      await discovery.configure(capacities(9));
      await operate(t, discovery).put({ scale: { ready: 0 }, env: { MODE: 'ranked' } });
      await operate(t, discovery).put({ scale: { ready: 0 }, version: '2' });
      await startMember(t, discovery, { id: 'long' });
      const long = await discovery.allocate({ idempotencyKey: 'long' });
      const steady = playSteadily(discovery, await startMember(t, discovery));
      await until(() => steady.played.length >= 60);
      const [before, deployment] = [[...steady.played], await discovery.ok('GET', DEPLOYMENT)];
      await assertCopies(t, source.location, '--backup', file);
      const count = steady.played.length;
      await until(() => steady.played.length > count + 2);
      await steady.stop();
      const events = await discovery.events();

      await t.test('is one file that only its owner reads', () => {
        assert.deepEqual([modeOf(file), fs.readdirSync(path.dirname(file))], [0o600, ['backup.db']]);
      });

      await t.test('restores whole into each store', async () => {
        await times(KINDS.length, async (index) => {
          const target = await emptyStore(t, KINDS[index]);
          await assertCopies(t, target.location, '--restore', file);
          const restored = await target.serve();
          assert.deepEqual((await restored.ok('GET', '/api/fleets/dev')).agentConfig, capacities(9));
          assert.deepEqual(await restored.ok('GET', DEPLOYMENT), deployment);
          assert.deepEqual(await restored.allocate({ idempotencyKey: 'long' }), { ...long, replayed: true });

          const kept = await restored.events();
          assert.deepEqual(kept, events.slice(0, kept.length));
          assert.deepEqual(await restored.ok('GET', eventsAfter(kept[9].cursor)), kept.slice(10));
          for (const match of before) assert.deepEqual(await restored.ended(match), match);
          const idsOf = (type) => kept.filter((event) => event.type === type).map((event) => event.data.allocationId);
          const [started, ended] = [idsOf('match.started'), idsOf('match.ended')];
          assert.deepEqual(await listed(restored, ''), started);
          assert.deepEqual(
            await listed(restored, 'outcome=running'),
            started.filter((id) => !ended.includes(id)),
          );
          const [first, second] = await listed(restored, 'player=player-0');
          assert.deepEqual([first, second], [before[0].allocationId, before[3].allocationId]);
        });
      });
    });

    test(`a history that ${from} has trimmed expires the same cursor once restored, and is trimmed on`, async (t) => {
      const [source, file] = [await emptyStore(t, from), folder(t)('backup.db')];
      const discovery = await source.serve(['--history-mb', 1]);
      const agent = await startMember(t, discovery);
      const [{ cursor }] = await discovery.events();
      const played = await playBulkyMatches(discovery, agent, 70);
      const statusAt = async (instance) => (await instance.call('GET', eventsAfter(cursor))).status;
      await until(async () => (await statusAt(discovery)) === 410);
      await assertCopies(t, source.location, '--backup', file);

      const target = await emptyStore(
        t,
        KINDS.find((kind) => kind !== from),
      );
      await assertCopies(t, target.location, '--restore', file);
      const restored = await target.serve(['--history-mb', 1]);
      assert.equal(await statusAt(restored), 410);
      await playBulkyMatches(restored, await startMember(t, restored, { id: 'later' }), 30);
      await until(async () => (await restored.call('GET', `${APP}/matches/${played[30].allocationId}`)).status === 404);
      assert.equal((await restored.ended(played.at(-1))).outcome, 'completed');
    });

    test(`a restore replaces nothing in a ${from} store that is in use or not empty`, async (t) => {
      const [target, file] = [await emptyStore(t, from), await smallBackup(t)];
      const discovery = await target.serve();
      await discovery.ticket({ ticketId: 'own', sessionSize: 2 });
      await assertRefuses(t, /has it open|is using it/, target.location, '--restore', file);
      await discovery.process.stop();
      await assertRefuses(t, /it is not empty/, target.location, '--restore', file);
      await discovery.start();
      await discovery.ok('GET', `${APP}/tickets/own`);
      assert.equal((await discovery.call('GET', `${APP}/tickets/from-the-backup`)).status, 404);
    });

    test(`a ${from} store that was started once, and has nothing, counts as empty`, async (t) => {
      const [target, file] = [await emptyStore(t, from), await smallBackup(t)];
      const discovery = await target.serve();
      await discovery.process.stop();
      await assertCopies(t, target.location, '--restore', file);
      await discovery.start();
      await discovery.ok('GET', `${APP}/tickets/from-the-backup`);
    });

    test(`a file that is no backup is refused, and the ${from} store is not touched`, async (t) => {
      const [target, at] = [await emptyStore(t, from), folder(t)];
      const whole = fs.readFileSync(await smallBackup(t));
      const later = 'CREATE TABLE records (x); PRAGMA application_id = 1181512772; PRAGMA user_version = 2';
      for (const [file, message] of [
        [at('missing.db'), /No such file/],
        [at.write('empty.db', ''), /it is empty/],
        [at.write('notes.txt', 'Not a database, but long enough to look like one. '.repeat(9)), /not a database/],
        [at.write('cut.db', whole.subarray(0, whole.length - 8192)), /malformed|damaged/],
        [at.write('spoilt.db', Buffer.from(whole).fill(0xff, 4096, 8192)), /damaged/],
        [await sqliteFrom(t, 'CREATE TABLE theirs (x)'), /some other program's/],
        [await sqliteFrom(t, later), /later version/],
        ['', /needs the name of a file/],
      ]) {
        await assertRefuses(t, message, target.location, '--restore', file);
      }
      assert.ok(target.redis ? Number(await target.redis.cli('dbsize')) === 1 : !fs.existsSync(target.location));
    });

    test(`a ${from} store that is not there gives no backup`, async (t) => {
      const at = folder(t);
      const location = from === 'redis' ? (await startRedis(t, { isKnown: false })).url : at('store.db');
      await assertRefuses(t, /holds no store|No such file/, location, '--backup', at('backup.db'));
      assert.deepEqual(fs.readdirSync(at()), []);
    });
  }

  test('a backup replaces no file', async (t) => {
    const [store, taken] = [await smallBackup(t), folder(t).write('taken', 'mine')];
    await assertRefuses(t, /taken exists/, store, '--backup', taken);
    await assertRefuses(t, /exists/, store, '--backup', store);
    assert.equal(fs.readFileSync(taken, 'utf8'), 'mine');
  });

  test("a store that root has restored is its folder's owner's", async (t) => {
    const at = folder(t);
    fs.chownSync(at(), 65532, 65532);
    await assertCopies(t, at('store.db'), '--restore', await smallBackup(t));
    assert.deepEqual([fs.readdirSync(at()), fs.statSync(at('store.db')).uid], [['store.db'], 65532]);
  });

  test("and keeps the owner of an empty one, in a folder of root's", async (t) => {
    const store = folder(t).write('store.db', '');
    fs.chownSync(store, 65532, 65532);
    await assertCopies(t, store, '--restore', await smallBackup(t));
    assert.equal(fs.statSync(store).uid, 65532);
  });

  test('a backup that does not fit on its disk leaves no file', async (t) => {
    const [store, volume] = [await smallBackup(t), await smallVolume(t, 1)];
    const filler = `INSERT INTO records VALUES (NULL, 'filler/dev/1', hex(zeroblob(1000000)), NULL)`;
    await run(t, 'sqlite3', [store, filler]);
    const refused = await volume.run(program('fleet-discovery'), '--store', store, '--backup', volume.at('backup.db'));
    assert.deepEqual([refused.status, /disk is full/.test(refused.err)], [1, true], refused.err);
    assert.equal((await volume.run('ls', '-A', volume.at())).out, '');
  });

  test('a restore into Redis that was cut short is not served from, and can be run again', async (t) => {
    const [target, file] = [await emptyStore(t, 'redis'), await smallBackup(t)];
    await target.redis.cli('hset', 'fleet:store', 'epoch', 'restoring');
    await target.redis.cli('set', 'fleet:r:ticket/dev/half', '1 {}');
    const discovery = await target.serve([], { awaitsHealth: false });
    await discovery.process.said(/a restore into it has not finished/);
    await discovery.process.stop();

    await assertCopies(t, target.location, '--restore', file);
    await discovery.start();
    await until(() => discovery.ok('GET', `${APP}/tickets/from-the-backup`));
    assert.equal(Number(await target.redis.cli('exists', 'fleet:r:ticket/dev/half')), 0);
  });

  test('a backup whose records do not fit in Redis is refused before anything is written', async (t) => {
    const [source, target] = [await emptyStore(t, 'sqlite'), await emptyStore(t, 'redis')];
    const [original, file] = [await source.serve(), folder(t)('backup.db')];
    const bulky = { sessionSize: 2, filters: { version: 'none' }, context: { filler: 'x'.repeat(8000) } };
    await times(200, () => original.ticket(bulky));
    await assertCopies(t, source.location, '--backup', file);
    await target.redis.cli('config', 'set', 'maxmemory', '2mb');
    await assertRefuses(t, /over half of its maxmemory/, target.location, '--restore', file);
    await assertCopies(t, target.location, '--restore', await smallBackup(t));
  });

  test('a Redis at its maxmemory can be backed up', async (t) => {
    const [source, file] = [await emptyStore(t, 'redis'), folder(t)('backup.db')];
    await (await source.serve()).ticket({ ticketId: 'kept', sessionSize: 2 });
    await source.redis.cli('config', 'set', 'maxmemory', '100kb');
    await assertCopies(t, source.location, '--backup', file);
    assert.match((await run(t, 'sqlite3', [file, 'SELECT key FROM records'])).out, /ticket\/dev\/kept/);
  });

  test('the write-ahead log of a store that was moved away is not deleted, by a restore or by a start', async (t) => {
    const [store, file] = [await emptyStore(t, 'sqlite'), await smallBackup(t)];
    const discovery = await store.serve();
    await discovery.ticket({ ticketId: 'newest', sessionSize: 2 });
    await discovery.process.stop('SIGKILL');
    fs.renameSync(store.location, `${store.location}.old`);
    await assertRefuses(t, /-wal has the newest data/, store.location, '--restore', file);
    await assertRefuses(t, /-wal has the newest data/, store.location);

    fs.renameSync(`${store.location}.old`, store.location);
    await discovery.start();
    await discovery.ok('GET', `${APP}/tickets/newest`);
  });

  test('a store that is moved under an instance takes no write until it is back', async (t) => {
    const store = await emptyStore(t, 'sqlite');
    const discovery = await store.serve();
    fs.renameSync(store.location, `${store.location}.old`);
    assert.equal((await discovery.call('POST', `${APP}/tickets`, { sessionSize: 2 })).status, 503);
    assert.equal((await discovery.call('GET', '/health')).status, 503);
    await discovery.process.said(/has been moved or deleted/);

    fs.renameSync(`${store.location}.old`, store.location);
    await until(() => discovery.ticket({ sessionSize: 2 }));
  });

  test('a plain copy of a store in use, which holds nothing, is not restored', async (t) => {
    const [store, at] = [await emptyStore(t, 'sqlite'), folder(t)];
    await (await store.serve()).ticket({ sessionSize: 2 });
    fs.copyFileSync(store.location, at('copy.db'));
    await assertRefuses(t, /it holds nothing/, at('store.db'), '--restore', at('copy.db'));
  });

  test("Redis's address without its scheme is not taken for a file's name", async (t) => {
    await assertRefuses(t, /write redis:\/\/127.0.0.1:6379/, '127.0.0.1:6379', '--restore', await smallBackup(t));
  });

  test('a restore makes no store on a Redis that may lose it, without the flag', async (t) => {
    const redis = await startRedis(t, { isKnown: false });
    const refused = await runDiscovery(t, ['--store', redis.url, '--restore', await smallBackup(t)]);
    assert.deepEqual([refused.status, /--redis-may-lose-data/.test(refused.err)], [2, true]);
  });

  test('a new SQLite store and the files beside it are for their owner alone', async (t) => {
    const discovery = await startDiscovery(t, { prefix: ['sh', '-c', 'umask 0 && exec "$@"', 'sh'] });
    await discovery.ticket({ sessionSize: 2 });
    assert.deepEqual(
      fs.readdirSync(discovery.at()).map((name) => modeOf(discovery.at(name))),
      [0o600, 0o600, 0o600],
    );
  });

  test('so are those of a store that others could read', async (t) => {
    const discovery = await startDiscovery(t);
    await discovery.process.stop('SIGKILL');
    const files = fs.readdirSync(discovery.at()).map((name) => discovery.at(name));
    for (const file of files) fs.chmodSync(file, 0o644);
    await discovery.start();
    assert.deepEqual(files.map(modeOf), [0o600, 0o600, 0o600]);
  });
});
