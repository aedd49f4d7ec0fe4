// Apps share the history's size.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { APP, sha256, startAgent, startDiscovery, startMember, TOKEN } from '../support/fleet.js';
import { until } from '../support/processes.js';
import { playBulkyMatches } from '../support/stores.js';

const QUIET = '/v1/apps/quiet';
const app = (publicId, token) => ({ publicId, tokens: [{ sha256: sha256(token), scopes: ['agent', 'allocate'] }] });

// The same Discovery, as the app "quiet" calls it.
function asQuiet(discovery) {
  const ok = (method, path, body) => discovery.ok(method, QUIET + path, body, 'quiet');
  const claims = { sessions: 1 };
  return {
    allocate: (body) => ok('POST', '/allocations', { idempotencyKey: randomUUID(), claims, ...body }),
    ended: ({ allocationId }) => until(async () => (await ok('GET', `/matches/${allocationId}`)).outcome !== 'running'),
    events: (after) => ok('GET', `/events?follow=false&after=${after}`),
    matches: async () => (await ok('GET', '/matches?limit=200')).matches,
  };
}

async function twoApps(t) {
  const config = { apps: [app('dev', TOKEN), app('quiet', 'quiet')] };
  const discovery = await startDiscovery(t, { config, args: ['--history-mb', 1] });
  const quietAgent = await startAgent(t, { discovery, env: { FLEET_TOKEN: 'quiet' } });
  return { discovery, quiet: asQuiet(discovery), quietAgent, loudAgent: await startMember(t, discovery) };
}

const isTrimmed = (discovery, match) =>
  until(async () => (await discovery.call('GET', `${APP}/matches/${match.allocationId}`)).status === 404);

test("an app that fills the history pushes out none of another's events, before a restart or after", async (t) => {
  const { discovery, quiet, quietAgent, loudAgent } = await twoApps(t);
  await playBulkyMatches(quiet, quietAgent, 3);
  const [{ cursor }, ...events] = await quiet.events('oldest');
  await isTrimmed(discovery, (await playBulkyMatches(discovery, loudAgent, 80))[0]);
  await discovery.process.stop('SIGKILL').then(discovery.start);
  await isTrimmed(discovery, (await playBulkyMatches(discovery, loudAgent, 80))[0]);

  assert.deepEqual(await quiet.events(cursor), events);
  assert.deepEqual(
    (await quiet.matches()).map((match) => match.outcome),
    ['completed', 'completed', 'completed'],
  );
});

test('an app that had the history to itself gives up half of it, oldest first, when another needs that', async (t) => {
  const { discovery, quiet, quietAgent, loudAgent } = await twoApps(t);
  const earlier = await playBulkyMatches(quiet, quietAgent, 49);
  await discovery.process.stop('SIGKILL').then(discovery.start);
  // Its agent repeats what it has not heard was kept. One more match shows that it has, before any of that is trimmed.
  earlier.push(...(await playBulkyMatches(quiet, quietAgent, 1)));
  await isTrimmed(discovery, (await playBulkyMatches(discovery, loudAgent, 80))[40]);

  const kept = (await quiet.matches()).map((match) => match.allocationId).reverse();
  assert.ok(kept.length >= 25 && kept.length <= 33, `${kept.length} are kept`);
  assert.deepEqual(
    kept,
    earlier.slice(-kept.length).map((match) => match.allocationId),
  );
});
