// No healthy match of a real game is blamed on its server. Run it by hand, on a machine that does nothing else.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, startDiscovery, times } from '../support/fleet.js';
import { startOpenArena } from '../support/openarena.js';
import { moveIntoOwnNetwork, sleep } from '../support/processes.js';

moveIntoOwnNetwork();

const [SERVERS, MATCHES, SECONDS, BOTS] = [5, 100, 12, 6];
const MAPS = ['oa_dm1', 'oa_dm2', 'oa_dm3', 'oa_dm4'];

test(`${MATCHES} matches of OpenArena with ${BOTS} bots`, async (t) => {
  const discovery = await startDiscovery(t);
  await times(SERVERS, (index) => startOpenArena(t, discovery, index + 1));
  const matches = [];
  await times(SERVERS, async () => {
    for (let round = 0; round < MATCHES / SERVERS; round += 1) {
      const match = await discovery.allocate({ context: { map: MAPS[round % MAPS.length] }, waitMs: 60_000 });
      const server = `${APP}/servers/${match.serverId}`;
      for (let bot = 0; bot < BOTS; bot += 1)
        await discovery.ok('POST', `${server}/console`, { command: 'addbot Sarge 3' });
      await sleep(SECONDS * 1000);
      await discovery.ok('POST', `${server}/recycle`);
      matches.push(await discovery.ended(match));
    }
  });

  assert.equal(matches.filter(({ usage }) => usage.cpuSeconds > 0 && usage.playerSeconds > 0).length, MATCHES);
  assert.deepEqual(
    new Set(matches.map(({ verdict }) => verdict)),
    new Set(['Nothing was seen wrong with the server.']),
  );
  const most = (figure) => Math.max(...matches.map(({ usage }) => figure(usage)));
  t.diagnostic(
    `at most ${most((one) => one.cpuSeconds / one.seconds).toFixed(2)} cores, and ${most((one) => one.waitPercent)}% waiting`,
  );
});
