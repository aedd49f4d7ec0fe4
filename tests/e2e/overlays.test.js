// Servers of a root node share their build's disk.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { test } from 'node:test';
import { APP, startDiscovery } from '../support/fleet.js';
import { MB, treeOf } from '../support/folders.js';
import { breakInto, HOSTILE_GAME } from '../support/hostile.js';
import { archive, operate, startNode, WITHOUT_OVERLAYS } from '../support/nodes.js';
import { folder, run, smallVolume, until } from '../support/processes.js';
import { replayTarget } from '../support/replays.js';

const FILES = {
  'game.pak': randomBytes(20 * MB),
  'maps/dust': 'sand',
  'server.cfg': 'plain',
  'sample.replay': 'shipped',
};
const MEDDLING = 'echo more >>server.cfg && chmod 600 server.cfg && mv maps old && rm old/dust && echo mine >save; ls';

async function twoServers(t, nodeOptions, config = {}) {
  const discovery = await startDiscovery(t);
  const node = await startNode(t, discovery, nodeOptions);
  const { put, has } = operate(t, discovery);
  const build = await archive(t, FILES);
  await put({ build, command: HOSTILE_GAME, scale: { ready: 2, max: 2 }, config });
  const games = await Promise.all((await has('1 ready', '1 ready')).map((one) => breakInto(discovery, one.serverId)));
  const megabytes = async () => Number.parseInt((await run(t, 'du', ['-sm', `${node.stateDir}/slots`])).out);
  return { discovery, node, build, games, megabytes, put, has };
}

test('two servers of one build', async (t) => {
  // A comma and a colon mean something to an overlay's options.
  const stateDir = folder(t)('state, of: mine');
  const { node, build, games, megabytes } = await twoServers(t, { stateDir }, { recycle: { policy: 'reinstall' } });
  const [game, neighbour] = games;
  const unpacked = treeOf(`${stateDir}/builds/${build.sha256}`);

  await t.test('take next to no disk', async () => {
    assert.ok((await megabytes()) <= 1);
  });

  await t.test('can each change any file, and see only their own changes', async () => {
    assert.equal(await game.run(MEDDLING), 'game.pak\nold\nsample.replay\nsave\nserver.cfg');
    assert.equal(
      await neighbour.run('cat server.cfg maps/dust; ls save'),
      "plainsandls: cannot access 'save': No such file or directory",
    );
    assert.deepEqual(treeOf(`${stateDir}/builds/${build.sha256}`), unpacked);
  });

  await t.test('cannot reach the build by the lower layer', async () => {
    assert.match(await game.run('touch ../game.overlay/lower/planted'), /Permission denied/);
  });

  await t.test('are made whole again by a reinstall, which copies only what had changed', async () => {
    await game.restart();
    assert.equal(await game.run('cat server.cfg maps/dust; ls'), 'plainsandgame.pak\nmaps\nsample.replay\nserver.cfg');
    assert.ok((await megabytes()) <= 1);
  });

  await t.test("leave no mount in the node's own view", () => {
    assert.ok(!fs.readFileSync(`/proc/${node.process.pid}/mounts`, 'utf8').includes('of:'));
  });
});

test('match files of a killed agent are delivered from what its game wrote, and no file of the build is', async (t) => {
  const target = await replayTarget(t);
  const config = { counters: [{ name: 'sessions', capacity: 1 }], artifacts: { paths: ['*.replay'], url: target.url } };
  const { discovery, games } = await twoServers(t, {}, config);
  const match = await discovery.allocate();
  const game = games.find((one) => one.serverId === match.serverId);
  await game.run('echo played >match.replay');
  await until(async () => (await discovery.ok('GET', `${APP}/matches/${match.allocationId}`)).outcome === 'running');
  process.kill(Number(game.agent), 'SIGKILL');

  await until(() => target.replays.size > 0);
  assert.deepEqual([[...target.replays], target.tries], [[[match.allocationId, 'played']], 1]);
});

test('where a node cannot mount, copies on XFS share their blocks', async (t) => {
  const volume = await smallVolume(t, 2048, 'xfs');
  const used = async () => Number((await volume.run('df', '-m', '--output=used', volume.at())).out.split('\n')[1]);
  const before = await used();
  await twoServers(t, { stateDir: volume.at('state'), prefix: [...volume.prefix, ...WITHOUT_OVERLAYS] });
  await until(async () => (await used()) - before < 30);
  assert.equal((await volume.run('sh', '-c', `cat ${volume.at()}/state/slots/*/game/maps/dust`)).out, 'sandsand');
});

test('where a node cannot mount, each server gets a copy, which an overlay later takes the place of', async (t) => {
  const { node, games, megabytes, put, has, build } = await twoServers(t, { prefix: WITHOUT_OVERLAYS, slots: 2 });
  assert.match(node.process.err, /each server gets a whole copy of its build: .*not permitted/);
  assert.match(await games[0].run(MEDDLING), /save/);
  assert.ok((await megabytes()) >= 38);

  await node.process.stop();
  node.start({ prefix: [] });
  await put({ version: '2', build, command: HOSTILE_GAME, scale: { ready: 2, max: 2 }, config: {} });
  await has('2 ready', '2 ready');
  assert.ok((await megabytes()) <= 1);
});
