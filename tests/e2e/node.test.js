// fleet-node, against a controller that is played by hand.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import dgram from 'node:dgram';
import { once } from 'node:events';
import fs from 'node:fs';
import { test } from 'node:test';
import { startDiscovery, TOKEN } from '../support/fleet.js';
import { controlledNode, makeNode, startNode } from '../support/nodes.js';
import { defer, folder, isAlive, program, run, until } from '../support/processes.js';

const codeOf = (reply) => reply.error?.code;
const gamePid = async (node, id) => Number((await node.said(id, /as pid (\d+)/))[1]);

test('a node with two slots', async (t) => {
  const node = await controlledNode(t, { slots: 2, args: ['--status-listen', '127.0.0.1:0'] });

  await t.test("dials with its token and the protocol's version", () => {
    assert.deepEqual(
      [node.controller.dials[0].headers['ankor-protocol'], node.controller.dials[0].headers.authorization],
      ['0.10', `Bearer ${TOKEN}`],
    );
  });

  await t.test("says hello with the protocol's keys, and both slots idle", () => {
    const { hello } = node.peer;
    assert.deepEqual(Object.keys(hello).sort(), [
      'agent',
      'agent_update',
      'config',
      'country',
      'cs2',
      'demos',
      'event_backlog',
      'fleet',
      'host',
      'public_ip',
      'server_exits',
      'slot_status',
      'type',
      'unavailable',
    ]);
    assert.match(hello.agent.image_id, /^sha256:[0-9a-f]{64}$/);
    assert.deepEqual(
      hello.slot_status.map((slot) => [slot.slot_id, slot.state, slot.allocation_id, slot.gslt_state]),
      [
        ['s1', 'idle', null, 'unchecked'],
        ['s2', 'idle', null, 'unchecked'],
      ],
    );
  });

  const [id, second] = [randomUUID(), randomUUID()];

  await t.test('starts a server in the first slot, on a port that no stranger holds', async () => {
    const stranger = dgram.createSocket('udp4').bind(node.first);
    defer(t, () => stranger.close());
    await once(stranger, 'listening');
    assert.deepEqual((await node.launch({ command: ['sh', '-c', 'echo port {port}; exec sleep 1000'] }, id)).data, {
      allocation_id: id,
      slot_id: 's1',
    });
    assert.ok(Number((await node.said(id, /^port (\d+)/m))[1]) > node.first);
  });

  await t.test('refuses a launch whose id is in use', async () => {
    assert.equal(codeOf(await node.launch({}, id)), 'allocation_in_use');
  });

  await t.test('refuses a third launch', async () => {
    await node.launch({}, second);
    assert.equal(codeOf(await node.launch()), 'no_free_slot');
  });

  await t.test('refuses a launch with a bad id or no command', async () => {
    assert.equal(codeOf(await node.launch({}, '../../etc')), 'invalid_request');
    assert.equal(codeOf(await node.launch({ command: [] })), 'invalid_request');
  });

  await t.test('answers an unknown request as unsupported', async () => {
    const unknown = await node.peer.ask({ type: 'make_tea' });
    assert.deepEqual([codeOf(unknown), unknown.request], ['unsupported_request', null]);
  });

  await t.test('ends the game on a stop, and has reported each state of its slot', async () => {
    const pid = await gamePid(node, id);
    assert.deepEqual((await node.stop(id)).data, { allocation_id: id });
    const types = node.peer.frames
      .filter((frame) => frame.slot_id === 's1')
      .map((frame) => frame.state ?? frame.reason);
    assert.deepEqual([types, isAlive(pid)], [['starting', 'running', 'stopping', 'requested', 'idle'], false]);
  });

  await t.test('refuses the id of a launch that has ended', async () => {
    assert.equal(codeOf(await node.launch({}, id)), 'allocation_reused');
  });

  await t.test('refuses a start that its own stop has overtaken', async () => {
    const late = randomUUID();
    assert.equal(codeOf(await node.stop(late)), 'unknown_allocation');
    assert.equal(codeOf(await node.launch({}, late)), 'allocation_reused');
  });

  await t.test('counts its link, slots and exits in metrics that promtool accepts', async () => {
    const metrics = await (
      await fetch(`http://127.0.0.1:${(await node.process.said(/status on port (\d+)/))[1]}/metrics`)
    ).text();
    assert.match(
      metrics,
      /fleet_node_link_up 1[^]*fleet_node_slots{state="running"} 1[^]*fleet_node_server_exits_total{reason="requested"} 1/,
    );
    assert.equal((await run(t, 'promtool', ['check', 'metrics'], { input: metrics })).status, 0);
  });
});

