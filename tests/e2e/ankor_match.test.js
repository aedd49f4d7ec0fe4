// Matches on a node: the plugin socket, events and demos, through faults. And a real game that has no plugin.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import WebSocket from 'ws';
import { ankorNode, LAUNCH, matchLaunch, PLUGIN, slotsOf, withPlugin } from '../support/ankor_controller.js';
import { folder, moveIntoOwnNetwork, ROOT, sleep, until } from '../support/processes.js';

moveIntoOwnNetwork();

const eventsOf = (node, server, count) =>
  until(() => node.controller.events.get(server.id)?.length === count && node.controller.events.get(server.id));
const uploadTo = (node, more) =>
  node.ok('set_config', {
    config: { demo_upload: { url: `${node.controller.url}/demos`, header: null, limit_mbit: null, ...more } },
  });
const demoIs = (node, name, wanted) =>
  until(() => node.link.demos[name] && wanted(node.link.demos[name]) && node.link.demos[name]);

describe('matches', { concurrency: 3 }, () => {
  test('a match with statistics and a demo', async (t) => {
    const node = await ankorNode(t, { launch: PLUGIN });
    await uploadTo(node, { header: { name: 'X-Key', value: 'k' } });
    const launch = matchLaunch({ send_statistics: true, record_demo: true });
    const server = await node.play(launch);

    await t.test('has its plugin dial the node with its slot and key', async () => {
      await server.said(/dialling ws:\/\/127.0.0.1:4500\/ws\/plugin\?slot_id=s1&key=[0-9a-f]{16}$/m);
    });

    const restore = (round) => node.refusal('restore_round', { ...server.named, round });

    await t.test('cannot start or restore a round in warmup with an empty team', async () => {
      assert.deepEqual(
        [(await server.status()).match.phase, await restore(1), await node.refusal('start_match', server.named)],
        ['warmup', 'not_live', 'team_empty'],
      );
    });

    await t.test('starts once, when a player has joined', async () => {
      await server.type('join');
      await node.ok('start_match', server.named);
      assert.equal(await node.refusal('start_match', server.named), 'not_in_warmup');
    });

    await t.test('refuses a change of map while it is live', async () => {
      assert.equal(
        await node.refusal('console_command', { ...server.named, command: 'changelevel de_nuke' }),
        'command_blocked',
      );
    });

    await t.test('reports its score', async () => {
      for (const team of [1, 2, 1]) await server.type(`win ${team}`);
      await node.link.got('score', (score) => score.team1_score === 2 && score.team2_score === 1);
    });

    const name = `20260101-120000_${launch.match.match_id}_de_test.dem`;

    await t.test('lists its demo as recording', async () => {
      await demoIs(node, name, (demo) => demo.recording);
    });

    await t.test('runs on through a restart of the node', async () => {
      await node.restart('SIGTERM');
      await server.said(/the node closed with 1001/);
      await server.is('running');
    });

    await t.test('restores a round, but only one that has a backup', async () => {
      assert.equal(await restore(9), 'no_backup');
      assert.deepEqual(await node.ok('restore_round', { ...server.named, round: 2 }), { ...server.named, round: 2 });
      assert.deepEqual(await server.status().then(({ match }) => [match.phase, match.team1_score, match.team2_score]), [
        'live',
        1,
        0,
      ]);
    });

    await t.test('restores none at halftime or between rounds', async () => {
      for (const why of ['at_halftime', 'between_rounds']) {
        assert.equal(await server.type(`pause ${why}`).then(() => restore(1)), why);
      }
    });

    await t.test('ends cleanly, in the phase post_live', async () => {
      await server.type('end');
      assert.deepEqual(await server.ending(), ['clean_exit', 0]);
      assert.equal(node.link.of('phase_change').at(-1).phase, 'post_live');
    });

    await t.test('has delivered its events in order', async () => {
      assert.deepEqual(
        (await eventsOf(node, server, 11)).map((event) => event.type).join(' '),
        `going_live round_backup ${'round_end round_backup '.repeat(3)}match_restored round_backup map_end`,
      );
    });

    await t.test('has uploaded its demo whole, with its headers', async () => {
      assert.equal((await node.link.got('demo_removed')).reason, 'uploaded');
      const [{ headers, body }] = node.controller.demos;
      assert.deepEqual(
        [
          body.equals(Buffer.alloc(100_000, 'demo')),
          ...[
            'content-type',
            'content-length',
            'ankor-file-name',
            'ankor-allocation-id',
            'ankor-match-id',
            'x-key',
          ].map((key) => headers[key]),
        ],
        [true, 'application/octet-stream', '100000', name, server.id, launch.match.match_id, 'k'],
      );
    });

    await t.test('leaves nothing in the spools', async () => {
      await until(() =>
        ['events', 'demos'].every((spool) =>
          fs.readdirSync(`${node.stateDir}/${spool}`).every((file) => !file.endsWith('.data')),
        ),
      );
    });
  });

  test('a plugin', async (t) => {
    const node = await ankorNode(t, { launch: await withPlugin() });
    const [server, other] = [await node.play(matchLaunch()), await node.play()];
    const payload = '{"type":"round_backup","z":18446744073709551615,"a":1.10,"name":"é"}';

    await t.test("has its payloads passed on untouched, and only in its own server's name", async () => {
      await server.type(`event ${payload}`);
      await server.type(`frame {"type":"backup","allocation_id":"${other.id}","backup":${payload}}`);
      assert.equal((await node.link.got('backup')).allocation_id, server.id);
      await eventsOf(node, server, 1);
      assert.ok(node.controller.posts[0].includes(payload) && node.link.texts.some((text) => text.includes(payload)));
    });

    await t.test('fails a command that it refuses', async () => {
      assert.equal(await node.refusal('console_command', { ...server.named, command: 'refuse out_of_tea' }), 'failed');
    });

    await t.test('is asked nothing for a server that has no match, or is unknown', async () => {
      for (const type of ['start_match', 'restore_round']) {
        assert.equal(await node.refusal(type, { ...other.named, round: 1 }), 'no_match');
      }
      assert.equal(await node.refusal('get_server_status', { allocation_id: randomUUID() }), 'unknown_allocation');
    });

    const url = (await other.said(/dialling (\S+)/))[1];
    const dial = (to, protocol = '0.11') => new WebSocket(to, { headers: { 'Ankor-Protocol': protocol } });
    const refusalOf = async (socket) => (await once(socket, 'error'))[0].message.match(/\d+/)[0];

    await t.test('is turned away with another slot, key or protocol', async () => {
      assert.deepEqual(
        [
          await refusalOf(dial(url.replace('s2', 's1'))),
          await refusalOf(dial(`${url}0`)),
          await refusalOf(dial(url, '1.0')),
        ],
        ['401', '401', '426'],
      );
    });

    await t.test('reads as offline when it hangs up', async () => {
      await other.type('unplug');
      await until(() => !node.link.slots.s2.plugin_online);
      assert.equal(await node.refusal('get_server_status', other.named), 'plugin_offline');
    });

    const opened = async () => ((socket) => once(socket, 'open').then(() => socket))(dial(url));

    let gapped;
    await t.test('loses its socket to a newer one', async () => {
      const superseded = once(await opened(), 'close');
      gapped = await opened();
      assert.equal((await superseded)[0], 1000);
    });

    await t.test('is hung up on for a gap in its events', async () => {
      gapped.send('{"type":"event","seq":5,"event":{}}');
      assert.equal((await once(gapped, 'close'))[0], 1000);
    });

    await t.test('is hung up on for a frame over 2 MiB', async () => {
      const large = (await opened()).on('error', () => {});
      large.send('x'.repeat((2 << 20) + 1));
      assert.equal((await once(large, 'close'))[0], 1009);
    });
  });

  test('events that the controller does not take', async (t) => {
    const node = await ankorNode(t, { launch: await withPlugin() });
    const [stuck, other] = [await node.play(), await node.play()];
    const { controller } = node;

    await t.test("show in event_backlog, and hold up no other server's", async () => {
      controller.answerEvents = (post) =>
        post.allocation_id === stuck.id
          ? [409, { detail: 'not yet' }]
          : [200, { rejected: [{ seq: 0, reason: 'dull' }] }];
      await stuck.type('emit 1000');
      await other.type('emit 6 900000');
      await eventsOf(node, other, 6);
      await until(() => node.link.backlog.event_count === 1000);
      assert.deepEqual(
        [node.link.backlog.servers, node.link.backlog.reason],
        [[{ allocation_id: stuck.id, pending: 1000 }], 'HTTP 409: not yet'],
      );
    });

    await t.test("hold up every server's when the controller is down", async () => {
      controller.answerEvents = () => [503];
      await other.type('emit 1');
      await until(() => node.link.backlog.server_count === 2);
    });

    await t.test('outlast their server and the node, and all arrive once there is a receipt', async () => {
      await stuck.stop();
      await node.restart('SIGKILL', () => (controller.answerEvents = () => [200, { received: true }]));
      await until(() => /without a receipt/.test(node.link.backlog.reason));
      controller.answerEvents = () => [200, { rejected: [] }];
      await Promise.all([
        eventsOf(node, stuck, 1000),
        eventsOf(node, other, 7),
        until(() => node.link.backlog.reason === null),
      ]);
    });
  });

  test('a node that cannot keep events says so, and takes no launch', async (t) => {
    const node = await ankorNode(
      t,
      { launch: await withPlugin() },
      { stateDir: folder(t, { events: 'a file in the way' })() },
    );
    assert.deepEqual(
      [node.link.hello.unavailable.code, await node.refusesLaunch()],
      ['event_storage', 'node_unavailable'],
    );
  });

  test('a demo', async (t) => {
    const node = await ankorNode(t, { launch: await withPlugin() });
    const server = await node.play();
    const remove = (name, slot = 's1') => node.refusal('delete_demo', { slot_id: slot, file_name: name });
    const finish = (name, bytes) =>
      server
        .type(`record ${name} ${bytes}`)
        .then(() => server.type(`finish ${name}`))
        .then(() => demoIs(node, `${name}.dem`, (demo) => !demo.recording));

    await t.test('is listed while it records, and kept when there is no target', async () => {
      await server.type('record open 10');
      await demoIs(node, 'open.dem', (demo) => demo.recording);
      await finish('invalid', 20);
      await finish('large', 400_000);
    });

    await t.test('cannot be deleted while it records, or by a wrong name or slot', async () => {
      assert.deepEqual(
        [
          await remove('open.dem'),
          await remove('none.dem'),
          await remove('open.dem', 's9'),
          await remove('../open.dem'),
        ],
        ['demo_recording', 'unknown_demo', 'unknown_slot', 'invalid_request'],
      );
    });

    await t.test('is skipped after a 422, and held after a 403', async () => {
      node.controller.answerDemo = ({ headers }) => [headers['ankor-file-name'] === 'invalid.dem' ? 422 : 403];
      await uploadTo(node);
      await demoIs(node, 'invalid.dem', (demo) => /422.*skipped/.test(demo.upload_error));
      await demoIs(node, 'large.dem', (demo) => /403.*held/.test(demo.upload_error));
    });

    await t.test('can be deleted once it is skipped', async () => {
      assert.equal(await remove('invalid.dem'), undefined);
      assert.equal((await node.link.got('demo_removed')).reason, 'deleted');
    });

    await t.test("is uploaded at the limit's pace, and cannot be deleted meanwhile", async () => {
      node.controller.answerDemo = () => [200];
      await uploadTo(node, { limit_mbit: 1 });
      const progress = await node.link.got('demo_progress');
      assert.ok(progress.sent_bytes > 0 && progress.sent_bytes < 400_000, JSON.stringify(progress));
      assert.equal(await remove('large.dem'), 'demo_uploading');
      await node.link.got('demo_removed', (demo) => demo.reason === 'uploaded');
    });

    await t.test('counts as finished when its game ends, and is retried after a 503 and a restart', async () => {
      node.controller.answerDemo = () => [503];
      await server.stop();
      await demoIs(node, 'open.dem', (demo) => /503.*retrying in 30 s/.test(demo.upload_error));
      await node.restart('SIGKILL', () => (node.controller.answerDemo = () => [200]));
      await until(() => node.controller.demos.length === 2);
      assert.deepEqual(
        node.controller.demos.map(({ body }) => body.length),
        [400_000, 10],
      );
    });
  });

  test('Teeworlds, with the example config', async (t) => {
    const config = JSON.parse(fs.readFileSync(`${ROOT}/examples/teeworlds/node.json`));
    config.launch.config.integration.rcon.intervalMs = 200;
    const secrets = folder(t, { ECON_PASSWORD: 'pw', FLEET_RCON_PASSWORD: 'pw' });
    const node = await ankorNode(t, config, {
      args: ['--secrets-dir', secrets()],
      env: { HOME: secrets(), XDG_DATA_HOME: secrets() },
    });

    await t.test('is not launched until update_cs2 has installed it', async () => {
      assert.equal(await node.refusesLaunch({ map_name: 'dm2' }), 'cs2_not_installed');
      await node.ok('update_cs2', { mode: 'update' });
      await until(() => node.link.status.cs2.update?.outcome);
      assert.equal(node.link.status.cs2.update.outcome, 'completed', node.link.status.cs2.update.detail);
    });

    const [kept, idle] = [
      await node.play({ map_name: 'dm2', commands: ['sv_scorelimit 77'] }),
      await node.play({ map_name: 'dm1', idle_shutdown_seconds: 2 }),
    ];

    await t.test("runs its launch's map and commands, and answers at its console", async () => {
      await kept.type('sv_scorelimit\nsv_map');
      await kept.said(/Value: 77[^]*Value: dm2/);
    });

    await t.test('reads as ready, with no players', async () => {
      assert.deepEqual(await kept.status().then((status) => [status.ready, status.players]), [true, []]);
    });

    await t.test('ends when it is left idle', async () => {
      assert.deepEqual(await idle.ending(), ['idle_empty', 0]);
    });

    await t.test('ends when it is stopped, and leaves no process', async () => {
      await kept.stop();
      assert.deepEqual([await kept.ending(), node.running()], [['requested', 0], []]);
    });
  });
});

