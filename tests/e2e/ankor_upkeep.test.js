// A node's install, its images and its own programs, kept up by the operator's commands.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { ankorNode } from '../support/ankor_controller.js';
import { BIN, folder, isAlive, until } from '../support/processes.js';

const IDLE = { launch: { command: ['sleep', '1000'] } };
const DIGEST = `sha256:${'ab'.repeat(32)}`;

// An installer that gets halfway, waits for the file `go`, and exits with what that holds.
function fakeInstaller(t) {
  const at = folder(t, { latest: '9' });
  const script = `echo "$0 $* $CS2_VALIDATE $CS2_REINSTALL $(ls | xargs)." >>${at('runs')}
    echo ' Update state (0x61) downloading, progress: 42.50 (1 / 2)'
    until [ -s ${at('go')} ]; do sleep 0.02; done
    code=$(cat ${at('go')}); rm ${at('go')}
    [ "$code" = 0 ] || { echo 'No subscription'; exit "$code"; }
    cp ${at('latest')} build`;
  at.config = {
    ...IDLE,
    install: {
      command: ['sh', '-c', script, '{mode}', '{validate}'],
      versionCommand: ['cat', 'build'],
      latestVersionCommand: ['cat', at('latest')],
    },
  };
  return at;
}

const ended = (node, read) => until(() => read(node.link.status)?.outcome && read(node.link.status));
const updateEnded = (node, id) => ended(node, ({ cs2 }) => cs2.update?.id === id && cs2.update);

