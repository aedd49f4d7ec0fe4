// Stopping a game as its launcher expects, and retiring that comes to an end.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PASSWORD, sourceConsole } from '../support/consoles.js';
import { APP, IDLE_GAME, spawnAgent, startAgent, startDiscovery, startMember } from '../support/fleet.js';
import { folder, isAlive, until } from '../support/processes.js';

const SERVER = `${APP}/servers/gs-1`;
const CALL = 'curl -s --noproxy "*" -X POST 127.0.0.1:$AGONES_SDK_HTTP_PORT';
const LOOP = 'while :; do sleep 0.02; done';

test('a launcher is signalled alone, so that it can have its game save and quit', async (t) => {
  const at = folder(t, {
    game: 'echo up; while [ ! -e quit ]; do sleep 0.02; done; touch saved',
    launcher: 'sh game & trap "touch quit" TERM; wait; wait',
  });
  const agent = await startAgent(t, {
    game: ['sh', 'launcher'],
    config: { game: { root: at() }, stop: { termTimeoutSeconds: 600 } },
  });
  await agent.said(/^up/m);
  assert.deepEqual([await agent.stop(), at.has('saved')], [0, true]);
});

test('a launcher that passes nothing on is signalled once, and its game half-way to SIGKILL', async (t) => {
  const at = folder(t, {
    game: `trap "echo game; exit" TERM; echo up; ${LOOP}`,
    launcher: 'trap "echo launcher" TERM; sh game & while kill -0 $! 2>/dev/null; do wait; done',
  });
  const agent = await startAgent(t, {
    game: ['sh', 'launcher'],
    config: { game: { root: at() }, stop: { termTimeoutSeconds: 4 } },
  });
  await agent.said(/^up/m);
  await agent.stop();
  assert.equal(agent.out, 'up\nlauncher\ngame\n');
});

test('stop.signal, and a list of commands on stdin', async (t) => {
  const stop = { shutdownCommand: ['save', 'quit'], shutdownTimeoutSeconds: 1, signal: 'SIGINT' };
  const agent = await startAgent(t, {
    game: `trap "echo SIGINT; exit" INT; echo up; head -2; ${LOOP}`,
    config: { stop },
  });
  await agent.said(/^up/m);
  await agent.stop();
  assert.equal(agent.out, 'up\nsave\nquit\nSIGINT\n');
});

for (const [preset, save] of [
  ['palworld', 'Save'],
  ['ark', 'SaveWorld'],
]) {
  test(`the ${preset} preset saves before it exits`, async (t) => {
    const stand = await sourceConsole(
      t,
      (command) => (command === 'DoExit' ? void process.kill(pid, 'SIGINT') : 'done'),
      { mirrors: false },
    );
    const agent = await startAgent(t, {
      game: IDLE_GAME,
      env: { FLEET_RCON_PASSWORD: PASSWORD },
      config: { console: { preset, port: stand.port } },
    });
    const pid = await agent.started(1);
    await agent.stop();
    assert.deepEqual(stand.commands.slice(-2), [save, 'DoExit']);
  });
}

test('a game that calls Shutdown() as it boots gets the waits of a crash, whether it exits or is stopped', async (t) => {
  const discovery = await startDiscovery(t);
  for (const [id, then] of [
    ['exits', 'exit 0'],
    ['waits', 'exec sleep 1000'],
  ]) {
    const agent = spawnAgent(t, { discovery, id, game: `${CALL}/shutdown; ${then}` });
    await until(() => /trying again in 2 s/.test(agent.err) || agent.gamePids().length > 10);
    assert.ok(agent.gamePids().length <= 4);
  }
});

test('shutdownGraceMs lets the code after Shutdown() run', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, {
    game: `read go; ${CALL}/shutdown; sleep 0.3; echo saved`,
    config: { stop: { shutdownGraceMs: 600_000 } },
  });
  agent.child.stdin.write('\n');
  await agent.started(2);
  await until(() => (assert.match(agent.out, /saved/), true)); // The game's output and the agent's log race.
});

for (const [how, end] of [
  ['calls Shutdown()', (agent) => agent.ok('POST', '/shutdown')],
  ['runs empty', (agent) => agent.counter('players', { count: 0 })],
]) {
  test(`a retiring server whose game ${how} is stopped, and only its restart waits`, async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startMember(t, discovery, { config: { recycle: { emptySeconds: 1 } } });
    await discovery.allocate();
    await discovery.ok('POST', `${SERVER}/retire`);
    await end(agent);
    await until(async () => (await discovery.server('gs-1')).counters.sessions.count === 0);
    assert.deepEqual([agent.gamePids().map(isAlive), (await discovery.server('gs-1')).reason], [[false], 'retiring']);
    await discovery.ok('DELETE', `${SERVER}/retire`);
    await agent.started(2);
  });
}
