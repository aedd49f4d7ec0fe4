// What a backend learns of its matches, however they end.

import assert from 'node:assert/strict';
import http from 'node:http';
import { describe, test } from 'node:test';
import { AGONES, APP, capacities, startAgent, startDiscovery, startMember, times } from '../support/fleet.js';
import { relay } from '../support/peers.js';
import { folder, listen, sleep, until } from '../support/processes.js';

const end = (agent, match, body) => agent.ok('POST', `/v1/sessions/${match.allocationId}/ended`, body);
async function startGame(t, discovery, options) {
  const agent = await startMember(t, discovery, options);
  await agent.ok('POST', '/ready');
  return agent;
}

const ids = (matches) => matches.map((match) => match.allocationId);

describe('the history', { concurrency: 3 }, () => {
  test('a match with more backfills than are shown at once', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startGame(t, discovery, { config: { lists: [{ name: 'players', capacity: 500 }] } });
    const match = await discovery.allocate({ context: { roster: ['first'] } });
    const roster = async () =>
      (await discovery.ok('GET', `${APP}/matches/${match.allocationId}`)).roster.map((one) => one.playerId);
    const everyone = ['first', ...Array.from({ length: 130 }, (_, index) => `late-${index}`)];
    await agent.ok('POST', `/v1/sessions/${match.allocationId}/joinable`, { queue: 'q', openSeats: 200 });
    for (const playerId of everyone.slice(1)) {
      await discovery.matched(await discovery.ticket({ queue: 'q', sessionSize: 200, playerId, joinInProgress: true }));
    }

    await t.test('shows the first 128, once each, though its agent tells of it again', async () => {
      await until(async () => (await roster()).length === 129);
      await discovery.process.stop('SIGKILL').then(discovery.start);
      await discovery.sees('gs-1', 'in_session');
      assert.deepEqual(await roster(), everyone.slice(0, 129));
    });

    await t.test('shows them to a Discovery that has lost its history', async () => {
      await sleep(6000); // For the receipt, after which the agent has only the match's start to tell again.
      await discovery.process.stop('SIGKILL');
      await discovery.loseStore();
      await discovery.start();
      await until(async () => (await roster()).length >= 129);
      const shown = await roster();
      assert.deepEqual(shown, everyone.slice(0, shown.length));
    });

    await t.test('shows all when it has ended', async () => {
      await end(agent, match);
      await discovery.ended(match);
      assert.deepEqual(await roster(), everyone);
    });
  });

  test('a match of two tickets', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startGame(t, discovery, { args: ['--location', 'eu', '--game-version', '1.4'] });
    const before = Date.now();
    const match = await discovery.matched(
      (
        await times(2, (index) => discovery.ticket({ sessionSize: 2, playerId: `p${index}`, context: { secret: 1 } }))
      )[0],
    );
    const path = `${APP}/matches/${match.allocationId}`;

    await t.test('reads as running, with its roster', async () => {
      const running = await discovery.ok('GET', path);
      assert.deepEqual(
        [running.outcome, running.endedAt, running.roster.map((one) => one.playerId).sort()],
        ['running', null, ['p0', 'p1']],
      );
    });

    await t.test('has a backfilled player in its roster and in the search while it runs', async () => {
      await agent.ok('POST', `/v1/sessions/${match.allocationId}/joinable`, { openSeats: 1 });
      const ticket = await discovery.ticket({ sessionSize: 2, playerId: 'late', joinInProgress: true });
      assert.equal((await discovery.matched(ticket)).joins, match.allocationId);
      assert.equal((await discovery.events('types=ticket.matched')).at(-1).data.joins, match.allocationId);
      const found = await until(async () => (await discovery.matches('player=late'))[0]);
      assert.deepEqual([found.outcome, found.roster.at(-1).playerId, found.roster.length], ['running', 'late', 3]);
    });

    await t.test('keeps its last result, server and backfilled roster through a restart', async () => {
      await agent.ok('PUT', `/v1/sessions/${match.allocationId}/result`, { result: 'an early one' });
      await end(agent, match, '{"result": {"winner": 18446744073709551615, "é": [1]}}');
      await discovery.ended(match);
      await discovery.process.stop('SIGKILL').then(discovery.start);
      const { body, text } = await discovery.call('GET', path);
      assert.match(text, /"winner": 18446744073709551615/);
      assert.deepEqual(
        [body.outcome, body.serverId, body.version, body.location, body.roster.length, body.exit],
        ['completed', 'gs-1', '1.4', 'eu', 3, null],
      );
      assert.ok(body.startedAt >= before - 1000 && body.endedAt >= body.startedAt);
    });

    await t.test("keeps no ticket's context", async () => {
      const { text } = await discovery.call('GET', path);
      assert.doesNotMatch(text, /secret/);
    });

    await t.test('is found by a player who joined late', async () => {
      assert.deepEqual(ids(await discovery.matches('player=late')), [match.allocationId]);
    });

    await t.test('is not found by another id', async () => {
      assert.equal((await discovery.call('GET', `${APP}/matches/never-was`)).status, 404);
    });

    await t.test('shows in fleetctl matches', async () => {
      assert.match(
        (await discovery.ctl('matches', '--player', 'p0')).out,
        new RegExp(`${match.allocationId} .* completed +gs-1 +1.4 +3`),
      );
      assert.match((await discovery.ctl('matches', match.allocationId)).out, /result .*winner/);
    });
  });

  test('the outcome of a match', async (t) => {
    const discovery = await startDiscovery(t);
    const at = folder(t);
    const url = `http://127.0.0.1:${await listen(
      t,
      http.createServer((request, response) => request.resume().on('end', () => response.end())),
    )}/`;
    const config = {
      game: { root: at() },
      artifacts: { paths: ['*.dmp'], spoolDir: folder(t)(), url },
      recycle: { emptySeconds: 1 },
    };
    const agent = await startGame(t, discovery, { game: ['sh'], config });
    const play = async (deed) => {
      await until(async () => (await agent.ok('POST', '/ready'), (await discovery.server('gs-1')).state === 'ready'));
      await agent.counter('players', { count: 1 });
      const match = await discovery.allocate();
      await deed();
      return discovery.ended(match);
    };

    let crash;
    await t.test('is crashed after a signal, with its exit and last 200 lines', async () => {
      crash = await play(() =>
        agent.child.stdin.write('seq 300; echo core >a.dmp; printf "last words"; kill -SEGV $$\n'),
      );
      assert.deepEqual(
        [crash.outcome, crash.exit.signal, crash.lastLines.length, crash.lastLines.slice(-2)],
        ['crashed', 'SIGSEGV', 200, ['300', 'last words']],
      );
    });

    await t.test("has a crash's files once they are uploaded", async () => {
      await until(async () =>
        (await discovery.ended(crash)).files.some((file) => file.name === 'a.dmp' && file.size === 5 && file.uploaded),
      );
    });

    await t.test('is completed after exit 0', async () => {
      assert.equal((await play(() => agent.child.stdin.write('exit 0\n'))).outcome, 'completed');
    });

    await t.test('is completed after Shutdown()', async () => {
      assert.equal((await play(() => agent.ok('POST', '/shutdown'))).outcome, 'completed');
    });

    await t.test('is empty after its players leave', async () => {
      assert.equal((await play(() => agent.counter('players', { count: 0 }))).outcome, 'empty');
    });

    await t.test('is stopped after a recycle', async () => {
      assert.equal((await play(() => discovery.ok('POST', `${APP}/servers/gs-1/recycle`))).outcome, 'stopped');
    });

    await t.test('is stopped after its agent is', async () => {
      assert.equal((await play(() => agent.stop())).outcome, 'stopped');
    });

    await t.test('filters the list', async () => {
      assert.deepEqual(ids(await discovery.matches('outcome=crashed')), [crash.allocationId]);
      assert.deepEqual(await discovery.matches('outcome=running'), []);
    });
  });

  test('a stock SDK gives its result as an annotation, and one that is too large ends the match all the same', async (t) => {
    const discovery = await startDiscovery(t);
    const score = { score: 'x'.repeat(16_000) };
    for (const [id, config] of [
      ['pingcore', {}],
      ['agones', { ...AGONES, health: { check: 'process' } }],
    ]) {
      const agent = await startAgent(t, { discovery, id, config });
      await agent.ok('POST', '/ready');
      await agent.ok('POST', '/allocate');
      const [match] = await agent.sessions();
      await agent.ok('PUT', '/metadata/annotation', { key: 'result', value: JSON.stringify(score) });
      const tooLarge = { result: 'x'.repeat(16_384) };
      assert.equal((await agent.call('PUT', `/v1/sessions/${match.allocationId}/result`, tooLarge)).status, 400);
      assert.equal((await agent.call('PUT', '/v1/sessions/other/result', { result: 1 })).status, 404);
      assert.match((await end(agent, match, tooLarge)).warning, /16384/);
      assert.deepEqual(await discovery.ended(match).then((one) => [one.serverId, one.result]), [id, score]);
    }
  });

  test('a match that ends while Discovery is away is reported when it returns, even by an agent that is to exit', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startGame(t, discovery);
    const match = await discovery.allocate();
    await discovery.ok('POST', `${APP}/servers/gs-1/retire`, { exit: true });
    await discovery.process.stop('SIGKILL');
    await agent.said(/we keep dialling/);
    await end(agent, match, { result: 7 });
    await agent.said(/to tell Discovery how the last matches went/);
    await discovery.start();
    assert.deepEqual([await agent.exit, (await discovery.ended(match)).result], [0, 7]);
    assert.deepEqual(
      (await discovery.events('types=match.*')).map((event) => event.type),
      ['match.started', 'match.ended'],
    );
  });

  test('a match that Discovery loses', async (t) => {
    const discovery = await startDiscovery(t);
    const first = await startGame(t, discovery);
    const match = await discovery.allocate({ context: { roster: ['ann'] } });
    await first.stop('SIGKILL');
    const link = await relay(t, [discovery.port]);
    const second = await startAgent(t, { discovery: link });

    await t.test('is lost, with its roster, when its agent was killed', async () => {
      assert.deepEqual(await discovery.ended(match).then((one) => [one.outcome, one.roster]), [
        'lost',
        [{ playerId: 'ann' }],
      ]);
    });

    await t.test('gets its true end when its agent was only given up on', async () => {
      await discovery.sees('gs-1', 'ready');
      const next = await discovery.allocate();
      link.setSilent(true);
      link.cut();
      await discovery.sees('gs-1', 'draining/disconnected');
      await discovery.ok('DELETE', `${APP}/servers/gs-1`);
      assert.equal((await discovery.ended(next)).outcome, 'lost');
      await end(second, next, { result: 'won' });
      link.setSilent(false);
      await until(async () => (await discovery.ended(next)).result === 'won');
      assert.deepEqual(
        [ids(await discovery.matches('outcome=lost')), (await discovery.matches()).length],
        [[match.allocationId], 2],
      );
    });
  });

  test('the pages of 30 matches', async (t) => {
    const discovery = await startDiscovery(t);
    const agents = await times(2, (index) =>
      startGame(t, discovery, { id: `gs-${index}`, config: capacities(16, 1), args: ['--meta', `n=${index}`] }),
    );
    const played = [];
    let middle;
    for (let number = 0; number < 30; number += 1) {
      if (number === 20) {
        middle = await sleep(20)
          .then(Date.now)
          .finally(() => sleep(20));
      }
      const match = await discovery.allocate({
        waitMs: 5000,
        filters: { meta: { n: `${number % 2}` } },
        context: { roster: [{ playerIds: [`ü ${number % 3}`, 'all'] }] },
      });
      await end(agents[number % 2], match);
      played.unshift({ ...(await discovery.ended(match)), number });
    }
    const walk = async (query, cursor) => {
      const page = await discovery.ok('GET', `${APP}/matches?limit=4&${query}${cursor ? `&cursor=${cursor}` : ''}`);
      return [...page.matches, ...(page.next ? await walk(query, page.next) : [])];
    };

    await t.test('miss and repeat nothing, under any filters', async () => {
      for (const [query, admits] of [
        ['player=all', () => true],
        ['server=gs-1', (n) => n % 2],
        ['player=%C3%BC%200&server=gs-0&outcome=completed', (n) => n % 6 === 0],
        [`since=${middle}`, (n) => n >= 20],
        [`until=${middle}&server=gs-0`, (n) => n < 20 && n % 2 === 0],
        ['deployment=none', () => false],
      ]) {
        assert.deepEqual(ids(await walk(query)), ids(played.filter((match) => admits(match.number))), query);
      }
    });

    await t.test('are refused for a bad query', async () => {
      for (const query of ['playr=ann', 'player=', 'outcome=won', 'since=yesterday', 'cursor=-1']) {
        assert.equal((await discovery.call('GET', `${APP}/matches?${query}`)).status, 400, query);
      }
    });
  });

  test('past its size the oldest matches go, and a cursor among them is told so', async (t) => {
    const discovery = await startDiscovery(t, { args: ['--history-mb', 1] });
    const agent = await startGame(t, discovery);
    const [{ cursor }] = await discovery.events();
    const played = [];
    while (played.length < 100) {
      played.push(await discovery.allocate({ waitMs: 5000, context: { roster: ['ann'] } }));
      await end(agent, played.at(-1), { result: 'x'.repeat(16_000) });
    }
    await discovery.ended(played.at(-1));
    await until(async () => (await discovery.call('GET', `${APP}/matches/${played[30].allocationId}`)).status === 404);
    const kept = ids(await discovery.matches('player=ann&limit=200'));
    assert.ok(kept.length > 40, `${kept.length} are kept`);
    assert.deepEqual(kept, ids(played.slice(-kept.length).reverse()));
    const { status, body } = await discovery.call('GET', `${APP}/events?after=${cursor}`);
    assert.deepEqual([status, body.reason], [410, 'cursor_expired']);
  });

  test('it can be turned off', async (t) => {
    const discovery = await startDiscovery(t, { args: ['--history-mb', 0] });
    const agent = await startGame(t, discovery);
    await end(agent, await discovery.allocate());
    assert.equal((await discovery.call('GET', `${APP}/matches`)).body.reason, 'no_history');
    await discovery.ok('POST', `${APP}/servers/gs-1/retire`, { exit: true });
    assert.equal(await agent.exit, 0);
  });
});
