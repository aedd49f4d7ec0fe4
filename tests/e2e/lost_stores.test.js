// Servers that the store does not know, because their machine was forgotten, or because it is empty or older.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { APP, startDiscovery } from '../support/fleet.js';
import { DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { relay } from '../support/peers.js';
import { program, run, until } from '../support/processes.js';
import { hasTrueRecord, replayDeployment, replayTarget } from '../support/replays.js';

async function startFleet(t) {
  const discovery = await startDiscovery(t);
  const game = replayDeployment(t, await replayTarget(t));
  const link = await relay(t, [discovery.port]);
  const node = await startNode(t, link);
  const fleet = operate(t, discovery);
  const release = (version) => fleet.put({ ...game.file, version, scale: { ready: 1, max: 2 } });
  await release('1');
  await fleet.reaches('complete');

  const play = async (version) => {
    const match = await discovery.allocate({ waitMs: 30_000 });
    await fleet.has(`${version} in_session`, `${version} ready`);
    return match;
  };
  const restartOn = async (backup) => {
    await discovery.process.stop('SIGKILL');
    for (const ending of ['', '-wal', '-shm']) fs.rmSync(discovery.at(`store.db${ending}`), { force: true });
    if (backup) fs.copyFileSync(backup, discovery.at('store.db'));
    await discovery.start();
  };
  const forget = async () => {
    link.setSilent(true);
    link.cut();
    await until(() => discovery.ok('DELETE', `${APP}/nodes/n1`));
  };
  const overview = async () =>
    (await discovery.ok('GET', `${APP}/overview`)).attention.map((one) => one.message).join('\n');
  const pids = () =>
    node
      .agents()
      .map((one) => one.pid)
      .sort();
  return { discovery, game, link, node, ...fleet, release, play, restartOn, forget, overview, pids };
}

describe('servers that the store does not know', { concurrency: 4 }, () => {
  test('a forgotten machine returns, and its word replaces lost', async (t) => {
    const { discovery, game, link, has, play, forget } = await startFleet(t);
    const match = await play('1');
    await forget();
    assert.equal((await discovery.ended(match)).outcome, 'lost');

    link.setSilent(false);
    await has('1 in_session', '1 ready');
    await game.end(match);
    await hasTrueRecord(discovery, match);
  });

  test('what was undeployed while a machine was forgotten finishes its match, and takes no other', async (t) => {
    const { discovery, game, link, node, has, play, forget } = await startFleet(t);
    const match = await play('1');
    await forget();
    await discovery.ok('DELETE', DEPLOYMENT);
    await until(async () => (await discovery.call('GET', DEPLOYMENT)).status === 404);

    link.setSilent(false);
    await has('1 retiring');
    await game.end(match);
    await hasTrueRecord(discovery, match);
    await until(() => node.running().length === 0);
  });

  test('Discovery starts on an empty store', async (t) => {
    const { discovery, game, has, status, release, play, restartOn, overview, pids } = await startFleet(t);
    const match = await play('1');
    const before = pids();
    await restartOn();

    await t.test('the servers are taken in as they are', async () => {
      await has('1 in_session', '1 ready');
      assert.deepEqual([pids(), (await status()).state], [before, 'set_aside']);
    });

    await t.test('the overview says what has happened', async () => {
      assert.match(await overview(), /Node n1 has come from another store/);
      assert.match(await overview(), /arena is set aside: its servers run, but the store does not have it/);
    });

    await t.test('the next deploy replaces them, once the match has its record', async () => {
      await release('2');
      await game.end(match);
      await hasTrueRecord(discovery, match);
      await has('2 ready');
    });
  });

  test('Discovery starts on a store from before the last release', async (t) => {
    const { discovery, game, has, reaches, release, play, restartOn, overview, pids } = await startFleet(t);
    const backup = discovery.at('backup.db');
    await run(t, program('fleet-discovery'), ['--store', discovery.at('store.db'), '--backup', backup]);
    await release('2');
    await reaches('complete');
    const match = await play('2');
    const before = pids();
    await restartOn(backup);

    await t.test('the later release stays, and the overview says so', async () => {
      await has('2 in_session', '2 ready');
      assert.match(await overview(), /arena is older in the store than on 2 of its servers/);
      assert.deepEqual(pids(), before);
    });

    await t.test('deploying the older one goes back to it', async () => {
      await release('1');
      await game.end(match);
      await hasTrueRecord(discovery, match);
      await has('1 ready');
    });
  });
});
