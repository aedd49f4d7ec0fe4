// Spooling and uploading what a match leaves behind.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import http from 'node:http';
import { test } from 'node:test';
import { createHash, randomBytes } from 'node:crypto';
import {
  APP,
  IDLE_GAME,
  sha256,
  spawnAgent,
  startAgent,
  startDiscovery,
  startMember,
  TOKEN,
} from '../support/fleet.js';
import { defer, folder, listen, program, SANITIZED, start, statusOf, until } from '../support/processes.js';

const SERVER = `${APP}/servers/gs-1`;

// `verdict` gives each whole upload its status.
async function startReceiver(t, verdict = () => 200) {
  const taken = { uploads: [], bytes: 0, verdict };
  const port = await listen(
    t,
    http.createServer((request, response) => {
      const hash = createHash('sha256');
      request
        .on('error', () => {})
        .on('data', (piece) => [hash.update(piece), (taken.bytes += piece.length)])
        .on('end', () => {
          const upload = {
            name: decodeURIComponent(request.headers['fleet-file-name']),
            headers: request.headers,
            url: request.url,
            sha256: hash.digest('hex'),
          };
          taken.uploads.push(Object.assign(upload, { status: taken.verdict(upload) }));
          response.writeHead(upload.status).end();
        });
    }),
  );
  return Object.assign(taken, { url: `http://127.0.0.1:${port}/in?key=url-secret` });
}

const configFor = (at, url, more = {}) => ({
  game: { root: at('root') },
  artifacts: { paths: ['demos/*.dem', '**/*.log', 'dumps'], url, spoolDir: at('spool'), ...more },
});
const spooled = (at) => fs.readdirSync(at('spool')).filter((name) => name.endsWith('.data'));

test("a match's files, at a recycle that wipes them", async (t) => {
  const [discovery, receiver] = [await startDiscovery(t), await startReceiver(t)];
  const at = folder(t, { 'root/demos/from-a-crash.dem': 'old', 'outside/secret.log': 'secret' });
  const config = { ...configFor(at, receiver.url), recycle: { policy: 'reset-paths', paths: ['demos'] } };
  const agent = await startMember(t, discovery, {
    config,
    env: { FLEET_ARTIFACTS_AUTHORIZATION: 'Bearer upload-secret' },
  });
  const { allocationId } = await discovery.allocate();
  const names = ['demos/ż\r\nX: y.dem', 'demos/a.dem', 'dumps/deep/core', 'top.log', 'a/b/c.log'];
  for (const name of [...names, 'demos/other.txt']) at.write(`root/${name}`, name);
  fs.utimesSync(at('root', names[0]), 1, 1);
  fs.symlinkSync(at('outside/secret.log'), at('root/link.log'));
  fs.symlinkSync(at('outside'), at('root/dumps/link'));
  await discovery.ok('POST', `${SERVER}/recycle`);

  await until(() => receiver.uploads.length === 6 && fs.readdirSync(at('spool')).length === 0);
  const [first, ...rest] = receiver.uploads;

  await t.test('go after those that a crash left, which name no match', () => {
    assert.deepEqual([first.name, first.headers['fleet-allocation-id']], ['demos/from-a-crash.dem', undefined]);
  });

  await t.test('are those that match a pattern, and no symlink', () => {
    assert.deepEqual(rest.map((one) => one.name).sort(), [...names].sort());
  });

  await t.test('are sent oldest first', () => {
    assert.deepEqual(
      rest.map((one) => one.name).filter((name) => name.endsWith('.dem')),
      names.slice(0, 2),
    );
  });

  await t.test('arrive whole, with their origin and the credentials', () => {
    for (const { name, url, headers, sha256: hash } of rest) {
      assert.deepEqual(
        [url, headers.authorization, headers['fleet-server-id'], headers['fleet-allocation-id'], hash],
        ['/in?key=url-secret', 'Bearer upload-secret', 'gs-1', allocationId, sha256(name)],
      );
    }
  });

  await t.test('leave what a symlink points to', () => {
    assert.ok(at.has('outside/secret.log'));
  });

  await t.test('leave no secret in the log', () => {
    assert.doesNotMatch(agent.err, /-secret/);
  });
});

