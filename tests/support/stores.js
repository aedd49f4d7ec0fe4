// What the tests of Discovery's stores have in common.

import fs from 'node:fs';
import { program, run } from './processes.js';

// Runs fleet-discovery to its end, with the password that every Redis of the tests has.
export function runDiscovery(t, args, env = {}) {
  const secrets = { FLEET_TOKEN: 'unused', FLEET_REDIS_PASSWORD: 'redis-secret' };
  const options = { env: { ...secrets, ...env }, timeout: 30_000 };
  return run(t, program('fleet-discovery'), ['--listen', '127.0.0.1:0', ...args], options);
}

export const copyStore = (t, store, ...flags) =>
  runDiscovery(t, ['--store', store, ...flags], { FLEET_REDIS_MAY_LOSE_DATA: '1' });

// Each leaves 16 KB in the history.
export async function playBulkyMatches(discovery, agent, count) {
  await agent.ok('POST', '/ready');
  const played = [];
  while (played.length < count) {
    played.push(await discovery.allocate({ waitMs: 30_000 }));
    await agent.ok('POST', `/v1/sessions/${played.at(-1).allocationId}/ended`, { result: 'x'.repeat(16_000) });
  }
  await discovery.ended(played.at(-1));
  return played;
}

export function removeStore(file) {
  for (const suffix of ['', '-wal', '-shm']) fs.rmSync(file + suffix, { force: true });
}
