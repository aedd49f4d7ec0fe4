// Match files into a real S3 server, SeaweedFS, from which curl reads them back.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { test } from 'node:test';
import { CREDENTIALS, ENDPOINT, startBucket } from '../support/bucket.js';
import { APP, sha256, startDiscovery, startMember } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { folder, moveIntoOwnNetwork, until } from '../support/processes.js';
import { replayDeployment } from '../support/replays.js';

moveIntoOwnNetwork();

test('a bucket', async (t) => {
  const read = await startBucket(t);

  await t.test(
    'wrong credentials are named and lose no file; with the right ones each arrives whole, a large one in parts',
    async (t) => {
      const [discovery, root, spool] = [await startDiscovery(t), folder(t), folder(t)];
      const files = {
        'demos/large.dem': randomBytes(12 << 20),
        'demos/é + a&b=%41.dem': randomBytes(1000),
        'demos/empty.dem': Buffer.alloc(0),
      };
      const config = {
        game: { root: root() },
        artifacts: {
          paths: ['demos'],
          spoolDir: spool(),
          url: 's3://replays/season 1/',
          endpoint: ENDPOINT,
          partMb: 5,
        },
      };
      const game = 'env | grep ^AWS_; exec sleep 1000';
      const refused = await startMember(t, discovery, {
        config,
        game,
        env: { ...CREDENTIALS, AWS_SECRET_ACCESS_KEY: 'a-wrong-SECRET' },
      });
      const match = await discovery.allocate();
      for (const [name, bytes] of Object.entries(files)) root.write(name, bytes);
      await discovery.ok('POST', `${APP}/servers/gs-1/recycle`);
      await until(async () => {
        const { artifacts } = await discovery.ok('GET', `${APP}/servers/gs-1`);
        return (
          artifacts.filter(({ error }) => /403 SignatureDoesNotMatch: check AWS_ACCESS_KEY_ID/.test(error)).length === 3
        );
      });
      assert.deepEqual(
        (await discovery.ended(match)).files.map((file) => file.uploaded),
        [false, false, false],
      );
      await refused.stop();

      const agent = await startMember(t, discovery, { config, game, env: CREDENTIALS });
      const uploaded = await until(
        () => discovery.ended(match).then((now) => now.files.every((file) => file.uploaded) && now.files),
        90_000,
      );
      for (const { name, url } of uploaded) {
        assert.equal(url, `s3://replays/season 1/gs-1/${match.allocationId}/${name}`);
        const { hash, etag } = await read(url.slice('s3://'.length));
        assert.deepEqual([hash, etag.endsWith('-3')], [sha256(files[name]), name.includes('large')], name);
      }
      assert.doesNotMatch([refused, agent].map(({ out, err }) => out + err).join(), /SECRET\b|the-key/);
    },
  );

  await t.test('a deployment is told to name its keys as secrets, and then uploads with them', async (t) => {
    const discovery = await startDiscovery(t);
    await startNode(t, discovery, { args: ['--secrets-dir', folder(t, CREDENTIALS)()] });
    const { deploy } = operate(t, discovery);
    const game = replayDeployment(t, { url: 's3://replays/deployed' });
    game.file.config.artifacts.endpoint = ENDPOINT;
    assert.match((await deploy(game.file, '--wait')).err, /AWS_SECRET_ACCESS_KEY in the deployment's secrets/);

    const done = await deploy({ ...game.file, secrets: Object.keys(CREDENTIALS) }, '--wait');
    assert.equal(done.status, 0, done.err);
    const match = await discovery.allocate({ waitMs: 30_000 });
    await game.hasRecorded(match).then(() => game.end(match));
    const { url } = await until(async () => (await discovery.ended(match)).files.find((file) => file.uploaded));
    assert.equal((await read(url.slice('s3://'.length))).hash, sha256(`${match.allocationId}\n`));
  });
});
