// A schedule, with a real node. Summer time is in service/schedule_test.cpp.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startDiscovery } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';

test('a schedule', async (t) => {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery);
  const { put, has, deploy, status } = operate(t, discovery);
  const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000).toISOString();

  await t.test('begins and ends by itself', async () => {
    await put();
    await has('1 ready');
    await put({ scale: { schedule: [{ from: inSeconds(3), until: inSeconds(10), ready: 3 }] } });
    assert.equal((await status()).locations[0].scheduleEntry, null);
    await has('1 ready', '1 ready', '1 ready');
    assert.match((await discovery.ctl('deployments', 'arena')).out, /ready 3.*\n +by schedule\[0\]/);
    await has('1 ready');
  });

  await t.test('gives way to fleetctl scale', async () => {
    await put({ scale: { schedule: [{ cron: '* * * * *', minutes: 5, timezone: 'Asia/Kolkata', ready: 2, max: 6 }] } });
    await discovery.ctl('scale', 'arena', '--ready', '0');
    const { ready, max } = (await status()).locations[0].scale;
    assert.deepEqual([ready, max], [0, 6]);
  });

  await t.test('that cannot do what it says is warned of', async () => {
    const schedule = [{ until: inSeconds(-60) }, { from: inSeconds(60), ready: 100 }];
    const { err } = await deploy({ scale: { max: 10, schedule } });
    assert.match(err, /schedule\[0\] will never be active[^]*schedule\[1\] wants 100 ready, but max is then 10/);
  });

  await t.test('with a mistake is refused', async () => {
    const { err } = await deploy({
      scale: { schedule: [{ cron: '0 18 * * *', minutes: 60, timezone: 'Europe/Berln' }] },
    });
    assert.match(err, /scale.schedule\[0\].timezone must be a zone/);
  });
});
