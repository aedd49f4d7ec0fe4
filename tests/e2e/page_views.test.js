// The fleet page's views of a whole fleet, as an operator uses them.

import assert from 'node:assert/strict';
import http from 'node:http';
import { test } from 'node:test';
import { inspect, open } from '../support/browser.js';
import { APP, capacities, devConfig, sha256, startDiscovery, startMember, TOKEN } from '../support/fleet.js';
import { ENDS_ON_SIGUSR1, operate, startNode } from '../support/nodes.js';
import { folder, listen, until } from '../support/processes.js';

const LONG_NAME = 'arena-production-eu-west-6d9f7c5b8d-x7k2p-0123456789abcdef';

test('an operator looks after a fleet', async (t) => {
  const config = devConfig();
  config.apps[0].tokens.push({ sha256: sha256('reader'), scopes: ['read'] });
  const discovery = await startDiscovery(t, { config });
  await startNode(t, discovery, { id: 'ams-1', slots: 8, args: ['--location', 'amsterdam'] });
  const fleet = operate(t, discovery);
  await fleet.put({ command: ENDS_ON_SIGUSR1, scale: { ready: 2 } });
  await fleet.reaches('complete');
  const page = await open(t, `${discovery.url}/#token=${TOKEN}`);
  const inPanel = (text) => page.shows('.panel', text);

  const place = folder(t, { 'root/demos/keep': '' });
  const bucket = await listen(
    t,
    http.createServer((request, response) => request.resume().on('end', () => response.end())),
  );
  const crasher = await startMember(t, discovery, {
    id: LONG_NAME,
    args: ['--location', 'zurich'],
    game: 'trap "echo 1 > demos/final.dem; echo out of \\"<i>memory\\"; exit 3" USR1; sleep 1000 > /dev/null 2>&1 & wait',
    config: {
      ...capacities(8),
      game: { root: place('root') },
      artifacts: { paths: ['demos'], url: `http://127.0.0.1:${bucket}`, spoolDir: place('spool') },
    },
  });
  const crashed = await discovery.allocate({
    filters: { meta: { location: 'zurich' } },
    context: { roster: [{ playerId: 'ann' }, { playerId: 'bo' }] },
  });
  await crasher.ok('POST', '/ready');
  await crasher.ok('PUT', `/v1/sessions/${crashed.allocationId}/result`, { result: { winner: 'ann' } });
  process.kill(await crasher.started(1), 'SIGUSR1');
  await discovery.ended(crashed);
  await crasher.started(2);
  await crasher.ok('POST', '/ready');

  await t.test('matchmaking shows queues, and why a ticket waits', async () => {
    await discovery.matched(
      await discovery.ticket({ queue: 'solo', sessionSize: 1, playerId: 'cy', filters: { version: '1' } }),
    );
    await discovery.ticket({ queue: 'squads', sessionSize: 4, ticketId: 'party-7', partySize: 3 });
    await discovery.ticket({ queue: 'beta', sessionSize: 1, filters: { version: '9' } });
    await page.press('Matchmaking');
    await page.shows('tr', /party-7.*3 of 4 players are queued/);
    await page.shows('tr', /beta.*no server that fits its filters/);
    await page.shows('.card:has-text("Just made") tr', 'solo');
    await inspect(page, 'matchmaking');
    await page.press('squads');
    await page.lacks('tr', 'no server that fits');
  });

  await t.test('matches are searched, and show their result, files and last lines', async () => {
    await page.press('Matches');
    await page.shows('tr', 'running');
    await page.field('Find a match').fill('ann');
    await page.lacks('tr', 'running');
    await page.locator('.opener').click();
    for (const text of ['"winner": "ann"', 'demos/final.dem', 'out of <i>memory', /crashed \(3\)/]) await inPanel(text);
    await inspect(page, 'match');
    await page.press('Close');
    await page.field('Search by').selectOption('id');
    await page.field('Find a match').fill(crashed.allocationId);
    await page.shows('tr', LONG_NAME);
    await inspect(page, 'matches');
  });

  await t.test('a deployment is scaled, promoted and rolled back', async () => {
    await page.press('Deployments');
    await page.press('arena');
    await page.field('Ready').fill('many');
    await page.press('Scale');
    await page.shows('.outcome.error', 'ready');
    await page.field('Ready').fill('3');
    await page.press('Scale');
    await inPanel('3 ready, 1 in use');

    await fleet.put({ version: '2', command: ENDS_ON_SIGUSR1, scale: { ready: 3 }, rollout: { canary: 25 } });
    await page.control('Promote').waitFor();
    await inspect(page, 'deployment');
    for (const [verb, version] of [
      ['Promote', '2'],
      ['Roll back', '1'],
    ]) {
      const request = page.waitForRequest((one) => one.method() === 'POST');
      await page.press(verb);
      await page.locator('dialog .danger').click();
      assert.deepEqual((await request).postDataJSON(), { revision: 2 });
      await page.shows('.outcome', `It now releases ${version}`);
      await until(
        async () =>
          (await fleet.servers()).filter((one) => one.version === version && one.state === 'ready').length === 3,
      );
    }
    await inPanel(/Rolled back\s*From 2/);
    await page.press('Close');
    await inspect(page, 'deployments');
  });

  await t.test('the overview plots each deployment and location, and says what needs attention', async () => {
    await page.press('Overview');
    await page.shows('figcaption', /All servers\s*Ready 4\s*In use 1\s*Matches waiting 1/);
    await page.shows('figcaption', /arena in amsterdam\s*Ready 3\s*In use 1/);
    await page.shows('figcaption', /No deployment in zurich\s*Ready 1/);
    assert.doesNotMatch(await page.innerText('.attention'), /rolled back/, 'that was asked for');
    await until(async () => (await discovery.ok('GET', `${APP}/trends`)).times.length > 2);
    await inspect(page, 'overview');
    await page.press('1 server has crashed in the last 10 minutes.');
    await page.shows('.range', '1–1 of 1');
    await page.press('Only crashed ×');
    await page.shows('.range', '1–5 of 5');
    await inspect(page, 'servers');
    await page.press(LONG_NAME);
    await page.shows('.log', 'out of');
    await inspect(page, 'server');
  });

  await t.test('a read token sees all of it, and no control that it cannot use', async () => {
    await discovery.configure({ recycle: { emptySeconds: 600 } });
    const reader = await open(t, `${discovery.url}/#token=reader`);
    const refused = [];
    reader.on('response', (response) => response.ok() || refused.push(response.url()));
    for (const [address, text] of Object.entries({
      overview: 'All servers',
      [`servers?open=${LONG_NAME}`]: 'out of',
      'deployments?open=arena': 'Revisions',
      'nodes?open=ams-1': 'Memory',
      matchmaking: 'party-7',
      [`matches?open=${crashed.allocationId}`]: 'winner',
      machines: 'No machine is rented',
      changes: 'rollback',
      settings: '600',
    })) {
      await reader.control('Sign out').waitFor();
      await reader.goto(`${discovery.url}/#${address}`);
      await reader.shows('main', text);
      const controls = reader.locator('main :is(button, textarea, input:not([type=search]))');
      assert.equal(await controls.filter({ hasNotText: 'Download' }).count(), 0, address);
    }
    assert.deepEqual(refused, []);
    await reader.press('Sign out');
    await reader.shows('.sign-in', 'A token');
    await inspect(reader, 'sign-in');
  });

  await t.test('a node shows its slots, builds and load, and is drained but for its match', async () => {
    await page.press('Nodes');
    await page.shows('tr', /ams-1.*amsterdam.*4 of 8 taken, 1 in use.*arena 1 × 4/);
    await inspect(page, 'nodes');
    await page.press('ams-1');
    await page.shows('figcaption', /Memory\s*[\d,]+ of/);
    await inspect(page, 'node');
    await page.press('Drain');
    await page.confirm();
    await inPanel('1 of 8 taken, 1 in use');
    await page.press('Stop draining');
    await inPanel('4 of 8 taken');
  });
});
