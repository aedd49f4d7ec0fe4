// A mistake gets a message that names its cause.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { test } from 'node:test';
import { spawnAgent, startDiscovery, startMember, TOKEN } from '../support/fleet.js';
import { certificate, folder, listen, program, run, start } from '../support/processes.js';

test("a game of another user gets that user's home, or else its root, unless it was given one", async (t) => {
  const at = folder(t, { 'root/keep': '', 'given/keep': '' });
  fs.chownSync(at('given'), 65534, 65534);
  const identity = async (uid, HOME = '/root') => {
    const agent = spawnAgent(t, {
      game: 'echo "$HOME $USER $LOGNAME"',
      env: { HOME, USER: 'root' },
      config: { game: { uid, root: at('root') } },
    });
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
  await spawnAgent(t, { game: ['/bin/true'], config: { game: { root: at('nowhere') } } }).said(
    /nowhere: that folder does not exist/,
  );
});

test('an error from a variable names the variable', async (t) => {
  for (const [name, args, env, message] of [
    ['fleet-agent', [], { FLEET_PORT: 'tcp://192.0.2.7:9350' }, /^fleet-agent: FLEET_PORT: "tcp" .*enableServiceLinks/],
    ['fleet-agent', ['--port', 'x'], { FLEET_PORT: '7777' }, /^fleet-agent: --port: "x"/],
    ['fleet-agent', [], { FLEET_CONFIG: '/no/such.json' }, /\/no\/such\.json.*\(from FLEET_CONFIG\)/],
    ['fleet-discovery', [], { FLEET_LISTEN: 'nowhere' }, /^fleet-discovery: FLEET_LISTEN must be HOST:PORT/],
    [
      'fleetctl',
      ['servers'],
      { FLEET_DISCOVERY: 'nowhere', FLEET_TOKEN: TOKEN },
      /^fleetctl: FLEET_DISCOVERY must start with http/,
    ],
  ]) {
    const refused = await run(t, program(name), args, { env });
    assert.match(refused.err, message);
    assert.equal(refused.status, 2);
  }
});

test("a mistake in a config's JSON is placed on its line", async (t) => {
  const lines = (fifth) =>
    `{\n  "recycle": {"emptySeconds": 5}, "game": {"root": "a//b#c"},\n\n\n${fifth}\n  "stop": {}\n}\n`;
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

test('fleetctl suggests https:// to a TLS port, and brackets an IPv6 address', async (t) => {
  const { cert, key } = await certificate(t, 'localhost');
  const secure = await startDiscovery(t, { args: ['--tls-cert', cert, '--tls-key', key], awaitsHealth: false });
  assert.match((await secure.ctl('servers')).err, /use https:\/\//);

  const discovery = await startDiscovery(t);
  await startMember(t, discovery, { args: ['--address', '::1'] });
  for (const words of [['servers'], ['servers', 'gs-1']]) {
    assert.match((await discovery.ctl(...words)).out, /\[::1\]:7777/);
  }
});

test('fleetctl sends Content-Length with every write', async (t) => {
  const lengths = [];
  const port = await listen(
    t,
    http.createServer((request, response) => {
      lengths.push(request.headers['content-length']);
      response.end('{}');
    }),
  );
  const env = { FLEET_DISCOVERY: `http://127.0.0.1:${port}`, FLEET_TOKEN: TOKEN, FLEET_APP: 'dev' };
  for (const words of [
    ['retire', 'gs-1'],
    ['retire', '--undo', 'gs-1'],
    ['recycle', 'gs-1'],
  ]) {
    await run(t, program('fleetctl'), words, { env });
  }
  assert.deepEqual(lengths, ['0', '0', `${JSON.stringify({ onlyIfIdle: true }).length}`]);
});

test('fleetctl names itself and its version, and sends its token with every request', async (t) => {
  const seen = new Set();
  const port = await listen(
    t,
    http.createServer(({ headers }, response) => {
      seen.add(`${headers['user-agent']} ${headers.authorization}`);
      response.end('{}');
    }),
  );
  const env = { FLEET_DISCOVERY: `http://127.0.0.1:${port}`, FLEET_TOKEN: TOKEN };
  for (const words of [['servers'], ['logs', 'gs-1']]) await run(t, program('fleetctl'), words, { env });
  const version = (await run(t, program('fleetctl'), ['--version'])).out.trim();
  assert.deepEqual([...seen], [`${version.replace(' ', '/')} Bearer ${TOKEN}`]);
});

test('fleetctl recycle ends no match without --force', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery);
  await discovery.allocate();
  const refused = await discovery.ctl('recycle', 'gs-1');
  assert.deepEqual([refused.status, /in use.*--force/.test(refused.err)], [1, true], refused.err);
  assert.equal((await agent.sessions()).length, 1);
  assert.equal((await discovery.ctl('recycle', 'gs-1', '--force')).status, 0);
  await agent.started(2);
});

test('status 2, after which systemd does not start a program again, is for usage and config alone', async (t) => {
  const busy = `127.0.0.1:${await listen(t, net.createServer())}`;
  const at = folder(t, { 'bad.json': '{' });
  for (const [name, args, status] of [
    ['fleet-discovery', ['--listen', busy], 1],
    ['fleet-discovery', ['--listen', '127.0.0.1:0', '--store', at('not/mounted/store.db')], 1],
    ['fleet-discovery', ['--config', at('bad.json')], 2],
    ['fleet-agent', ['--sdk-port', 0, '--status-listen', busy], 1],
    ['fleet-agent', ['--config', at('bad.json')], 2],
  ]) {
    assert.equal((await run(t, program(name), args, { cwd: at() })).status, status, `${name} ${args}`);
  }
});
