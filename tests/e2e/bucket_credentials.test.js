// Where a bucket's keys come from, and how they are renewed. buckets.test.js checks signatures against a real server.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import http from 'node:http';
import { describe, test } from 'node:test';
import { IDLE_GAME, spawnAgent } from '../support/fleet.js';
import { defer, folder, listen, until } from '../support/processes.js';

const EXPIRED = '<Error><Code>ExpiredToken</Code><Message>The provided token has expired.</Message></Error>';
const UNSET = {
  AWS_ACCESS_KEY_ID: '',
  AWS_SECRET_ACCESS_KEY: '',
  AWS_SESSION_TOKEN: '',
  AWS_PROFILE: '',
  AWS_SHARED_CREDENTIALS_FILE: '',
  AWS_CONFIG_FILE: '',
};

const keysNamed = (name, profile = 'default') =>
  `[${profile}]\r\naws_access_key_id = ${name}\r\naws_secret_access_key=SECRET\r\naws_session_token = ${name}-TOKEN\r\n`;

// A credential_process that prints the keys "key-1", "key-2" and so on.
function processIn(at, expiration) {
  const printed = { Version: 1, AccessKeyId: 'key-%s', SecretAccessKey: 'SECRET', SessionToken: 'key-%s-TOKEN' };
  at.write(
    'get keys',
    `#!/bin/sh
    echo run >>"$1"
    count=$(wc -l <"$1")
    printf '${JSON.stringify({ ...printed, Expiration: expiration })}' $count $count`,
    0o755,
  );
  at.write('.aws/config', `[default]\ncredential_process = "${at('get keys')}" '${at('the runs')}'\n`);
}

// An agent whose game has left `files`, with a home of its own. The bucket answers as S3 does to `expired` keys.
async function startUploading(t, at, { files = { 'a.dem': 'a' }, expired = [], env, game = IDLE_GAME, recycle } = {}) {
  const taken = [];
  const server = http.createServer((request, response) =>
    request.resume().on('end', () => {
      const key = request.headers.authorization.match(/Credential=([^/]+)/)[1];
      if (expired.includes(key)) return response.writeHead(400).end(EXPIRED);
      taken.push({ key, token: request.headers['x-amz-security-token'], name: request.url.split('/').at(-1) });
      return response.writeHead(200, { ETag: '"1"' }).end('<Result><UploadId>1</UploadId></Result>');
    }),
  );
  for (const [name, content] of Object.entries(files)) at.write(`root/${name}`, content);
  const endpoint = `http://127.0.0.1:${await listen(t, server)}`;
  const artifacts = { paths: ['*'], url: 's3://replays', endpoint, partMb: 5, spoolDir: at('spool') };
  const config = { game: { root: at('root') }, artifacts, recycle };
  const agent = spawnAgent(t, { game, config, env: { ...UNSET, HOME: at(), ...env } });
  defer(t, async () => {
    await agent.stop('SIGKILL'); // It would spend ten seconds on what it cannot upload.
    assert.doesNotMatch(agent.out + agent.err, /SECRET\b|-TOKEN/);
  });
  const keysUsed = async (count) => {
    await until(() => agent.ended || taken.length >= count);
    assert.ok(!agent.ended, agent.err);
    return taken.map(({ key }) => key);
  };
  return { agent, taken, keysUsed };
}

const fromNow = (minutes) => new Date(Date.now() + minutes * 60_000).toISOString();

