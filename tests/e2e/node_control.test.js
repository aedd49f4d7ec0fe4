// Discovery and fleetctl as the controller of a node's own game.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { describe, test } from 'node:test';
import { GSLT, LAUNCH, matchLaunch, nodeWith, slotsOf, withPlugin } from '../support/ankor_controller.js';
import { APP, sha256, startDiscovery, startRedis, TOKEN } from '../support/fleet.js';
import { operate } from '../support/nodes.js';
import { folder, until } from '../support/processes.js';

const NODE = `${APP}/nodes/n1`;

// On Redis, the node's socket is at one instance and the operator at another.
async function startWithNode(t, config) {
  const redis = process.env.TEST_STORE === 'redis' ? await startRedis(t) : undefined;
  const holder = await startDiscovery(t, { redis });
  const discovery = redis ? await startDiscovery(t, { redis }) : holder;
  const node = await nodeWith(t, holder.url, config);
  await node.start().said(/connected to Discovery/);
  const ctl = async (...words) => {
    const done = await discovery.ctl('node', ...words);
    assert.equal(done.status, 0, done.err);
    return done;
  };
  const fails = async (pattern, ...words) =>
    discovery
      .ctl('node', ...words)
      .then((done) => assert.deepEqual([done.status, pattern.test(done.err)], [1, true], done.err));
  const start = async (launch, ...flags) =>
    JSON.parse((await ctl('start', 'n1', folder(t).write('launch.json', launch), '--wait', '--json', ...flags)).out);
  const shows = (id, wanted) =>
    until(async () => {
      const launch = await discovery.ok('GET', `${APP}/launches/${id}`);
      assert.deepEqual({ ...launch, ...wanted }, launch);
      return launch;
    });
  return { holder, discovery, node, ctl, fails, start, shows };
}

