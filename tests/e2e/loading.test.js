// Matches that their game must load before anybody is told of them.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { APP, capacities, startDiscovery, startMember, startRedis, times } from '../support/fleet.js';
import { sleep, until } from '../support/processes.js';
import { PUPPET } from '../support/puppets.js';

async function startLoader(t, discovery, { loadTimeoutSeconds, id, config } = {}) {
  const integration = { requireLoaded: true, loadTimeoutSeconds };
  const agent = await startMember(t, discovery, { id, game: PUPPET, config: { ...config, integration } });
  await agent.ok('POST', '/ready');
  agent.session = (place = 0) => until(async () => (await agent.sessions())[place]);
  agent.load = async (place) => agent.ok('POST', `/v1/sessions/${(await agent.session(place)).allocationId}/loaded`);
  return agent;
}

const isPending = async (promise, milliseconds = 300) =>
  (await Promise.race([promise, sleep(milliseconds, 'pending')])) === 'pending';
const asAgones = (discovery, body = {}) => discovery.call('POST', '/gameserverallocation', body);

describe('a match that must be loaded', { concurrency: 4 }, () => {
  test('may take longer than a call waits for a silent server', async (t) => {
    const discovery = await startDiscovery(t);
    const agents = await times(3, (index) => startLoader(t, discovery, { id: `gs-${index}` }));
    const ticket = await discovery.ticket({ sessionSize: 1 });
    const answers = [discovery.tryAllocate(), asAgones(discovery)];
    assert.ok(await isPending(Promise.race(answers), 10_000));
    assert.equal((await discovery.ok('GET', `${APP}/tickets/${ticket.ticketId}`)).status, 'queued');
    assert.equal((await discovery.call('DELETE', `${APP}/tickets/${ticket.ticketId}`)).body.reason, 'being_placed');
    assert.match((await discovery.server('gs-0')).detail, /is loading a match/);
    for (const agent of agents) await agent.load();
    assert.deepEqual(
      (await Promise.all(answers)).map((one) => one.status),
      [200, 200],
    );
    await discovery.matched(ticket);
    assert.deepEqual(
      (await discovery.matches()).map((one) => one.outcome),
      ['running', 'running', 'running'],
    );
  });

  test('is answered by an instance that does not have its socket', async (t) => {
    const redis = await startRedis(t);
    const [near, far] = await times(2, () => startDiscovery(t, { redis }));
    const agents = await times(2, (index) => startLoader(t, near, { id: `gs-${index}` }));
    await times(2, (index) => far.sees(`gs-${index}`, 'ready'));
    const answers = [far.tryAllocate(), asAgones(far)];
    assert.ok(await isPending(Promise.race(answers), 9000));
    for (const agent of agents) await agent.load();
    assert.deepEqual(
      (await Promise.all(answers)).map((one) => one.status),
      [200, 200],
    );
  });

  test('is the same match after a restart of Discovery', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startLoader(t, discovery);
    const first = discovery.tryAllocate({ idempotencyKey: 'one' }).catch(() => {});
    const { allocationId } = await agent.session();
    await discovery.process.stop('SIGKILL');
    await first;
    await discovery.start();
    await discovery.sees('gs-1', 'in_session');
    const again = discovery.allocate({ idempotencyKey: 'one' });
    assert.ok(await isPending(again));
    await agent.load();
    assert.equal((await again).allocationId, allocationId);
  });

  test('goes to another server when its game crashes, or its agent freezes', async (t) => {
    const discovery = await startDiscovery(t);
    const agents = await times(3, (index) => startLoader(t, discovery, { id: `gs-${index}` }));
    const nextToLoad = () =>
      until(async () => {
        for (const agent of agents)
          if ((await agent.sessions()).length > 0) return agents.splice(agents.indexOf(agent), 1)[0];
      });
    const answer = discovery.allocate();
    process.kill((await nextToLoad()).gamePids()[0], 'SIGKILL');
    const frozen = await nextToLoad();
    await sleep(2500);
    frozen.signal('SIGSTOP');
    const last = await nextToLoad();
    await last.load();
    assert.equal((await answer).serverId, last.id);
    frozen.signal('SIGCONT');
    await until(async () => (await frozen.sessions()).length === 0);
  });

  test('costs at most three servers a restart, if none loads it', async (t) => {
    const discovery = await startDiscovery(t);
    const agents = await times(4, (index) => startLoader(t, discovery, { id: `gs-${index}`, loadTimeoutSeconds: 1 }));
    const { status, body } = await discovery.tryAllocate();
    assert.deepEqual([status, body.reason], [409, 'not_loaded']);
    assert.match(body.message, /3 servers have failed; the game of gs-\d did not load the match/);
    await until(() => agents.filter((agent) => agent.gamePids().length === 2).length === 3);

    const last = await asAgones(discovery);
    assert.equal(last.status, 429);
    assert.match(last.body.message, /did not load the match.*no other server is ready/);
  });

  test('is not offered again to a server that took its whole time to fail', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startLoader(t, discovery, { loadTimeoutSeconds: 9, config: capacities(8, 2) });
    await Promise.all([discovery.allocate(), agent.load()]);
    assert.match((await discovery.tryAllocate()).body.message, /did not load the match.*no other server is ready/);
    assert.equal((await discovery.matches()).length, 2);
  });

  for (const [deed, giveUp] of Object.entries({
    exited: (agent) => process.kill(agent.gamePids()[0], 'SIGUSR1'),
    'shut down': (agent) => agent.ok('POST', '/shutdown'),
    'ended it': (agent, { allocationId }) => agent.ok('POST', `/v1/sessions/${allocationId}/ended`),
  })) {
    test(`has crashed if its game ${deed} first, so that such a release is rolled back`, async (t) => {
      const discovery = await startDiscovery(t);
      const agent = await startLoader(t, discovery);
      const answer = discovery.tryAllocate();
      const session = await agent.session();
      await giveUp(agent, session);
      assert.equal((await answer).status, 409);
      const { outcome, exit } = await discovery.ended(session);
      assert.deepEqual(
        [outcome, exit.detail],
        ['crashed', `the game ${deed} before it had loaded match ${session.allocationId}`],
      );
    });
  }

  test('is given up alone, on a server that has others', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startLoader(t, discovery, { loadTimeoutSeconds: 8, config: capacities(8, 2) });
    const [first] = await Promise.all([discovery.allocate(), agent.load()]);
    const [second, { allocationId }] = await Promise.all([discovery.tryAllocate(), agent.session(1)]);
    assert.equal(second.status, 409);
    assert.equal((await agent.call('POST', `/v1/sessions/${allocationId}/loaded`)).status, 404);
    assert.deepEqual(
      (await agent.sessions()).map((one) => one.allocationId),
      [first.allocationId],
    );
    assert.equal(agent.gamePids().length, 1);
  });

  test('has its tickets matched again elsewhere, and no player hears of the first try', async (t) => {
    const discovery = await startDiscovery(t);
    const slow = await startLoader(t, discovery, { loadTimeoutSeconds: 1 });
    const other = await startLoader(t, discovery, { id: 'gs-2' });
    await discovery.ok('POST', `${APP}/servers/gs-2/retire`, {});
    await discovery.sees('gs-2', 'draining/retiring');
    const ticket = await discovery.ticket({ sessionSize: 1 });
    await slow.started(2);
    await discovery.ok('DELETE', `${APP}/servers/gs-2/retire`);
    await other.load();
    assert.equal((await discovery.matched(ticket)).serverId, 'gs-2');
    assert.equal((await discovery.events('types=ticket.matched')).length, 1);
  });
});