test('through kill -9 and outages at random moments, no acknowledged event is lost or reordered, and no exit goes unreported', async (t) => {
  let state = Number(process.env.TEST_SEED ?? Date.now() % 2 ** 31) || 1;
  t.diagnostic(`TEST_SEED=${state}`);
  const random = (below) => (state = (state * 48271) % 2147483647) % below;
  const acks = folder(t);
  const node = await ankorNode(t, { slots: await slotsOf(3), launch: await withPlugin({ env: { ACKS: acks() } }) });
  const { controller } = node;
  const codes = new Map();
  const setDown = (isDown) => {
    controller.dialStatus = isDown ? 503 : 0;
    // Nothing stands for an answer that is lost after its events were kept.
    controller.answerEvents = () => (isDown ? [503] : random(10) === 0 ? undefined : [200, { rejected: [] }]);
    if (isDown) controller.links.forEach((link) => link.socket.terminate());
  };
  const restart = () =>
    node.process
      .stop('SIGKILL')
      .then(() => sleep(random(300)))
      .then(node.start);

  // On a slow machine most rounds end before the node has dialled, so it gets more of them.
  const rounds = Number(process.env.TEST_ROUNDS ?? 30);
  const needsMore = (round) => round < 5 * rounds && fs.readdirSync(acks()).length < 3;
  for (let round = 0; round < rounds || needsMore(round); round += 1) {
    setDown(random(4) === 0);
    const link = controller.links.at(-1);
    if (link.welcomed && link.socket.readyState === WebSocket.OPEN) {
      const id = randomUUID();
      codes.set(id, random(2));
      link.send({
        type: 'start_server',
        id,
        allocation_id: id,
        launch: { ...LAUNCH, commands: [`chatter ${100 + random(500)} ${codes.get(id)}`] },
      });
    }
    await sleep(random(700));
    if (random(3) > 0) await restart().then(() => sleep(random(500)));
  }
  setDown(false);
  controller.answerEvents = () => [200, { rejected: [] }];
  await restart();

  const frames = () => controller.links.flatMap((link) => link.frames);
  const shown = () =>
    new Set(
      frames()
        .flatMap((frame) => frame.slot_status ?? [frame.data ?? frame])
        .map((one) => one.allocation_id)
        .filter(Boolean),
    );
  await until(() => node.running().length === 0);
  await until(
    () => (
      assert.deepEqual(
        [...shown(), ...fs.readdirSync(acks())].filter((id) => !controller.exits.has(id)),
        [],
      ),
      true
    ),
  );
  const acknowledged = fs.readdirSync(acks());
  assert.ok(acknowledged.length >= 3, 'too few matches were played to tell');
  for (const id of acknowledged) {
    await until(() => controller.events.get(id)?.length > Number(acks.read(id)));
    assert.ok(controller.events.get(id).every((event, seq) => event.number === seq));
    assert.deepEqual(
      [controller.exits.get(id).reason, controller.exits.get(id).exit_code],
      [codes.get(id) ? 'crashed' : 'clean_exit', codes.get(id)],
    );
  }
});
