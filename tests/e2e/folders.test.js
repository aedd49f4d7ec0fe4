// A folder, from `fleetctl deploy` to its servers.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { test } from 'node:test';
import { APP, startDiscovery, TOKEN } from '../support/fleet.js';
import { filesOn, gameFolder, insertInto, MB, push, RUN, treeOf } from '../support/folders.js';
import { archive, deploymentFile, operate, startNode } from '../support/nodes.js';
import { relay } from '../support/peers.js';
import { folder, program, run, sleep, until } from '../support/processes.js';

const QUICKLY = { rollout: { trialSeconds: 0 } };

async function logOf(discovery, { serverId }) {
  return (await discovery.ok('GET', `${APP}/servers/${serverId}/logs`)).map((one) => one.line).join('\n');
}

test('a folder', async (t) => {
  const discovery = await startDiscovery(t);
  const wire = await relay(t, [discovery.port]);
  const node = await startNode(t, { url: wire.url });
  const { has } = operate(t, discovery);
  const dist = gameFolder(t, 12 * MB, { 'maps/dün e.txt': 'sand', 'maps/same.txt': 'sand', 'empty.txt': '' });
  fs.mkdirSync(dist('saves'));
  fs.symlinkSync('maps/same.txt', dist('default-map'));
  const beside = folder(t);
  fs.symlinkSync(dist(), beside('dist'));
  const deploy = (version, ...flags) => {
    const file = deploymentFile({ version, build: { folder: './dist' }, command: ['./run'], ...QUICKLY });
    return discovery.ctl('deploy', beside.write('arena.json', file), ...flags);
  };
  const builds = async () => (await discovery.ok('GET', '/v1/files/builds')).builds;

  await t.test('is not pushed by a dry run', async () => {
    assert.match((await deploy('1', '--dry-run')).out, /would get revision 1/);
    assert.deepEqual(await builds(), []);
  });

  await t.test('is found from its file, arrives whole, and runs though it had no execute bits', async () => {
    const done = await deploy('1', '--wait');
    assert.equal(done.status, 0, done.err);
    const [server] = await has('1 ready');
    assert.match(await logOf(discovery, server), /version 1/);
    assert.deepEqual(await filesOn(node, (await builds())[0].id), treeOf(dist()));
  });

  await t.test('that is the same but for its times sends nothing, and makes no revision', async () => {
    fs.utimesSync(dist('content/game.pak'), 1, 1);
    const done = await deploy('1');
    assert.match(done.err, /pushed 12.0 MB, of which 0 bytes had to travel/);
    assert.match(done.out, /unchanged, at revision 1/);
  });

  await t.test('sends little more than what was inserted into a large file, up and down', async () => {
    insertInto(dist('content/game.pak'), 5 * MB, randomBytes(100_000));
    dist.write('VERSION', '2');
    const before = wire.down;
    const { id, sentBytes } = await push(discovery, dist);
    assert.equal((await deploy('2', '--wait')).status, 0);

    assert.deepEqual(await filesOn(node, id), treeOf(dist()));
    assert.ok(sentBytes > 100_000 && sentBytes < MB, `${sentBytes} went up`);
    assert.ok(wire.down - before < MB, `${wire.down - before} came down`);
  });

  await t.test("shares its unchanged files with the last build on a root node's disk", async () => {
    const inodes = (await builds()).map(({ id }) => fs.statSync(`${node.stateDir}/builds/${id}/files/run`).ino);
    assert.equal(inodes[0], inodes[1]);
  });

  await t.test('is fetched ahead of need by a node that runs no server of it', async () => {
    const spare = await startNode(t, discovery, { id: 'spare' });
    const [{ id }] = await builds();
    assert.deepEqual(await filesOn(spare, id), treeOf(dist()));
    assert.deepEqual([spare.agents(), spare.builds()], [[], [id]]);
  });

  await t.test('is listed, with what the app has stored', async () => {
    const { out } = await discovery.ctl('builds');
    assert.match(out, /^BUILD +SIZE +LAST USED\n([0-9a-f]{64} +12.\d MB .*\n){2}Stored: 12.\d MB of 536 GB\n$/);
  });
});

test('an id that `fleetctl push` has printed is a build, and any other is refused', async (t) => {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery);
  const { deploy, has } = operate(t, discovery);
  const id = (await discovery.ctl('push', gameFolder(t)())).out.trim();
  assert.equal((await deploy({ build: { id }, command: ['./run'] }, '--wait')).status, 0);

  assert.match((await deploy({ build: { id: 'a'.repeat(64) } }, '--dry-run')).err, /has not been pushed yet/);
  const refused = await deploy({ version: '2', build: { id: 'a'.repeat(64) } });
  assert.match(refused.err, /build.id has not been pushed/);
  await has('1 ready');
});