test('a spool with a file that got a 422', async (t) => {
  const [discovery, receiver] = [
    await startDiscovery(t),
    await startReceiver(t, ({ name }) => (name === 'bad.log' ? 422 : 204)),
  ];
  const at = folder(t, { 'root/bad.log': Buffer.alloc(1_100_000), 'root/good.log': '' });
  const wrap = () =>
    startAgent(t, { discovery, game: IDLE_GAME, config: configFor(at, receiver.url, { maxSpoolMb: 1 }) });
  const first = await wrap();

  await t.test('keeps that file, and sends the next', async () => {
    await until(() => receiver.uploads.length === 2 && spooled(at).length === 1);
  });

  await t.test('is refused to a second agent', async () => {
    assert.match(
      (await spawnAgent(t, { config: configFor(at, receiver.url) }).said(/another agent uses.*/))[0],
      /spool/,
    );
  });

  await first.stop();

  await wrap();

  let artifact;
  await t.test('reads unhealthy when it is full, and lists the file as rejected', async () => {
    await until(async () => /spool/.test((await discovery.sees('gs-1', 'draining/unhealthy')).detail));
    artifact = await until(async () => (await discovery.ok('GET', SERVER)).artifacts[0]);
    assert.deepEqual(
      [artifact.name, artifact.state, artifact.size, receiver.uploads.length],
      ['bad.log', 'rejected', 1_100_000, 2],
    );
  });

  await t.test('is healthy again when an operator deletes the file', async () => {
    await discovery.ok('DELETE', `${SERVER}/artifacts/${artifact.id}`);
    await discovery.sees('gs-1', 'ready');
  });
});

test('a spool on disk', async (t) => {
  const receiver = await startReceiver(t);
  const description =
    '{"format":1,"name":"demos%2Fa.dem","server_id":"old","allocation_id":"a1","spooled_at":1790000000000,"rejected":false}\n';
  const at = folder(t, {
    'spool/1790000000000000.json': description,
    'spool/1790000000000000.data': 'demo',
    'spool/1790000000000001.json': description,
    'spool/1790000000000001.data.part': 'half',
    'spool/1790000000000002.data': 'no description',
    'spool/notes.txt': 'not ours',
  });

  await t.test('of format 1 is sent whole, and its half-done moves are cleared', async () => {
    const agent = await startAgent(t, { config: configFor(at, receiver.url) });
    await until(() => fs.readdirSync(at('spool')).join() === 'notes.txt');
    assert.deepEqual(
      receiver.uploads.map(({ name, headers }) => [name, headers['fleet-allocation-id']]),
      [
        ['demos/a.dem', 'a1'],
        ['1790000000000002.data', undefined],
      ],
    );
    await agent.stop();
  });

  await t.test('of a later format is refused, and left as it is', async () => {
    at.write('spool/1790000000000003.data', '');
    at.write('spool/1790000000000003.json', { format: 2 });
    const refusing = spawnAgent(t, { config: configFor(at, receiver.url) });
    assert.deepEqual([await refusing.exit, /later version/.test(refusing.err), spooled(at).length], [2, true, 1]);
  });
});

test("a container stop sends the last match's files, also to a spool on another file system", async (t) => {
  const receiver = await startReceiver(t);
  const at = folder(t, { 'root/keep': '' });
  const spoolDir = fs.mkdtempSync('/dev/shm/fleet-test-');
  defer(t, () => fs.rmSync(spoolDir, { recursive: true }));
  assert.notEqual(fs.statSync(spoolDir).dev, fs.statSync(at()).dev);
  const agent = await startAgent(t, {
    game: 'trap "printf last > last.log; exit" TERM; echo up; while :; do sleep 0.02; done',
    config: configFor(at, receiver.url, { spoolDir }),
  });
  await agent.said(/^up/m);
  assert.equal(await agent.stop(), 0);
  assert.deepEqual([receiver.uploads.map((one) => one.sha256), at.has('root/last.log')], [[sha256('last')], false]);
});

test('limitMbit holds while a match runs, and only then', async (t) => {
  const receiver = await startReceiver(t, () => 500);
  const at = folder(t, { 'root/big.log': Buffer.alloc(20_000_000) });
  const agent = await startAgent(t, { game: IDLE_GAME, config: configFor(at, receiver.url, { limitMbit: 1 }) });
  await agent.said(/trying again in 2 s/);
  await agent.ok('POST', '/allocate');
  const [since, before] = [Date.now(), receiver.bytes];
  await until(() => receiver.bytes > before + 200_000);
  assert.ok(receiver.bytes - before <= 131_072 + 125 * (Date.now() - since));
  receiver.verdict = () => 200;
  await agent.ok('POST', `/v1/sessions/${(await agent.sessions())[0].allocationId}/ended`);
  await until(() => spooled(at).length === 0);
});

