// Three machines play matches through a bad night, and nobody types a command but the deploys.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { test } from 'node:test';
import { APP, startDiscovery, times } from '../support/fleet.js';
import { HUB, startMachine } from '../support/machines.js';
import { archive, operate } from '../support/nodes.js';
import { folder, moveIntoOwnNetwork, sleep, until } from '../support/processes.js';
import { replayConfig, replayGame, replayTarget } from '../support/replays.js';

moveIntoOwnNetwork();

const [SERVERS, PLAYING, MATCH_SECONDS] = [8, 4, 3];
const LONG_WAIT_MS = 120_000;

test('a fleet mends itself through a silent machine, a full disk, a dead target, a lost store and a bad release', async (t) => {
  const ledger = folder(t);
  ledger.write('ledger', '', 0o666);
  const discovery = await startDiscovery(t, { host: '0.0.0.0' });
  const target = await replayTarget(t, '0.0.0.0');
  const machines = await times(3, (index) => startMachine(t, index + 1, discovery, { slots: 5 }));
  const filesAtStart = machines.map((machine) => machine.files());
  const { deploy, servers } = operate(t, discovery);

  const file = async (version, env) => ({
    version,
    build: await archive(t, { game: replayGame(), version }),
    command: ['./game'],
    env: { LEDGER: ledger('ledger'), MATCH_SECONDS: String(MATCH_SECONDS), ...env },
    config: replayConfig({ url: target.url.replace('0.0.0.0', HUB) }),
    scale: { ready: SERVERS - PLAYING, min: SERVERS, max: SERVERS },
    rollout: { trialSeconds: 6 },
  });
  const good = await file('good');
  assert.equal((await deploy(good, '--wait')).status, 0);

  const fullest = () => machines.toSorted((one, other) => other.agents().length - one.agents().length)[0];
  const isWholeWithout = (machine) =>
    until(async () => {
      const { nodes } = await discovery.ok('GET', `${APP}/nodes`);
      const elsewhere = nodes.filter((node) => node.nodeId !== machine.id);
      return elsewhere.reduce((sum, node) => sum + node.servers, 0) === SERVERS;
    }, LONG_WAIT_MS);
  const isWhole = () =>
    until(async () => {
      const now = await servers();
      return now.length === SERVERS && now.every((one) => one.version === 'good' && one.reason !== 'disconnected');
    }, LONG_WAIT_MS);

  // Callers wait for a server, and are excused only while Discovery has not got its agents back.
  const [matches, refusals] = [[], []];
  let [playing, outage] = [true, false];
  const callers = times(PLAYING, async (index) => {
    for (await sleep((index * MATCH_SECONDS * 1000) / PLAYING); playing; await sleep(MATCH_SECONDS * 1000)) {
      const idempotencyKey = randomUUID();
      await until(async () => {
        const excused = outage;
        const answer = await discovery.tryAllocate({ idempotencyKey, waitMs: 30_000 });
        if (answer.status === 200) return matches.push(answer.body);
        return !excused && !outage && refusals.push(answer.text);
      }, LONG_WAIT_MS);
    }
  });
  const playOn = (count = matches.length + 2 * PLAYING) => until(() => matches.length >= count, LONG_WAIT_MS);

  const lostStore = folder(t)('store.db');
  let badRelease;
  try {
    await playOn();
    const silent = fullest();
    await silent.setSilent(true);
    await isWholeWithout(silent);
    await playOn();
    await silent.setSilent(false);
    await isWhole();

    const full = fullest();
    await full.fillDisk();
    await until(async () => (await discovery.ok('GET', `${APP}/nodes/${full.id}`)).unavailable);
    await playOn();
    await full.clearDisk();
    await isWhole();

    target.status = 503;
    await playOn();
    outage = true;
    await discovery.process.stop('SIGKILL');
    for (const ending of ['', '-wal', '-shm']) fs.renameSync(discovery.at(`store.db${ending}`), lostStore + ending);
    await discovery.start();
    await isWhole();
    outage = false;
    assert.equal((await deploy(good, '--wait')).status, 0);
    await until(async () => /node_finishing_servers{.*} [1-9]/.test(await discovery.ok('GET', '/metrics')));
    await playOn();
    target.status = 200;

    // With no canary, a trial's server takes matches like any other whenever it lands on the fullest node.
    const bad = await file('bad', { EXITS_AFTER: '3' });
    badRelease = await deploy({ ...bad, rollout: { ...bad.rollout, canary: 1 } }, '--wait');
    await isWhole();
  } finally {
    playing = false;
    await callers;
  }

  const noted = (word) => [...ledger.read('ledger').matchAll(new RegExp(`${word} (\\S+)`, 'g'))].map((one) => one[1]);
  const granted = matches.map((match) => match.allocationId);
  const noneBut = (ids, isRight) =>
    until(
      () => (
        assert.deepEqual(
          ids().filter((id) => !isRight(id)),
          [],
        ),
        true
      ),
      LONG_WAIT_MS,
    );

  await t.test('no caller is refused, and every match is played to its end', async () => {
    assert.deepEqual(refusals, []);
    await noneBut(
      () => granted,
      (id) => noted('ended').includes(id),
    );
  });

  await t.test('the bad release is rolled back, and has had no match', () => {
    assert.match(badRelease.err, /\(bad\) was rolled back/);
    assert.deepEqual([...new Set(matches.map((match) => match.version))], ['good']);
  });

  await t.test('every replay has arrived', async () => {
    await noneBut(
      () => noted('recorded'),
      (id) => target.replays.get(id) === id,
    );
  });

  await t.test('every match has its true record, in the store that there was at its end', async () => {
    const earlier = await startDiscovery(t, { store: lostStore });
    const isTrueIn = async (one, id) => {
      const { body } = await one.call('GET', `${APP}/matches/${id}`);
      return body.outcome === 'completed' && body.result === id;
    };
    for (const id of granted) await until(async () => (await isTrueIn(discovery, id)) || (await isTrueIn(earlier, id)));
  });

  await t.test("with the deployment gone, the disks are as at the start but for the last servers' logs", async () => {
    assert.equal((await discovery.ctl('undeploy', 'arena', '--wait')).status, 0);
    const isOfALog = (path) => /^launches\/[^/]+\/[^/]+$/.test(path);
    await until(() => {
      assert.deepEqual(
        machines.map((machine) => machine.files().filter((path) => !isOfALog(path))),
        filesAtStart,
      );
      assert.deepEqual(
        machines.flatMap((machine) => machine.running()),
        [],
      );
      return true;
    }, LONG_WAIT_MS);
  });

  t.diagnostic(`${matches.length} matches`);
});
