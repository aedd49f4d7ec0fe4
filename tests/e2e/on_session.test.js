// A game with no SDK: how it is told its match, and how its players are counted without a console.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { capacities, spawnAgent, startDiscovery, startMember } from '../support/fleet.js';
import { folder, isAlive, sleep, until } from '../support/processes.js';

const players = (discovery, count) => until(async () => (await discovery.server('gs-1')).players === count);

describe('games with no SDK', { concurrency: 3 }, () => {
  test('the command gets the match as a file, and then the console gets its lines', async (t) => {
    const [discovery, at] = [await startDiscovery(t), folder(t)];
    const exec = ['sh', '-c', 'sleep 0.2; cp "$1" match.json; echo "$FLEET_MATCH_FILE" >path', 'sh', '{file}'];
    const console = [
      'map {context.map}',
      'greet {context.roster.1} {context.rules.limit} {"a": 1}',
      'id {allocationId} {serverId}',
    ];
    const agent = await startMember(t, discovery, {
      game: 'while read -r line; do echo "$(ls match.json) $line"; done',
      config: { game: { root: at(), onSession: { exec, console } } },
    });
    const context = { map: 'dm 2', roster: ['ann', 'Zoë'], rules: { limit: 30 } };
    const { allocationId } = await discovery.allocate({ context });
    await agent.said(/ id /);
    assert.equal(
      agent.out,
      `match.json map dm 2\nmatch.json greet Zoë 30 {"a": 1}\nmatch.json id ${allocationId} gs-1\n`,
    );
    assert.deepEqual(JSON.parse(at.read('match.json')), {
      allocationId,
      serverId: 'gs-1',
      claims: { sessions: 1 },
      context,
    });
    assert.equal(fs.existsSync(at.read('path').trim()), false);
  });

  test('a value that is missing, or could end its command or start another, is not sent, and the others are', async (t) => {
    const discovery = await startDiscovery(t);
    const values = [
      undefined,
      '',
      ' ',
      ['a'],
      {},
      'a;quit',
      'a\nquit',
      'a\rquit',
      'a" quit',
      'a // b',
      '$rcon_password',
      'a\\',
      'a\u0000',
      'a\u202eb',
      'x'.repeat(257),
    ];
    const config = {
      ...capacities(16, values.length),
      game: {
        onSession: { exec: 'echo no such map >&2; exit 3', console: ['map "{context.map}"', 'next {context.n}'] },
      },
    };
    const agent = await startMember(t, discovery, { game: ['cat'], config });
    for (const [n, map] of values.entries()) await discovery.allocate({ context: { map, n } });
    await agent.said(new RegExp(`next ${values.length - 1}`));
    assert.equal(agent.out, values.map((_, n) => `next ${n}\n`).join(''));
    assert.equal(agent.err.match(/"map" is not sent: .*context.map/g).length, values.length);
    assert.match(agent.err, /exec has failed: it exited with status 3: no such map/);
  });

  test('a command that hangs goes with its game, and the next game is told only its own match', async (t) => {
    const [discovery, at] = [await startDiscovery(t), folder(t)];
    const onSession = {
      exec: 'grep -q slow "$FLEET_MATCH_FILE" || exit 0; echo $$ >pid; exec sleep 1000',
      console: 'map {context.map}',
    };
    const agent = await startMember(t, discovery, { game: ['cat'], config: { game: { root: at(), onSession } } });
    await discovery.allocate({ context: { map: 'slow' } });
    const pid = await until(() => Number(at.read('pid')));
    process.kill(await agent.started(1), 'SIGKILL');
    await agent.started(2);
    await discovery.allocate({ context: { map: 'quick' }, waitMs: 10_000 });
    await agent.said(/map quick/);
    assert.deepEqual([agent.out, isAlive(pid)], ['map quick\n', false]);
  });

  test('players are counted by a command, whose failure is never 0', async (t) => {
    const [discovery, at] = [await startDiscovery(t), folder(t, { count: 'v2: 3 online' })];
    const config = {
      game: { root: at() },
      playerCount: { command: ['cat', 'count'], pattern: '(\\d+) online', intervalMs: 300 },
      recycle: { emptySeconds: 1 },
    };
    const agent = await startMember(t, discovery, { config });
    await players(discovery, 3);
    const match = await discovery.allocate();
    fs.rmSync(at('count'));
    await agent.said(/playerCount.command: it exited with status 1/);
    await sleep(1500);
    assert.equal((await discovery.sees('gs-1', 'in_session')).players, 3);
    at.write('count', '0 online');
    assert.equal((await discovery.ended(match)).outcome, 'empty');
  });

  test('players are counted by name from the log, afresh for each process', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startMember(t, discovery, {
      game: ['cat'],
      config: { playerCount: { joinPattern: '^(\\w+) joined$', leavePattern: '^(\\w+) left$' } },
    });
    agent.child.stdin.write(
      'ann joined\n\x1b[32mbob joined\x1b[0m\r\nann joined\ncy left\n<bob> ann left\ndi joined\n',
    );
    await players(discovery, 3);
    agent.child.stdin.write('bob left\n');
    await players(discovery, 2);
    process.kill(await agent.started(1), 'SIGKILL');
    await agent.started(2);
    agent.child.stdin.write('ed joined\n');
    await players(discovery, 1);
  });

  test('a mistake in these keys is named', async (t) => {
    for (const [config, cause] of [
      [{ game: { onSession: { console: 'map {map}' } } }, /onSession.console has \{map\}/],
      [{ game: { onSession: { console: '{context.a} b' } } }, /command's name/],
      [{ playerCount: { joinPattern: '(a)' } }, /both/],
      [{ playerCount: { joinPattern: 'a', leavePattern: '(b)' } }, /joinPattern needs a group/],
      [{ console: { preset: 'minetest' } }, /wraps/],
      [{ artifacts: { url: 's3://' } }, /s3:\/\/BUCKET/],
      [{ artifacts: { url: 's3://replays' } }, /AWS_ACCESS_KEY_ID/],
    ]) {
      const agent = spawnAgent(t, { config, env: { AWS_ACCESS_KEY_ID: '' } });
      assert.deepEqual([await agent.exit, cause.test(agent.err)], [2, true], agent.err);
    }
  });
});
