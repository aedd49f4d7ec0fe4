// Launches of a node's own game, and the slots that they run in.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import dgram from 'node:dgram';
import { once } from 'node:events';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { ankorNode, GSLT, LAUNCH, matchLaunch, nodeWith, slotsOf, withPlugin } from '../support/ankor_controller.js';
import { sha256 } from '../support/fleet.js';
import { controlledNode } from '../support/nodes.js';
import { defer, folder, ROOT, sleep, smallVolume, until } from '../support/processes.js';

const IDLE = { launch: { command: ['sleep', '1000'] } };
// It does what is typed into it.
const SHELL = { launch: { command: ['sh'] } };

describe('launches', { concurrency: 3 }, () => {
  test('a launch with shell syntax and secrets in it', async (t) => {
    const out = folder(t);
    const script = `cp "$FLEET_LAUNCH_FILE" ${out('launch')}; env >${out('env')}; echo "+sv_setsteamaccount $SRCDS_TOKEN $*"; exec sleep 1000`;
    const node = await ankorNode(
      t,
      { launch: { command: ['sh', '-c', script, 'sh', '{port}', '{port.tv}'] } },
      { args: ['--log-level', 'debug'] },
    );
    const launch = matchLaunch(
      { record_demo: true },
      {
        hostname: '$(touch pwned) {port}',
        game_password: '`id`{port}',
        game_mode: 'wingman',
        steam_web_api_key: 'WEBKEY123',
      },
    );
    const server = await node.play(launch);
    const [slot] = node.config.slots;

    await t.test("gives the command its slot's ports", async () => {
      await server.said(new RegExp(`sv_setsteamaccount \\[token\\] ${slot.port} ${slot.tv_port}`));
    });

    await t.test('reaches the game as a file, untouched by a shell', () => {
      assert.equal(JSON.parse(out.read('launch')).hostname, launch.hostname);
    });

    await t.test("reaches the game as variables, without the node's token", () => {
      const env = Object.fromEntries(
        out
          .read('env')
          .split('\n')
          .map((line) => line.split(/=(.*)/, 2)),
      );
      const wanted = {
        ANKOR_ALLOCATION_ID: server.id,
        SRCDS_TOKEN: GSLT('s1'),
        CS2_PORT: `${slot.port}`,
        CS2_TV_PORT: `${slot.tv_port}`,
        CS2_TV_ENABLE: '1',
        CS2_PASSWORD: '`id`{port}',
        CS2_MAXPLAYERS: '10',
        CS2_GAME_TYPE: '0',
        CS2_GAME_MODE: '2',
        CS2_STARTMAP: 'de_test',
        CS2_WORKSHOP_MAP: '',
        CS2_AUTHKEY: 'WEBKEY123',
        FLEET_TOKEN: undefined,
      };
      assert.deepEqual(Object.fromEntries(Object.keys(wanted).map((name) => [name, env[name]])), wanted);
    });

    await t.test('shows its match in its slot', () => {
      assert.equal(node.link.slots.s1.match_id, launch.match.match_id);
    });

    await t.test('ends as requested on a stop', async () => {
      await server.stop();
      assert.equal((await server.exit()).reason, 'requested');
    });

    await t.test('leaves no secret in a frame or the log', () => {
      assert.doesNotMatch(node.link.texts.join() + node.process.err, /SECRET|WEBKEY/);
    });
  });

  test('a launch that does not fit is refused by its field, and a refused id stays usable', async (t) => {
    const node = await ankorNode(t, IDLE);
    for (const [launch, field] of [
      [{ max_players: 65 }, 'max_players'],
      [{ map_name: null }, 'map_name'],
      [{ map_name: '../x' }, 'map_name'],
      [{ commands: ['a\nquit'] }, 'commands'],
      [{ game_password: 'a;b' }, 'game_password'],
      [{ exec: ['../x'] }, 'exec'],
      [{ game_mode: 'tag' }, 'game_mode'],
      [matchLaunch({}, { workshop_id: '1' }), 'workshop_id'],
    ]) {
      const { error } = await node.link.ask('start_server', {
        allocation_id: randomUUID(),
        launch: { ...LAUNCH, ...launch },
      });
      assert.deepEqual(
        [error.code, error.detail.startsWith(`launch.${field}`)],
        ['invalid_request', true],
        error.detail,
      );
    }
    const stranger = dgram.createSocket('udp4').bind(node.config.slots[0].tv_port);
    defer(t, () => stranger.close());
    await once(stranger, 'listening');
    const [server, id] = [await node.play(), randomUUID()];
    assert.equal(server.slot, 's2');
    assert.equal(await node.refusesLaunch({}, server.id), 'allocation_in_use');
    assert.equal(await node.refusesLaunch({}, id), 'no_free_slot');
    await server.stop();
    assert.equal(await node.refusesLaunch({}, server.id), 'allocation_reused');
    assert.equal(await node.refusal('stop_server', server.named), 'unknown_allocation');
    await node.launch({}, id);
  });

  test('a game runs once, and its exit says how it ended', async (t) => {
    const node = await ankorNode(t, SHELL);
    for (const [command, ending] of [
      ['exit 0', ['clean_exit', 0]],
      ['exit 3', ['crashed', 3]],
      ['kill -SEGV $$', ['crashed', 139]],
    ]) {
      const server = await node.play({ commands: ['echo one', 'echo two'] });
      await server.said(/^one\n(\S+ fleet-agent .*\n)*two$/m); // The agent's lines may come between them.
      await node.link.ask('console_command', { ...server.named, command });
      assert.deepEqual(await server.ending(), ending);
      await server.is('idle');
    }
    const server = await node.play();
    await node.restart('SIGKILL', () =>
      node
        .running()
        .sort((a, b) => b.isAgent - a.isAgent)
        .forEach(({ pid }) => process.kill(pid, 'SIGKILL')),
    );
    assert.deepEqual(await server.ending(), ['lost', null]);
  });

  test('a command that cannot start is a launch_failed exit, and then the refusal failed', async (t) => {
    const node = await ankorNode(t, { launch: { command: ['./no-such-game'] } });
    const id = randomUUID();
    assert.equal(await node.refusesLaunch({}, id), 'failed');
    assert.deepEqual(
      [node.controller.exits.get(id).reason, /no-such-game/.test(node.controller.exits.get(id).detail)],
      ['launch_failed', true],
    );
    assert.equal(await node.refusesLaunch({}, id), 'allocation_reused');
  });

  test('a game with no plugin is ready when its agent says so, and is stopped for emptiness only while its players are counted as none', async (t) => {
    const node = await ankorNode(t, { launch: { command: ['sh'], config: { integration: { requireReady: true } } } });
    const server = await node.launch({ idle_shutdown_seconds: 2 });
    const port = (await server.said(/SDK endpoint on 127.0.0.1:(\d+)/))[1];
    const count = (players) =>
      fetch(`http://127.0.0.1:${port}/v1beta1/counters/players`, {
        method: 'PATCH',
        body: JSON.stringify({ count: players }),
      });
    assert.deepEqual([(await server.status()).ready, node.link.slots.s1.state], [false, 'starting']);
    await count(3);
    await fetch(`http://127.0.0.1:${port}/ready`, { method: 'POST' });
    assert.equal((await server.is('running')).plugin_online, true);
    for (const type of ['start_match', 'restore_round']) {
      assert.equal(await node.refusal(type, { ...server.named, round: 1 }), 'no_match');
    }

    await node.restart('SIGKILL');
    await server.is('running');
    await sleep(2500);
    const status = await server.status();
    assert.deepEqual([status.players.length, status.map_name], [3, 'de_test']);
    await count(0);
    assert.equal((await server.exit()).reason, 'idle_empty');
  });

  test('a plugin says when its game is ready, refuses a config, or is empty', async (t) => {
    const node = await ankorNode(t, { launch: await withPlugin() });
    const refused = await node.launch({ commands: ['reject the roster is too long'] });
    assert.deepEqual(await refused.exit().then((exit) => [exit.reason, exit.detail]), [
      'config_rejected',
      'the roster is too long',
    ]);

    const server = await node.launch({ commands: ['loading', 'join'], idle_shutdown_seconds: 1 });
    await until(() => node.link.slots[server.slot].plugin_online);
    assert.deepEqual([(await server.status()).ready, node.link.slots[server.slot].state], [false, 'starting']);
    await server.type('loaded');
    const { gslt_state: token, server_steam_id: steamId } = await server.is('running');
    assert.deepEqual([token, steamId], ['ok', '90071992547409921']);
    await sleep(2500);
    await server.type('leave');
    assert.equal((await server.exit()).reason, 'idle_empty');
  });

  test('a game that says it is quitting and does not is stopped, and one that is only silent is not', async (t) => {
    const node = await ankorNode(t, { launch: await withPlugin() });
    const [lingers, silent] = [await node.play(), await node.play({ idle_shutdown_seconds: 5, commands: ['mute'] })];
    await lingers.type('frame {"type":"quitting"}');
    assert.equal(await node.refusal('get_server_status', silent.named), 'plugin_status_timeout');
    assert.equal((await lingers.exit()).reason, 'quit_timeout');
    assert.equal(node.link.slots[silent.slot].state, 'running');
  });

  test('set_config, while a server runs', async (t) => {
    const node = await ankorNode(t, IDLE);
    const set = (config) => node.ok('set_config', { config });
    const { config: before } = node.link.hello;
    const [s1, s2] = before.slots;
    const [, , s3] = await slotsOf(3);
    const header = { name: 'X-Key', value: 'a SECRET value' };
    const url = `${node.controller.url}/demos`;
    await node.play();

    await t.test('refuses an edit that does not fit, with its code', async () => {
      for (const [edit, code] of [
        [{ slots: [s2] }, 'slot_held'],
        [{ slots: [{ ...s1, port: s3.port }, s2] }, 'slot_held'],
        [
          {
            slots: [
              { ...s1, gslt: GSLT('new') },
              { ...s2, gslt: GSLT('s1') },
            ],
          },
          'slot_held',
        ],
        [{ slots: [s1, { ...s3, gslt: undefined }] }, 'slot_token_required'],
        [{ slots: [s1, { ...s2, gslt: GSLT('s1') }] }, 'invalid_request'],
        [{ slots: [s1, { ...s2, port: 4500 }] }, 'invalid_request'],
        [{ pinned_ip: '01.2.3.4' }, 'invalid_request'],
        [{ demo_upload: { url, header: { name: 'X-Key' } } }, 'demo_header_value_required'],
        [{ demo_upload: { url, header: { ...header, name: 'Host' } } }, 'invalid_request'],
        [{ demo_upload: { url, header: { ...header, value: 'a\r\nb' } } }, 'invalid_request'],
        [{ demo_upload: { url: 'http://me:SECRET@127.0.0.1/' } }, 'invalid_request'],
      ]) {
        assert.equal(
          await node.refusal('set_config', { config: { memory_mb: 2048, ...edit } }),
          code,
          JSON.stringify(edit),
        );
      }
    });

    await t.test('has applied no part of a refused edit, and ignores a launch command', async () => {
      assert.deepEqual(await set({ launch: { command: ['touch', 'pwned'] } }), before);
    });

    let edited;
    await t.test('applies an edit, and shows secrets only as hints and hashes', async () => {
      edited = await set({
        slots: [s1, s3],
        pinned_ip: '203.0.113.9',
        memory_mb: 2048,
        demo_upload: { url, header, limit_mbit: 5 },
      });
      assert.deepEqual(
        [edited.slots.map((slot) => slot.gslt_hint), edited.demo_upload.header],
        [['00000000s1', '00000000s3'], { name: 'X-Key', value_sha256: sha256(header.value) }],
      );
    });

    await t.test('reports a new slot after its reply', async () => {
      const added = await node.link.got('slot_status', (slot) => slot.slot_id === 's3');
      assert.ok(
        node.link.frames.indexOf(added) > node.link.frames.findLastIndex((frame) => frame.request === 'set_config'),
      );
    });

    await t.test('takes back what it reported, unchanged', async () => {
      assert.deepEqual(await set(edited), edited);
    });

    await t.test('keeps secrets out of frames and logs, in a file that only the node reads', () => {
      assert.doesNotMatch(node.link.texts.join() + node.process.err, /SECRET/);
      assert.equal(fs.statSync(`${node.stateDir}/settings.json`).mode & 0o077, 0);
    });

    await t.test('lasts through kill -9', async () => {
      assert.deepEqual((await node.restart('SIGKILL')).hello.config, edited);
    });

    await t.test('gives way for a key that the operator changes in the file', async () => {
      const { allocation_id: held } = node.link.slots.s1;
      const { hello } = await node.restart('SIGTERM', () => node.rewrite({ slots: [node.config.slots[1]] }));
      assert.deepEqual(hello.config, { ...edited, slots: [s2] });
      assert.equal((await until(() => node.controller.exits.get(held))).reason, 'slot_removed');
    });
  });

  test('a reserved slot takes no launch until it has a new token', async (t) => {
    const node = await ankorNode(t, IDLE);
    await node.play();
    assert.equal(await node.refusal('reserve_slot', { slot_id: 's1' }), 'slot_held');
    assert.equal(await node.refusal('reserve_slot', { slot_id: 's9' }), 'unknown_slot');
    await node.ok('reserve_slot', { slot_id: 's2' });
    assert.deepEqual([node.link.slots.s2.reserved, await node.refusesLaunch()], [true, 'no_free_slot']);
    await node.ok('set_config', {
      config: { slots: [node.config.slots[0], { ...node.config.slots[1], gslt: GSLT('new') }] },
    });
    await node.launch();
  });

  test('with too little disk it is unavailable, and saves no half of an edit', async (t) => {
    const volume = await smallVolume(t, 4);
    const node = await ankorNode(t, IDLE, { prefix: volume.prefix, stateDir: volume.at('state') });
    assert.deepEqual(
      [node.link.hello.unavailable.code, await node.refusesLaunch()],
      ['disk_space', 'node_unavailable'],
    );
    await volume.run('sh', '-c', `cat /dev/zero >${volume.at('filler')}`);
    assert.equal(await node.refusal('set_config', { config: { memory_mb: 2048 } }), 'failed');
    assert.equal((await node.ok('set_config', { config: {} })).memory_mb, null);
  });

  test('it opens state of format 2, and a node with no game of its own says so', async (t) => {
    const files = Object.fromEntries(
      ['state', 'settings', 'images'].map((name) => [
        `${name}.json`,
        fs.readFileSync(`${ROOT}/tests/formats/node-2/${name}.json`),
      ]),
    );
    const [{ allocation_id: id }] = JSON.parse(files['state.json']).servers;
    const node = await ankorNode(t, { ...IDLE, image: { name: 'game:1' } }, { stateDir: folder(t, files)() });
    assert.deepEqual([node.link.hello.config.pinned_ip, node.link.hello.cs2.image], ['203.0.113.9', 'game:2']);
    assert.equal((await until(() => node.controller.exits.get(id))).reason, 'lost');
    const plain = await controlledNode(t);
    assert.equal(
      (await plain.peer.ask({ type: 'start_server', allocation_id: randomUUID(), launch: LAUNCH })).error.code,
      'cs2_not_installed',
    );
  });

  test('a mistake in the config file names its key', async (t) => {
    for (const [config, cause] of [
      [{ lunch: {} }, /lunch.*launch/],
      [{ launch: { command: 'game' } }, /launch.command/],
      [{ launch: { command: ['a', '{port.rcon}'] } }, /launch.command/],
      [{ launch: { command: ['a'], config: { helth: {} } } }, /launch.config.*helth/],
      [{ ...IDLE, install: { command: ['a'] } }, /install.versionCommand is required/],
      [{ launch: { command: ['a'], config: { integration: { sdkPort: 9358 } } } }, /sdkPort cannot be set/],
      [{ ...IDLE, slots: [{ id: 's1', port: 1, tv_port: 1 }] }, /slots\[0\].tv_port/],
    ]) {
      const node = await nodeWith(t, 'http://127.0.0.1:1', config);
      assert.deepEqual([await node.start().exit, cause.test(node.process.err)], [2, true], node.process.err);
    }
  });
});
