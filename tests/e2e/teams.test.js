// Teams, parties that name their players, and text attributes, from tickets to the game.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, startDiscovery, startMember } from '../support/fleet.js';

test('tickets for 3 against 3', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery);
  await agent.ok('POST', '/ready');
  const queue = (names, skill, maps, mode = 'ctf') =>
    discovery.ticket({
      ticketId: names,
      playerIds: [...names],
      sessionSize: 6,
      teams: 2,
      balanceBy: 'skill',
      attributes: { skill, maps, mode },
      rules: { maps: { match: 'overlap' }, mode: { match: 'equal' } },
    });
  const all = ['dust', 'lake', 'mine'];
  const first = await queue('ab', 1000, all);
  await queue('cd', 2000, ['mine', 'lake']);
  await queue('ef', 1500, all);

  await t.test(
    'three duos wait, and a repeated player, another mode or another map does not complete them',
    async () => {
      for (const misfit of [
        ['a', 1500, all],
        ['g', 1500, all, 'dm'],
        ['h', 1500, 'dust'],
      ]) {
        await queue(...misfit);
      }
      assert.equal((await discovery.ok('GET', `${APP}/tickets/ab?waitMs=300`)).waitingFor.reason, 'compatible_players');
    },
  );

  let context;
  let team;
  await t.test('two single players complete a match, on a map that all accept', async () => {
    for (const id of 'ah') await discovery.ok('DELETE', `${APP}/tickets/${id}`);
    await queue('i', 1000, 'lake');
    await queue('j', 3000, all);

    ({ team } = await discovery.matched(first));
    [{ context }] = await agent.sessions();
    assert.deepEqual([context.teams, context.chosen], [2, { maps: 'lake', mode: 'ctf' }]);
  });

  await t.test('its teams are in balance', () => {
    assert.deepEqual(
      context.roster.map((entry) => [entry.playerIds.join(''), entry.team === team]),
      [
        ['ab', true],
        ['cd', false],
        ['i', false],
        ['j', true],
      ],
    );
  });

  await t.test('only a ticket of its mode backfills it', async () => {
    const [{ allocationId }] = await agent.sessions();
    await agent.ok('POST', `/v1/sessions/${allocationId}/joinable`, { openSeats: 2, attributes: { mode: 'ctf' } });
    const joiner = (mode) =>
      discovery.ticket({
        sessionSize: 6,
        joinInProgress: true,
        attributes: { mode },
        rules: { mode: { match: 'equal' } },
      });
    const other = await joiner('dm');
    assert.equal((await discovery.matched(await joiner('ctf'))).backfill, true);
    assert.equal((await discovery.ok('GET', `${APP}/tickets/${other.ticketId}`)).status, 'queued');
  });
});

test('a ticket that could never have its teams is refused by its field', async (t) => {
  const discovery = await startDiscovery(t);
  for (const [more, field] of [
    [{ teams: 4 }, 'teams'],
    [{ teams: 2, partySize: 4 }, 'partySize'],
    [{ balanceBy: 'skill', attributes: { skill: 1 } }, 'balanceBy'],
    [{ teams: 2, balanceBy: 'mode', attributes: { mode: 'ctf' } }, 'balanceBy'],
    [{ playerIds: ['a', 'a'] }, 'playerIds'],
    [{ playerIds: ['a'], partySize: 2 }, 'playerIds'],
    [{ attributes: { maps: [7] } }, 'attributes.maps[0]'],
    [{ attributes: { mode: 'a' }, rules: { mode: { maxDifference: 1 } } }, 'rules.mode.maxDifference'],
  ]) {
    const { status, body } = await discovery.call('POST', `${APP}/tickets`, { sessionSize: 6, ...more });
    assert.deepEqual([status, body.message.split(' ')[0]], [400, field], body.message);
  }
});
