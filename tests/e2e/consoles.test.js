// The occupancy poll and the shared console, against stand-ins with each game's quirks.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { a2sServer, PASSWORD, sourceConsole } from '../support/consoles.js';
import { APP, CONTRACT_EXAMPLE, IDLE_GAME, startAgent, startDiscovery, startMember } from '../support/fleet.js';
import { freePort, run, until } from '../support/processes.js';

const env = { FLEET_RCON_PASSWORD: PASSWORD };
const FAST_POLL = { integration: { rcon: { intervalMs: 50 } } };
const startPollingAgent = (t, console, more = {}) =>
  startAgent(t, { game: IDLE_GAME, env, config: { console, ...FAST_POLL }, ...more });
const untilPlayerCount = (agent, count) =>
  until(async () => (assert.equal((await agent.counter('players')).count, String(count), agent.err), true));

describe('consoles', { concurrency: 3 }, () => {
  test("the contract's example config", async (t) => {
    const stand = await sourceConsole(t, () => 'map de_dust2, 7 players');

    await t.test("has a stand-in that Debian's rcon accepts", async () => {
      const client = await run(t, 'rconclt', [`${PASSWORD}@127.0.0.1:${stand.port}`, 'status']);
      assert.match(client.out, /7 players/, client.err);
    });

    const agent = await startAgent(t, {
      game: IDLE_GAME,
      env,
      config: CONTRACT_EXAMPLE,
      args: ['--port', `27015:${stand.port}`],
    });

    await t.test('counts the players', async () => {
      await untilPlayerCount(agent, 7);
    });

    await t.test("lets the game's own count win", async () => {
      assert.equal((await agent.counter('players', { count: 2 })).count, '2');
    });
  });

  const rows = (count, row) => Array.from({ length: count }, (_, index) => row(index)).join('\n');
  for (const [name, preset, quirks, answer, count] of [
    [
      'TF2, long and split',
      'source',
      { emptyFirst: true },
      `${'x'.repeat(9000)}\nplayers : 2 humans, 1 bots (24 max)\n# "players : 9 humans"`,
      2,
    ],
    [
      'a server that does not mirror the end marker',
      'source',
      { mirrors: false },
      'players : 5 humans, 0 bots (24 max)',
      5,
    ],
    [
      'EssentialsX with hidden players',
      'minecraft',
      { strict: true },
      '§6There are §c0§6/§c2§6 out of maximum §c40§6 players online.',
      2,
    ],
    [
      'a row of another shape',
      'palworld',
      { mirrors: false, echoesIds: false },
      'name,playeruid,steamid\nann,,steam_76561\n',
      1,
    ],
    ['CS2', 'source', {}, 'players  : 3 humans, 0 bots (0 max)', 3],
    [
      'Minecraft',
      'minecraft',
      { strict: true, fragment: 12_000 },
      `There are 4 of a max of 20 players online: ${'name, '.repeat(3000)}`,
      4,
    ],
    ['older Minecraft with plugins', 'minecraft', { strict: true }, '§6There are §c5§6/§c20', 5],
    ['Factorio', 'factorio', { mirrors: false }, 'Online players (6):\n', 6],
    [
      'Palworld',
      'palworld',
      { mirrors: false, echoesIds: false, overstates: true },
      'name,playeruid,steamid\nŻółć,12,76561\nbo,34,76562\n',
      2,
    ],
    [
      'ARK',
      'ark',
      { mirrors: false, keepsAlive: true, fragment: 100 },
      rows(30, (index) => `${index}. ann, 000${index}`),
      30,
    ],
  ]) {
    test(`preset ${preset}: ${name}`, async (t) => {
      const stand = await sourceConsole(t, () => answer, quirks);
      const agent = await startPollingAgent(t, { preset, port: stand.port });
      await until(() => stand.commands.length >= 3);
      await untilPlayerCount(agent, count);
      assert.deepEqual([stand.logins, agent.err.match(/no player count.*/)], [1, null]);
    });
  }

  test('A2S, on a stand-in that qstat accepts too, counts the humans', async (t) => {
    const port = await a2sServer(t, { players: 9, bots: 2, max: 24 });
    assert.match((await run(t, 'quakestat', ['-a2s', `127.0.0.1:${port}`])).out, /9\/24/);
    await untilPlayerCount(await startPollingAgent(t, { protocol: 'a2s', port }), 7);
    await untilPlayerCount(
      await startPollingAgent(t, { protocol: 'a2s', port: await a2sServer(t, { players: 1, bots: 7, max: 24 }) }),
      1,
    );
  });

  test('a console that is silent, hangs up or talks nonsense reads unhealthy, never as an empty match', async (t) => {
    const discovery = await startDiscovery(t);
    const stand = await sourceConsole(t, () => 'There are 3');
    const config = {
      console: { preset: 'minecraft', port: stand.port, timeoutMs: 100 },
      health: { check: 'console' },
      ...FAST_POLL,
      recycle: { emptySeconds: 1 },
    };
    const agent = await startMember(t, discovery, { config, env });
    await discovery.allocate();
    for (const fault of [
      () => undefined,
      (_, socket) => void socket.destroy(),
      (_, socket) => void socket.write('HTTP/1.1 400 Bad Request\r\n\r\n'),
      () => 'Unknown command',
    ]) {
      stand.answer = fault;
      await discovery.sees('gs-1', 'draining/unhealthy');
      const since = Date.now();
      await until(() => Date.now() > since + 1200 && agent.view());
      stand.answer = () => 'There are 3';
      await discovery.sees('gs-1', 'in_session');
    }
    assert.equal(agent.gamePids().length, 1);
  });

  test('a refused password is tried once, leaves the console offline, and is never logged', async (t) => {
    const discovery = await startDiscovery(t);
    const stand = await sourceConsole(t, () => '1');
    const refused = await startPollingAgent(
      t,
      { preset: 'source', port: stand.port },
      { discovery, env: { FLEET_RCON_PASSWORD: 'wrong-secret' } },
    );
    await refused.said(/check FLEET_RCON_PASSWORD/);
    await until(async () => /the console refused the password/.test((await discovery.server('gs-1')).detail));
    assert.equal(
      (await discovery.call('POST', `${APP}/servers/gs-1/console`, { command: 'status' })).body.reason,
      'console_offline',
    );
    assert.deepEqual([stand.logins, refused.err.includes('wrong-secret')], [1, false]);
  });

  test('a console that is not up is logged once', async (t) => {
    const absent = await startPollingAgent(t, { preset: 'source', port: await freePort() });
    await absent.said(/no player count/);
    await absent.stop();
    assert.equal(absent.err.match(/no player count/g).length, 1);
  });

  test('a console that operators, the poll and the stop command share', async (t) => {
    const discovery = await startDiscovery(t);
    const stand = await sourceConsole(t, (command) =>
      command === 'quit' ? void process.kill(pid, 'SIGINT') : command === 'hang' ? undefined : `8 for ${command}`,
    );
    const config = {
      console: { port: stand.port, timeoutMs: 1000 },
      stop: { shutdownCommand: 'quit', shutdownVia: 'console', shutdownTimeoutSeconds: 600 },
    };
    const agent = await startMember(t, discovery, { config, env });
    const pid = await agent.started(1);

    await t.test("is polled once the fleet's settings ask for it", async () => {
      await discovery.configure({ integration: { rcon: { playerCountCommand: 'count', intervalMs: 50 } } });
      await untilPlayerCount(agent, 8);
    });

    const type = (command) => discovery.call('POST', `${APP}/servers/gs-1/console`, { command });

    await t.test("answers three commands at once, on the poll's connection", async () => {
      assert.deepEqual(
        (await Promise.all(['a', 'b', 'c'].map(type))).map((one) => one.body.output),
        ['8 for a', '8 for b', '8 for c'],
      );
      assert.equal(stand.logins, 1);
    });

    await t.test('refuses a command of two lines', async () => {
      assert.equal((await type('kick bo\nquit')).status, 400);
    });

    await t.test('times out a command that gets no answer', async () => {
      assert.equal((await type('hang')).body.reason, 'console_timeout');
    });

    await t.test('delivers the stop command', async () => {
      assert.equal(await agent.stop(), 0);
      assert.match(agent.err, /ended by SIGINT/);
    });
  });

  test('a stop command that cannot be delivered gives way to SIGTERM at once', async (t) => {
    const agent = await startAgent(t, {
      game: IDLE_GAME,
      config: { console: { preset: 'minecraft', port: await freePort() }, stop: { shutdownTimeoutSeconds: 600 } },
    });
    assert.equal(await agent.stop(), 0);
    assert.match(agent.err, /could not be delivered/);
  });
});