describe("a node's own game", { concurrency: 3 }, () => {
  for (const send_statistics of [false, true]) {
    test(`a match ${send_statistics ? 'with' : 'without'} events`, async (t) => {
      const { holder, discovery, node, ctl, fails, start, shows } = await startWithNode(t, {
        launch: await withPlugin(),
      });
      const launch = matchLaunch({ send_statistics }, { commands: ['join'] });
      const match = launch.match.match_id;
      const first = await start(launch);

      await t.test("starts at its slot's address", () => {
        assert.deepEqual(
          [first.state, first.address, first.port, first.matchId],
          ['running', '127.0.0.1', node.config.slots[0].port, match],
        );
      });

      await t.test('has no backup to read or restore before it is live', async () => {
        await fails(/backup not found/, 'backup', match);
        await fails(/not_live/, 'restore-round', match, 1);
      });

      await t.test('shows its score and backup after a round is restored', async () => {
        await ctl('start-match', match);
        for (const team of [1, 1, 2]) await ctl('console', first.launchId, 'win', team);
        await ctl('restore-round', match, 3);
        await shows(match, {
          phase: 'live',
          score: { team1: 2, team2: 0 },
          backupRound: 3,
          events: send_statistics ? 10 : 5,
        });
        assert.match(
          (await ctl('status', match)).out,
          /phase +live\nscore +2:0\nplayer +76561198000000001 ct A player/,
        );
      });

      await t.test('keeps its backup through a restart of Discovery and a crash of the game', async () => {
        await holder.process.stop('SIGKILL');
        await holder.start();
        await until(() => discovery.ok('POST', `${APP}/launches/${match}/console`, { command: 'exit 9' }));
        assert.deepEqual((await shows(match, { state: 'ended', backupRound: 3 })).exit.exitCode, 9);
        assert.equal(JSON.parse((await ctl('backup', match)).out).round, 3);
      });

      let second;
      await t.test('goes on from its newest backup on another server', async () => {
        second = await start(launch, '--restore');
        assert.equal((await discovery.ok('GET', `${APP}/launches/${match}/backup`)).launchId, first.launchId);
        await ctl('start-match', match);
        await ctl('console', match, 'win', 2);
        await shows(match, { launchId: second.launchId, score: { team1: 2, team2: 1 }, backupRound: 4 });
      });

      await t.test('lists both of its launches after a stop', async () => {
        assert.match((await ctl('stop', match)).out, /ended .* live +2:1 +4 .* requested/);
        assert.match(
          (await ctl('launches')).out,
          new RegExp(`${second.launchId}.*\\n${first.launchId}.*crashed \\(9\\)`),
        );
      });
    });
  }

  test('a score that was lost while Discovery was away is read again, and so is an exit', async (t) => {
    const { holder, node, start, shows } = await startWithNode(t, { launch: await withPlugin() });
    const [plays, ends] = [await start(matchLaunch({}, { commands: ['win 2'] })), await start(LAUNCH)];
    await shows(plays.launchId, { phase: 'warmup', score: { team1: 0, team2: 1 } });
    await holder.process.stop('SIGKILL');
    process.kill(node.agents().find(({ words }) => words.join().includes(ends.launchId)).pid, 'SIGTERM');
    await node.process.said(/has left slot s2/);
    await holder.start();
    await shows(ends.launchId, { state: 'ended' });
    await shows(plays.launchId, { state: 'running' });
  });

  test('a launch that shares a node with a deployment', async (t) => {
    const { discovery, ctl, fails, start, shows } = await startWithNode(t, {
      slots: await slotsOf(3),
      launch: { command: ['sleep', '1000'] },
    });
    const operator = operate(t, discovery);
    const tryLaunch = (launchId) => discovery.call('POST', `${NODE}/launches`, { launchId, launch: LAUNCH });
    const { launchId } = await start(LAUNCH);

    await t.test('keeps its slot, though the deployment wants more', async () => {
      await operator.put({ scale: { ready: 5 } });
      await operator.has('1 ready', '1 ready');
    });

    const id = randomUUID();

    await t.test('leaves no slot for another launch, which is then unknown', async () => {
      assert.deepEqual(
        [(await tryLaunch(id)).body.reason, (await tryLaunch(launchId)).body.reason],
        ['no_free_slot', 'allocation_reused'],
      );
      await fails(/launch not found/, 'status', id);
    });

    await t.test("shows beside the deployment's servers", async () => {
      assert.match(
        (await ctl('show', 'n1')).out,
        new RegExp(`3/3 +1 [^]*s1 +\\d+ +running +${launchId}[^]*s3 .* arena`),
      );
    });

    await t.test('runs on through a drain, which refuses new launches', async () => {
      await discovery.ok('POST', `${NODE}/drain`);
      await operator.has();
      assert.equal((await tryLaunch(id)).body.reason, 'draining');
      await shows(launchId, { state: 'running' });
    });

    await t.test('leaves room for another launch once the drain is undone', async () => {
      await discovery.ok('DELETE', `${APP}/deployments/arena`);
      await discovery.ok('DELETE', `${NODE}/drain`);
      await until(async () => (await tryLaunch(id)).status === 200);
    });
  });

  test('fleetctl node', async (t) => {
    const gate = folder(t);
    const install = {
      command: [
        'sh',
        '-c',
        `echo 'fetching 40%'; until [ -e ${gate('go')} ]; do sleep 0.02; done; [ $0 = update ] && echo 7 >build`,
        '{mode}',
      ],
      versionCommand: ['cat', 'build'],
    };
    const image = { pullCommand: ['true'], name: 'game:1' };
    const { discovery, node, ctl, fails, start } = await startWithNode(t, {
      install,
      image,
      launch: await withPlugin(),
    });

    await t.test('start says to update first, when the game is not installed', async () => {
      await fails(/not installed.*fleetctl node update/, 'start', 'n1', gate.write('launch.json', LAUNCH));
    });

    await t.test('update shows a progress bar, and its log can be read afterwards', async () => {
      const update = discovery.startCtl('node', 'update', 'n1');
      const [, id] = await update.said(/Update (\S+) has begun[^]*\[##########-{15}\] 40% fetching/);
      gate.write('go', '');
      assert.deepEqual([await update.exit, /Build 7 is installed/.test(update.err)], [0, true]);
      assert.equal((await ctl('logs', 'n1', '--update', id)).out, 'fetching 40%\n');
    });

    await t.test('update says why it failed', async () => {
      await fails(/ended as failed: the command exited with status 1.*--update/, 'update', 'n1', '--mode', 'verify');
    });

    await t.test('update refuses an unknown mode', async () => {
      await fails(/mode must be/, 'update', 'n1', '--mode', 'quickly');
    });

    await t.test('check-build is accepted', async () => {
      await ctl('check-build', 'n1');
    });

    await t.test("image switches the game's image", async () => {
      await ctl('image', 'n1', 'game:2', '--wait');
    });

    await t.test('self-update says that the node has no command for it', async () => {
      await fails(/no selfUpdate.command/, 'self-update', 'n1', 'node:2');
    });

    const { launchId } = await start({ ...LAUNCH, commands: ['record kept 10', 'finish kept'] });

    await t.test('logs -f follows a launch through a restart of the node', async () => {
      const followed = discovery.startCtl('node', 'logs', 'n1', '--launch', launchId, '-f');
      await ctl('console', launchId, 'say', 'before');
      await followed.said(/^before$/m);
      await node.process.stop('SIGKILL');
      await until(async () => (await discovery.ok('GET', NODE)).report === null);
      await fails(/the node is not connected/, 'status', launchId);
      node.start();
      await until(() => discovery.ok('POST', `${APP}/launches/${launchId}/console`, { command: 'say after' }));
      await followed.said(/^after$/m);
    });

    await t.test("logs reads the node's own log, and nothing for an unknown launch", async () => {
      assert.match((await ctl('logs', 'n1')).out, /^info: .*connected to Discovery/m);
      assert.equal((await ctl('logs', 'n1', '--launch', randomUUID())).out, '');
    });

    await t.test("the API has the node's resources after its restart", async () => {
      assert.ok((await discovery.ok('GET', `${NODE}/resources`))[0].memory.cap > 0);
    });

    await t.test('show lists the image and a demo, which delete-demo removes once', async () => {
      await until(async () =>
        /image +game:2\n[^]*demo +s1 kept.dem \(10 bytes\)\n/.test((await ctl('show', 'n1')).out),
      );
      await ctl('delete-demo', 'n1', 's1', 'kept.dem');
      await fails(/no demo of that name/, 'delete-demo', 'n1', 's1', 'kept.dem');
    });

    let slots;
    await t.test('config refuses to drop a held slot, or an unknown key', async () => {
      await ctl('reserve', 'n1', 's2');
      ({ slots } = JSON.parse((await ctl('config', 'n1')).out));
      await fails(/held slots would change: s1/, 'config', 'n1', gate.write('edit.json', { slots: [] }));
      await fails(/pinned_ip/, 'config', 'n1', gate.write('edit.json', { pined_ip: null }));
    });

    await t.test('config changes the slots and the address, and no secret shows', async () => {
      await ctl(
        'config',
        'n1',
        gate.write('edit.json', { slots: [{ ...slots[0], gslt: GSLT('new') }], pinned_ip: '203.0.113.9' }),
      );
      const shown = await discovery.ok('GET', NODE);
      assert.deepEqual(
        [shown.slots, shown.address, shown.report.slot_status.length, shown.report.demos],
        [1, '203.0.113.9', 1, []],
      );
      assert.doesNotMatch(JSON.stringify(shown) + discovery.process.err, /SECRET/);
    });
  });

  test('a post of events', async (t) => {
    const tokens = [
      { sha256: sha256(TOKEN), scopes: ['node'] },
      { sha256: sha256('reader'), scopes: ['read'] },
    ];
    const discovery = await startDiscovery(t, { config: { apps: [{ publicId: 'dev', tokens }] } });
    const post = (frames, token = TOKEN, protocol = '0.12') =>
      discovery.call('POST', '/api/node/events', { allocation_id: randomUUID(), frames }, token, {
        'Ankor-Protocol': protocol,
      });
    const frame = (seq, bytes = 0) => ({ seq, event: { text: 'x'.repeat(bytes) } });

    await t.test('may be large', async () => {
      assert.deepEqual((await post([frame(4, 2_000_000), frame(5)])).body.rejected, []);
    });

    await t.test('must be in order', async () => {
      assert.match((await post([frame(0), frame(2)])).body.detail, /frames\[1\].seq must follow/);
    });

    await t.test("is refused when empty, too large, or without a node's token and protocol", async () => {
      const statuses = [
        post([]),
        post([frame(0)], 'reader'),
        post([frame(0)], TOKEN, '1.0'),
        post([frame(0, 70_000)], 'reader'),
        post([frame(0, 2 << 20)]),
        discovery.call('POST', `${NODE}/launches`, { launch: LAUNCH }, 'reader'),
      ];
      assert.deepEqual(
        (await Promise.all(statuses)).map((answer) => answer.status),
        [400, 403, 426, 413, 413, 403],
      );
    });
  });

  test("a node's config", async (t) => {
    const { discovery } = await startWithNode(t, { launch: { command: ['sleep', '1000'] } });
    const upload = { url: 'http://127.0.0.1:1/', header: { name: 'X-Key', value: 'a value' } };

    await t.test('is refused for a misspelt inner key, with the nearest', async () => {
      for (const [edit, nearest] of [
        [{ controller: { event_path: '/events' } }, 'events_path'],
        [{ demo_upload: { ...upload, limit_mbt: 5 } }, 'limit_mbit'],
        [{ slots: [{ id: 's1', port: 1, tv_port: 2, gstl: GSLT('new') }] }, 'gslt'],
      ]) {
        const { status, body } = await discovery.call('PATCH', `${NODE}/config`, edit);
        assert.deepEqual([status, body.message?.endsWith(`the nearest is "${nearest}"`)], [400, true]);
      }
    });

    await t.test('can be sent back as it was reported', async () => {
      const { config } = await discovery.ok('PATCH', `${NODE}/config`, { demo_upload: upload });
      assert.deepEqual((await discovery.ok('PATCH', `${NODE}/config`, config)).config, config);
    });
  });
});
