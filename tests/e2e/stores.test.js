// Gives the stores' conformance suite a real Redis and a folder.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { startRedis } from '../support/fleet.js';
import { folder, program, ROOT, run } from '../support/processes.js';

test("SQLite, Redis and the simulation's store all keep the contract of Store", async (t) => {
  const redis = await startRedis(t);
  const env = { TEST_REDIS_PORT: redis.port, TEST_REDIS_PASSWORD: redis.password, TEST_FOLDER: folder(t)() };
  const suite = await run(t, program('store-conformance'), ['--gtest_brief=1'], { env });
  assert.equal(suite.status, 0, suite.out + suite.err);
  assert.match(suite.out, /PASSED +\] [1-9]\d+ tests/);
});

test('no two tables share a kind of record, where one would overwrite the other', () => {
  const schema = fs.readFileSync(`${ROOT}/src/service/schema.h`, 'utf8');
  const kinds = [...schema.matchAll(/\.kind = "(\w+)"/g)].map(([, kind]) => kind);
  // Store format 1 has two types under this one, with different ids.
  assert.deepEqual(
    kinds.filter((kind, index) => kinds.indexOf(kind) !== index),
    ['desired'],
  );
});
