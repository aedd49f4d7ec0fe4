// Taking servers out of a fleet: for a release, or to scale down.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, startDiscovery, startMember, times } from '../support/fleet.js';
import { until } from '../support/processes.js';

test('a retirement is listed while its server is away, and can be undone then', async (t) => {
  const discovery = await startDiscovery(t);
  const first = await startMember(t, discovery, { args: ['--game-version', '1'] });
  await discovery.ctl('retire', 'gs-1');
  await first.stop();
  await until(async () => (await discovery.state()).counts.total === 0);
  const [{ serverId, version, away }] = (await discovery.state()).retirements;
  assert.deepEqual([serverId, version, away], ['gs-1', '1', true]);
  assert.match((await discovery.ctl('servers')).out, /gs-1.*retired/);

  assert.equal((await discovery.ctl('retire', '--undo', 'gs-1')).status, 0);
  await startMember(t, discovery, { args: ['--game-version', '1'] });
  assert.deepEqual((await discovery.state()).retirements, []);
});

test('retire --exit --wait', async (t) => {
  const discovery = await startDiscovery(t);
  const [playing, held, idle] = await times(3, (index) => startMember(t, discovery, { id: `gs-${index}` }));
  await playing.ok('POST', '/allocate');
  const hold = await discovery.ok('POST', `${APP}/servers/gs-1/reservations`, {});
  const retiring = discovery.startCtl('retire', '--exit', '--wait', 'gs-0', 'gs-1', 'gs-2');

  await t.test('ends an idle agent at once, and waits for the others', async () => {
    await retiring.said(/waiting for gs-0 and 1 more/);
    assert.equal(await idle.exit, 0);
    assert.deepEqual([playing.ended, held.ended], [false, false]);
  });

  await t.test('ends one with a hold when that is released', async () => {
    await discovery.ok('DELETE', `${APP}/reservations/${hold.reservationId}`);
    assert.equal(await held.exit, 0);
    assert.deepEqual([playing.ended, retiring.ended], [false, false]);
  });

  await t.test('ends one with a match after it, and then returns', async () => {
    await playing.ok('POST', '/shutdown');
    assert.deepEqual([await playing.exit, await retiring.exit, playing.gamePids().length], [0, 0, 1]);
  });

  await t.test('leaves no record, so that an id can be used again', async () => {
    assert.deepEqual((await discovery.state()).retirements, []);
    await startMember(t, discovery, { id: 'gs-2' });
  });
});

test('retire takes a selector, and --wait ends with the last match', async (t) => {
  const discovery = await startDiscovery(t);
  const [playing] = await times(4, (index) =>
    startMember(t, discovery, {
      id: `gs-${index}`,
      args: ['--game-version', index < 3 ? 'old' : 'new', '--location', index === 2 ? 'us' : 'eu'],
    }),
  );
  await playing.ok('POST', '/allocate');
  const retiring = discovery.startCtl('retire', '--game-version', 'old', '--meta', 'location=eu', '--wait');
  await retiring.said(/waiting for gs-0\n/);
  assert.deepEqual(
    (await discovery.state()).servers.map((server) => server.reason),
    ['retiring', 'retiring', null, null],
  );
  await playing.ok('POST', '/shutdown');
  assert.equal(await retiring.exit, 0);
  assert.match((await discovery.ctl('retire', '--game-version', 'older')).err, /no server matches/);
});
