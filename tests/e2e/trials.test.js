// A bad release never takes the good one's place.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { startDiscovery } from '../support/fleet.js';
import { DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { run, sleep } from '../support/processes.js';

const USUAL_TRIAL = { trialSeconds: undefined };

async function startWithGoodRelease(t) {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery);
  const fleet = operate(t, discovery);
  await fleet.put({ rollout: USUAL_TRIAL });
  await fleet.reaches('complete');
  return { discovery, ...fleet };
}

describe('trials', { concurrency: 4 }, () => {
  for (const [name, config, cause] of [
    ['and is restarted by its agent', {}, /failed to start 3 times: its game keeps exiting/],
    ['with its agent', { game: { onExit: 'exit' } }, /failed to start 3 times: it exited.* after it was ready/],
  ]) {
    test(`a game that exits 3 s after it was ready, ${name}, replaces nothing`, async (t) => {
      const { deploy, has, status } = await startWithGoodRelease(t);
      const [before] = await has('1 ready');
      const failed = await deploy({ version: '2', command: ['sleep', '3'], config, rollout: USUAL_TRIAL }, '--wait');
      assert.equal(failed.status, 1, failed.err);
      assert.match(failed.err, cause);
      assert.equal((await has('1 ready'))[0].serverId, before.serverId);
      assert.deepEqual(
        (await status()).revisions.map((one) => one.good),
        [true, false],
      );
    });
  }

  test("a failure's last lines outlast the record of its launch", async (t) => {
    const { discovery, deploy } = await startWithGoodRelease(t);
    const broken = { command: ['sh', '-c', 'echo no such map; exit 1'], config: { game: { onExit: 'exit' } } };
    assert.equal((await deploy({ version: '2', ...broken, rollout: USUAL_TRIAL }, '--wait')).status, 1);
    await sleep(12_000); // They are gathered for 10 s.
    await discovery.process.stop();
    const expire = `DELETE FROM records WHERE key LIKE 'launch/%' AND value LIKE '%no such map%' RETURNING key`;
    assert.match((await run(t, 'sqlite3', [discovery.at('store.db'), expire])).out, /arena/);
    await discovery.start();
    assert.match((await discovery.ctl('deployments', 'arena')).out, /At \d{4}-.* failed to start[^]*\| no such map/);
  });

  test('a deployment that is made again while its last match runs has nothing of the undeployed one', async (t) => {
    const { discovery, deploy, status } = await startWithGoodRelease(t);
    await discovery.allocate();
    await discovery.ok('PATCH', `${DEPLOYMENT}/scale`, { max: 3 });
    await discovery.ok('DELETE', DEPLOYMENT);
    await deploy({ version: '2', command: ['./missing'], rollout: USUAL_TRIAL }, '--wait');
    const { state, revision, locations } = await status();
    assert.deepEqual([state, revision, locations[0].scale.max], ['failed', 2, 8]);
  });
});