describe("a bucket's credentials", { concurrency: 3 }, () => {
  test('in variables are said to have expired', async (t) => {
    const env = { AWS_ACCESS_KEY_ID: 'old', AWS_SECRET_ACCESS_KEY: 'SECRET', AWS_SESSION_TOKEN: 'old-TOKEN' };
    const { agent } = await startUploading(t, folder(t), { expired: ['old'], env });
    const [line] = await agent.said(/cannot upload.*/);
    assert.match(line, /400 ExpiredToken: the credentials have expired; .*credentials file or a credential_process/);
  });

  test('in a file are read again after they have expired', async (t) => {
    const at = folder(t, { '.aws/credentials': keysNamed('old') });
    const { agent, taken, keysUsed } = await startUploading(t, at, { expired: ['old'] });
    const [line] = await agent.said(/cannot upload.*|needs AWS.*/);
    assert.match(line, /the credentials have expired; write new ones to .*\.aws\/credentials/);
    at.write('.aws/credentials', keysNamed('new'));
    await keysUsed(1);
    assert.deepEqual(taken, [{ key: 'new', token: 'new-TOKEN', name: 'a.dem' }]);
  });

  test('are those of AWS_PROFILE, from a file that is never uploaded', async (t) => {
    const at = folder(t);
    const text = `# aws_access_key_id = none\n${keysNamed('first')}${keysNamed('ours', 'games')}${keysNamed('last', 'x')}`;
    const env = { AWS_PROFILE: 'games', AWS_SHARED_CREDENTIALS_FILE: at('root/keys') };
    const { agent, taken, keysUsed } = await startUploading(t, at, { files: { keys: text, 'a.dem': 'a' }, env });
    await keysUsed(1);
    await agent.started(1);
    assert.deepEqual([taken[0].key, fs.readdirSync(at('root'))], ['ours', ['keys']]);
  });

  test('in a folder that a recycle would wipe are refused', async (t) => {
    const at = folder(t);
    const { agent } = await startUploading(t, at, {
      files: { 'saves/keys': keysNamed('ours') },
      env: { AWS_SHARED_CREDENTIALS_FILE: at('root/saves/keys') },
      recycle: { policy: 'reset-paths', paths: ['saves'] },
    });
    assert.equal(await agent.exit, 2);
    assert.match(agent.err, /would wipe .*saves\/keys, and the agent needs that/);
  });

  test('that are nowhere are asked for at the start', async (t) => {
    const { agent } = await startUploading(t, folder(t));
    assert.equal(await agent.exit, 2);
    assert.match(agent.err, /needs AWS_ACCESS_KEY_ID .* credential_process for the profile "default"/);
  });

  test('from a process are kept while they last', async (t) => {
    const at = folder(t);
    processIn(at, fromNow(-2 * 60).replace('Z', '-03:00'));
    const { keysUsed } = await startUploading(t, at, { files: { 'a.dem': 'a', 'b.dem': 'b' } });
    assert.deepEqual(await keysUsed(2), ['key-1', 'key-1']);
  });

  test('from a process are renewed before they expire, also between the parts of a file', async (t) => {
    const at = folder(t);
    processIn(at, fromNow(4));
    const { keysUsed } = await startUploading(t, at, { files: { 'large.dem': Buffer.alloc(6 << 20) } });
    assert.deepEqual(await keysUsed(4), ['key-1', 'key-2', 'key-3', 'key-4']);
  });

  test('from a process are renewed once the bucket says that they have expired', async (t) => {
    const at = folder(t);
    processIn(at);
    assert.deepEqual(await (await startUploading(t, at, { expired: ['key-1'] })).keysUsed(1), ['key-2']);
  });

  for (const [fault, command, message] of [
    ['fails', 'sh -c "echo SECRET; echo SECRET >&2; exit 3"', /credential_process failed: it exited with status 3/],
    ['is missing', '/no/such/program', /credential_process failed: .*\/no\/such\/program/],
    ['prints no JSON', 'echo SECRET', /credential_process failed: it did not print JSON/],
    [
      'prints old keys',
      `echo '{"Version":1,"AccessKeyId":"a","SecretAccessKey":"SECRET","Expiration":"2020-01-01T00:00:00Z"}'`,
      /credentials that expired at 2020-01-01T00:00:00Z/,
    ],
  ]) {
    test(`from a process that ${fault} are tried again, and the file is kept`, async (t) => {
      const at = folder(t, { '.aws/config': `[profile default]\ncredential_process = ${command}` });
      const { agent, keysUsed } = await startUploading(t, at);
      assert.match((await agent.said(/cannot upload.*|needs AWS.*/))[0], message);
      processIn(at);
      assert.deepEqual(await keysUsed(1), ['key-1']);
    });
  }

  test('from a slow process arrive though the game exits meanwhile', async (t) => {
    const at = folder(t);
    processIn(at);
    const script = `touch ${at('asked')}; until [ -e ${at('go')} ]; do sleep 0.05; done; '${at('get keys')}' ${at('runs')}`;
    at.write('.aws/config', `[default]\ncredential_process = sh ${at.write('slow', script)}`);
    const { agent } = await startUploading(t, at, { game: `until [ -e ${at('asked')} ]; do sleep 0.05; done` });
    await agent.said(/the game exited|needs AWS/);
    at.write('go', '');
    await agent.said(/uploaded a.dem|cannot upload|needs AWS/);
    assert.match(agent.err, /uploaded a.dem/);
    assert.doesNotMatch(agent.err, /left processes behind|cannot upload/);
  });
});
