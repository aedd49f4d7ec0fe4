// The fleet page's settings, at one instance on Redis, with the agents at another.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect, open } from '../support/browser.js';
import { capacities, startDiscovery, startMember, startRedis, times, TOKEN } from '../support/fleet.js';
import { until } from '../support/processes.js';

async function setUp(t, agentConfig) {
  const redis = await startRedis(t);
  const [here, discovery] = await times(2, () => startDiscovery(t, { redis }));
  const agent = await startMember(t, discovery, { config: capacities(24, 2) });
  if (agentConfig) await discovery.configure(agentConfig);
  const page = await open(t, `${here.url}/#token=${TOKEN}`);
  await page.press('Settings');
  page.save = async (outcome) => [await page.press('Save'), await page.shows('.plan .outcome', outcome)];
  return { page, agent, discovery, stored: async () => (await discovery.ok('GET', '/api/fleets/dev')).agentConfig };
}

test('a new counter leaves the others alone, and needs a capacity', async (t) => {
  const { page, agent, stored } = await setUp(t);
  await page.field('New counter').fill('rooms');
  await page.save('rooms needs a capacity');
  assert.equal(await stored(), null);
  await page.field('Its capacity').fill('5');
  await page.press('Add');
  await page.shows('.plan', 'Capacity of rooms becomes 5');
  await page.save('Saved. 1 of 1 server applied it.');
  assert.deepEqual(await stored(), { capacities: { rooms: 5 } });
  assert.deepEqual(
    await times(3, async (index) => (await agent.counter(['players', 'sessions', 'rooms'][index])).capacity),
    ['24', '2', '5'],
  );

  await page.field('Capacity of players').fill('-3');
  await page.save('must be a whole number');
  await page.shows('.field:has([aria-invalid=true])', /Capacity of players.*must be a whole number/);
  await inspect(page, 'settings');
});

test('removing sessions is warned of before it is saved', async (t) => {
  const { page, stored } = await setUp(t, capacities(8));
  await page.field('Capacity of sessions').fill('');
  await page.shows('.plan .error', 'allocations and the matchmaker will stop');
  await page.press('Save');
  await page.press('Cancel');
  await page.lacks('.outcome', 'Working');
  assert.deepEqual(await stored(), capacities(8));
  await page.press('Save');
  await page.press('Save anyway');
  await page.shows('.outcome', 'Saved');
  assert.deepEqual(await stored(), { counters: [{ name: 'players', capacity: 8 }] });
});

test('every stored key is shown, and Clear clears', async (t) => {
  const lists = [{ name: 'maps', values: ['dust'] }];
  const { page, stored } = await setUp(t, {
    integration: { requireReady: false },
    lists,
    recycle: { emptySeconds: 5 },
  });
  assert.deepEqual(
    [await page.field('Wait for Ready').inputValue(), JSON.parse(await page.field('lists').inputValue())],
    ['false', lists],
  );
  await page.field('Seconds that a match').fill('');
  await page.save('Saved');
  assert.deepEqual(await stored(), { integration: { requireReady: false }, lists });
  await page.press('Clear');
  await page.locator('dialog .danger').click();
  await page.shows('.outcome', 'Cleared');
  assert.deepEqual([await stored(), await page.field('Wait for Ready').inputValue()], [null, '']);
});

test('a save says who refused it and why, and edits outlast it, a change of view and a reload', async (t) => {
  const { page, agent, discovery, stored } = await setUp(t);
  await page.field('Policy').selectOption('reinstall');
  await page.press('Save');
  await page.press('Save anyway');
  await page.shows('.outcome', /0 of 1 server applied it\. 1 server \(gs-1\) refused part of it: .*imageDir/);

  agent.signal('SIGSTOP');
  await page.field('Policy').selectOption('');
  await page.field('Capacity of players').fill('1');
  await page.press('Save');
  await until(async () => (await stored())?.capacities);
  await page.field('Capacity of players').fill('12');
  agent.signal('SIGCONT');
  await page.shows('.outcome', 'Saved');
  await page.press('Servers');
  await page.shows('nav', 'not saved');
  await page.reload();
  await page.press('Settings not saved');
  await page.shows('.edited', /Capacity of players.*Not saved/);
  await page.save('Saved');
  assert.deepEqual(
    [await stored(), (await discovery.server('gs-1')).configError],
    [{ capacities: { players: 12 } }, null],
  );
});

test("a save after someone else's", async (t) => {
  const { page, discovery, stored } = await setUp(t, { capacities: { players: 8 } });
  const conditions = [];
  page.on('request', (request) => request.method() === 'PATCH' && conditions.push(request.headers()['if-match']));

  await t.test('sends If-Match, and writes only what was edited', async () => {
    await page.field('Seconds that a match').fill('90');
    const { revision } = await discovery.configure({ capacities: { players: 9 } });
    await page.save('Saved');
    assert.deepEqual(
      [await stored(), conditions],
      [{ capacities: { players: 9 }, recycle: { emptySeconds: 90 } }, [`"${revision}"`]],
    );
  });

  await t.test('overwrites the same key only once it has shown their value', async () => {
    await page.field('Seconds that a match').fill('120');
    await discovery.configure({ recycle: { emptySeconds: 30 } });
    await page.save(/Someone else has changed "Seconds that a match.*" to 30/);
    assert.deepEqual(await stored(), { recycle: { emptySeconds: 30 } });
    await page.save('Saved');
    assert.deepEqual(await stored(), { recycle: { emptySeconds: 120 } });
  });
});
