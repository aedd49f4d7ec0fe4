// Flags, variables and the config file.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { CONTRACT_EXAMPLE, startAgent } from '../support/fleet.js';
import { folder, program, ROOT, run } from '../support/processes.js';

const check = (t, content, args = [], env = {}) =>
  run(t, program('fleet-agent'), ['--check-config', '--config', folder(t).write('config.json', content), ...args], {
    env,
  });

async function effective(...args) {
  const checked = await check(...args);
  assert.equal(checked.status, 0, checked.err);
  return JSON.parse(checked.out);
}

test("the contract's example loads, however it is wrapped or saved, and so does what --check-config prints", async (t) => {
  const plain = await effective(t, CONTRACT_EXAMPLE);
  assert.deepEqual(plain.counters, CONTRACT_EXAMPLE.counters);
  const windows = `\uFEFF${JSON.stringify(CONTRACT_EXAMPLE, null, '\t').replaceAll('\n', '\r\n')}\r\n`;
  for (const same of [{ agentConfig: CONTRACT_EXAMPLE }, windows, plain]) {
    assert.deepEqual(await effective(t, same), plain);
  }
  assert.deepEqual(await effective(t, 'null'), await effective(t, {}));
});

test('the example files load, and the one at the top deletes nothing', async (t) => {
  assert.equal((await effective(t, fs.readFileSync(`${ROOT}/fleet-config.example.json`))).recycle.policy, 'restart');
  for (const game of ['ddnet', 'teeworlds', 'openarena']) {
    await effective(t, fs.readFileSync(`${ROOT}/examples/${game}/fleet-config.json`), ['--port', 8303]);
  }
});

test('a mistake in the file is named, with exit status 2', async (t) => {
  const at = folder(t, { 'image/game': '' });
  const wipe = (paths, root = at('root')) => ({ recycle: { policy: 'reset-paths', paths }, game: { root } });
  for (const [content, message] of [
    [{ integration: { sdkprot: 1 } }, /integration\.sdkprot is not a known key; the nearest is "sdkPort"/],
    [{ integration: { sdkPort: 80 } }, /integration\.sdkPort must be a whole number from 1024 to 65535/],
    [{ counters: [{ name: 'a b', capacity: 1 }] }, /counters\[0\]\.name must be/],
    [{ counters: [{ name: 'a', capacity: 1_000_001 }] }, /counters\[0\]\.capacity/],
    [{ integration: { rcon: { playerCountPattern: '(' } } }, /playerCountPattern/],
    [{ console: { preset: 'doom' } }, /console\.preset must be one of/],
    [{ health: { check: 'port' } }, /needs a --port/],
    [{ health: { check: 'console' } }, /needs console\.preset/],
    ['{"counters": [}', /not valid JSON/],
    [Buffer.from('\uFEFF{}', 'utf16le'), /UTF-16/],
    ...['/abs', '../up', 'a/../b', 'a\\b', 'C:/x', '.', 'x'.repeat(256)].map((path) => [
      wipe([path]),
      /recycle\.paths\[0\]/,
    ]),
    [wipe(Array(33).fill('a')), /recycle\.paths may have at most 32/],
    [wipe([]), /recycle\.paths must list/],
    [wipe(['a'], ''), /game\.root/],
    [wipe(['a'], '/'), /game\.root must not be \//],
    [{ ...wipe(['var']), artifacts: { paths: ['*.log'], spoolDir: at('root/var/spool') } }, /would wipe .*spool/],
    [{ recycle: { policy: 'reinstall' }, game: { root: at('root') } }, /reinstall_requires_image_source/],
    [
      { recycle: { policy: 'reinstall' }, game: { root: at('root'), imageDir: folder(t)() } },
      /reinstall_requires_image_source/,
    ],
    [{ recycle: { policy: 'reinstall' }, game: { root: at(), imageDir: at('image') } }, /must not overlap/],
    [
      { recycle: { policy: 'reinstall' }, game: { root: program('.'), imageDir: at('image') } },
      /would wipe .*fleet-agent/,
    ],
  ]) {
    const checked = await check(t, content);
    assert.match(checked.err, message);
    assert.equal(checked.status, 2);
  }
});

test('a preset fills in its game, and any explicit key wins', async (t) => {
  const { console, integration, stop } = await effective(t, {
    console: { preset: 'minecraft', port: 1234 },
    stop: { shutdownCommand: 'save-all' },
  });
  assert.deepEqual(
    [console.port, integration.rcon.playerCountCommand, stop.shutdownCommand, stop.shutdownVia],
    [1234, 'list', 'save-all', 'console'],
  );
});

test('a flag beats its variable, which beats the file', async (t) => {
  const port = async (...more) => (await effective(t, { integration: { sdkPort: 2000 } }, ...more)).integration.sdkPort;
  assert.deepEqual(
    [
      await port(),
      await port([], { FLEET_SDK_PORT: '3000' }),
      await port(['--sdk-port', 4000], { FLEET_SDK_PORT: '3000' }),
    ],
    [2000, 3000, 4000],
  );

  const env = { FLEET_PORT: '7000,query=7001', FLEET_MAX_PLAYERS: '5' };
  const fromVariables = (await (await startAgent(t, { env, config: { counters: [] } })).view()).status;
  assert.deepEqual(
    [fromVariables.ports.length, fromVariables.counters],
    [2, { players: { count: '0', capacity: '5' } }],
  );
  assert.deepEqual((await (await startAgent(t, { env, args: ['--port', 8000] })).view()).status.ports, [
    { name: 'game', port: 8000 },
  ]);
});

test('bad usage is named, with exit status 2', async (t) => {
  for (const [args, message] of [
    [['--prot', 1], /--prot/],
    [['--port', 'x'], /--port/],
    [['--port', 1, '--port', 2], /two are named game/],
    [['--meta', 'x'], /KEY=VALUE/],
    [['--discovery', 'ftp://x'], /--discovery/],
    [['--discovery', 'http://127.0.0.1:1'], /needs a token/],
    [['--log-level', 'loud'], /--log-level/],
    [['--config', '/no/such/file'], /\/no\/such\/file/],
    [['--status-listen', 'nowhere'], /--status-listen/],
  ]) {
    const refused = await run(t, program('fleet-agent'), args);
    assert.match(refused.err, message);
    assert.equal(refused.status, 2);
  }
});

test('each program has --help with examples, and --version', async (t) => {
  for (const name of ['fleet-agent', 'fleet-discovery', 'fleetctl']) {
    assert.match((await run(t, program(name), ['--help'])).out, /Examples:/);
    assert.match((await run(t, program(name), ['--version'])).out, new RegExp(`^${name} \\d+\\.\\d+\\.\\d+\n$`));
  }
});
