// A fleet member's life, as Discovery sees it.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { APP, capacities, IDLE_GAME, spawnAgent, startAgent, startDiscovery, startMember } from '../support/fleet.js';
import { connect, folder, freePort, isAlive, until } from '../support/processes.js';

const SERVER = `${APP}/servers/gs-1`;
const lastExit = (discovery) => until(async () => (await discovery.server('gs-1')).lastExit);

describe('a member of a fleet', { concurrency: 3 }, () => {
  test('any write to a listed route integrates the game, even a refused one; reads and unknown routes do not', async (t) => {
    const discovery = await startDiscovery(t);
    let count = 0;
    for (const write of [
      ['POST', '/health'],
      ['POST', '/reserve'],
      ['PATCH', '/v1beta1/lists/a'],
      ['PUT', '/metadata/label', '{'],
      ['POST', '/ready', ' '.repeat(70_000)],
    ]) {
      const agent = await startMember(t, discovery, { id: `gs-${++count}` });
      for (const read of ['/gameserver', '/v1/backfills', '/pingcore/reservations', '/v1beta1/counters/players']) {
        await agent.ok('GET', read);
      }
      await agent.watch();
      await agent.call('POST', '/unknown');
      assert.match((await discovery.ok('POST', `${APP}/servers/${agent.id}/reservations`, {})).status, /pending/);
      await agent.call(...write);
      assert.equal((await discovery.sees(agent.id, 'draining/booting')).detail, 'waiting for the game to call Ready()');
      await agent.ok('POST', '/ready');
      await discovery.sees(agent.id, 'ready');
    }
  });

  test('requireReady holds back even the first process', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startAgent(t, { discovery, game: IDLE_GAME, config: { integration: { requireReady: true } } });
    assert.equal((await discovery.tryAllocate()).body.reason, 'no_capacity');
    await agent.ok('POST', '/ready');
    await discovery.sees('gs-1', 'ready');
  });

  test('Shutdown() during a match', async (t) => {
    const discovery = await startDiscovery(t);
    const at = folder(t);
    const agent = await startMember(t, discovery, {
      game: `trap "while [ ! -e ${at('go')} ]; do sleep 0.02; done; exit 3" TERM; echo up; while :; do sleep 0.02; done`,
    });
    await agent.said(/^up/m);
    const watch = await agent.watch();
    await agent.ok('POST', '/allocate');
    await agent.counter('players', { count: 4, capacity: 9 });
    await agent.ok('PUT', '/metadata/label', { key: 'map', value: 'dust' });
    await discovery.ok('POST', `${SERVER}/reservations`, {});
    const slow = await connect(t, agent.port);
    slow.write('POST /ready HTTP/1.1\r\nContent-Length: 2\r\n\r\n{');

    await t.test(
      'drains the server, and neither Shutdown() nor Ready() changes that while the game stops',
      async () => {
        await agent.ok('POST', '/shutdown');
        await discovery.sees('gs-1', 'draining/shutdown');
        for (const path of ['/shutdown', '/ready']) await agent.ok('POST', path);
        assert.equal((await agent.view()).status.state, 'Shutdown');
      },
    );

    await t.test('refuses a request that the old process began, once the new one runs', async () => {
      at.write('go', '');
      await agent.started(2);
      slow.write('}');
      await until(() => slow.heard.startsWith('HTTP/1.1 409'));
    });

    await t.test('gives the new process no counter, label or hold of the old', async () => {
      await discovery.sees('gs-1', 'draining/booting');
      const { status, object_meta: meta } = await agent.view();
      assert.deepEqual(
        [status.state, status.counters.players, meta.labels, meta.annotations],
        ['Scheduled', { count: '0', capacity: '16' }, {}, {}],
      );
      assert.deepEqual((await agent.ok('GET', '/pingcore/reservations')).reservations, []);
    });

    await t.test('shows a watcher Shutdown, Scheduled and then Ready', async () => {
      await agent.ok('POST', '/ready');
      await discovery.sees('gs-1', 'ready');
      await until(() => watch.states().at(-1) === 'Ready');
      assert.deepEqual(
        [...new Set(watch.states().slice(watch.states().indexOf('Shutdown')))],
        ['Shutdown', 'Scheduled', 'Ready'],
      );
    });

    await t.test('has restarted the game once, as requested', async () => {
      assert.deepEqual([agent.gamePids().length, (await lastExit(discovery)).reason], [2, 'requested']);
    });
  });

  test('outside a fleet Shutdown() stops nothing, while a member recycles even with Discovery down', async (t) => {
    const alone = await startAgent(t, { game: IDLE_GAME });
    const member = await startAgent(t, { game: IDLE_GAME, discovery: { url: `http://127.0.0.1:${await freePort()}` } });
    for (const agent of [alone, member]) await agent.ok('POST', '/shutdown');
    await member.started(2);
    assert.deepEqual([alone.gamePids().map(isAlive), (await alone.view()).status.state], [[true], 'Shutdown']);
  });

  test('a game that keeps crashing is restarted with a growing wait, and its match is gone with it', async (t) => {
    const discovery = await startDiscovery(t);
    const at = folder(t);
    const agent = await startMember(t, discovery, { game: `[ -e ${at('broken')} ] && exit 5; exec sleep 1000` });
    const { allocationId } = await discovery.allocate();
    at.write('broken', '');
    process.kill(await agent.started(1), 'SIGSEGV');
    await agent.said(/trying again in 1 s[^]*trying again in 2 s/);
    assert.equal((await discovery.call('GET', `${APP}/allocations/${allocationId}`)).status, 404);
    assert.deepEqual(
      (await discovery.ok('GET', SERVER)).exits.slice(0, 2).map((exit) => exit.signal ?? exit.exitCode),
      ['SIGSEGV', 5],
    );
    fs.rmSync(at('broken'));
    await discovery.sees('gs-1', 'ready');
  });

  test('game.onExit "exit" ends a member with its game', async (t) => {
    assert.equal(
      await spawnAgent(t, { discovery: await startDiscovery(t), game: 'exit 9', config: { game: { onExit: 'exit' } } })
        .exit,
      9,
    );
  });

  test('what a game sets', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startMember(t, discovery, { args: ['--meta', 'tier=gold'] });
    await agent.ok('POST', '/ready');
    for (const key of ['tier', 'location', 'map']) await agent.ok('PUT', '/metadata/label', { key, value: 'mine' });
    await agent.ok('PUT', '/metadata/annotation', { key: 'private', value: 'x' });
    await agent.counter('context', { capacity: 1 });
    await agent.counter('players', { count: 40 });
    const server = await until(async () => (await discovery.state()).servers.find((one) => one.players > 0));

    await t.test(
      "a label reaches Discovery, unless it would move the server or replace the operator's; no annotation does",
      async () => {
        assert.deepEqual(server.meta, { map: 'mine', tier: 'gold' });
        assert.equal((await agent.view()).object_meta.labels.location, 'mine');
      },
    );

    await t.test('a count above the capacity is capped at Discovery', () => {
      assert.equal(server.players, 16);
    });

    await t.test('a counter that the game makes reaches Discovery', () => {
      assert.deepEqual(server.counters.context, { count: 0, capacity: 1 });
    });
  });

  test('a server that is retired during a match', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startMember(t, discovery, { config: capacities(16, 2) });
    await agent.ok('POST', '/ready');
    const { allocationId } = await until(() => discovery.allocate());
    await agent.ok('POST', `/v1/sessions/${allocationId}/joinable`, { openSeats: 2 });
    await discovery.ok('POST', `${SERVER}/retire`);

    await t.test('reads as retiring, and offers no seats', async () => {
      assert.equal((await discovery.server('gs-1')).reason, 'retiring');
      assert.equal((await discovery.ok('GET', `${SERVER}/joinable-session`)).record, null);
    });

    await t.test('takes no allocation', async () => {
      assert.equal((await discovery.tryAllocate()).status, 409);
    });

    await t.test('refuses a recycle, and its game runs on', async () => {
      assert.equal((await discovery.call('POST', `${SERVER}/recycle`)).body.reason, 'retiring');
      assert.deepEqual(agent.gamePids().map(isAlive), [true]);
    });

    await t.test('does not restart its game after the match', async () => {
      await agent.ok('POST', '/shutdown');
      await until(async () => (await discovery.server('gs-1')).counters.sessions.count === 0);
      assert.deepEqual(agent.gamePids().map(isAlive), [false]);
    });

    await t.test('starts its game again when it returns', async () => {
      await discovery.ok('DELETE', `${SERVER}/retire`);
      await agent.started(2);
    });
  });

  test('retirement outlasts restarts, until the server comes back with another version', async (t) => {
    const discovery = await startDiscovery(t);
    const release = (version) => startAgent(t, { discovery, game: IDLE_GAME, args: ['--game-version', version] });
    const first = await release('1');
    await discovery.ok('POST', `${SERVER}/retire`);
    await first.stop();
    await discovery.process.stop();
    await discovery.start();
    const second = await release('1');
    await discovery.sees('gs-1', 'draining/retiring');
    await second.stop();
    await release('2');
    await discovery.sees('gs-1', 'ready');
  });

  test("the fleet's settings", async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startMember(t, discovery, { config: capacities(10, 2) });
    const shown = async () =>
      Object.values((await agent.view()).status.counters)
        .map(({ count, capacity }) => `${count}/${capacity}`)
        .join();
    await discovery.allocate();

    await t.test('apply at once, and end no session', async () => {
      await discovery.configure({
        ...capacities(20, 0),
        recycle: { policy: 'reinstall' },
        integration: { agonesSdk: false },
      });
      await until(async () => (await shown()) === '0/20,1/0');
    });

    await t.test('are kept when a server cannot use them, and the server says why', async () => {
      await until(async () => /reinstall_requires_image_source/.test((await discovery.server('gs-1')).configError));
      assert.deepEqual((await discovery.ok('GET', '/api/fleets/dev')).agentConfig.recycle, { policy: 'reinstall' });
    });

    await t.test('clear back to the file, but for a capacity that the game has set', async () => {
      await agent.counter('players', { capacity: 7 });
      await discovery.configure(null);
      await until(async () => (await shown()) === '0/7,1/2' && (await discovery.server('gs-1')).configError === null);
    });

    await t.test('are refused by key when they have a mistake, and nothing is stored', async () => {
      for (const [body, key] of [
        [{ agentConfig: { counters: [{ name: '!', capacity: 1 }] } }, /counters\[0\]\.name/],
        [{ agentConfig: { game: { root: '/' } } }, /game/],
        [{ agentConfig: { recycle: { paths: ['../x'] } } }, /recycle\.paths\[0\]/],
        [{}, /agentConfig is required/],
      ]) {
        const refused = await discovery.call('PATCH', '/api/fleets/dev', body);
        assert.match(`${refused.status} ${refused.body.message}`, new RegExp(`^400 .*${key.source}`));
      }
      assert.equal((await discovery.ok('GET', '/api/fleets/dev')).agentConfig, null);
    });
  });

  test('emptySeconds frees a match that nobody joined, but not one with players', async (t) => {
    const discovery = await startDiscovery(t);
    const config = { recycle: { emptySeconds: 1 } };
    const [busy, empty] = [
      await startMember(t, discovery, { id: 'busy', config }),
      await startMember(t, discovery, { config }),
    ];
    await busy.counter('players', { count: 1 });
    await empty.counter('players', { count: 0 });
    for (const agent of [busy, empty]) await agent.ok('POST', '/allocate');
    assert.equal((await lastExit(discovery)).reason, 'idle_empty');
    assert.equal((await discovery.server('busy')).state, 'in_session');
  });

  test('the port, log and exec checks end booting', async (t) => {
    const discovery = await startDiscovery(t);
    const port = await freePort();
    for (const [health, then] of [
      [{ check: 'port' }, `exec node -e "require('dgram').createSocket('udp4').bind(${port}, '127.0.0.1')"`],
      [
        { check: 'log', logPattern: '^Server is up$' },
        'printf "\\033[32mServer is up\\033[0m\\r\\n" >&2; exec sleep 1000',
      ],
      [{ check: 'exec', command: ['test', '-e', 'up'], intervalSeconds: 1 }, 'touch up; exec sleep 1000'],
    ]) {
      const agent = await startAgent(t, {
        discovery,
        id: health.check,
        game: `read go; ${then}`,
        config: { health, game: { root: folder(t)() } },
        args: ['--port', `1:${port}`],
      });
      await until(
        async () => (await discovery.server(agent.id)).detail === `waiting for the ${health.check} check to pass`,
      );
      agent.child.stdin.write('\n');
      await discovery.sees(agent.id, 'ready');
    }
  });

  test("a ready line that is the game's first output is never missed", async (t) => {
    const discovery = await startDiscovery(t);
    await startMember(t, discovery, {
      game: 'echo up; exec sleep 1000',
      config: { health: { check: 'log', logPattern: '^up$' } },
    });
    for (let start = 0; start < 40; start += 1) {
      await discovery.ok('POST', `${SERVER}/recycle`);
      await discovery.sees('gs-1', 'ready');
    }
  });

  test('missed checks make a server unhealthy, a pass heals it, and twice as many recycle it', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startAgent(t, {
      discovery,
      game: IDLE_GAME,
      config: { health: { check: 'sdk', intervalSeconds: 1, failures: 2 } },
    });
    await agent.ok('POST', '/ready');
    await discovery.sees('gs-1', 'draining/unhealthy');
    await agent.ok('POST', '/health');
    await discovery.sees('gs-1', 'ready');
    assert.equal((await lastExit(discovery)).reason, 'unhealthy');
  });

  test('a game that never gets ready, behind a check that hangs, is recycled', async (t) => {
    const discovery = await startDiscovery(t);
    await startAgent(t, {
      discovery,
      game: IDLE_GAME,
      config: { health: { check: 'exec', command: 'sleep 1000', intervalSeconds: 1, startTimeoutSeconds: 2 } },
    });
    assert.equal((await lastExit(discovery)).reason, 'start_timeout');
  });

  test('reset-paths runs before every start, the first included, and a failure never serves dirty', async (t) => {
    const discovery = await startDiscovery(t);
    const at = folder(t, { 'root/saves/from-a-crash': '', 'root/kept': '', 'outside/precious': '' });
    fs.symlinkSync(at('outside'), at('root/link'));
    const config = {
      game: { root: at('root') },
      recycle: { policy: 'reset-paths', paths: ['saves', 'link', 'missing/deep'] },
    };
    const agent = await startMember(t, discovery, {
      config,
      game: 'echo "[$(ls saves)]"; touch saves/match; echo saved; exec sleep 1000',
    });
    await agent.said(/saved/);
    fs.renameSync(at('root'), at('away'));
    await discovery.ok('POST', `${SERVER}/recycle`);
    assert.match((await discovery.sees('gs-1', 'draining/unhealthy')).detail, /the recycle failed: cannot open .*root/);
    fs.renameSync(at('away'), at('root'));
    await agent.said(/^\[\]\nsaved\n\[\]\nsaved\n/);
    assert.ok(at.has('root/kept') && at.has('outside/precious'));
  });

  test('reinstall makes the root from the image, and mends what a match changed', async (t) => {
    const discovery = await startDiscovery(t);
    const at = folder(t, { 'image/data/map': 'clean' });
    at.write(
      'image/game',
      '#!/bin/sh\ncat data/map; ls data; echo dirty > data/map; touch data/new; echo played; exec sleep 1000\n',
      0o755,
    );
    const agent = await startMember(t, discovery, {
      game: ['./game'],
      config: { game: { root: at('root'), imageDir: at('image') }, recycle: { policy: 'reinstall' } },
    });
    await agent.said(/played/);
    await discovery.ok('POST', `${SERVER}/recycle`);
    await agent.said(/^cleanmap\nplayed\ncleanmap\nplayed\n/);
  });
});
