// A release that needs more than the last.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startDiscovery, times } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { until } from '../support/processes.js';
import { play, troubledDeployment } from '../support/troubled.js';

const MATCHES = 9;

test('a release that needs more CPU', async (t) => {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery, { slots: 2 * MATCHES });
  const { deploy, status } = operate(t, discovery);
  const file = troubledDeployment(t, {
    scale: { ready: 0, min: MATCHES, max: MATCHES },
    rollout: { maxUsageIncrease: '25%', trialSeconds: 0, surge: '100%' },
  });
  async function playOn(version, load) {
    const done = await deploy({ ...file, version, env: { LOAD: load } }, '--wait');
    assert.equal(done.status, 0, done.err);
    await times(MATCHES, () => play(discovery, { seconds: 13, players: ['ann'] }));
  }
  await playOn('1', '0.02');
  await until(async () => (await status()).revisions[0].usage?.matches >= 8);
  await discovery.process.stop('SIGKILL').then(discovery.start);
  await playOn('2', '0.08');
  const { version, rolledBackFrom, revisions } = await until(async () => {
    const now = await status();
    assert.ok(now.rolledBackFrom, JSON.stringify(now.revisions));
    return now;
  });

  await t.test('is rolled back, on figures that have outlasted Discovery', () => {
    assert.equal(version, '1');
    assert.match(rolledBackFrom.reason, /it needed \d+% more CPU for each player than revision 1/);
  });

  await t.test('is compared with the last good one in the status', async () => {
    const { comparedWith, cpuChangePercent, memoryChangePercent } = revisions[1].usage;
    assert.ok(comparedWith === 1 && cpuChangePercent > 25 && Math.abs(memoryChangePercent) < 25);
    assert.match((await discovery.ctl('deployments', 'arena')).out, /CORES A PLAYER[^]*\n2 +2 +\d+ +[\d.]+ \(\+\d+%\)/);
  });
});
