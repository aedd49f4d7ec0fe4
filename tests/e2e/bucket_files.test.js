// Builds in a real S3 server, behind two instances of Discovery.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes, randomInt } from 'node:crypto';
import fs from 'node:fs';
import { test } from 'node:test';
import { CREDENTIALS, ENDPOINT, startBucket } from '../support/bucket.js';
import { APP, clientOf, devConfig, sha256, startDiscovery, startRedis } from '../support/fleet.js';
import { fetcherOf, filesOn, gameFolder, insertInto, MB, push, RUN, treeOf } from '../support/folders.js';
import { archive, operate, startNode } from '../support/nodes.js';
import { relay } from '../support/peers.js';
import { defer, folder, moveIntoOwnNetwork, sleep, until } from '../support/processes.js';
import { logOf, play, startTroubled } from '../support/troubled.js';

moveIntoOwnNetwork();

const ENV = { ...CREDENTIALS, AWS_ENDPOINT_URL: ENDPOINT };
const RELEASES = Number(process.env.TEST_RELEASES ?? 16);

test('a bucket', async (t) => {
  const [{ curl }, redis] = await Promise.all([startBucket(t), startRedis(t)]);
  const startInstance = (files, prefix, env = ENV) =>
    startDiscovery(t, { redis, config: devConfig({ files }), args: ['--files', `s3://replays/${prefix}`], env });
  const objects = async (prefix) =>
    [...(await curl(`replays?list-type=2&prefix=${prefix}`)).out.matchAll(/<Key>(.*?)</g)].map((one) => one[1]);

  await t.test("keeps a match's log for every instance, and lets the oldest go", async (t) => {
    const redis = await startRedis(t);
    const options = {
      redis,
      config: devConfig({ files: { evidenceMb: 1 } }),
      args: ['--files', 's3://replays/logs'],
      env: ENV,
    };
    const [first, second] = [await startDiscovery(t, options), await startDiscovery(t, options)];
    await startTroubled(t, first);
    const match = await play(first, { lines: 1500, width: 1000, crash: true });
    assert.equal((await logOf(second, match)).length, 1502);
    await sleep(1100); // A bucket's times are in whole seconds.
    // An upload that was slow and tried again may be stored late, so the log is not sure to be the oldest at once.
    let files = 0;
    await until(async () => {
      for (const last = files + 40; files < last; ++files) {
        await first.ok('PUT', `/v1/files/evidence/gs-2/${files}/log/0`, 'a line');
      }
      await sleep(1100);
      return (await second.call('GET', `${APP}/matches/${match.allocationId}/log`)).status === 404;
    });
  });

  await t.test('takes and gives the bytes itself, and only those that were signed for', async (t) => {
    const discovery = await startDiscovery(t, { args: ['--files', 's3://replays/direct'], env: ENV });
    const wire = await relay(t, [discovery.port]);
    const node = await startNode(t, { url: wire.url });
    const dist = gameFolder(t, 20 * MB);
    const { id } = await push(clientOf(t, wire.url), dist);
    await operate(t, discovery).put({ build: { id }, command: ['./run'] });
    assert.deepEqual(await filesOn(node, id), treeOf(dist()));
    assert.ok(wire.up + wire.down < MB / 5, `${wire.up} went up through Discovery, and ${wire.down} down`);

    const { pushId } = await discovery.ok('POST', '/v1/files/pushes', { id });
    const { upload } = await discovery.ok('POST', `/v1/files/pushes/${pushId}/blobs`, {
      sha256: sha256('small'),
      size: 5,
    });
    const { host, 'content-length': length, ...headers } = upload.headers;
    assert.equal((await fetch(upload.url, { method: 'PUT', headers, body: 'much larger' })).status, 403);
    assert.doesNotMatch(JSON.stringify(upload) + discovery.process.err + node.process.err, /SECRET/);
  });

  await t.test('is listed past its first page', async (t) => {
    const discovery = await startDiscovery(t, { args: ['--files', 's3://replays/pages'], env: ENV });
    const dist = gameFolder(t);
    await push(discovery, dist);
    const storedBytes = async () => (await discovery.ok('GET', '/v1/files/builds')).storedBytes;
    const [before, [key]] = [await storedBytes(), await objects('pages')];
    const others = `replays/${key.replace(/[^/]+$/, '')}0-[1-1100]`;
    assert.equal((await curl(others, '-X', 'PUT', '--data-binary', 'x')).status, 0);
    assert.equal((await push(discovery, dist)).sentBytes, 0);
    assert.equal(await storedBytes(), before + 1100);
  });

  await t.test('that refuses Discovery says so', async (t) => {
    const env = { ...ENV, AWS_SECRET_ACCESS_KEY: 'wrong' };
    const discovery = await startDiscovery(t, { args: ['--files', 's3://replays/refused'], env });
    assert.match(
      (await discovery.ctl('push', gameFolder(t)())).err,
      /bucket answered 403 SignatureDoesNotMatch: check/,
    );
  });

  await t.test('holds an archive, which a node fetches with its own keys', async (t) => {
    const packed = await archive(t, { run: RUN });
    assert.equal((await curl('replays/ci/arena%201.tar.gz', '-T', new URL(packed.url).pathname)).status, 0);
    const discovery = await startDiscovery(t);
    const keys = Object.entries(CREDENTIALS).map(([name, value]) => `${name.toLowerCase()} = ${value}`);
    const file = folder(t).write('credentials', ['[default]', ...keys].join('\n'), 0o600);
    await startNode(t, discovery, { env: { AWS_ENDPOINT_URL: ENDPOINT, AWS_SHARED_CREDENTIALS_FILE: file } });
    const build = { url: 's3://replays/ci/arena 1.tar.gz', sha256: packed.sha256 };
    const done = await operate(t, discovery).deploy({ build, command: ['./run'] }, '--wait');
    assert.equal(done.status, 0, done.err);

    const missing = { url: 's3://replays/ci/arena 2.tar.gz', sha256: sha256('another') };
    const refused = await operate(t, discovery).deploy({ version: '2', build: missing, command: ['./run'] }, '--wait');
    assert.match(refused.err, /cannot download the build: the server answered 404 NoSuchKey/);
  });

  await t.test(
    'loses no chunk of a kept revision, while pushes, fetches and instances die, and sweeps run',
    async (t) => {
      const instances = [];
      for (const _ of [1, 2]) instances.push(await startInstance({ keepUnusedSeconds: 2 }, 'busy'));
      const any = () => instances[randomInt(2)];
      const node = await startNode(t, instances[0]);
      const dist = gameFolder(t, 12 * MB);
      const released = [];
      const fileOf = (name, version, build) => ({
        name,
        version,
        build,
        command: ['./run'],
        rollout: { trialSeconds: 0 },
      });

      // Every other fetch of the node's, a moment after it has begun.
      const seen = new Set();
      const killer = setInterval(() => {
        const fetcher = fetcherOf(node);
        if (fetcher && !seen.has(fetcher) && seen.add(fetcher).size % 2) spawn('kill', ['-KILL', fetcher]);
      }, 50);
      defer(t, () => clearInterval(killer));

      for (let version = 1; version <= RELEASES; ++version) {
        // Enough is replaced that old packs become garbage, and enough stays that new builds borrow from them.
        const pak = fs.readFileSync(dist('content/game.pak'));
        randomBytes(4 * MB).copy(pak, randomInt(8 * MB));
        dist.write('content/game.pak', pak);
        insertInto(dist('content/game.pak'), randomInt(8 * MB), randomBytes(randomInt(1, 1000)));

        const doomed = any().startCtl('push', dist());
        await sleep(randomInt(400));
        await doomed.stop('SIGKILL');
        await sleep(randomInt(3) * 1200); // Sometimes long enough for it to be given up.

        const deploying = operate(t, any()).deploy(fileOf('arena', `${version}`, { folder: dist() }));
        await sleep(randomInt(400));
        const victim = any();
        if (version % 4 === 0) await victim.process.stop('SIGKILL').then(() => victim.start());
        let done = await deploying;
        // Only an instance's death, or a wait of more than keepUnusedSeconds in the push or after it, may fail it.
        while (done.status !== 0) {
          assert.match(done.err, /(cannot reach|lost) Discovery|store is unavailable|(unused|silent) for too long/);
          done = await operate(t, any()).deploy(fileOf('arena', `${version}`, { folder: dist() }));
        }
        const [{ id }] = (await until(() => any().ok('GET', '/v1/files/builds'))).builds;
        released.push({ id, tree: treeOf(dist()) });
      }

      await until(async () => (await any().ok('GET', '/v1/files/builds')).builds.length <= 10);
      const { revisions } = await operate(t, any()).status();
      assert.equal(revisions.length, 10);
      // Each on a node that has nothing else to take chunks from.
      clearInterval(killer);
      assert.match(node.process.err, /fleet-fetch was ended by SIGKILL/);
      await node.process.stop();
      for (const { version } of revisions) {
        const { id, tree } = released[version - 1];
        const fresh = await startNode(t, any(), { id: `fresh-${version}`, args: ['--location', `place-${version}`] });
        const file = { ...fileOf(`check-${version}`, '1', { id }), locations: { [`place-${version}`]: {} } };
        assert.equal((await operate(t, any()).deploy(file)).status, 0);
        assert.deepEqual(await filesOn(fresh, id), tree);
        await fresh.process.stop();
      }
      const sweeps =
        instances
          .map((one) => one.process.err)
          .join('')
          .match(/removed \d+ bytes/g) ?? [];
      assert.ok(sweeps.length > 0);

      // And the bucket comes to hold nothing else.
      await until(async () => {
        const needed = new Set();
        for (const { index } of (await any().ok('GET', '/v1/files/builds')).builds) {
          const key = (await objects('busy')).find((name) => name.endsWith(index));
          const { manifest, packs } = JSON.parse((await curl(`replays/${key}`)).out);
          for (const name of [index, ...manifest, ...packs]) needed.add(name);
        }
        assert.deepEqual((await objects('busy')).map((key) => key.split('/').pop()).sort(), [...needed].sort());
        return true;
      });
    },
  );
});