test("a deployment's file that lies in its own folder is no part of the build", async (t) => {
  const discovery = await startDiscovery(t);
  const dist = gameFolder(t);
  const deploy = (max) =>
    discovery.ctl('deploy', dist.write('arena.json', deploymentFile({ build: { folder: '.' }, scale: { max } })));
  await deploy(2);
  assert.match((await deploy(3)).out, /is updated, at revision 1/);
});

test('a mistake is named before anything is pushed', async (t) => {
  const discovery = await startDiscovery(t);
  const { deploy } = operate(t, discovery);
  const withLink = gameFolder(t);
  fs.symlinkSync('../../shared/libgame.so', withLink('content/libgame.so'));
  for (const [more, cause] of [
    [{ build: { folder: gameFolder(t)() }, scale: { raedy: 1 } }, /scale.raedy/],
    [{ build: { folder: gameFolder(t)(), url: 'https://example.com/a.zip' } }, /just one of/],
    [{ build: { folder: folder(t)('dsit') } }, /build.folder: .*dsit.*No such file/],
    [{ build: { folder: folder(t)() } }, /is empty/],
    [{ build: { folder: '.\\dist' } }, /write \/ for \\/],
    [{ build: { folder: gameFolder(t)() }, command: ['./run {port}'] }, /has no .\/run {port}; give command each word/],
    [{ build: { folder: withLink() } }, /content\/libgame.so is a link to something outside the folder/],
  ]) {
    const done = await deploy(more);
    assert.deepEqual([done.status !== 0, cause.test(done.err)], [true, true], done.err);
  }
  assert.deepEqual((await discovery.ok('GET', '/v1/files/builds')).builds, []);
});

test("a build's command", async (t) => {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery);
  const { deploy, has } = operate(t, discovery);
  const inside = { 'LinuxServer/run': RUN, 'LinuxServer/VERSION': 'inside' };

  await t.test('is found in its one top folder, where the game then runs', async () => {
    const builds = [{ folder: folder(t, inside)() }, await archive(t, { ...inside, 'README.txt': '' })];
    for (const [index, build] of builds.entries()) {
      assert.equal((await deploy({ version: `${index}`, build, command: ['./run'], ...QUICKLY }, '--wait')).status, 0);
      const [server] = await has(`${index} ready`);
      await until(async () => /version inside/.test(await logOf(discovery, server)));
    }
  });

  await t.test('that has a placeholder in its name is left to the node', async () => {
    const build = { folder: folder(t, inside)() };
    const done = await deploy({ version: '1', build, command: ['./run-{port}'] }, '--dry-run');
    assert.equal(done.status, 0, done.err);
  });

  await t.test("that is Git LFS's pointer, and not the program, is called what it is", async () => {
    const build = { folder: folder(t, { run: 'version https://git-lfs.github.com/spec/v1\n' })() };
    const done = await deploy({ version: '2', build, command: ['./run'] }, '--wait');
    assert.match(done.err, /it is neither a Linux program nor a script/);
  });

  await t.test('that is elsewhere, or in another case, is pointed to', async () => {
    const build = { folder: folder(t, { 'bin/linux/Run': RUN, 'maps/a': '' })() };
    const done = await deploy({ version: '3', build, command: ['./run'] }, '--wait');
    assert.match(done.err, /the build has no .\/run, but it has .\/bin\/linux\/Run: write that in command/);
    await has('1 ready');
  });
});

test('on a terminal, a push and a fetch each draw a bar', async (t) => {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery, { args: ['--download-mbit', 60] });
  await operate(t, discovery).deploy({ name: 'neighbour' }, '--wait'); // Only beside a server is a download paced.
  const wire = await relay(t, [discovery.port]);
  wire.once(
    () => wire.up > MB,
    () => [wire.setSilent(true), sleep(500).then(() => wire.setSilent(false))],
  );
  const at = folder(t);
  const file = deploymentFile({ build: { folder: gameFolder(t, 40 * MB)() }, command: ['./run'], ...QUICKLY });
  const command = `${program('fleetctl')} deploy --wait ${at.write('arena.json', file)}`;
  const { status, out } = await run(t, 'script', ['-qec', command, '/dev/null'], {
    env: { FLEET_DISCOVERY: wire.url, FLEET_TOKEN: TOKEN, XDG_STATE_HOME: at() },
  });
  assert.equal(status, 0, out);
  assert.match(out, /\r.\[Kpushing \[.*\] .* of 4\d(\.\d)? MB/);
  assert.match(out, /\r.\[K\[.*\] n1 is downloading, \d+ of 4\d MB/);
});
