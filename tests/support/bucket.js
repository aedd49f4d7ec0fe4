// A real S3 server, SeaweedFS. Use it only after moveIntoOwnNetwork().

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { sha256 } from './fleet.js';
import { defer, folder, ROOT, run, start, until } from './processes.js';

export const ENDPOINT = 'http://127.0.0.1:8333';
export const CREDENTIALS = { AWS_ACCESS_KEY_ID: 'the-key', AWS_SECRET_ACCESS_KEY: 'the/SECRET+key' };

// It has the bucket `replays`. What it gives reads an object back, and has `curl` for any other request.
export async function startBucket(t) {
  const identity = {
    name: 'studio',
    credentials: [{ accessKey: 'the-key', secretKey: CREDENTIALS.AWS_SECRET_ACCESS_KEY }],
    actions: ['Admin'],
  };
  const at = folder(t, { 's3.json': { identities: [identity] } });
  // Its parts talk over sockets with fixed names in /tmp, so two at once would share volumes. It gets a /tmp of its own.
  const inOwnTmp = 'exec 3<"$0" && mount --bind "$PWD" /tmp && cd /tmp && exec /proc/self/fd/3 "$@"';
  const flags = [
    ...['-dir=/tmp', '-ip=127.0.0.1', '-s3', '-s3.config=/tmp/s3.json', '-master.volumeSizeLimitMB=64'],
    ...['-volume.max=40', '-volume.preStopSeconds=0', '-volume.minFreeSpace=0'],
  ];
  const weed = `${ROOT}/.deps/seaweedfs/bin/weed`;
  const server = start(t, 'unshare', ['--mount', 'sh', '-c', inOwnTmp, weed, 'server', ...flags], { cwd: at() });
  defer(t, () => server.stop('SIGKILL')); // It would spend 10 to 20 s on data that nobody wants.
  const curl = (path, ...more) =>
    run(t, 'curl', [
      ...['-sf', '--max-time', 60],
      '--aws-sigv4',
      'aws:amz:us-east-1:s3',
      '--user',
      Object.values(CREDENTIALS).join(':'),
      '-H',
      'x-amz-content-sha256: UNSIGNED-PAYLOAD',
      ...more,
      `${ENDPOINT}/${path}`,
    ]);
  await until(async () => (await curl('replays', '-X', 'PUT')).status === 0, 120_000);
  const read = async (key) => {
    const { status, out } = await curl(key.split('/').map(encodeURIComponent).join('/'), '-D', '-', '-o', at('object'));
    assert.equal(status, 0, `${key}: ${out}`);
    return { hash: sha256(fs.readFileSync(at('object'))), etag: out.match(/etag: "(.*)"/i)[1] };
  };
  return Object.assign(read, { curl });
}
