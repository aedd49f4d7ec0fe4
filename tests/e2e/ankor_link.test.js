// A node's connection to a controller of Ankor's protocol: every way that it closes, and what it does then.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { ankorNode, LAUNCH, nodeWith, startController, withPlugin } from '../support/ankor_controller.js';
import { COMMON_ERRORS, EXIT_REASONS, FRAMES, REQUESTS } from '../support/ankor_shapes.js';
import { ROOT, sleep, until } from '../support/processes.js';

const IDLE = { launch: { command: ['sleep', '1000'] } };
const REDIALLED = ['hello_timeout', 'duplicate_hello', 'node_connected', 'rate_limited', 'resync'];

async function startUnwelcomedNode(t, settings) {
  const controller = Object.assign(await startController(t), { welcomes: false }, settings);
  const node = await nodeWith(t, controller.url, IDLE);
  node.start();
  return [controller, node];
}

async function assertNoRedial(controller, node) {
  await node.process.said(/dials no more until it is restarted/);
  await sleep(1500); // Longer than a first redial takes.
  assert.deepEqual([controller.dials.length, node.process.ended], [1, false]);
}

// Most of them wait on the protocol's timers.
describe('the link', { concurrency: 4 }, () => {
  test('with no welcome in 15 s it closes as welcome_timeout, having sent nothing but replies, and redials', async (t) => {
    const [controller] = await startUnwelcomedNode(t);
    const link = await controller.accept();
    assert.ok((await link.ask('reserve_slot', { slot_id: 's1' })).ok);
    assert.deepEqual(await link.closed, [1000, 'welcome_timeout']);
    assert.equal((await controller.accept()).slots.s1.reserved, true);
  });

  test('after hello_refused it logs why, closes by itself if the controller does not, and stays away', async (t) => {
    const [controller, node] = await startUnwelcomedNode(t);
    const link = await controller.accept();
    link.send({ type: 'hello_refused', reason: 'invalid_hello', detail: 'country is wrong' });
    assert.deepEqual(await link.closed, [1000, '']);
    await assertNoRedial(controller, node);
    assert.match(node.process.err, /invalid_hello.*country is wrong/);
  });

  for (const reason of ['hello_refused', 'agent_deleted']) {
    test(`after ${reason} it stays away`, async (t) => {
      const node = await ankorNode(t, IDLE);
      node.link.socket.close(1008, reason);
      await assertNoRedial(node.controller, node);
    });
  }

  test('after 426 it stays away', async (t) => assertNoRedial(...(await startUnwelcomedNode(t, { dialStatus: 426 }))));

  test('it redials after 429, 503, each other reason, a frame that either side finds too large, and a broken socket', async (t) => {
    const [controller] = await startUnwelcomedNode(t, { dialStatus: 429, welcomes: true });
    await until(() => controller.dials.length === 1);
    controller.dialStatus = 503;
    await until(() => controller.dials.length === 2);
    controller.dialStatus = 0;
    for (const close of [...REDIALLED.map((reason) => [1008, reason]), [1009]]) {
      (await controller.accept()).socket.close(...close);
    }
    const link = await controller.accept();
    link.socket.send(JSON.stringify({ type: 'padding', text: 'x'.repeat(2 << 20) }));
    assert.equal((await link.closed)[0], 1009);
    (await controller.accept()).socket.terminate();
    await sleep(2000);
    assert.equal(controller.dials.length, 10, 'ten upgrades are all that a minute allows');
  });

  for (const signal of ['SIGTERM', 'SIGINT', 'SIGQUIT']) {
    test(`on ${signal} it says shutdown, finishes what is open, refuses more, and leaves its games running`, async (t) => {
      const node = await ankorNode(t, {
        launch: { command: ['sh', '-c', 'trap "sleep 2; exit" TERM; echo trapped; while :; do sleep 0.1; done'] },
      });
      const [stays, goes] = [await node.play(), await node.play()];
      await goes.said(/trapped/);
      const stopped = goes.stop();
      await goes.is('stopping');
      node.process.signal(signal);
      assert.equal((await node.link.got('shutdown')).signal, signal);
      assert.equal(await node.refusal('stop_server', stays.named), 'shutting_down');
      await stopped;
      assert.deepEqual([await node.link.closed, await node.process.exit, node.agents().length], [[1000, signal], 0, 1]);
    });
  }

  test('a new controller is dialled once the reply has gone, and again after a restart', async (t) => {
    const [node, other] = [await ankorNode(t, IDLE), await startController(t)];
    const config = { controller: { host: new URL(other.url).host, socket_path: '/elsewhere' } };
    const server = await node.play();
    assert.equal(await node.refusal('set_config', { config }), 'slots_held');
    await server.stop();
    await node.ok('set_config', { config });
    assert.deepEqual(await node.link.closed, [1000, '']);
    await other.accept();
    await node.process.stop();
    node.start();
    await other.accept();
    assert.deepEqual([other.dials, node.controller.dials.length], [['/elsewhere', '/elsewhere'], 1]);
  });

  test('a node that has been sent frames that it does not know', async (t) => {
    const node = await ankorNode(t, { launch: await withPlugin() });
    const id = '0199a0b4-5c00-7000-8000-00000000abc1';
    for (const text of ['nonsense', '[]', '{"type": "weather"}']) node.link.socket.send(text);

    await t.test('carries out a request that comes twice with one id', async () => {
      const twice = await Promise.all(
        [1, 2].map(() => node.link.ask('start_server', { allocation_id: id, launch: LAUNCH }, 'same')),
      );
      assert.deepEqual(
        twice.map((reply) => reply.ok),
        [true, true],
      );
    });

    await t.test('answers an unknown request as unsupported', async () => {
      const unknown = await node.link.ask('make_tea');
      assert.deepEqual([unknown.error.code, unknown.request], ['unsupported_request', null]);
    });

    await t.test('answers a malformed request as invalid', async () => {
      for (const type of Object.keys(REQUESTS)) {
        assert.equal(await node.refusal(type, { allocation_id: id.toUpperCase() }), 'invalid_request', type);
      }
    });

    await t.test('has replied once to the request that came twice', () => {
      assert.equal(node.link.of('reply').filter((reply) => reply.reply_to === 'same').length, 1);
    });
  });

  test('under a flood of output', async (t) => {
    const launch = await withPlugin();
    launch.command = [
      'sh',
      '-c',
      'while :; do printf "\\033[2J\\033[31m\\007%02500d\\n" $(seq 100); sleep 0.02; done & exec "$@"',
      'sh',
      ...launch.command,
    ];
    const node = await ankorNode(t, { launch });
    const server = await node.play();
    await server.said(/\x1b\[31m0000/);
    node.link.send({ type: 'watch_resources', replay: true });

    await t.test('the newest of 2,000 scores and of 200 changes arrives, within the budgets', async () => {
      await server.type('flood 2000');
      for (let number = 1; number <= 200; number += 1) {
        await node.ok('set_config', {
          config: {
            slots: [
              { ...node.config.slots[0], gslt: undefined },
              { ...node.config.slots[1], gslt: `TOKENNUMBER${number}` },
            ],
          },
        });
      }
      await node.ok('reserve_slot', { slot_id: 's2' });
      await node.link.got('score', (frame) => frame.team1_score === 2000);
      await until(() => node.link.slots.s2.reserved);
    });

    await t.test('resources and the log index still arrive', async () => {
      await node.link.got('resource_batch', (batch) => !batch.reset);
      assert.equal((await node.link.got('log_index')).sources.length, 2);
    });

    await t.test('leases outlast the socket', async () => {
      node.link.socket.terminate();
      await node.connect();
      await Promise.all(['log_batch', 'resource_batch'].map((type) => node.link.got(type, (batch) => batch.reset)));
    });
  });
});

test('the manual has a row for every frame, request, error, exit and close', () => {
  const rows = fs
    .readFileSync(`${ROOT}/docs/node-protocol.md`, 'utf8')
    .match(/^\| [^|]+/gm)
    .join('\n');
  const names = [
    ...Object.keys(FRAMES),
    ...Object.entries(REQUESTS).flatMap(([type, [, ...errors]]) => [type, ...errors]),
    ...COMMON_ERRORS,
    ...EXIT_REASONS,
    'welcome',
    'hello_refused',
    'watch_logs',
    'watch_resources',
    'check_cs2_build',
    ...REDIALLED,
    'agent_deleted',
    'welcome_timeout',
    'SIGQUIT',
  ];
  assert.deepEqual(
    names.filter((name) => !rows.includes(`\`${name}\``)),
    [],
  );
});
