// What a node keeps on its disk, and what it does when that is short.

import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import http from 'node:http';
import { describe, test } from 'node:test';
import { archive, controlledNode, WITHOUT_OVERLAYS } from '../support/nodes.js';
import { listen, sleep, smallVolume, until } from '../support/processes.js';

const MIB = 1 << 20;
const KEPT_FREE_MIB = 1024 + 64;
const UP = ['sh', '-c', 'echo up; exec sleep 1000'];

// Its disk can spare 20 MiB, and its servers get whole copies. The volume takes memory only for what is written.
async function crampedNode(t) {
  const volume = await smallVolume(t, KEPT_FREE_MIB + 20);
  const node = await controlledNode(t, { prefix: [...volume.prefix, ...WITHOUT_OVERLAYS], stateDir: volume.at() });
  const seen = (path) => `/proc/${node.process.pid}/root${node.stateDir}/${path}`;
  node.list = (path) => (fs.existsSync(seen(path)) ? fs.readdirSync(seen(path)) : []);
  node.shell = async (script) => {
    const done = await volume.run('sh', '-c', `cd "$0" && ${script}`, volume.at());
    assert.equal(done.status, 0, done.err);
  };
  node.shrink = (mib) => node.shell(`mount -o remount,size=${mib}m "$0"`);
  node.play = async (recipe) => {
    const reply = await node.launch({ command: UP, ...recipe });
    assert.ok(reply.ok, reply.error?.detail);
    const { allocation_id: id, slot_id: slot } = reply.data;
    await until(() => /^up/m.test(fs.readFileSync(seen(`launches/${id}.${slot}/log`), 'utf8')));
    return id;
  };
  return node;
}

// Small as an archive.
const buildOf = (t, mib) => archive(t, { zeros: Buffer.alloc(mib * MIB), name: randomUUID() });
const want = (node, ...builds) => node.peer.ask({ type: 'keep_builds', sha256: builds.map((one) => one.sha256) });

