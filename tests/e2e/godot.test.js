// examples/godot, in Debian's Godot, with real ENet clients.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startAgent, startDiscovery } from '../support/fleet.js';
import { folder, moveIntoOwnNetwork, ROOT, run } from '../support/processes.js';

moveIntoOwnNetwork();

const EXAMPLE = `${ROOT}/examples/godot`;

test('a Godot game plays match after match', async (t) => {
  const env = { HOME: folder(t)(), LANG: 'en_US.UTF-8', LC_ALL: '' };
  const discovery = await startDiscovery(t);
  const agent = await startAgent(t, {
    discovery,
    env,
    args: ['--port', 7777, '--config', `${EXAMPLE}/fleet-config.json`, '--expand-args'],
    game: ['godot3-server', '--path', EXAMPLE, '--port={port}'],
  });
  const play = async ({ ip, port }, name) => {
    const player = await run(t, 'godot3-server', ['--path', EXAMPLE, `--join=${ip}:${port}`, `--name=${name}`], {
      env,
    });
    return player.out.trim().split('\n').at(-1);
  };

  const sources = {
    async 'from the matchmaker'(names) {
      const tickets = await Promise.all(names.map((playerId) => discovery.ticket({ sessionSize: 2, playerId })));
      return discovery.matched(tickets[0]);
    },
    'from a backend': (roster) => discovery.allocate({ waitMs: 30_000, context: { roster, filler: 'x'.repeat(7000) } }),
  };
  for (const [source, matchFor] of Object.entries(sources)) {
    await t.test(source, async () => {
      const names = ['ann', 'björn'];
      const match = await matchFor(names);
      assert.equal(await play(match, 'eve'), 'there is no seat for eve');
      const verdicts = await Promise.all(names.map((name) => play(match, name)));
      const { outcome, result, played } = await discovery.ended(match);
      assert.deepEqual([outcome, played.map((one) => one.playerId).sort()], ['completed', names]);
      assert.equal(result.rolls[result.winner], Math.max(...Object.values(result.rolls)));
      assert.deepEqual(verdicts, Array(2).fill(`${result.winner} wins with ${result.rolls[result.winner]}`));
    });
  }
  assert.doesNotMatch(agent.out + agent.err, /ERROR|refused|met error/);
});
