// A mistake gets a message that names its cause.

test('a game of another user gets that user\'s home, or else its root, unless it was given one', async (t) => {
  const at = folder(t, { 'root/keep': '', 'given/keep': '' });
  fs.chownSync(at('given'), 65534, 65534);
  const identity = async (uid, HOME = '/root') => {
    const agent = spawnAgent(t, { game: 'echo "$HOME $USER $LOGNAME"', env: { HOME, USER: 'root' }, config: { game: { uid, root: at('root') } } });
    await agent.exit;
    return agent.out.trim();
  };
  assert.equal(await identity(65534), `${at('root')} nobody nobody`);
  assert.equal(await identity(1), '/usr/sbin daemon daemon');
  assert.equal(await identity(54321), `${at('root')} 54321 54321`);
  assert.equal(await identity(65534, at('given')), `${at('given')} nobody nobody`);
});

test('a script that cannot start is told from one that is missing', async (t) => {
  const at = folder(t);
  for (const [script, message] of [
    ['#!/bin/sh\r\necho hello\r\n', /first line ends in CR LF/],
    ['#!/no/such/shell -e\n', /its interpreter \/no\/such\/shell cannot be run/],
    ['\uFEFF#!/bin/sh\n', /byte order mark/],
    ['echo hello\n', /nor a script that begins with #!/],
  ]) {
    await spawnAgent(t, { game: [at.write('start.sh', script, 0o755)] }).said(message);
  }
  await spawnAgent(t, { game: ['/bin/true'], config: { game: { root: at('nowhere') } } }).said(/nowhere: that folder does not exist/);
});

test('an error from a variable names the variable', async (t) => {
  for (const [name, args, env, message] of [
    ['fleet-agent', [], { FLEET_PORT: 'tcp://192.0.2.7:9350' }, /^fleet-agent: FLEET_PORT: "tcp" .*enableServiceLinks/],
    ['fleet-agent', ['--port', 'x'], { FLEET_PORT: '7777' }, /^fleet-agent: --port: "x"/],
    ['fleet-agent', [], { FLEET_CONFIG: '/no/such.json' }, /\/no\/such\.json.*\(from FLEET_CONFIG\)/],
    ['fleet-discovery', [], { FLEET_LISTEN: 'nowhere' }, /^fleet-discovery: FLEET_LISTEN must be HOST:PORT/],
    ['fleetctl', ['servers'], { FLEET_DISCOVERY: 'nowhere', FLEET_TOKEN: TOKEN }, /^fleetctl: FLEET_DISCOVERY must start with http/],
  ]) {
    const refused = await run(t, program(name), args, { env });
    assert.match(refused.err, message);
    assert.equal(refused.status, 2);
  }
});

test('a mistake in a config\'s JSON is placed on its line', async (t) => {
  const lines = (fifth) => `{\n  "recycle": {"emptySeconds": 5}, "game": {"root": "a//b#c"},\n\n\n${fifth}\n  "stop": {}\n}\n`;
  for (const [fifth, message] of [
    ['  // the "stop section', /JSON has no comments, but there is one on line 5/],
    ['  /* old */', /line 5/],
    ['  health: {},', /line 5/],
    ['  "health" {},', /line 5/],
    ['  "health": {}', /line [56]/],
  ]) {
    await spawnAgent(t, { config: lines(fifth) }).said(message);
  }
});

test('example-game --help starts no game', async (t) => {
  const game = start(t, program('example-game'), ['--help']);
  await game.said(/Usage: example-game|listening|cannot listen/);
  assert.match(game.out, /^Usage/);
  assert.equal(await game.exit, 0);
});

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { spawnAgent, TOKEN } from '../support/fleet.js';
import { folder, program, run, start } from '../support/processes.js';

