// One table of the SDK's calls, over both transports and in both profiles.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { overGrpc, overRest } from '../support/agones.js';
import { startAgent } from '../support/fleet.js';
import { until } from '../support/processes.js';

const DONE = Symbol('it succeeds');
const refused = (code, message) => ({ refusal: { code, details: message } });
const byProfile = (pingcore, agones) => ({ byProfile: { pingcore, agones } });
const state = (view) => view.state;
const LONG = 'k'.repeat(64);

// A step is a call, its arguments and what comes of it; or a look at the view, and what it shows.
const CASES = {
  'the first view': [
    [
      (view) => [view.name, view.state, view.address, view.ports, view.deleted],
      ['gs-1', 'Scheduled', '192.0.2.7', [{ name: 'game', port: 7777 }], 0],
    ],
    [(view) => view.health, byProfile([true, 0, 0], [false, 5, 3])],
    [(view) => view.labels, byProfile({}, { mode: 'ctf' })],
    [(view) => view.addresses, byProfile([], [{ type: 'ExternalIP', address: '192.0.2.7' }])],
    [(view) => view.players, byProfile(undefined, [0, 0, []])],
    [
      (view) => [view.counters, view.lists],
      [
        { players: [0, 16], rooms: [1, 10] },
        { guests: [3, ['ann']], none: [0, []] },
      ],
    ],
  ],
  states: [
    ['health', DONE],
    ['ready', DONE],
    [state, 'Ready'],
    ['reserve', 0, DONE],
    [state, byProfile('Ready', 'Reserved')],
    ['allocate', DONE],
    [state, 'Allocated'],
    [
      (view) => /^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(view.annotations['agones.dev/last-allocated']),
      byProfile(false, true),
    ],
    ['ready', DONE],
    [state, byProfile('Allocated', 'Ready')],
    ['shutdown', DONE],
    ['ready', DONE],
    ['reserve', 5, DONE],
    ['allocate', DONE],
    [state, 'Shutdown'],
    [(view) => Math.abs(view.deleted - Date.now() / 1000) < 120, byProfile(false, true)],
  ],
  metadata: [
    ['setLabel', 'map', 'dust', DONE],
    ['setLabel', 'empty', '', DONE],
    ['setAnnotation', 'motd', 'héllo, 世界', DONE],
    [
      (view) => view.labels,
      byProfile({ map: 'dust', empty: '' }, { mode: 'ctf', 'agones.dev/sdk-map': 'dust', 'agones.dev/sdk-empty': '' }),
    ],
    [(view) => view.annotations, byProfile({ motd: 'héllo, 世界' }, { 'agones.dev/sdk-motd': 'héllo, 世界' })],
    ['setLabel', 'map', 'two words', byProfile(DONE, refused(3, /at most 63 characters/))],
    ['setLabel', LONG, 'x', byProfile(DONE, refused(3, /at most 63 characters/))],
    ['setAnnotation', '-é%', 'x', byProfile(DONE, refused(3, /"-é%"/))],
    ['setLabel', '', 'x', refused(3, /key/)],
    ['setAnnotation', 'k'.repeat(254), 'x', refused(3, /key/)],
    ['setAnnotation', 'pingcore.io/allocation-id', 'x', refused(3, /pingcore.io/)],
    ['setAnnotation', 'roster', 'x'.repeat(50_000), byProfile(refused(3, /2048/), DONE)],
  ],
  counters: [
    ['getCounterCount', 'rooms', 1],
    ['incrementCounter', 'rooms', 9, DONE],
    ['getCounterCount', 'rooms', 10],
    ['incrementCounter', 'rooms', 1, byProfile(DONE, refused(2, /^out of range\./))],
    ['getCounterCount', 'rooms', byProfile(11, 10)],
    ['decrementCounter', 'rooms', 20, byProfile(DONE, refused(2, /^out of range\./))],
    ['getCounterCount', 'rooms', byProfile(0, 10)],
    ['incrementCounter', 'rooms', 0, byProfile(DONE, refused(2, /^invalid argument\./))],
    ['setCounterCount', 'rooms', 11, byProfile(DONE, refused(2, /^out of range\./))],
    ['setCounterCount', 'rooms', 8, DONE],
    ['setCounterCapacity', 'rooms', 5, DONE],
    [(view) => view.counters.rooms, byProfile([8, 5], [5, 5])],
    ['setCounterCapacity', 'rooms', -1, byProfile(refused(3, /negative/), refused(2, /^out of range\./))],
    ['setCounterCount', 'rooms', 0, DONE],
    ['setCounterCapacity', 'rooms', 0, DONE],
    ['getCounterCapacity', 'rooms', 0],
    [(view) => view.counters.rooms, [0, 0]],
    ['getCounterCount', 'other', byProfile(refused(5, /not found/), refused(2, /^counter not found: other$/))],
    ['setCounterCount', 'other', 0, byProfile(DONE, refused(2, /^counter not found: other$/))],
  ],
  lists: [
    ['getListCapacity', 'guests', 3],
    ['appendListValue', 'guests', 'bob', DONE],
    ['listContains', 'guests', 'bob', true],
    ['appendListValue', 'guests', 'bob', byProfile(refused(9, /^already exists\./), refused(2, /^already exists\./))],
    ['appendListValue', 'guests', 'x'.repeat(1025), refused(3, /at most 1024 characters/)],
    ['appendListValue', 'guests', 'cé', DONE],
    ['getListLength', 'guests', 3],
    ['appendListValue', 'guests', 'bob', byProfile(refused(9, /^out of range\./), refused(2, /^out of range\./))],
    ['deleteListValue', 'guests', 'ann', DONE],
    ['getListValues', 'guests', ['bob', 'cé']],
    ['deleteListValue', 'guests', 'ann', byProfile(refused(9, /^not found:/), refused(2, /^not found:/))],
    ['setListCapacity', 'guests', 1001, byProfile(refused(9, /^out of range\./), refused(2, /^out of range\./))],
    ['setListCapacity', 'guests', 1, DONE],
    [(view) => view.lists.guests, [1, ['bob']]],
    ['setListCapacity', 'guests', 0, DONE],
    [(view) => view.lists.guests, [0, []]],
    ['getListValues', 'other', refused(5, /not found/)],
    ['appendListValue', 'other', 'x', refused(5, /not found/)],
    ['setListCapacity', 'other', 1, refused(5, /not found/)],
    ['deleteListValue', 'other', 'x', refused(5, /not found/)],
  ],
  players: [
    ['playerConnect', 'ann', byProfile(true, refused(2, /^players are already at capacity$/))],
    ['setPlayerCapacity', 2, DONE],
    ['getPlayerCapacity', byProfile(0, 2)],
    ['playerConnect', 'ann', true],
    ['playerConnect', 'ann', byProfile(true, false)],
    ['playerConnect', 'b/ö', true],
    ['playerConnect', 'cat', byProfile(true, refused(2, /^players are already at capacity$/))],
    ['isPlayerConnected', 'b/ö', byProfile(false, true)],
    ['isPlayerConnected', 'cat', false],
    ['setPlayerCapacity', 1, DONE],
    ['getConnectedPlayers', byProfile([], ['ann', 'b/ö'])],
    ['playerDisconnect', 'ann', true],
    ['playerDisconnect', 'ann', byProfile(true, false)],
    ['getPlayerCount', byProfile(0, 1)],
    [
      (view) => [view.players, view.counters.players],
      byProfile(
        [undefined, [0, 16]],
        [
          [1, 1, ['b/ö']],
          [0, 16],
        ],
      ),
    ],
    ['setPlayerCapacity', -1, byProfile(DONE, refused(2, /^out of range\./))],
  ],
};

