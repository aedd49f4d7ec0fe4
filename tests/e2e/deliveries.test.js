// A match's files and result reach their place, whatever becomes of its server.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { APP, startDiscovery } from '../support/fleet.js';
import { controlledNode, DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { folder, sleep, smallVolume, until } from '../support/processes.js';
import { hasTrueRecord, replayDeployment, replayTarget } from '../support/replays.js';

// One server on a node with one slot, in a match that has written its replay.
async function startMatch(t, { env, secrets, node: options } = {}) {
  const target = await replayTarget(t);
  const discovery = await startDiscovery(t);
  const game = replayDeployment(t, target);
  const node = await startNode(t, discovery, { slots: 1, ...options });
  const fleet = operate(t, discovery);
  await fleet.put({ ...game.file, env: { ...game.file.env, ...env }, secrets, scale: { max: 1 } });
  await fleet.reaches('complete');
  const match = await discovery.allocate({ waitMs: 30_000 });
  await game.hasRecorded(match);

  return {
    ...{ target, discovery, game, node, fleet, match },
    shown: () => discovery.ok('GET', `${APP}/nodes/n1`),
    hasReplay: () => until(() => target.replays.get(match.allocationId) === match.allocationId, 80_000),
  };
}

function hasSavedResult(node) {
  const launches = `${node.stateDir}/launches`;
  return until(() => fs.existsSync(`${launches}/${fs.readdirSync(launches)[0]}/results`));
}

describe('deliveries', { concurrency: 12 }, () => {
  test('a drain removes a server while its target is down', async (t) => {
    const { target, discovery, game, node, match, shown, hasReplay } = await startMatch(t);
    target.status = 503;
    const drain = discovery.startCtl('drain', 'n1', '--wait');
    await drain.said(/waiting for 1 server,/);
    await game.end(match);

    await t.test('the node is not drained, and says what it waits for', async () => {
      await drain.said(new RegExp(`match files or results of ${match.serverId} are undelivered`));
      assert.equal((await shown()).drained, false);
      assert.match(await discovery.ok('GET', '/metrics'), /node_finishing_servers{.*} 1/);
      await until(async () => /the target answered 503/.test((await discovery.ctl('servers', match.serverId)).out));
    });

    await t.test('it is once the target has the replay, and nothing is left', async () => {
      target.status = 200;
      assert.equal(await drain.exit, 0);
      await hasReplay();
      assert.equal((await hasTrueRecord(discovery, match)).files[0].uploaded, true);
      assert.deepEqual([node.running(), fs.readdirSync(`${node.stateDir}/slots/s1/spool`)], [[], []]);
    });
  });

  test('a rollout gives the slot to the next server while the replay waits, and the overview says so', async (t) => {
    const { target, discovery, game, fleet, match } = await startMatch(t);
    target.status = 503;
    await fleet.put({ ...game.file, version: '2', scale: { max: 1 } });
    await game.end(match);
    await fleet.reaches('complete');
    await until(async () =>
      JSON.stringify(await discovery.ok('GET', `${APP}/overview`)).includes(`Those of ${match.serverId} have waited`),
    );
  });

  test('a replay that the target refuses holds up a drain until an operator deletes it', async (t) => {
    const { target, discovery, game, match, shown } = await startMatch(t);
    target.status = 422;
    await discovery.ok('POST', `${APP}/nodes/n1/drain`);
    await game.end(match);
    await until(async () => (await shown()).finishing.length === 1);

    const server = `${APP}/servers/${match.serverId}`;
    const [file] = await until(async () => {
      const { artifacts } = await discovery.ok('GET', server);
      return artifacts.length > 0 && artifacts;
    });
    assert.equal((await shown()).drained, false);
    await discovery.ok('DELETE', `${server}/artifacts/${file.id}`);
    await until(async () => (await shown()).drained);
  });

  test('the replay of a match whose machine has lost power arrives, under its match', async (t) => {
    const { discovery, node, match, hasReplay } = await startMatch(t);
    await discovery.ok('DELETE', DEPLOYMENT);
    await node.process.stop('SIGKILL');
    node.killServers();
    node.start();
    await hasReplay();
    assert.equal((await discovery.ended(match)).outcome, 'lost');
  });

  test('a node that has lost its state finds what it has to deliver', async (t) => {
    const { node, hasReplay } = await startMatch(t);
    await node.process.stop('SIGKILL');
    node.killServers();
    fs.writeFileSync(`${node.stateDir}/state.json`, '');
    node.start();
    await hasReplay();
  });

  test('a result from while Discovery was away outlasts its agent', async (t) => {
    const { discovery, game, node, match, hasReplay } = await startMatch(t);
    await discovery.process.stop('SIGKILL');
    await game.end(match);
    await hasReplay();
    node.killServers();
    await discovery.start();
    await hasTrueRecord(discovery, match);
    const ends = (await discovery.events()).filter((event) => event.type === 'match.ended');
    assert.equal(ends.length, 1);
  });

  test('the result that a match has so far outlasts its agent', async (t) => {
    const { discovery, node, match } = await startMatch(t, { env: { EARLY_RESULT: '2:1' } });
    await hasSavedResult(node);
    node.killServers();
    const { outcome, result } = await discovery.ended(match);
    assert.deepEqual([outcome, result], ['lost', '2:1']);
  });

  test('that result joins a record that was closed while its machine was away', async (t) => {
    const { discovery, node, match } = await startMatch(t, { env: { EARLY_RESULT: '2:1' } });
    await hasSavedResult(node);
    await node.process.stop('SIGKILL');
    node.killServers();
    await until(() => discovery.ok('DELETE', `${APP}/nodes/n1`));
    assert.equal((await discovery.ended(match)).result, null);
    node.start();
    await until(async () => (await discovery.ended(match)).result === '2:1');
  });

  test("a secret that is corrected reaches an upload that waits under a wrapper, and the game's own may have gone", async (t) => {
    const config = folder(t).write('node.json', { launch: { wrapper: ['sh', '-c', '"$@"; exit $?', 'wrapper'] } });
    const at = folder(t, { FLEET_ARTIFACTS_AUTHORIZATION: 'wrong', DB_PASSWORD: 'x' });
    const secrets = ['FLEET_ARTIFACTS_AUTHORIZATION', 'DB_PASSWORD'];
    const { target, discovery, node, hasReplay } = await startMatch(t, {
      secrets,
      node: { args: ['--secrets-dir', at(), '--config', config] },
    });
    target.authorization = 'right';
    await discovery.ok('DELETE', DEPLOYMENT);
    fs.rmSync(at('DB_PASSWORD'));
    node.killServers();
    await until(() => target.tries > 0);
    at.write('FLEET_ARTIFACTS_AUTHORIZATION', 'right');
    await hasReplay();
  });

  test('a replay on a disk that is full to the last byte arrives once there is room, and its server says why not', async (t) => {
    const volume = await smallVolume(t, 2048);
    const { discovery, node, match, hasReplay } = await startMatch(t, {
      node: { prefix: volume.prefix, stateDir: volume.at() },
    });
    const resize = (size) => volume.run('sh', '-c', `mount -o remount,size=${size} "$0"`, volume.at());
    await until(async () => (await resize('$(df -k --output=used "$0" | tail -n 1 | tr -d " ")k')).status === 0);
    node.killServers();
    await until(async () =>
      /cannot spool the match's files/.test((await discovery.ctl('servers', match.serverId)).out),
    );
    await resize('2048m');
    await hasReplay();
  });

  test('a server that an operator removes while it waits to deliver comes back, so that its files can be seen', async (t) => {
    const { target, discovery, node, match } = await startMatch(t);
    target.status = 422;
    await discovery.ok('DELETE', DEPLOYMENT);
    node.killServers();
    const server = `${APP}/servers/${match.serverId}`;
    const showsFile = () => until(async () => (await discovery.ok('GET', server)).artifacts.length === 1);
    await showsFile();
    await discovery.ok('DELETE', server);
    await showsFile();
  });

  test('a node keeps an exit that was read until it hears that it is stored', async (t) => {
    const node = await controlledNode(t);
    const reconnect = async () => {
      node.peer.socket.close();
      node.peer = await node.controller.accept({ fleet: { sends_receipts: true } });
      return node.peer.hello.server_exits.map((exit) => exit.allocation_id);
    };
    const end = async () => {
      const id = (await node.launch()).data.allocation_id;
      await node.stop(id);
      return id;
    };
    await reconnect();
    const [stored, unstored] = [await end(), await end()];
    node.peer.send({ type: 'exits_kept', allocation_ids: [stored] });
    await sleep(2000); // Longer than a pong would take to confirm it.
    assert.deepEqual(await reconnect(), [unstored]);
  });
});
