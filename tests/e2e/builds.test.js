// How a node comes by a game's files.

import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import http from 'node:http';
import { test } from 'node:test';
import { sha256, times } from '../support/fleet.js';
import { archive, controlledNode } from '../support/nodes.js';
import { folder, listen, smallVolume, until } from '../support/processes.js';

const GAME = { run: '#!/bin/sh\necho "in $PWD:" $(find . -type f | sort); exec sleep 1000', 'maps/dün e.txt': 'sand' };
const python = (code) => `python3 -c 'import io, sys, tarfile, zipfile\n${code}' "$0"`;
const tarOf = (...entries) =>
  python(`with tarfile.open(sys.argv[1], "w") as tar:
  for name, kind, link in ${JSON.stringify(entries)}:
    entry = tarfile.TarInfo(name); entry.type = getattr(tarfile, kind); entry.linkname = link; tar.addfile(entry)`);

async function serve(t, build, answer) {
  const bytes = fs.readFileSync(new URL(build.url));
  const requests = [];
  const port = await listen(
    t,
    http.createServer((request, response) =>
      answer(bytes, requests.push(request), response, Number(request.headers.range?.match(/\d+/) ?? 0)),
    ),
  );
  return { requests, build: { ...build, url: `http://user:password@127.0.0.1:${port}/build?signature=secret` } };
}

test('a build', async (t) => {
  const node = await controlledNode(t);

  await t.test('in tar with gzip or zstd, or in zip, runs in a copy', async () => {
    for (const format of [
      {},
      { name: 'build.tar.zst' },
      { name: 'build.zip', pack: 'python3 -m zipfile -c "$0" run maps' },
    ]) {
      const { data } = await node.launch({ build: await archive(t, GAME, format), command: ['./run'] });
      await node.said(data.allocation_id, /^in \S+\/slots\/s\d\/game: .\/maps\/dün e.txt .\/run$/m);
    }
  });

  const build = { ...(await archive(t, GAME)), shared: true };
  const { data } = await node.launch({ build, command: ['sh', '-c', 'touch {data}/save && exec ./run'] });

  await t.test('that is shared runs where it is', async () => {
    await node.said(data.allocation_id, new RegExp(`^in \\S+/builds/${build.sha256}: `, 'm'));
  });

  await t.test('that no revision needs is removed, unless a server runs it', async () => {
    await node.stop(data.allocation_id);
    await node.peer.ask({ type: 'keep_builds', sha256: node.builds() });
    await node.peer.ask({ type: 'keep_builds', sha256: [] });
    await until(() => !node.builds().includes(build.sha256));
    assert.equal(node.builds().length, 3);
  });
});

test('an archive that would write outside its folder, or is damaged, fails the launch and leaves nothing', async (t) => {
  const node = await controlledNode(t);
  const outside = folder(t, { kept: 'as it was' });
  for (const [pack, cause] of [
    [tarOf([`${'../'.repeat(12)}${outside('new')}`, 'REGTYPE', '']), /would land outside the build/],
    [tarOf([outside('new'), 'REGTYPE', '']), /would land outside the build/],
    [tarOf(['door', 'SYMTYPE', outside()], ['door/new', 'REGTYPE', '']), /its entry door\/new/],
    [tarOf(['twin', 'LNKTYPE', outside('kept')]), /would land outside the build/],
    [tarOf(['door', 'SYMTYPE', outside()], ['twin', 'LNKTYPE', 'door/kept']), /its entry twin/],
    [tarOf(['pipe', 'FIFOTYPE', '']), /it is no file, folder or link/],
    [
      python(
        'entry = tarfile.TarInfo("huge"); entry.size = 1 << 40; open(sys.argv[1], "wb").write(entry.tobuf(tarfile.GNU_FORMAT) + bytes(2048))',
      ),
      /over 200 GiB/,
    ],
    [
      'echo "<html>Please sign in</html>" >"$0"',
      /it must be a tar, plain or with gzip, zstd, xz or bzip2, or a zip or a 7z/,
    ],
    ['head -c 200000 /dev/urandom >big; tar -czf - . | head -c 100000 >"$0"', /cannot unpack the build/],
  ]) {
    const id = randomUUID();
    assert.equal((await node.launch({ build: await archive(t, GAME, { pack }) }, id)).error?.code, 'failed', pack);
    const exit = await node.exitOf(id);
    assert.deepEqual([exit.reason, cause.test(exit.detail)], ['launch_failed', true], exit.detail);
  }
  assert.deepEqual([node.builds(), fs.readdirSync(outside()), fs.statSync(outside('kept')).nlink], [[], ['kept'], 1]);
});

