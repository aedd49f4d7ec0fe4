// Nothing automatic stops a server that is in use, and a count that is not known is never 0.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { APP, IDLE_GAME, startAgent, startDiscovery, startMember } from '../support/fleet.js';
import { isAlive, ROOT, until } from '../support/processes.js';

// A server that is known to be empty, started last. Once it has been recycled, the others have had their chance too.
async function waitOutEmptyTimer(t, discovery, config) {
  const witness = await startAgent(t, { discovery, id: 'witness', game: IDLE_GAME, config });
  await witness.counter('players', { count: 0 });
  await witness.ok('POST', '/allocate');
  await witness.started(2);
}

test('under the example config, a stock Agones game that never counts its players keeps its match, with a note', async (t) => {
  const discovery = await startDiscovery(t);
  const example = JSON.parse(fs.readFileSync(`${ROOT}/fleet-config.example.json`));
  const config = { ...example, recycle: { ...example.recycle, emptySeconds: 1 }, stop: {} };
  const agent = await startAgent(t, { discovery, game: IDLE_GAME, config });
  await agent.ok('POST', '/ready');
  await until(() => discovery.allocate());
  await waitOutEmptyTimer(t, discovery, config);
  const server = await discovery.server('gs-1');
  assert.deepEqual([server.state, server.lastExit], ['in_session', null]);
  assert.match(server.detail, /emptySeconds cannot act: the game has never written the players counter/);
});

for (const [seats, grant] of [
  ['a hold', (discovery) => discovery.ok('POST', `${APP}/servers/gs-1/reservations`, {})],
  [
    'a backfill',
    async (discovery) =>
      discovery.matched(await discovery.ok('POST', `${APP}/tickets`, { sessionSize: 4, joinInProgress: true })),
  ],
]) {
  test(`emptySeconds waits for ${seats}`, async (t) => {
    const discovery = await startDiscovery(t);
    const config = { recycle: { emptySeconds: 1 } };
    const agent = await startMember(t, discovery, { config });
    await agent.ok('POST', '/allocate');
    await agent.counter('players', { count: 1 });
    await agent.ok('POST', `/v1/sessions/${(await agent.sessions())[0].allocationId}/joinable`, { openSeats: 2 });
    await until(() => grant(discovery));
    await agent.counter('players', { count: 0 });
    await waitOutEmptyTimer(t, discovery, config);
    assert.equal((await agent.sessions()).length, 1);
  });
}

test('a container stop waits for a player who came by quick-join, with no session', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: { stop: { waitForSessionsSeconds: 600 } } });
  const { reservationId } = await discovery.ok('POST', `${APP}/quick-join`, {});
  await agent.counter('players', { count: 1 });
  await discovery.ok('DELETE', `${APP}/reservations/${reservationId}`);
  agent.signal('SIGTERM');
  await until(() => /letting running matches finish|the game was ended/.test(agent.err));
  assert.deepEqual(agent.gamePids().map(isAlive), [true]);
  await agent.counter('players', { count: 0 });
  assert.equal(await agent.exit, 0);
});
