// Servers that the store does not know, because their machine was forgotten, or because it is empty or older.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { APP, startDiscovery } from '../support/fleet.js';
import { DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { relay } from '../support/peers.js';
import { program, run, until } from '../support/processes.js';
import { hasTrueRecord, replayDeployment, replayTarget } from '../support/replays.js';
import { removeStore } from '../support/stores.js';

async function startFleet(t, nodeOptions) {
  const discovery = await startDiscovery(t);
  const game = replayDeployment(t, await replayTarget(t));
  const link = await relay(t, [discovery.port]);
  const node = await startNode(t, link, nodeOptions);
  const fleet = operate(t, discovery);
  const release = (version) => fleet.put({ ...game.file, version, scale: { ready: 1, max: 2 } });
  await release('1');
  await fleet.reaches('complete');

  const play = async (version) => {
    const match = await discovery.allocate({ waitMs: 30_000 });
    await fleet.has(`${version} in_session`, `${version} ready`);
    return match;
  };
  const backUp = async () => {
    const backup = discovery.at('backup.db');
    await run(t, program('fleet-discovery'), ['--store', discovery.at('store.db'), '--backup', backup]);
    return backup;
  };
  const restartOn = async (backup) => {
    await discovery.process.stop('SIGKILL');
    removeStore(discovery.at('store.db'));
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
  return { discovery, game, link, node, ...fleet, release, play, backUp, restartOn, forget, overview, pids };
}

describe('servers that the store does not know', { concurrency: 7 }, () => {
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

  test('nor does it when a build that cannot start has been deployed under its name', async (t) => {
    const { discovery, link, has, put, play, forget } = await startFleet(t);
    await play('1');
    await forget();
    await discovery.ok('DELETE', DEPLOYMENT);
    await until(async () => (await discovery.call('GET', DEPLOYMENT)).status === 404);
    await put({ version: 'bad', command: ['./missing'] });

    link.setSilent(false);
    await has('1 retiring');
  });

  test('a drain ends, though the store has lost the deployment of its servers', async (t) => {
    const { discovery, has, restartOn } = await startFleet(t);
    await restartOn();
    await has('1 ready');
    assert.equal((await discovery.ctl('drain', 'n1', '--wait')).status, 0);
  });

  test('deploying the later release again on an older store starts no server of the older one', async (t) => {
    const { discovery, node, has, reaches, release, restartOn, backUp } = await startFleet(t);
    const backup = await backUp();
    await release('2');
    await reaches('complete');
    await restartOn(backup);
    await has('2 ready');
    await release('2');
    await reaches('complete');
    const joined = (await discovery.events()).filter((event) => event.type === 'server.joined');
    assert.deepEqual(
      joined.map((event) => event.data.version),
      ['1', '2', '2'],
    );
    assert.equal(node.agents().length, 1);
  });

  test('what is deployed to an empty store before the nodes have dialled it has its trial', async (t) => {
    const { link, has, reaches, release, restartOn } = await startFleet(t);
    link.setSilent(true);
    await restartOn();
    await release('2');
    link.setSilent(false);
    link.cut();
    await reaches('complete');
    await has('2 ready');
  });

  test('a build that cannot be fetched takes the room of one server whose revision is lost, and no more', async (t) => {
    const { discovery, has, put, reaches, restartOn } = await startFleet(t, { slots: 1 });
    await Promise.all(['n2', 'n3'].map((id) => startNode(t, discovery, { id, slots: 1 })));
    const scale = { ready: 3, max: 3 };
    await discovery.ok('PATCH', `${DEPLOYMENT}/scale`, scale);
    await has('1 ready', '1 ready', '1 ready');
    await restartOn();
    await has('1 ready', '1 ready', '1 ready');
    await put({ version: 'bad', scale, build: { url: `file://${discovery.at('none.tar')}`, sha256: 'a'.repeat(64) } });
    await reaches('failed');
    await has('1 ready', '1 ready');
  });

  test('a rollback on an older store replaces the servers of the release that it has lost', async (t) => {
    const { discovery, has, reaches, release, restartOn, backUp } = await startFleet(t);
    await release('2');
    await reaches('complete');
    const backup = await backUp();
    await release('3');
    await reaches('complete');
    await restartOn(backup);
    await has('3 ready');
    await discovery.ok('POST', `${DEPLOYMENT}/rollback`);
    await has('1 ready');
  });

  test('Discovery starts on an empty store', async (t) => {
    const { discovery, game, has, put, status, release, play, restartOn, overview, pids } = await startFleet(t);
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

    await t.test('a build that exits soon after it is ready does not replace them', async () => {
      const env = { ...game.file.env, EXITS_AFTER: '1' };
      await put({ ...game.file, version: 'bad', env, scale: { ready: 1, max: 2 }, rollout: { trialSeconds: 4 } });
      await until(async () => (await status()).lastFailure);
      assert.deepEqual(
        pids().filter((pid) => before.includes(pid)),
        before,
      );
    });

    await t.test('the next deploy replaces them, once the match has its record', async () => {
      await release('2');
      await game.end(match);
      await hasTrueRecord(discovery, match);
      await has('2 ready');
    });
  });

  test('Discovery starts on a store from before the last release', async (t) => {
    const { discovery, game, has, reaches, release, play, backUp, restartOn, overview, pids } = await startFleet(t);
    const backup = await backUp();
    await release('2');
    await reaches('complete');
    const match = await play('2');
    const before = pids();
    await restartOn(backup);

    await t.test('the later release stays, and the overview says so', async () => {
      await has('2 in_session', '2 ready');
      assert.match(await overview(), /arena is older in the store than on its servers/);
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
