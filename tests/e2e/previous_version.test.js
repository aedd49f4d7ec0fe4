// Old game clients after a release: rollout.keepPreviousSeconds.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { APP, capacities, startDiscovery } from '../support/fleet.js';
import { ENDS_ON_SIGUSR1, operate, startNode } from '../support/nodes.js';
import { sleep, until } from '../support/processes.js';

const OLD = { filters: { version: '1' } };

// Version 2 has replaced version 1, and no server runs.
async function startUpgraded(t, scale = {}) {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery);
  const fleet = operate(t, discovery);
  const put = (version, more = {}, keepPreviousSeconds = 3600) =>
    fleet.put({
      version,
      command: ENDS_ON_SIGUSR1,
      meta: { version },
      config: capacities(16),
      scale: { ready: 0, ...more },
      rollout: { keepPreviousSeconds },
    });
  for (const version of ['1', '2']) {
    await put(version);
    await fleet.reaches('complete');
  }
  await fleet.has();
  await put('2', { downAfterSeconds: 120, ...scale });
  return { discovery, ...fleet, put };
}

// Each answers with a server's id, or with nothing if it was refused.
const CALLERS = {
  'an allocation': async (discovery, filters, waitMs = 20_000) =>
    (await discovery.tryAllocate({ filters, waitMs })).body.serverId,
  'a ticket': async (discovery, filters) =>
    (await discovery.matched(await discovery.ticket({ sessionSize: 1, filters }))).serverId,
  'a quick-join': async (discovery, filters) =>
    (await discovery.call('POST', `${APP}/quick-join`, { filters })).body.serverId,
  "Agones's request": async (discovery, matchLabels) =>
    (await discovery.call('POST', '/gameserverallocation', { gameServerSelectors: [{ matchLabels }] })).body
      .gameServerName,
};

describe('the previous version', { concurrency: 3 }, () => {
  for (const [name, ask] of Object.entries(CALLERS)) {
    test(`is started for ${name} that names it, and its idle server is given to no other`, async (t) => {
      const { discovery, servers, has, endMatch } = await startUpgraded(t);
      const versionFor = async (filters) => {
        const id = await until(() => ask(discovery, filters));
        return (await servers()).find((one) => one.serverId === id).version;
      };
      assert.equal(await versionFor({ version: '1' }), '1');
      const [old, ...others] = await servers();
      assert.deepEqual(others, []);

      if (name !== 'a quick-join') {
        await endMatch(old);
        await has('1 ready');
      }
      assert.equal(await versionFor({}), '2');
    });
  }

  test('is shown, outlasts a restart, and finishes its match when its time is up', async (t) => {
    const { discovery, status, put, has, endMatch } = await startUpgraded(t);
    const { previous, rollout } = await status();
    assert.deepEqual([previous.revision, previous.version, rollout.keepPreviousSeconds], [1, '1', 3600]);
    assert.ok(Math.abs(previous.until - Date.now() - 3_600_000) < 60_000);
    assert.match((await discovery.ctl('deployments', 'arena')).out, /previous +revision 1 \(1\), kept until \d{4}-/);

    await endMatch(await discovery.allocate({ ...OLD, waitMs: 20_000 }));
    await has('1 ready');
    await discovery.process.stop('SIGKILL');
    await discovery.start();
    await has('1 ready');
    const refused = await discovery.tryAllocate();
    assert.match(JSON.stringify(refused.body), /of a previous version/);
    assert.deepEqual(await discovery.listed(), []);
    assert.equal((await discovery.listed('version=1')).length, 1);
    const match = await discovery.allocate(OLD);
    const now = await status();
    assert.deepEqual([now.state, now.previous], ['complete', previous]);

    await put('2', {}, 1);
    await until(async () => (await status()).servers[0].leaving === 1);
    assert.equal((await status()).previous, null);
    assert.equal(await CALLERS['an allocation'](discovery, OLD.filters, 1000), undefined);
    await sleep(500); // Longer than an idle server takes to leave.
    assert.equal((await discovery.ok('GET', `${APP}/matches/${match.allocationId}`)).outcome, 'running');
    await endMatch(match);
    await has();
  });

  test('takes turns with the current one at a max of 1', async (t) => {
    const { discovery, has, endMatch } = await startUpgraded(t, { ready: 1, max: 1 });
    await has('2 ready');
    await endMatch(await discovery.allocate({ ...OLD, waitMs: 20_000 }));
    await has('1 ready');
    assert.equal((await discovery.allocate({ waitMs: 20_000 })).version, '2');
  });
});
