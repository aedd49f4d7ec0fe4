// A rollback or a promotion acts on the revision that its caller meant, or on none.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { startDiscovery } from '../support/fleet.js';
import { DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { until } from '../support/processes.js';

async function startWithReleases(t, count) {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery);
  const fleet = operate(t, discovery);
  for (let version = 1; version <= count; ++version) {
    await fleet.put({ version: `${version}` });
    await fleet.reaches('complete');
  }
  const post = async (action, body) => {
    const answer = await discovery.call('POST', `${DEPLOYMENT}/${action}`, body);
    return [answer.status, answer.body.reason ?? answer.body.revision];
  };
  return { discovery, post, ...fleet };
}

const CHANGED = [409, 'revision_changed'];

describe('rollbacks and promotions', { concurrency: 5 }, () => {
  test('a rollback that is repeated goes no further, unless it names the current revision', async (t) => {
    const { post, status } = await startWithReleases(t, 3);
    assert.deepEqual(await post('rollback'), [200, 2]);
    assert.deepEqual(await post('rollback'), CHANGED);
    assert.deepEqual(await post('rollback', { revision: 3 }), CHANGED);
    assert.deepEqual(
      (await status()).revisions.map((one) => one.good),
      [true, true, false],
    );
    assert.deepEqual(await post('rollback', { revision: 2 }), [200, 1]);
  });

  test('a rollback just after an automatic one is refused', async (t) => {
    const { post, put, status } = await startWithReleases(t, 2);
    await put({ version: '3', command: ['./missing'] });
    await until(async () => (await status()).rolledBackFrom);
    assert.deepEqual(await post('rollback'), CHANGED);
  });

  test('fleetctl rollback, run twice, goes back once', async (t) => {
    const { discovery } = await startWithReleases(t, 3);
    assert.match((await discovery.ctl('rollback', 'arena')).out, /returning to revision 2/);
    const again = await discovery.ctl('rollback', 'arena');
    assert.equal(again.status, 1);
    assert.match(again.err, /revision 3 has been rolled back .* at revision 2.*--revision/);
    assert.match((await discovery.ctl('rollback', 'arena', '--revision', 2)).out, /returning to revision 1/);
  });

  test('a promotion releases no canary but the one that it names', async (t) => {
    const { discovery, post, put, reaches } = await startWithReleases(t, 1);
    for (const version of ['2', '3']) await put({ version, rollout: { canary: 10 } });
    await reaches('canary');
    assert.deepEqual(await post('promote', { revision: 2 }), CHANGED);
    assert.equal((await discovery.ctl('promote', 'arena', '--revision', 2)).status, 1);
    assert.deepEqual(await post('promote', { revision: 3 }), [200, 3]);
  });

  test('a revision that is misspelt, or no number, is refused', async (t) => {
    const { post } = await startWithReleases(t, 0);
    for (const body of [{ revison: 1 }, { revision: '1' }, { revision: 0 }]) {
      for (const action of ['rollback', 'promote']) assert.equal((await post(action, body))[0], 400);
    }
  });
});
