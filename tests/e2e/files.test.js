// Discovery's store of files, on its worst day.

import assert from 'node:assert/strict';
import { randomBytes, randomInt } from 'node:crypto';
import fs from 'node:fs';
import { test } from 'node:test';
import { APP, clientOf, devConfig, sha256, startDiscovery, startRedis, TOKEN } from '../support/fleet.js';
import { blobsIn, fetcherOf, filesOn, gameFolder, MB, push, treeOf } from '../support/folders.js';
import { DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { relay } from '../support/peers.js';
import { certificate, folder, program, reachable, run, seed, sleep, smallVolume, until } from '../support/processes.js';
import { copyStore } from '../support/stores.js';

const isIndex = (blob) => fs.readFileSync(blob, 'latin1').startsWith('{"format"');

async function fleetWith(t, files = {}, options = {}) {
  const discovery = await startDiscovery(t, { config: devConfig({ files }), ...options });
  const { deploy, ...operator } = operate(t, discovery);
  const release = (version, at, ...flags) =>
    deploy({ version, build: { folder: at() }, command: ['./run'], rollout: { trialSeconds: 0 } }, ...flags);
  const blobs = () => blobsIn(discovery.at('store.db.files'));
  const builds = async () => (await discovery.ok('GET', '/v1/files/builds')).builds.map((one) => one.id);
  return { discovery, release, blobs, builds, ...operator };
}

async function runningFleet(t, ...settings) {
  const fleet = await fleetWith(t, ...settings);
  fleet.node = await startNode(t, fleet.discovery);
  assert.equal((await fleet.release('1', gameFolder(t), '--wait')).status, 0);
  const [server] = await fleet.has('1 ready');
  fleet.isAsItWas = async () => assert.equal((await fleet.has('1 ready'))[0].serverId, server.serverId);
  return fleet;
}

for (const [what, harm, cause] of [
  ['has a wrong byte', (blob) => fs.writeSync(fs.openSync(blob, 'r+'), 'wrong', 5000), /is damaged|lack the blob/],
  ['is cut short', (blob) => fs.truncateSync(blob, 10), /is damaged|lack the blob/],
  ['is missing', (blob) => fs.rmSync(blob), /lack the blob/],
]) {
  test(`a pack that ${what} is named, the running revision stays, and the next push mends it`, async (t) => {
    const { discovery, node, blobs, release, has, isAsItWas } = await runningFleet(t);
    const dist = gameFolder(t, 6 * MB);
    const { id } = await push(discovery, dist);
    const [pack] = blobs();
    harm(pack);

    const failed = await operate(t, discovery).deploy({ version: '2', build: { id }, command: ['./run'] }, '--wait');
    assert.match(failed.err, cause);
    assert.ok(failed.err.includes(`${pack.split('/').pop()}`) && /push the build again/.test(failed.err), failed.err);
    await isAsItWas();

    assert.equal((await release('2', dist, '--wait')).status, 0);
    await has('2 ready');
    assert.deepEqual(await filesOn(node, id), treeOf(dist()));
  });
}

test("a push past the app's quota is refused, and what it had sent is removed", async (t) => {
  const { release, blobs, isAsItWas } = await runningFleet(t, { quotaMb: 8 });
  const before = blobs().sort();
  assert.match((await release('2', gameFolder(t, 20 * MB))).err, /would pass their quota of 8 MB: raise files.quotaMb/);
  await isAsItWas();
  await until(() => (assert.deepEqual(blobs().sort(), before), true));
  assert.equal((await release('2', gameFolder(t, 5 * MB))).status, 0);
});

test("a push that would fill Discovery's disk is refused, and leaves 1 GiB for the store", async (t) => {
  const { at, prefix } = await smallVolume(t, 1030);
  const { release, isAsItWas } = await runningFleet(t, {}, { prefix, args: ['--files', at('files')] });
  assert.match((await release('2', gameFolder(t, 20 * MB))).err, /the disk of Discovery's files is full/);
  await isAsItWas();
});

test('a build that does not fit on its node says how much it needs, and leaves nothing there', async (t) => {
  const { at, prefix, run: inside } = await smallVolume(t, 1100);
  const { discovery, release, has } = await fleetWith(t);
  await startNode(t, discovery, { prefix, stateDir: at() });
  await release('1', gameFolder(t), '--wait');
  assert.match(
    (await release('2', gameFolder(t, 30 * MB), '--wait')).err,
    /the build does not fit: it needs 3\d MB more/,
  );
  await has('1 ready');
  await until(async () => (await inside('ls', at('builds'))).out.trim().split('\n').length === 1);
});

test('a folder that changes while it is pushed makes no build', async (t) => {
  const { discovery, builds } = await fleetWith(t);
  const wire = await relay(t, [discovery.port]);
  for (const [name, change] of [
    ['VERSION', (dist) => dist.write('VERSION', '2')],
    ['content/game.pak', (dist) => dist.write('content/game.pak', randomBytes(20 * MB))],
    ['late.txt', (dist) => dist.write('late.txt', '')],
    ['run', (dist) => fs.rmSync(dist('run'))],
  ]) {
    const dist = gameFolder(t, 20 * MB);
    const from = wire.up;
    wire.once(
      () => wire.up > from + MB,
      () => change(dist),
    );
    const done = await clientOf(t, wire.url).ctl('push', dist());
    assert.ok(done.err.includes(`/${name} changed while the folder was being read`), done.err);
  }
  assert.deepEqual(await builds(), []);
});

test('killed at random points', async (t) => {
  const SIZE = 60 * MB;
  const MOST_IN_FLIGHT = 4 * 4.5 * MB; // Four packs.
  const { discovery, put } = await fleetWith(t);
  const wire = await relay(t, [discovery.port]);
  const dist = gameFolder(t, SIZE);

  await t.test('a push goes on where it stopped', async () => {
    for (const most of [randomInt(25 * MB, 30 * MB), randomInt(15 * MB, 20 * MB)]) {
      const [pushing, from] = [clientOf(t, wire.url).startCtl('push', dist()), wire.up];
      wire.once(
        () => wire.up > from + most,
        () => pushing.signal('SIGKILL'),
      );
      assert.equal(await pushing.exit, 'SIGKILL');
    }
    const stored = blobsIn(discovery.at('store.db.files')).filter((blob) => /[0-9a-f]{64}$/.test(blob));
    const kept = stored.reduce((sum, blob) => sum + fs.statSync(blob).size, 0);
    const { sentBytes } = await push(discovery, dist);
    assert.ok(kept > 25 * MB - MOST_IN_FLIGHT && sentBytes < SIZE - kept + MB, `${kept} kept, and ${sentBytes} sent`);
  });

  await t.test('a fetch does too', async () => {
    const { id } = await push(discovery, dist);
    const node = await startNode(t, { url: wire.url });
    const killAt = randomInt(35 * MB, 45 * MB);
    wire.down = 0;
    wire.once(
      () => wire.down > killAt,
      () => process.kill(fetcherOf(node), 'SIGKILL'),
    );
    await put({ build: { id }, command: ['./run'] });

    assert.deepEqual(await filesOn(node, id), treeOf(dist()));
    assert.match(node.process.err, /fleet-fetch was ended by SIGKILL/);
    assert.ok(wire.down < SIZE + MOST_IN_FLIGHT + 5 * MB, `${wire.down} came down`);
  });
});

test('a push outlasts a restart of Discovery', async (t) => {
  const { discovery, builds } = await fleetWith(t);
  const wire = await relay(t, [discovery.port]);
  const pushing = clientOf(t, wire.url).startCtl('push', gameFolder(t, 30 * MB)());
  wire.once(
    () => wire.up > 10 * MB,
    () => discovery.process.signal('SIGKILL'),
  );
  await pushing.said(/trying again for a minute/);
  await discovery.start();
  assert.equal(await pushing.exit, 0, pushing.err);
  assert.deepEqual(await builds(), [pushing.out.trim()]);
});

test('a sweep', async (t) => {
  const { discovery, release, blobs, builds } = await fleetWith(t, { keepUnusedSeconds: 2 });
  const deployed = gameFolder(t);
  await release('1', deployed);
  const [kept, needed] = [await builds(), blobs().sort()];
  for (const blob of needed) seed('chunks', fs.readFileSync(blob));
  const isDownToWhatIsNeeded = () => until(() => (assert.deepEqual(blobs().sort(), needed), true));

  await t.test('removes a build that was never deployed, and keeps that of a revision', async () => {
    await push(discovery, gameFolder(t));
    await isDownToWhatIsNeeded();
    assert.deepEqual(await builds(), kept);
  });

  await t.test('gives up a push that has fallen silent, which begins again if it wakes', async () => {
    const wire = await relay(t, [discovery.port]);
    const pushing = clientOf(t, wire.url).startCtl('push', gameFolder(t, 40 * MB)());
    wire.once(
      () => blobs().length > needed.length,
      () => pushing.signal('SIGSTOP'),
    );
    await until(() => blobs().length > needed.length);
    await isDownToWhatIsNeeded();
    pushing.signal('SIGCONT');
    assert.equal(await pushing.exit, 0, pushing.err);
    await isDownToWhatIsNeeded();
  });

  await t.test("removes nothing while a kept build's index cannot be read", async () => {
    const index = needed.find(isIndex);
    fs.renameSync(index, discovery.at('aside'));
    await push(discovery, gameFolder(t));
    const count = blobs().length;
    await discovery.process.said(/unused files stay for now, since the build \w+ cannot be read/);
    assert.equal(blobs().length, count);
    fs.renameSync(discovery.at('aside'), index);
    await isDownToWhatIsNeeded();
  });

  await t.test('takes nothing of a store that has been lost, so that its backup finds every build', async () => {
    await discovery.process.stop();
    const another = await startDiscovery(t, {
      config: devConfig({ files: { keepUnusedSeconds: 1 } }),
      args: ['--files', discovery.at('store.db.files')],
    });
    await push(another, gameFolder(t));
    await isDownToWhatIsNeeded();
    await discovery.start();
    assert.equal((await push(discovery, deployed)).sentBytes, 0);
  });

  await t.test(
    'of a store that was restored takes nothing for a while, since its original may be in use',
    async (t) => {
      const [backup, plain] = [discovery.at('backup.db'), discovery.at('plain.db')];
      await copyStore(t, discovery.at('store.db'), '--backup', backup);
      await discovery.process.stop();
      fs.copyFileSync(discovery.at('store.db'), plain);
      await discovery.start();
      for (const [file, redis] of [[backup], [plain], [plain, await startRedis(t)]]) {
        const restored = redis?.url ?? `${file}.restored`;
        assert.equal((await copyStore(t, restored, '--restore', file)).status, 0);
        const drill = await startDiscovery(t, {
          redis,
          args: ['--store', restored, '--files', discovery.at('store.db.files')],
          config: devConfig({ files: { keepUnusedSeconds: 10 } }),
        });
        await drill.ok('DELETE', DEPLOYMENT);
        await drill.process.said(/this store is a copy, so it removes no files until/);
      }
      await sleep(12_000);
      assert.deepEqual(blobs().sort(), needed);
    },
  );

  await t.test('removes all of a deployment that has been removed', async () => {
    await discovery.ok('DELETE', DEPLOYMENT);
    await until(() => blobs().length === 0);
    assert.equal(
      (await until(() => discovery.ok('GET', '/v1/files/builds').then((list) => !list.storedBytes && list))).builds
        .length,
      0,
    );
  });
});

test('a build whose index stays lost', async (t) => {
  const { discovery, release, blobs } = await fleetWith(t, { keepUnusedSeconds: 1 });
  await release('1', gameFolder(t));
  fs.rmSync(blobs().find(isIndex));

  await t.test("does not keep others' garbage for ever", async () => {
    await push(discovery, gameFolder(t));
    await until(() => blobs().length === 0);
  });

  await t.test('does not shorten the doubt about the next that is lost', async () => {
    await release('2', gameFolder(t));
    fs.rmSync(blobs().find(isIndex));
    const [packs, from] = [blobs(), discovery.process.err.length];
    await push(discovery, gameFolder(t));
    await until(() => discovery.process.err.slice(from).includes('unused files stay for now'));
    assert.ok(packs.every(fs.existsSync));
  });
});

test('a node that trusts a private CA by SSL_CERT_FILE fetches a folder', async (t) => {
  const { cert, key } = await certificate(t, 'localhost');
  const { port } = await startDiscovery(t, { args: ['--tls-cert', cert, '--tls-key', key], awaitsHealth: false });
  const secure = clientOf(t, `https://localhost:${port}`);
  await startNode(t, secure, { env: { SSL_CERT_FILE: reachable(t, cert) + '/cert.pem' } });
  const file = { build: { folder: gameFolder(t)() }, command: ['./run'] };
  const done = await operate(t, secure).deploy(file, '--wait', '--ca-file', cert);
  assert.equal(done.status, 0, done.err);

  const env = { FLEET_DISCOVERY: secure.url, FLEET_TOKEN: TOKEN, SSL_CERT_FILE: cert };
  assert.match((await run(t, program('fleetctl'), ['nodes'], { env })).out, /n1/, 'and so does fleetctl');
});

test("one app can neither read nor deploy another's build", async (t) => {
  const config = devConfig();
  config.apps.push({ publicId: 'other', tokens: [{ sha256: sha256('theirs'), scopes: ['deploy'] }] });
  const discovery = await startDiscovery(t, { config });
  const { id } = await push(discovery, gameFolder(t));
  const { index } = await discovery.ok('GET', `/v1/files/builds/${id}`);
  await discovery.call('POST', '/v1/files/pushes', { id }, 'theirs');

  assert.equal((await discovery.call('GET', `/v1/files/blobs/${index}`)).status, 200);
  assert.equal((await discovery.call('GET', `/v1/files/blobs/${index}`, undefined, 'theirs')).status, 404);
  const file = { name: 'arena', version: '1', command: ['./run'], build: { id } };
  assert.equal(
    (await discovery.call('PUT', '/v1/apps/other/deployments/arena', file, 'theirs')).body.reason,
    'unknown_build',
  );
});

test('a blob whose bytes are not those of its name is not stored, and no build is made without its blobs', async (t) => {
  const { discovery, blobs, builds } = await fleetWith(t);
  const { pushId, generation } = await discovery.ok('POST', '/v1/files/pushes', { id: sha256('id') });
  const store = (hash, text) => discovery.call('PUT', `/v1/files/pushes/${pushId}/blobs/${hash}`, text);
  assert.equal((await store(sha256('one'), 'other')).body.reason, 'blob_damaged');
  assert.equal((await store('..%2Fescape', 'other')).status, 400);
  assert.deepEqual(blobs(), []);

  const index = JSON.stringify({ format: 1, manifest: [`${generation}-${sha256('absent')}`], packs: [] });
  await store(sha256(index), index);
  const build = { id: sha256('id'), index: `${generation}-${sha256(index)}`, bytes: 1 };
  assert.match((await discovery.call('POST', `/v1/files/pushes/${pushId}/finish`, build)).text, /has not been stored/);
  assert.deepEqual(await builds(), []);
});

test('on Redis, the overview says that pushed builds are out of reach without --files', async (t) => {
  const redis = await startRedis(t);
  await push(await startDiscovery(t, { redis, args: ['--files', folder(t)()] }), gameFolder(t));
  const { attention } = await (await startDiscovery(t, { redis })).ok('GET', `${APP}/overview`);
  assert.ok(attention.some(({ message }) => /No node can fetch a build.*--files/.test(message)));
});

test('on Redis, a push says that it needs --files', async (t) => {
  const discovery = await startDiscovery(t, { redis: await startRedis(t) });
  assert.match(
    (await discovery.ctl('push', gameFolder(t)())).err,
    /nowhere to keep files: with this store it needs --files/,
  );
});