describe('upkeep', { concurrency: 3 }, () => {
  test('update_cs2', async (t) => {
    const steam = fakeInstaller(t);
    const node = await ankorNode(t, steam.config);

    await t.test('is needed before the first launch', async () => {
      assert.deepEqual([node.link.hello.cs2.build_id, await node.refusesLaunch()], [null, 'cs2_not_installed']);
    });

    const { update_id: id } = await node.ok('update_cs2', { mode: 'update' });

    await t.test('reports its progress', async () => {
      assert.deepEqual(await node.link.got('cs2_update_progress'), {
        type: 'cs2_update_progress',
        update_id: id,
        percent: 42.5,
        message: 'downloading',
      });
    });

    await t.test('keeps out launches and other updates while it runs', async () => {
      assert.deepEqual(
        [
          node.link.status.unavailable.operation,
          await node.refusesLaunch(),
          await node.refusal('update_cs2', { mode: 'verify' }),
        ],
        ['cs2_update', 'maintenance_running', 'maintenance_running'],
      );
    });

    await t.test('has a log', async () => {
      await node.logSays({ kind: 'cs2_update', update_id: id }, /progress: 42.50/);
    });

    await t.test('completes, and leaves the node available with the new build', async () => {
      steam.write('go', '0');
      assert.deepEqual(await updateEnded(node, id), {
        id,
        mode: 'update',
        automatic: false,
        outcome: 'completed',
        detail: null,
      });
      assert.deepEqual([node.link.status.cs2.build_id, node.link.status.unavailable], ['9', null]);
    });

    await t.test('is refused while a server runs', async () => {
      const server = await node.play();
      assert.equal(await node.refusal('update_cs2', { mode: 'reinstall' }), 'slots_held');
      await server.stop();
    });

    await t.test('reports a failure, which loses the build only in a reinstall', async () => {
      for (const [mode, code, outcome, build] of [
        ['verify', '8', 'failed', '9'],
        ['reinstall', '8', 'failed', null],
        ['reinstall', '0', 'completed', '9'],
      ]) {
        steam.write('go', code);
        const update = await updateEnded(node, (await node.ok('update_cs2', { mode })).update_id);
        assert.deepEqual(
          [update.outcome, node.link.status.cs2.build_id, update.detail],
          [outcome, build, code === '0' ? null : 'the command exited with status 8: No subscription'],
        );
      }
    });

    await t.test("has run the installer with each mode's arguments and variables", () => {
      assert.equal(
        steam.read('runs'),
        'update  0 0 .\nverify validate 1 0 build.\nreinstall validate 1 1 .\nreinstall validate 1 1 .\n',
      );
    });
  });

  test('an update outlives the node, and one whose end nobody saw is unobserved', async (t) => {
    const steam = fakeInstaller(t);
    const node = await ankorNode(t, steam.config);
    const { update_id: id } = await node.ok('update_cs2', { mode: 'update' });
    await node.link.got('cs2_update_progress');
    const { hello } = await node.restart('SIGKILL');
    assert.deepEqual([hello.cs2.update.id, hello.unavailable.code], [id, 'maintenance']);
    steam.write('go', '0');
    assert.equal((await updateEnded(node, id)).outcome, 'completed');

    const { update_id: second } = await node.ok('update_cs2', { mode: 'verify' });
    await node.link.got('cs2_update_progress', (frame) => frame.update_id === second);
    await node.restart('SIGKILL', () => node.agents().forEach(({ pid }) => process.kill(pid, 'SIGKILL')));
    assert.equal((await updateEnded(node, second)).outcome, 'unobserved');
  });

  test('a node whose build is behind', async (t) => {
    const steam = fakeInstaller(t);
    const node = await ankorNode(t, steam.config, { stateDir: folder(t, { 'install/build': '9' })() });
    const server = await node.play();
    steam.write('latest', '10');
    node.link.send({ type: 'check_cs2_build' });
    await until(() => node.link.status.cs2.latest_build_id === '10');

    await t.test('refuses a launch', async () => {
      assert.equal(await node.refusesLaunch(), 'cs2_outdated');
    });

    await t.test('takes a launch while auto_update is off', async () => {
      await node.ok('set_config', { config: { auto_update: false } });
      await (await node.play()).stop();
    });

    await t.test('updates by itself only once it is idle, and then takes launches', async () => {
      await node.ok('set_config', { config: { auto_update: true } });
      assert.equal(node.link.status.cs2.update, null);
      steam.write('go', '0');
      await server.stop();
      assert.deepEqual(
        [(await ended(node, ({ cs2 }) => cs2.update)).automatic, node.link.status.cs2.build_id],
        [true, '10'],
      );
      await node.launch();
    });
  });

  test("without the operator's commands, updates are unsupported", async (t) => {
    const node = await ankorNode(t, IDLE);
    for (const type of ['update_cs2', 'update_cs2_image', 'update_agent']) {
      assert.equal(await node.refusal(type, { mode: 'update', image: 'a:1', pull: true }), 'unsupported_request');
    }
  });

  test('update_cs2_image', async (t) => {
    const pullCommand = ['sh', '-c', `case $0 in *:bad) echo 'no such tag'; exit 1;; esac; echo "Digest: ${DIGEST}"`];
    const node = await ankorNode(t, {
      launch: { command: ['sh', '-c', 'echo "running $0"; exec sleep 1000', '{image}'] },
      image: { pullCommand, name: 'games/arena:1', allow: ['games/arena'] },
    });
    const switchTo = async (image, pull) => {
      await node.ok('update_cs2_image', { image, pull });
      return ended(node, ({ cs2 }) => cs2.image_update?.image === image && cs2.image_update);
    };
    const before = await node.play();

    await t.test('refuses an image that is missing or not allowed', async () => {
      for (const [image, pull, code] of [
        ['games/arena:2', false, 'image_missing'],
        ['games/arena2', true, 'image_not_allowed'],
        ['games/arena:1/x', true, 'image_not_allowed'],
        ['--privileged', true, 'invalid_request'],
      ]) {
        assert.equal(await node.refusal('update_cs2_image', { image, pull }), code, image);
      }
    });

    await t.test('keeps the old image when a pull fails', async () => {
      assert.deepEqual(
        await switchTo('games/arena:bad', true).then((one) => [
          one.outcome,
          /no such tag/.test(one.detail),
          node.link.status.cs2.image,
        ]),
        ['pull_failed', true, 'games/arena:1'],
      );
    });

    await t.test('switches to a pulled image, which lasts through a restart', async () => {
      assert.equal((await switchTo('games/arena:2', true)).outcome, 'completed');
      const { hello } = await node.restart('SIGTERM');
      assert.deepEqual([hello.cs2.image, hello.cs2.image_id], ['games/arena:2', DIGEST]);
    });

    await t.test('changes only later launches', async () => {
      await Promise.all([before.said(/running games\/arena:1/), (await node.play()).said(/running games\/arena:2/)]);
    });

    await t.test('goes back to an earlier image with no pull', async () => {
      assert.equal((await switchTo('games/arena:1', false)).outcome, 'completed');
    });
  });

  test('with no allow, no image may replace the node', async (t) => {
    const node = await ankorNode(t, { ...IDLE, selfUpdate: { command: ['true'] } });
    const { error } = await node.link.ask('update_agent', { image: 'node:2', pull: true });
    assert.deepEqual([error?.code, /selfUpdate.allow/.test(error?.detail)], ['image_not_allowed', true]);
  });

  test("with no allow, the game's image stays in the repository of image.name", async (t) => {
    const node = await ankorNode(t, { ...IDLE, image: { pullCommand: ['true'], name: 'host:5000/arena:1' } });
    for (const image of ['host:5000/other:2', 'host:5001/arena:2', 'host:2', 'host:5000/arena:1/x']) {
      assert.equal(await node.refusal('update_cs2_image', { image, pull: true }), 'image_not_allowed', image);
    }
    await node.ok('update_cs2_image', { image: `host:5000/arena:2@${DIGEST}`, pull: true });
  });

  test('update_agent, while a game runs', async (t) => {
    // A byte more makes another program of the same.
    const script = `cp ${BIN}/fleet-node ${BIN}/fleet-agent ${BIN}/fleet-fetch .
      case $0 in *:broken) printf '#!/bin/sh\\nexit 3' >fleet-node;; *:partial) rm fleet-agent;; *:2) echo >>fleet-node;; esac`;
    const node = await ankorNode(t, { ...IDLE, selfUpdate: { command: ['sh', '-c', script], allow: ['node'] } });
    const server = await node.play();
    const [{ pid: agent }, { image_id: first }] = [...node.agents(), node.link.hello.agent];
    const updateTo = async (image) => {
      assert.equal((await node.ok('update_agent', { image, pull: true })).step, 'pulling');
      return until(() => {
        node.link = node.controller.links.findLast((link) => link.hello);
        return (
          node.link.status.agent_update?.image === image &&
          node.link.status.agent_update.outcome &&
          node.link.status.agent_update
        );
      });
    };

    await t.test('refuses an image that was not pulled', async () => {
      assert.equal(await node.refusal('update_agent', { image: 'node:2', pull: false }), 'image_missing');
    });

    await t.test('changes nothing for the same program', async () => {
      assert.equal((await updateTo('node:same')).outcome, 'unchanged');
    });

    await t.test('fails for an image that lacks a program', async () => {
      assert.match((await updateTo('node:partial')).detail, /left no fleet-agent/);
    });

    await t.test('goes back if the new program does not come up', async () => {
      assert.deepEqual(
        await updateTo('node:broken').then((one) => [
          one.outcome,
          /exited with status 3/.test(one.detail),
          node.link.hello.agent.image_id,
        ]),
        ['failed', true, first],
      );
    });

    await t.test('runs the new program, and the game runs on', async () => {
      assert.equal((await updateTo('node:2')).outcome, 'completed');
      assert.ok(
        node.controller.links.some(
          (link) => link.hello.agent.image === 'node:2' && link.hello.unavailable?.operation === 'agent_update',
        ),
      );
      assert.match(fs.readlinkSync(`/proc/${node.process.pid}/exe`), /\/programs\//);
      await server.is('running');
    });

    await t.test('changes nothing for the image that it runs', async () => {
      assert.equal((await node.ok('update_agent', { image: 'node:2', pull: false })).step, 'unchanged');
    });

    await t.test('lasts through a restart', async () => {
      await node.process.stop();
      const count = node.controller.links.length;
      node.start();
      const { agent: now } = await until(() => node.controller.links[count]?.hello);
      assert.deepEqual([now.image, now.image_id === first, isAlive(agent)], ['node:2', false, true]);
    });
  });
});
