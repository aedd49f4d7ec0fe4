// The fleet page, in a real browser.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from '../support/browser.js';
import { startDev } from '../support/dev.js';
import { startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { fakeAgent, statusWith } from '../support/peers.js';
import { defer, program, start, until } from '../support/processes.js';

test('an operator follows a log, types a command, changes a capacity, retires and recycles', async (t) => {
  const dev = await startDev(t, ['--servers', 6, '--', program('example-game')]);
  await dev.said(/(listening on UDP[^]*){6}/);
  const page = await open(t, dev.page);
  await page.shows('#counts .ready', '6');
  assert.ok(!page.url().includes('token'));

  const hosts = [];
  for (const names of [['ann', 'bo', 'cy'], ['di', 'eve']]) {
    const match = JSON.parse(await dev.ok('allocate', '--json', '--context', JSON.stringify({ roster: names })));
    hosts.push(match.serverId);
    for (const name of names) start(t, program('example-player'), [match.ip, match.port, name]);
  }
  const [retired, recycled] = [1, 2, 3, 4].map((number) => `gs-${number}`).filter((id) => !hosts.includes(id));
  await page.press(hosts[0]);
  await page.shows('#log', 'ann joins');
  await page.getByLabel('Console command').fill('say good luck');
  await page.press('Send');
  await page.shows('#log', 'server says: good luck');
  await page.shows('#cpu-now', '%');

  await page.press('Settings');
  await page.getByLabel('Capacity of players').fill('-3');
  await page.press('Save');
  await page.shows('#counters .bar + .error', 'must be a whole number');
  await page.getByLabel('Folders to empty').fill('../etc');
  await page.locator('#recycle-form').getByText('Save').click();
  await page.shows('#recycle-form label:has(textarea) + .error', 'must not hold');
  await page.picture('settings');
  await page.getByLabel('Capacity of players').fill('3');
  await page.press('Save');
  await page.shows('#agent-form output', 'Saved');
  await page.press('Servers');
  await page.shows('#rows .warn', 'players 3/3 · full');

  await page.press(retired);
  await page.shows('#detail-name', retired);
  await page.press('Retire');
  await page.shows('#rows tr', new RegExp(`${retired}.*draining · retiring`));
  await page.press(recycled);
  await page.shows('#detail-name', recycled);
  await page.press('Recycle');
  await page.shows('#rows tr', new RegExp(`${recycled}.*ready.*requested`));
  await page.press(hosts[0]);
  await until(async () => (await page.locator('#cpu-plot').getAttribute('points')).split(' ').length > 3);
  await page.picture('servers');
});

test('a save sends If-Match, writes only the fields that were changed, and overwrites nobody', async (t) => {
  const discovery = await startDiscovery(t);
  const stored = async () => (await discovery.ok('GET', '/api/fleets/dev')).agentConfig;
  await discovery.configure({ recycle: { policy: 'reset-paths', paths: ['saves', 'tmp'] } });
  const page = await open(t, `${discovery.url}/#token=${TOKEN}`);
  const conditions = [];
  page.on('request', (request) => request.method() === 'PATCH' && conditions.push(request.headers()['if-match']));
  await page.press('Settings');
  await until(async () => (await page.getByLabel('Folders to empty').inputValue()) === 'saves\ntmp');

  const { revision } = await discovery.configure({ recycle: { policy: 'reset-paths', paths: ['tmp'] } });
  const seconds = page.locator('[data-key="recycle.emptySeconds"]');
  const save = page.locator('#recycle-form').getByRole('button', { name: 'Save' });
  await seconds.fill('90');
  await save.click();
  await page.shows('#recycle-form output', 'Saved');
  assert.deepEqual([await stored(), conditions], [{ recycle: { policy: 'reset-paths', paths: ['tmp'], emptySeconds: 90 } }, [`"${revision}"`]]);

  await discovery.configure({ recycle: { emptySeconds: 30 } });
  await seconds.fill('120');
  await save.click();
  await page.shows('#recycle-form .error', 'Someone else has changed recycle.emptySeconds');
  await page.getByLabel('Capacity of players').fill('32');
  await page.press('Save');
  await page.shows('#agent-form output', 'Saved');
  assert.deepEqual(await stored(), { recycle: { emptySeconds: 30 }, capacities: { players: 32 } });
});

test('it asks for a token, shows markup as text, and pages through 10,000 servers', async (t) => {
  const discovery = await startDiscovery(t);
  const markup = '<img src=x onerror="throw 1">';
  await startMember(t, discovery, { id: `<b>/?#`, game: ['sh', '-c', 'echo "$0"; exec sleep 1000', markup], args: ['--name', markup, '--location', markup] });
  for (let made = 0; made < 10_000; made += 250) {
    const batch = await times(250, (index) => fakeAgent(t, discovery, { id: `gs-${10_000 + made + index}`, status: statusWith({ config_error: markup }) }));
    for (const agent of batch) agent.socket.terminate();
  }

  const page = await open(t, discovery.url);
  for (const token of ['wrong', TOKEN]) {
    await page.getByLabel('A token').fill(token);
    await page.press('Sign in');
    if (token === 'wrong') await page.shows('#sign-in-error', 'does not know');
  }
  await page.shows('#range', '1–50 of 10,001');
  await page.press('<b>/?#');
  await page.shows('#log', markup);
  assert.equal(await page.locator('img').count(), 0);
  await page.picture('large');
  await page.press('Next page');
  await page.shows('#range', '51–100');
  await page.getByLabel('Find a server').fill('gs-19999');
  await page.shows('#range', '1–1 of 1');
});
