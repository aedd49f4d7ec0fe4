// The fleet's settings change only what was asked, and are never overwritten unseen. It runs on each store.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { IDLE_GAME, startAgent, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { folder, until } from '../support/processes.js';

const CONFIG = '/api/fleets/dev';
const wiping = (...paths) => ({ recycle: { policy: 'reset-paths', paths } });

test("--capacity changes one counter, and leaves those of the server's own file", async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery, {
    config: {
      counters: [
        { name: 'sessions', capacity: 4 },
        { name: 'rooms', capacity: 4 },
      ],
    },
  });
  assert.equal((await discovery.ctl('config', 'set', '--capacity', 'players=32')).status, 0);
  const { counters } = await until(async () => {
    const server = await discovery.server('gs-1');
    return server.maxPlayers === 32 && server;
  });
  assert.deepEqual([counters.sessions.capacity, counters.rooms?.capacity], [4, 4]);
});

test('of two writers who read one revision, the second is refused', async (t) => {
  const discovery = await startDiscovery(t);
  await discovery.configure(wiping('saves', 'tmp'));
  const read = { 'If-Match': (await discovery.call('GET', CONFIG)).headers.get('etag') };
  const answers = await times(8, (index) =>
    discovery.call('PATCH', CONFIG, { agentConfig: wiping(`tmp${index}`) }, TOKEN, read),
  );
  assert.deepEqual(answers.map((answer) => answer.status).sort(), [200, ...Array(7).fill(412)]);
  const saved = answers.find((answer) => answer.status === 200);
  const now = await discovery.call('GET', CONFIG);
  assert.deepEqual(
    [now.body.agentConfig, now.headers.get('etag')],
    [saved.body.agentConfig, saved.headers.get('etag')],
  );
});

test("fleetctl loses no writer's change: capacities are laid over each other, and a stale file is refused", async (t) => {
  const discovery = await startDiscovery(t);
  await discovery.configure(wiping('saves', 'tmp'));
  const saved = [await discovery.ctl('config', 'get'), await discovery.ctl('--json', 'config', 'get')];
  await discovery.configure(wiping('tmp'));
  for (const { out } of saved) {
    const refused = await discovery.ctl('config', 'set', folder(t).write('saved.json', out));
    assert.match(refused.err, /someone else has changed the config/);
  }

  await times(8, (index) => discovery.ctl('config', 'set', '--capacity', `c${index}=${index}`));
  const { agentConfig } = await discovery.ok('GET', CONFIG);
  assert.deepEqual([Object.keys(agentConfig.capacities).length, agentConfig.recycle.paths], [8, ['tmp']]);
});

test('reset-paths with no paths is refused', async (t) => {
  const discovery = await startDiscovery(t);
  for (const agentConfig of [wiping(), { recycle: { policy: 'reset-paths' } }]) {
    const { status, body } = await discovery.call('PATCH', CONFIG, { agentConfig });
    assert.deepEqual([status, /recycle\.paths must list/.test(body.message)], [400, true]);
  }
});

test('the writer learns how many agents refused a policy, and why; and they delete nothing that it would have kept', async (t) => {
  const discovery = await startDiscovery(t);
  const at = folder(t, { 'saves/world': 'precious' });
  await discovery.configure(wiping('saves'));
  const agent = await startAgent(t, { discovery, game: IDLE_GAME, config: { game: { root: at() } } });
  await discovery.sees('gs-1', 'ready');
  at.write('saves/world', 'precious');

  const policy = folder(t).write('policy.json', { recycle: { policy: 'reinstall' } });
  const saved = await discovery.ctl('--json', 'config', 'set', policy);
  assert.deepEqual(JSON.parse(saved.out).servers, { applied: 0, refused: 1, unanswered: 0 });
  assert.match(saved.out + saved.err, /1 server \(gs-1\) refused part of it: .*imageDir/);
  await discovery.ctl('recycle', 'gs-1');
  await agent.started(2);
  assert.equal(at.read('saves/world'), 'precious');
});