describe("a node's disk", { concurrency: 3 }, () => {
  for (const [what, make] of [
    ['download', (t) => archive(t, { noise: randomBytes(90 * MIB) }, { name: 'build.tar' })],
    ['unpacked build', (t) => archive(t, { a: Buffer.alloc(15 * MIB), b: Buffer.alloc(15 * MIB) })],
  ]) {
    test(`one ${what} that does not fit fails by itself, costs no other build its place, and leaves nothing`, async (t) => {
      const node = await crampedNode(t);
      const [small, large] = [await buildOf(t, 1), await make(t)];
      await want(node, small, large);
      await node.stop(await node.play({ build: small }));

      const refused = await node.launch({ build: large });
      assert.match(refused.error?.detail ?? 'it started', /the build does not fit: it needs \d+ MB more/);
      assert.deepEqual(node.list('builds'), [small.sha256]);
      await node.play({ build: small });
      assert.ok(node.peer.frames.every((frame) => !frame.unavailable));
    });
  }

  test('of three copies that are asked for at once, the one that does not fit is never begun', async (t) => {
    const node = await crampedNode(t);
    const build = await buildOf(t, 6);
    const replies = await Promise.all([1, 2, 3].map(() => node.launch({ build })));
    assert.deepEqual(
      replies.map((reply) => reply.ok),
      [true, true, false],
    );
    assert.match(replies[2].error.detail, /the server's copy of the build does not fit/);
    assert.deepEqual(node.list('slots/s3'), []);
  });

  test('a build that is fetched ahead takes the place of no other, and is given up if it does not fit', async (t) => {
    const node = await crampedNode(t);
    const [idle, ahead] = [await buildOf(t, 12), await buildOf(t, 12)];
    await node.stop(await node.play({ build: { ...idle, shared: true } }));
    await node.peer.ask({ type: 'keep_builds', sha256: [idle.sha256, ahead.sha256], fetch: [ahead] });
    await node.process.said(/is not fetched: the build does not fit/);
    assert.deepEqual(node.list('builds'), [idle.sha256]);
  });

  test('a fetch ahead of need gives its room to a launch', async (t) => {
    const node = await crampedNode(t);
    const stalls = http.createServer((request, response) => response.writeHead(200).write(randomBytes(17 * MIB)));
    const ahead = { url: `http://127.0.0.1:${await listen(t, stalls)}/`, sha256: 'a'.repeat(64) };
    await node.peer.ask({ type: 'keep_builds', sha256: [ahead.sha256], fetch: [ahead] });
    await until(() =>
      node.peer.frames.some((frame) => frame.fleet?.downloads?.[ahead.sha256] === 'downloading, 17 MB'),
    );
    await node.play({ build: { ...(await buildOf(t, 8)), shared: true } });
  });

  test('an idle build gives way to a new one, and one that runs does not', async (t) => {
    const node = await crampedNode(t);
    const [runs, idle, next] = await Promise.all([8, 8, 8].map((mib) => buildOf(t, mib)));
    await want(node, runs, idle, next);
    await node.play({ build: { ...runs, shared: true } });
    await node.stop(await node.play({ build: { ...idle, shared: true } }));
    await node.play({ build: { ...next, shared: true } });
    assert.deepEqual(node.list('builds').sort(), [runs.sha256, next.sha256].sort());
  });

  test('under 1 GiB, core dumps go with no launch to ask for it, and the log and the build stay', async (t) => {
    const node = await crampedNode(t);
    const build = await buildOf(t, 1);
    await want(node, build);
    const dumps = 'head -c 50M /dev/zero | tee core >{data}/core; echo up; exec sleep 1000';
    const id = await node.play({ build, command: ['sh', '-c', dumps] });
    await node.stop(id);
    await until(() => node.list('slots/s1/game').length === 0 && node.list(`launches/${id}.s1/data`).length === 0);
    assert.deepEqual([node.list('builds'), node.list(`launches/${id}.s1`).includes('log')], [[build.sha256], true]);
    await node.play({ build });
  });

  for (const place of ['copy', '{data}', 'relative game.root']) {
    test(`under 1 GiB, match files that a killed agent has left in its ${place} stay`, async (t) => {
      const node = await crampedNode(t);
      const id = await node.play({
        ...(place === 'copy' && { build: await buildOf(t, 1) }),
        command: ['sh', '-c', 'mkdir demos; touch core demos/junk demos/final.dem; echo up; exec sleep 1000'],
        config: { artifacts: { paths: ['demos/*.dem'] }, ...(place.endsWith('root') && { game: { root: '.' } }) },
      });
      process.kill(node.agents()[0].pid, 'SIGKILL');
      await node.exitOf(id);
      await node.shrink(500);
      await node.process.said(/keeping \S+: it holds match files that were never spooled, such as demos\/final.dem/);
      await until(() => node.list('builds').length === 0);
      const root = place === 'copy' ? 'slots/s1/game' : `launches/${id}.s1/data`;
      assert.deepEqual([node.list(root), node.list(`${root}/demos`)], [['demos'], ['final.dem']]);
    });
  }

  test('under 1 GiB, saves that are mounted on {data} stay', async (t) => {
    const node = await crampedNode(t);
    const id = await node.play({});
    await node.shell(`mkdir saves && touch saves/world && mount --bind saves launches/${id}.s1/data`);
    await node.stop(id);
    await node.shrink(500);
    await until(() => node.list(`launches/${id}.s1`).join() === 'data');
    assert.deepEqual(node.list('saves'), ['world']);
  });

  test('a copy is judged by the disk that the slots are on', async (t) => {
    const node = await crampedNode(t);
    await node.shell('mount -t tmpfs -o size=2000m large slots');
    await node.play({ build: await buildOf(t, 12) });
  });

  test('a build that does not fit the disk that the builds are on fails, and does not wait', async (t) => {
    const node = await crampedNode(t);
    await node.shell(`mount -t tmpfs -o size=${KEPT_FREE_MIB + 2}m small builds`);
    const refused = await node.launch({ build: await buildOf(t, 6) });
    assert.match(refused.error?.detail ?? 'it started', /the build does not fit/);
  });

  test('the copies of a build that is given up go with it, and the spool stays', async (t) => {
    const node = await controlledNode(t);
    const build = await buildOf(t, 1);
    await want(node, build);
    const { data } = await node.launch({
      build,
      command: ['sh', '-c', 'touch final.dem; echo up; exec sleep 1000'],
      config: { artifacts: { paths: ['*.dem'] } },
    });
    await node.said(data.allocation_id, /^up/m);
    await node.stop(data.allocation_id);
    await want(node);
    await until(() => node.builds().length === 0 && fs.readdirSync(`${node.stateDir}/slots/s1`).join() === 'spool');
    assert.equal(fs.readdirSync(`${node.stateDir}/slots/s1/spool/arena`).length, 2);
  });

  test('a controller that comes back knowing no build has none removed', async (t) => {
    const node = await controlledNode(t);
    const build = await buildOf(t, 1);
    await want(node, build);
    await node.stop((await node.launch({ build })).data.allocation_id);
    node.peer.socket.close();
    await node.connect();
    await want(node);
    await sleep(1000); // Longer than a removal takes to begin.
    assert.deepEqual(node.builds(), [build.sha256]);
  });
});
