// Planted troubles, and what the history says of each.

import assert from 'node:assert/strict';
import dgram from 'node:dgram';
import fs from 'node:fs';
import { test } from 'node:test';
import { APP, startDiscovery, startMember } from '../support/fleet.js';
import { defer, sleep, start } from '../support/processes.js';
import { MEASURED_SECONDS, play, startTroubled } from '../support/troubled.js';

const SECONDS = 6.5;
const CORE = Number(fs.readFileSync('/proc/self/status', 'utf8').match(/Cpus_allowed_list:\s*(\d+)/)[1]);

async function withGame(t) {
  const discovery = await startDiscovery(t);
  return { discovery, agent: await startTroubled(t, discovery) };
}

test('a healthy match has its figures, its players and no trouble', async (t) => {
  const { discovery } = await withGame(t);
  const { usage, samples, played, trouble, verdict } = await play(discovery, { seconds: 4.5, players: ['ann', 'bo'] });
  assert.deepEqual([trouble, verdict], [null, 'Nothing was seen wrong with the server.']);
  assert.ok(usage.seconds >= 2 && usage.cpuSeconds < 1 && usage.peakMemoryMb > 3 && usage.peakMemoryMb < 100);
  assert.deepEqual([usage.droppedPackets, samples.players[0], samples.players.at(-1)], [0, 2, 1]);
  assert.deepEqual(
    played.map((one) => [one.playerId, one.leftAt !== null]),
    [
      ['ann', true],
      ['bo', false],
    ],
  );
  assert.deepEqual([(await discovery.matches('played=bo')).length, await discovery.matches('played=cy')], [1, []]);
  assert.deepEqual(await discovery.matches('trouble=any'), []);
});

test('a short match has its figures, however much a reading of its game costs', async (t) => {
  const discovery = await startDiscovery(t);
  await startTroubled(t, discovery, { env: { THREADS: 2000 } });
  assert.ok((await play(discovery, { seconds: MEASURED_SECONDS })).usage.peakMemoryMb > 3);
});

test('a main thread that spins', async (t) => {
  const { discovery } = await withGame(t);
  const match = await play(discovery, { seconds: SECONDS, trouble: 'spin' });
  assert.equal(match.trouble, 'thread_full', JSON.stringify(match));
  assert.match(match.verdict, /^The game's busiest thread was full for \d+ s/);
  assert.ok(match.usage.cpuSeconds > 0.7 * match.usage.seconds);
  for (const [filter, count] of [
    ['any', 1],
    ['thread_full', 1],
    ['leak', 0],
  ]) {
    assert.equal((await discovery.matches(`trouble=${filter}`)).length, count);
  }
  assert.match((await discovery.ctl('matches')).out, /PLAYERS +TROUBLE\n.* - +thread_full\n/);
});

test('a core that neighbours take', async (t) => {
  const { discovery } = await withGame(t);
  start(t, 'taskset', ['-c', CORE, 'timeout', 20, 'sh', '-c', 'while :; do :; done'], { detached: true });
  const match = await play(discovery, { seconds: SECONDS, trouble: 'spin', core: CORE });
  assert.equal(match.trouble, 'starved', JSON.stringify(match));
  assert.match(match.verdict, /^The game lacked a core for \d+ s/);
  assert.ok(match.usage.waitPercent >= 20);
});

test('a leak', async (t) => {
  const { discovery } = await withGame(t);
  const match = await play(discovery, { seconds: SECONDS + 1, trouble: 'leak' });
  assert.equal(match.trouble, 'leak', JSON.stringify(match));
  assert.match(match.verdict, /^The game's memory grew by \d+ MB/);
});

test('a socket that is not read', async (t) => {
  const { discovery, agent } = await withGame(t);
  const player = dgram.createSocket('udp4');
  const sending = setInterval(() => player.send(Buffer.alloc(1200), agent.gamePort, '127.0.0.1'), 2);
  defer(t, () => (clearInterval(sending), player.close()));
  const match = await play(discovery, { seconds: SECONDS, trouble: 'deaf' });
  assert.equal(match.trouble, 'dropped_packets', JSON.stringify(match));
  assert.ok(match.usage.droppedPackets > 100);
});

test('an agent that does not start its game says what it could not see', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { game: null, port: 9 });
  const match = await discovery.allocate();
  await sleep(2500);
  await agent.ok('POST', `/v1/sessions/${match.allocationId}/ended`);
  const { usage, verdict } = await discovery.ended(match);
  assert.deepEqual([usage.cpuSeconds, usage.peakMemoryMb, usage.waitPercent], [null, null, null]);
  assert.match(verdict, /could not see its CPU or memory, nor its threads, nor a UDP socket/);
});

test('a filter that cannot be meant is refused', async (t) => {
  const discovery = await startDiscovery(t);
  assert.match((await discovery.call('GET', `${APP}/matches?trouble=lag`)).body.message, /trouble must be any,/);
  const mistakes = [
    ['--played', ''],
    ['--since', '2027-02-30T00:00:00Z'],
    ['--since', '1798772734'],
    ['--since', '2', '--until', '1'],
    ['a-match', '--save', ''],
  ];
  for (const words of mistakes) assert.equal((await discovery.ctl('matches', ...words)).status, 2, words.join(' '));
});
