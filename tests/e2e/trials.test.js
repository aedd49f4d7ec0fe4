// A bad release never takes the good one's place.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { startDiscovery } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';

const USUAL_TRIAL = { trialSeconds: undefined };

async function startWithGoodRelease(t) {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery);
  const fleet = operate(t, discovery);
  await fleet.put({ rollout: USUAL_TRIAL });
  await fleet.reaches('complete');
  return { discovery, ...fleet };
}

describe('trials', { concurrency: 3 }, () => {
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
});