for (const [how, signal, damage] of [
  ['a restart', 'SIGTERM'],
  ['kill -9', 'SIGKILL'],
  ['kill -9 and a damaged state file', 'SIGKILL', '{"format": 1, "serv'],
]) {
  test(`games outlive ${how}: they are adopted, read and stopped, and one that ended meanwhile is reported`, async (t) => {
    const node = await controlledNode(t);
    const [lives, ends] = [randomUUID(), randomUUID()];
    await node.launch({ command: ['sh', '-c', 'echo still here; exec sleep 1000'] }, lives);
    await node.launch(
      {
        command: ['sh', '-c', 'trap "exit 7" USR1; echo trapped; sleep 1000 & wait'],
        config: { game: { onExit: 'exit' } },
      },
      ends,
    );
    const pid = await gamePid(node, lives);
    await node.said(ends, /^trapped/m);
    await node.process.stop(signal);
    if (signal === 'SIGTERM') assert.equal((await node.peer.next('shutdown')).signal, 'SIGTERM');
    process.kill(await gamePid(node, ends), 'SIGUSR1');
    await until(() => node.agents().length === 1);
    if (damage) fs.writeFileSync(`${node.stateDir}/state.json`, damage);

    node.start();
    await node.connect();
    assert.deepEqual([node.peer.hello.slot_status[0].allocation_id, isAlive(pid)], [lives, true]);
    if (damage) assert.equal(fs.readFileSync(`${node.stateDir}/state.json.damaged`, 'utf8'), damage);
    else assert.deepEqual(await node.exitOf(ends).then((exit) => [exit.reason, exit.exit_code]), ['crashed', 7]);
    node.peer.send({ type: 'watch_logs', source: { kind: 'server', allocation_id: lives } });
    assert.match(JSON.stringify((await node.peer.next('log_batch')).lines), /still here/);
    assert.ok((await node.stop(lives)).ok);
    assert.deepEqual(node.running(), []);
  });
}

test('a server under a wrapper', async (t) => {
  const config = folder(t).write('node.json', { launch: { wrapper: ['sh', '-c', '"$@" & wait', 'wrapper'] } });
  const node = await controlledNode(t, { args: ['--config', config] });
  const id = randomUUID();
  await node.launch({ command: ['sh', '-c', 'setsid sleep 1000 & echo launched; wait'] }, id);
  await node.said(id, /^launched/m);

  await t.test('keeps its slot when only the wrapper is killed', async () => {
    process.kill(node.running().find((one) => one.words.includes('wrapper')).pid, 'SIGKILL');
    await until(() => !node.running().some((one) => one.words.includes('wrapper')));
    assert.equal(codeOf(await node.launch({}, id)), 'allocation_in_use');
  });

  await t.test('has all that it left ended when its agent is killed', async () => {
    process.kill(node.agents()[0].pid, 'SIGKILL');
    await node.exitOf(id);
    await until(() => node.running().length === 0);
  });

  await t.test('is stopped though its game ignores SIGTERM', async () => {
    const stubborn = randomUUID();
    await node.launch({ command: ['sh', '-c', 'trap "" TERM; echo deaf; sleep 1000'] }, stubborn);
    await node.said(stubborn, /^deaf/m);
    assert.ok((await node.stop(stubborn)).ok);
    await until(() => node.running().length === 0);
  });
});

