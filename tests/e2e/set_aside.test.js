// A stored deployment that cannot be read harms nothing else, and can be replaced or removed.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { APP, devConfig, startDiscovery } from '../support/fleet.js';
import { DEPLOYMENT, deploymentFile, ENDS_ON_SIGUSR1, operate, startNode } from '../support/nodes.js';
import { folder, run, until } from '../support/processes.js';

async function sql(t, discovery, statement) {
  const done = await run(t, 'sqlite3', [discovery.at('store.db'), statement]);
  assert.equal(done.status, 0, done.err);
  return done.out;
}

const ARENA = "key = 'deployment/dev/arena'";
const storedRecord = (t, discovery) => sql(t, discovery, `SELECT value FROM records WHERE ${ARENA}`);

// Restarts Discovery with some text of the record replaced, and gives the record.
async function damage(t, discovery, text, replacement) {
  await discovery.process.stop();
  await sql(t, discovery, `UPDATE records SET value = replace(value, '${text}', '${replacement}') WHERE ${ARENA}`);
  const record = await storedRecord(t, discovery);
  assert.ok(record.includes(replacement), record);
  await discovery.start();
  return record;
}

// Revision 2 has one server in a match and one that is ready.
async function setAsideUnderAMatch(t) {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery);
  const fleet = operate(t, discovery);
  await fleet.put({ version: '0', scale: { max: 0 } });
  await fleet.put({ command: ENDS_ON_SIGUSR1 });
  await fleet.reaches('complete');
  const match = await discovery.allocate();
  await fleet.has('1 in_session', '1 ready');
  const record = await damage(t, discovery, '"stage":"complete"', '"stage":"other"');
  await fleet.has('1 in_session', '1 ready');
  return { discovery, match, record, ...fleet };
}

describe('a deployment that is set aside', { concurrency: 4 }, () => {
  test('while its servers run', async (t) => {
    const { discovery, record, status } = await setAsideUnderAMatch(t);

    await t.test('shows its state and cause in its status, in fleetctl and in the overview', async () => {
      const {
        state,
        failure,
        servers: [servers],
      } = await status();
      assert.deepEqual([state, servers.revision, servers.ready, servers.inUse], ['set_aside', 2, 1, 1]);
      assert.match(failure, /cannot be read \(stage must be one of/);
      assert.match((await discovery.ctl('deployments')).out, /arena .* set_aside .* Deploy it again, or remove it/);
      const { attention } = await discovery.ok('GET', `${APP}/overview`);
      assert.match(attention.find((one) => one.id === 'arena').message, /set aside/);
    });

    await t.test('takes matches', async () => {
      await discovery.allocate();
    });

    await t.test('refuses a rollback, a promotion and a scale', async () => {
      for (const [method, action, body] of [
        ['POST', 'rollback'],
        ['POST', 'promote'],
        ['PATCH', 'scale', { max: 0 }],
      ]) {
        assert.equal((await discovery.call(method, `${DEPLOYMENT}/${action}`, body)).body.reason, 'unreadable');
      }
    });

    await t.test('keeps its record as it was', async () => {
      await discovery.process.stop();
      assert.equal(await storedRecord(t, discovery), record);
    });
  });

  test('is replaced by a new deploy, which lets its match finish', async (t) => {
    const { match, put, has, endMatch, reaches } = await setAsideUnderAMatch(t);
    assert.equal((await put({ version: '2' })).revision, 3);
    await has('1 retiring', '2 ready');
    await endMatch(match);
    await reaches('complete');
  });

  test('is removed once its match has ended', async (t) => {
    const { discovery, match, has, endMatch } = await setAsideUnderAMatch(t);
    assert.equal((await discovery.ok('DELETE', DEPLOYMENT)).state, 'removing');
    await has('1 retiring');
    await endMatch(match);
    await until(async () => (await discovery.call('GET', DEPLOYMENT)).status === 404);
  });
});

test('a pod template that release 0.1.0 stored with a repeated key opens, with the last of them', async (t) => {
  const kubernetes = {
    url: 'http://127.0.0.1:1',
    tokenFile: folder(t).write('token', 'a-token'),
    namespace: 'games',
    agentImage: 'agent',
    discoveryUrl: 'http://discovery',
  };
  const discovery = await startDiscovery(t, { config: devConfig({}, { kubernetes }) });
  const template = { spec: { containers: [{ name: 'game', image: 'game:1', ports: [] }] } };
  await discovery.ok('PUT', DEPLOYMENT, deploymentFile({ provider: 'kubernetes', template }));
  await damage(t, discovery, '"ports":[]', '"ports":5,"ports":[]');
  assert.equal((await discovery.ok('GET', DEPLOYMENT)).state, 'trial');
});