test('300 MB arrive whole through a target that fails twice and an agent that is killed midway, in little memory', async (t) => {
  const discovery = await startDiscovery(t);
  const receiver = await startReceiver(t, () => (receiver.uploads.length < 2 ? 503 : 200));
  const at = folder(t, { 'root/keep': '' });
  const wrap = () => startMember(t, discovery, { config: configFor(at, receiver.url) });
  const agent = await wrap();
  const idle = statusOf(agent.pid, 'VmHWM');
  const [piece, hash] = [randomBytes(1_000_003), createHash('sha256')];
  for (let count = 0; count < 300; count += 1) [fs.appendFileSync(at('root/huge.log'), piece), hash.update(piece)];
  await discovery.ok('POST', `${SERVER}/recycle`);

  await until(() => receiver.uploads.length === 2, 120_000);
  await until(() => receiver.bytes > 620_000_000);
  const peak = statusOf(agent.pid, 'VmHWM');
  await agent.stop('SIGKILL');
  assert.equal(receiver.uploads.length, 2);
  t.diagnostic(`memory grew by ${peak - idle} KiB`);
  // A sanitizer keeps freed memory on purpose.
  assert.ok(SANITIZED || peak - idle < 4000);

  await wrap();
  await until(() => spooled(at).length === 0, 120_000);
  assert.equal(receiver.uploads[2].sha256, hash.digest('hex'));
});

test("the agent's own files are never taken, whatever the patterns say", async (t) => {
  const [discovery, receiver] = [await startDiscovery(t), await startReceiver(t)];
  const at = folder(t, { 'root/token.txt': TOKEN, 'root/score.txt': '' });
  at.write('root/fleet.json', configFor(at, receiver.url, { paths: ['*.txt', '*.json'] }));
  const args = ['--config', at('root/fleet.json'), '--token-file', at('root/token.txt')];
  const agent = await startAgent(t, { discovery, game: IDLE_GAME, args });
  await agent.stop();
  assert.deepEqual(
    [receiver.uploads.map((one) => one.name), fs.readdirSync(at('root'))],
    [['score.txt'], ['fleet.json', 'token.txt']],
  );
});

test('a folder that the agent may not read', async (t) => {
  const [discovery, receiver] = [await startDiscovery(t), await startReceiver(t)];
  const at = folder(t, { 'root/lost+found/a.dmp': '', 'root/saves/crash.dmp': '', 'spool/.keep': '' });
  for (const name of ['root', 'root/saves', 'spool']) fs.chownSync(at(name), 65534, 65534);
  fs.chmodSync(at('root/lost+found'), 0o700);
  fs.copyFileSync(program('fleet-agent'), at('fleet-agent'));
  at.write('fleet.json', {
    ...configFor(at, receiver.url, { paths: ['**/*.dmp'] }),
    recycle: { policy: 'reset-paths', paths: ['saves'] },
  });
  const agent = start(
    t,
    at('fleet-agent'),
    [
      '--discovery',
      discovery.url,
      '--server-id',
      'gs-1',
      '--sdk-port',
      0,
      '--config',
      at('fleet.json'),
      '--',
      ...IDLE_GAME,
    ],
    { uid: 65534, gid: 65534, env: { FLEET_TOKEN: TOKEN } },
  );

  await t.test('holds up neither the server nor other files', async () => {
    await discovery.sees('gs-1', 'ready');
    await until(() => receiver.uploads.length === 1);
  });

  await t.test('makes the server unhealthy if a wipe would reach it', async () => {
    fs.mkdirSync(at('root/saves/theirs'), 0o700);
    await discovery.ok('POST', `${SERVER}/recycle`);
    assert.match((await discovery.sees('gs-1', 'draining/unhealthy')).detail, /saves\/theirs: Permission denied/);
  });

  await t.test('is warned of once', () => {
    assert.equal(agent.err.match(/passing over lost\+found/g).length, 1);
  });
});

test('no one file holds up the rest: a 413 sets it aside, and any other answer sends it to the back', async (t) => {
  const discovery = await startDiscovery(t);
  const receiver = await startReceiver(t, ({ name }) => parseInt(name, 10));
  const at = folder(t, { 'root/413.log': '', 'root/400.log': '', 'root/500.log': '' });
  const agent = await startMember(t, discovery, { config: configFor(at, receiver.url) });
  at.write('root/200.log', '');
  await discovery.ok('POST', `${SERVER}/recycle`);
  await until(() => spooled(at).length === 3 && receiver.uploads.some((one) => one.status === 200));
  receiver.verdict = () => 200;
  await until(() => spooled(at).length === 1);
  assert.deepEqual(
    (await discovery.ok('GET', SERVER)).artifacts.filter((one) => one.state === 'rejected').map((one) => one.name),
    ['413.log'],
  );
  assert.match(agent.err, /keeping and skipping 413\.log/);
});