test('a download', async (t) => {
  const node = await controlledNode(t, { slots: 8 });

  await t.test(
    'for three launches is made once, and resumed when it breaks, or begun again where it cannot be',
    async () => {
      for (const resumes of [true, false]) {
        const { requests, build } = await serve(
          t,
          await archive(t, { ...GAME, big: randomBytes(300_000) }),
          (bytes, count, response, from) => {
            if (count === 1) return response.writeHead(503).end();
            if (count === 2) {
              return response
                .writeHead(200, { 'Content-Length': bytes.length })
                .write(bytes.subarray(0, 100_000), () => response.socket.end());
            }
            if (!resumes) return response.end(bytes);
            return response
              .writeHead(206, { 'Content-Range': `bytes ${from}-${bytes.length - 1}/${bytes.length}` })
              .end(bytes.subarray(from));
          },
        );
        for (const reply of await times(3, () => node.launch({ build, command: ['./run'] }))) {
          assert.ok(reply.ok, reply.error?.detail);
        }
        assert.deepEqual(
          requests.map((request) => request.headers.range),
          [undefined, undefined, 'bytes=100000-', ...(resumes ? [] : [undefined])],
        );
      }
    },
  );

  await t.test('that was cut off after its last byte is not fetched again', async () => {
    const packed = await archive(t, { ...GAME, big: randomBytes(1000) });
    const { requests, build } = await serve(t, packed, (bytes, count, response) =>
      count === 1 ? response.write(bytes, () => response.socket.end()) : response.writeHead(416).end('past the end'),
    );
    const reply = await node.launch({ build, command: ['./run'] });
    assert.deepEqual([reply.ok, requests.length], [true, 2], reply.error?.detail);
  });

  await t.test('that is refused fails its launch, with the status', async () => {
    const { build } = await serve(t, await archive(t, GAME), (bytes, count, response) => response.writeHead(403).end());
    assert.match((await node.launch({ build })).error.detail, /cannot download the build: the server answered 403/);
  });

  await t.test("leaves its URL's secrets out of the log", () => {
    assert.doesNotMatch(node.process.err, /password|secret/);
  });
});

test('a download names its program and version', async (t) => {
  const node = await controlledNode(t);
  const { requests, build } = await serve(t, await archive(t, GAME), (bytes, count, response) => response.end(bytes));
  await node.launch({ build });
  assert.equal(requests[0].headers['user-agent'], `fleet-fetch/${node.peer.hello.fleet.version}`);
});

test('a download is paced while a server runs, shows its progress, and can be stopped', async (t) => {
  const node = await controlledNode(t, { args: ['--download-mbit', 1] });
  await node.launch();
  const { build } = await serve(t, await archive(t, { big: randomBytes(20_000_000) }), (bytes, count, response) =>
    response.end(bytes),
  );
  const id = randomUUID();
  const launch = node.launch({ build }, id);
  await until(() =>
    node.peer.frames.some((frame) => frame.fleet?.downloads?.[build.sha256] === 'downloading, 0 of 20 MB'),
  );
  await node.peer.ask({ type: 'keep_builds', sha256: [build.sha256] });
  assert.ok((await node.stop(id)).ok);
  assert.deepEqual([(await launch).ok, (await node.exitOf(id)).reason], [false, 'requested']);
  await node.peer.ask({ type: 'keep_builds', sha256: [] });
  await until(() => node.builds().length === 0);
});

test('with under 1 GiB free, a node takes no launch, and says so', async (t) => {
  const { at, prefix } = await smallVolume(t, 500);
  const node = await controlledNode(t, { prefix, stateDir: at() });
  assert.equal(node.peer.hello.unavailable.code, 'disk_space');
  assert.equal(
    (await node.launch({ build: { url: 'file:///build.zip', sha256: sha256('') } })).error.code,
    'node_unavailable',
  );
});

test('under a node that is root, a game runs as game.uid, and can write to its own files but not to the build or its log', async (t) => {
  const node = await controlledNode(t);
  const build = await archive(t, GAME);
  const script = `exec 2>&1; touch save {data}/save && echo "I am $(id -u)"; touch ${node.stateDir}/builds/${build.sha256}/x; echo >>{data}/../log; exec sleep 1000`;
  const { data } = await node.launch({ build, command: ['sh', '-c', script], config: { game: { uid: 65_534 } } });
  await node.said(data.allocation_id, /^I am 65534/m);
  await node.said(data.allocation_id, /builds\S+ Permission denied[^]*log: Permission denied/);
});