const CONFIG = {
  counters: [{ name: 'rooms', capacity: 10, count: 1 }],
  lists: [
    { name: 'guests', capacity: 3, values: ['ann'] },
    { name: 'none', capacity: 0 },
  ],
};

for (const profile of ['pingcore', 'agones']) {
  for (const [transport, connect] of Object.entries({ REST: overRest, gRPC: overGrpc })) {
    for (const [name, steps] of Object.entries(CASES)) {
      test(`${name}, over ${transport} in the ${profile} profile`, async (t) => {
        const agent = await startAgent(t, {
          config: { ...CONFIG, integration: { profile } },
          args: ['--port', 7777, '--address', '192.0.2.7', '--meta', 'mode=ctf'],
        });
        const sdk = await connect(t, agent);
        const watched = await sdk.watch();
        for (const [call, ...rest] of steps) {
          const args = rest.slice(0, -1);
          const wanted = rest.at(-1)?.byProfile ? rest.at(-1).byProfile[profile] : rest.at(-1);
          const what = `${call} ${args}`.slice(0, 200);
          const outcome = typeof call === 'function' ? sdk.view().then(call) : sdk[call](...args);
          if (wanted?.refusal) await assert.rejects(outcome, wanted.refusal, what);
          else if (wanted === DONE) await assert.doesNotReject(outcome, what);
          else assert.deepEqual(await outcome, wanted, what);
        }
        const last = await (await overRest(t, agent)).view();
        await until(() => (assert.deepEqual(watched.at(-1), last), true));
      });
    }
  }
}

test('the table makes every call that the Node SDK has', async (t) => {
  const used = new Set(
    Object.values(CASES)
      .flat()
      .map(([call]) => call),
  );
  const others = Object.keys(await overGrpc(t, await startAgent(t))).filter((name) => !used.has(name));
  assert.deepEqual(others.sort(), ['close', 'connect', 'getGameServer', 'view', 'watch', 'watchGameServer']); // The harness makes these.
});
