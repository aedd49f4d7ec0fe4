// Gives the stores' conformance suite a real Redis and a folder.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startRedis } from '../support/fleet.js';
import { folder, program, run } from '../support/processes.js';

test("SQLite, Redis and the simulation's store all keep the contract of Store", async (t) => {
  const redis = await startRedis(t);
  const env = { TEST_REDIS_PORT: redis.port, TEST_REDIS_PASSWORD: redis.password, TEST_FOLDER: folder(t)() };
  const suite = await run(t, program('store-conformance'), ['--gtest_brief=1'], { env });
  assert.equal(suite.status, 0, suite.out + suite.err);
  assert.match(suite.out, /PASSED +\] [1-9]\d+ tests/);
});