for (const when of ['the node runs', 'the node is down']) {
  test(`a daemon with no environment ends when its agent is killed while ${when}, and its neighbour's does not`, async (t) => {
    const node = await controlledNode(t);
    const command = ['sh', '-c', '(env -i setsid sh -c "echo daemon \\$\\$; exec sleep 1000" &); exec sleep 1000'];
    const ids = [randomUUID(), randomUUID()];
    for (const id of ids) await node.launch({ command }, id);
    const [own, other] = await Promise.all(ids.map(async (id) => Number((await node.said(id, /^daemon (\d+)/m))[1])));

    if (when === 'the node is down') await node.process.stop();
    process.kill(node.agents().find((one) => one.words.join().includes(ids[0])).pid, 'SIGKILL');
    if (node.process.ended) {
      node.start();
      await node.connect();
    }
    await node.exitOf(ids[0]);
    await until(() => !isAlive(own));
    assert.ok(isAlive(other));
  });
}

test('a node whose game has written 20 MB', async (t) => {
  const node = await controlledNode(t);
  const id = randomUUID();
  await node.launch(
    {
      command: ['sh', '-c', 'yes "a line of a chatty game" | head -c 20000000; while :; do echo done; sleep 0.1; done'],
    },
    id,
  );
  await node.said(id, /^done/m);

  await t.test('keeps under 12 MB of the log on disk', () => {
    const launch = `${node.stateDir}/launches/${id}.s1`;
    assert.ok(fs.statSync(`${launch}/log`).size + fs.statSync(`${launch}/log.1`).size < 12 << 20);
  });

  await t.test('replays the log once and then follows it, on watch_logs', async () => {
    node.peer.send({ type: 'watch_logs', source: { kind: 'server', allocation_id: id }, replay_id: 'r' });
    await until(() =>
      node.peer.frames.some(
        (frame) => frame.type === 'log_batch' && frame.replay_id === null && frame.lines.at(-1).line === 'done',
      ),
    );
    assert.deepEqual(
      node.peer.frames.filter((frame) => frame.reset).map((frame) => [frame.source, frame.replay_id]),
      [[{ kind: 'server', allocation_id: id }, 'r']],
    );
  });

  await t.test("names its own log and the server's in the index", async () => {
    assert.deepEqual(
      (await node.peer.next('log_index')).sources.map((one) => one.source.kind),
      ['agent', 'server'],
    );
  });

  await t.test('sends its own log, on watch_logs for the agent', async () => {
    node.peer.send({ type: 'watch_logs', source: { kind: 'agent' } });
    await until(() =>
      node.peer.frames.some(
        (frame) => frame.source?.kind === 'agent' && /started arena-/.test(JSON.stringify(frame.lines)),
      ),
    );
  });

  await t.test('sends its resources, on watch_resources', async () => {
    node.peer.send({ type: 'watch_resources', replay: true });
    assert.ok((await node.peer.next('resource_batch')).ticks[0].memory.cap > 0);
  });
});

test('fleet-node, beside a Discovery', async (t) => {
  const discovery = await startDiscovery(t);

  await t.test('is turned away when another machine has its id, and that one stays connected', async () => {
    const first = await startNode(t, discovery);
    await makeNode(t, discovery.url)
      .start()
      .said(/another node is connected with this node id/);
    assert.doesNotMatch(first.process.err, /closed/);
  });

  await t.test('ends with status 2 and the cause when a flag is bad', async () => {
    for (const [words, cause] of [
      [['--slots', 513], /--slots/],
      [['--slots', 4, '--ports', '7000-7003'], /at least 2 for each of the 4 slots/],
      [['--slots', 1, '--ports', '7000'], /FIRST-LAST/],
      [['--cpus', '500m'], /--cpus must be a number of cores/],
    ]) {
      const done = await run(
        t,
        program('fleet-node'),
        ['--discovery', discovery.url, '--state-dir', folder(t)(), ...words],
        { env: { FLEET_TOKEN: TOKEN } },
      );
      assert.deepEqual([done.status, cause.test(done.err)], [2, true], done.err);
    }
  });
});
