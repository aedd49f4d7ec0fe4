// The command line, the example game and the demo, as a newcomer meets them.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startDev } from '../support/dev.js';
import { sha256, startDiscovery, startMember, TOKEN } from '../support/fleet.js';
import { BIN, folder, freePort, program, ROOT, run, start } from '../support/processes.js';

test("make run's demo scales from zero, plays a match with a backfill and a quick-join, and rolls out during it", async (t) => {
  const demo = await run(t, `${ROOT}/scripts/demo.sh`, [BIN]);
  assert.equal(demo.status, 0, demo.out + demo.err);
  assert.match(
    demo.out,
    /ann joins by the roster[^]*cy joins by a backfill[^]*di joins by a hold[^]*retiring +4\/16.* 1\.0 [^]*"version":"2\.0"[^]*is rolled out/,
  );
});

test("the README's tour", async (t) => {
  const dev = await startDev(t);
  await dev.said(/listening on UDP/);

  await t.test('servers shows one that is ready', async () => {
    await dev.shows(/^SERVER +STATE +PLAYERS.*\ngs-1 +ready +0\/16 +0\/1 /);
  });

  const match = JSON.parse(await dev.ok('allocate', '--context', '{"roster": ["ann"]}', '--json'));
  const log = dev.start('logs', '-f', 'gs-1');
  const ann = start(t, program('example-player'), [match.ip, match.port, 'ann']);

  await t.test('logs -f shows a player of the roster join', async () => {
    await log.said(/ann joins by the roster/);
  });

  await t.test('a stranger is turned away', async () => {
    assert.equal((await run(t, program('example-player'), [match.ip, match.port, 'stranger'])).status, 1);
  });

  await t.test('console reaches the player', async () => {
    await dev.ok('console', 'gs-1', 'say', 'hello', '--', '-all');
    await ann.said(/hello -all/);
  });

  await t.test('config set changes a capacity during the match', async () => {
    assert.deepEqual(
      JSON.parse(await dev.ok('config', 'set', '--capacity', 'players=32')),
      JSON.parse(await dev.ok('config', 'get')),
    );
    await dev.shows(/in_session +1\/32 +1\/1/);
  });

  await t.test('retire drains the server, and keeps its session', async () => {
    await dev.ok('retire', 'gs-1');
    assert.match(await dev.ok('servers', 'gs-1'), /state +draining\/retiring[^]*session +[0-9a-f-]{36}/);
  });

  await t.test('retire --undo lets it be ready again after the match', async () => {
    await dev.ok('retire', '--undo', 'gs-1');
    ann.child.stdin.write('\n');
    await dev.shows(/ready +0\/32 .* requested/);
  });

  await t.test('config set null goes back to the file, after a recycle', async () => {
    await dev.ok('recycle', 'gs-1');
    await dev.ok('config', 'set', 'null');
    await dev.shows(/ready +0\/16/);
  });

  await t.test('after Ctrl-C, a command says to start dev', async () => {
    assert.equal(await dev.stop('SIGINT'), 0);
    assert.match((await dev.run('servers')).err, /start `fleetctl dev`/);
  });
});

test('dev --servers 3 runs three servers, each with its port', async (t) => {
  const game = ['sh', '-c', 'echo "port {port}"; exec "$0" {port}', program('example-game')];
  const several = await startDev(t, ['--servers', 3, '--', ...game]);
  await several.shows(/gs-1 +ready[^]*gs-2 +ready[^]*gs-3 +ready/);
  await several.said(`gs-3 game +\\| port ${JSON.parse(await several.ok('--json', 'servers', 'gs-3')).port}\n`);
});

test('dev --sdk-port runs no game, so that one in an editor can take a match', async (t) => {
  const port = await freePort();
  const editor = await startDev(t, ['--sdk-port', port]);
  await editor.said(/SDK endpoint/);
  await fetch(`http://127.0.0.1:${port}/ready`, { method: 'POST' });
  await editor.shows(/ready/);
  await editor.ok('allocate');
  await fetch(`http://127.0.0.1:${port}/shutdown`, { method: 'POST' });
  await editor.shows(/draining\/booting +0\/16 +0\/1/);
});

test('dev --app names its app, for clients and for the other commands', async (t) => {
  const named = await startDev(t, ['--app', 'dscp_arena', '--', program('example-game')]);
  await named.shows(/gs-1 +ready/);
  const list = await (await fetch(new URL('/v1/apps/dscp_arena/servers', named.page))).json();
  assert.equal(list.servers[0].serverId, 'gs-1');
});

test('dev ends with status 1 and the cause when its game cannot start', async (t) => {
  const broken = await startDev(t, ['--', './no-such-game']);
  assert.equal(await broken.exit, 1);
  assert.match(broken.out + broken.err, /cannot start \.\/no-such-game[^]*gs-1 ended with status 127/);
});

test('fleetctl, with a server whose name, location and log have escapes', async (t) => {
  const discovery = await startDiscovery(t);
  const nasty = '\x1b]0;title\x07\x1b[2J\u009b\u202e<b>x';
  const agent = await startMember(t, discovery, {
    game: ['sh', '-c', 'echo "$0"; exec sleep 1000', nasty],
    args: ['--name', nasty, '--location', `${nasty}\nsecond`],
  });
  await agent.said(/<b>x/);
  const env = { FLEET_DISCOVERY: discovery.url, FLEET_TOKEN: TOKEN, XDG_STATE_HOME: folder(t)() };

  await t.test('shows them as text', async () => {
    for (const words of [['servers'], ['servers', 'gs-1'], ['logs', 'gs-1'], ['logs', 'gs-1', '--json']]) {
      assert.match((await run(t, program('fleetctl'), words, { env })).out, /^[ -~\n]*<b>x[ -~\n]*$/);
    }
  });

  await t.test('says what to do next for each error', async () => {
    const badConfig = folder(t).write('bad.json', { counters: [{ name: 'a', capacity: -1 }] });
    for (const [words, status, message, more] of [
      [['servers'], 1, /Set FLEET_TOKEN/, { FLEET_TOKEN: 'wrong' }],
      [
        ['servers'],
        1,
        /cannot reach Discovery.*fleetctl dev/,
        { FLEET_DISCOVERY: `http://127.0.0.1:${await freePort()}` },
      ],
      [['logs', 'gs-9'], 1, /server not found.*fleetctl servers/],
      [['allocate', '--claim', 'sessions=2'], 1, /no server.*fleetctl servers/],
      [['console', 'gs-1', 'a\nb'], 1, /one line/],
      [['config', 'set', badConfig], 1, /counters\[0\]\.capacity/],
      [['allocate', '--context', '{'], 2, /--context is not valid JSON/],
      [['ticket'], 2, /--size/],
      [[], 2, /--help/],
    ]) {
      const failed = await run(t, program('fleetctl'), words, { env: { ...env, ...more } });
      assert.match(failed.err, message);
      assert.equal(failed.status, status);
    }
  });
});

test('token new prints a token and the hash that Discovery wants', async (t) => {
  const made = JSON.parse(
    (await run(t, program('fleetctl'), ['token', 'new', '--scope', 'agent', '--scope', 'manage', '--json'])).out,
  );
  assert.deepEqual(made, { token: made.token, sha256: sha256(made.token), scopes: ['agent', 'manage'] });
});
