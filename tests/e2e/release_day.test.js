// Fifty servers on two nodes play matches through all that a bad day brings.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { test } from 'node:test';
import { sha256, startDiscovery, times } from '../support/fleet.js';
import { agentsOn, archive, operate, startNode } from '../support/nodes.js';
import { folder, ROOT, SANITIZED, sleep, until } from '../support/processes.js';

// Fifty agents under a sanitizer would starve two cores.
const [SERVERS, PLAYING] = SANITIZED ? [12, 3] : [50, 30];
const MATCH_SECONDS = 6;

test(`${SERVERS} servers go through a rollout, a bad build, a drain, and kill -9 of each node and of Discovery`, async (t) => {
  const ledger = folder(t);
  ledger.write('ledger', '', 0o666);
  const discovery = await startDiscovery(t);
  const nodes = await times(2, (index) => startNode(t, discovery, { id: `n${index}`, slots: SERVERS + 2 }));
  const { deploy, servers, status } = operate(t, discovery);
  const game = fs.readFileSync(`${ROOT}/tests/support/timed_game.sh`);
  const release = async (version, change = {}) =>
    deploy(
      {
        version,
        build: { ...(await archive(t, { game, version })), ...change },
        command: ['./game'],
        env: { LEDGER: ledger('ledger'), MATCH_SECONDS: String(MATCH_SECONDS) },
        config: { counters: [{ name: 'sessions', capacity: 1 }], integration: { requireReady: true } },
        scale: { ready: SERVERS - PLAYING, min: SERVERS, max: SERVERS, downAfterSeconds: 5 },
      },
      '--wait',
    );
  const isWhole = (version) =>
    until(async () => {
      const now = await servers();
      return now.length === SERVERS && now.every((one) => one.version === version && one.reason !== 'disconnected');
    }, 90_000);
  assert.equal((await release('1')).status, 0);
  await isWhole('1');

  // Callers do not wait for a server. While Discovery is down, and until its agents are back, they ask again with their key.
  const [matches, refusals] = [[], []];
  let [playing, outage, most] = [true, false, 0];
  const callers = times(PLAYING, async (index) => {
    for (await sleep((index * MATCH_SECONDS * 1000) / PLAYING); playing; await sleep(MATCH_SECONDS * 1000)) {
      const idempotencyKey = randomUUID();
      await until(async () => {
        const excused = outage;
        const answer = await discovery.tryAllocate({ idempotencyKey });
        if (answer.status === 200) return matches.push(answer.body);
        return !excused && !outage && refusals.push(answer.text);
      }, 90_000);
    }
  });
  const counting = (async () => {
    const isServer = ({ words }) => !words.some((word) => word.startsWith('--finish=')); // A finisher has no game, and no place in max.
    for (; playing; await sleep(250)) most = Math.max(most, agentsOn(nodes).filter(isServer).length);
  })();
  const playOn = (count = matches.length + PLAYING) => until(() => matches.length >= count);
  try {
    await playOn();
    const second = release('2');
    await until(async () => (await status()).state === 'rolling');
    await nodes[0].process.stop('SIGKILL');
    await playOn(matches.length + PLAYING / 3);
    nodes[0].start();
    assert.equal((await second).status, 0);
    await isWhole('2');

    assert.match((await release('3', { sha256: sha256('a typo') })).err, /revision 3 \(3\) was rolled back/);
    const fuller = nodes[0].agents().length > nodes[1].agents().length ? 0 : 1;
    const drain = discovery.startCtl('drain', `n${fuller}`, '--wait');
    await drain.said(/waiting for/);
    outage = true;
    await discovery.process.stop('SIGKILL');
    await discovery.start();
    await until(async () => (await servers()).filter((one) => one.state === 'ready').length > (SERVERS - PLAYING) / 2);
    outage = false;
    assert.equal(await drain.exit, 0);
    assert.deepEqual(nodes[fuller].running(), []);

    await nodes[1].process.stop('SIGKILL');
    await playOn();
    nodes[1].start();
    await isWhole('2');
  } finally {
    playing = false;
    await Promise.all([callers, counting]);
  }

  const noted = (word) =>
    [...ledger.read('ledger').matchAll(new RegExp(`${word} (\\S+)`, 'g'))].map((found) => found[1]).sort();
  const granted = matches.map((match) => match.allocationId).sort();

  await t.test('every match that was granted is played to its end', async () => {
    await until(() => (assert.deepEqual(noted('ended'), granted), true));
  });

  await t.test('no other match begins, and no caller is refused', () => {
    assert.deepEqual([noted('began'), refusals], [granted, []]);
  });

  await t.test('no more than a quarter more servers run at once', () => {
    assert.ok(most <= SERVERS + Math.ceil(SERVERS / 4), `${most} servers ran at once`);
  });

  await t.test('the fleet ends at its size', async () => {
    await until(() => agentsOn(nodes).length === SERVERS);
  });

  t.diagnostic(`${matches.length} matches; at most ${most} servers`);
});
