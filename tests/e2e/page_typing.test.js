// The fleet page does what was confirmed, and keeps what was typed.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openAt } from '../support/browser.js';
import { APP, capacities, startDiscovery, startMember } from '../support/fleet.js';
import { DEPLOYMENT, ENDS_ON_SIGUSR1, operate, startNode } from '../support/nodes.js';
import { sleep, until } from '../support/processes.js';

const valueOf = (page, label) => page.field(label).inputValue();

test('with a deployment on one node', async (t) => {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery, { id: 'ams-1', slots: 8 });
  const fleet = operate(t, discovery);
  async function release(version, canary = 0) {
    await fleet.put({ version, command: ENDS_ON_SIGUSR1, scale: { max: 6 }, rollout: { canary, trialSeconds: 0 } });
    await fleet.reaches(canary ? 'canary' : 'complete');
  }
  const scale = async () => (await fleet.status()).locations[0].scale;
  await release('1.0');
  await release('2.0', 25);
  const page = await openAt(t, discovery, 'deployments?open=arena');

  await t.test('a promotion names both versions, and is called off when a colleague deploys', async () => {
    await page.press('Promote');
    await page.shows('dialog', 'from 1.0 (revision 1) to 2.0 (revision 2)');
    await release('3.0', 25);
    await page.shows('.outcome.error', 'changed while you were being asked');
    assert.deepEqual([await page.locator('dialog[open]').count(), (await fleet.status()).state], [0, 'canary']);
  });

  await t.test('a rollback names both versions, and stays open as the release reaches its canary', async () => {
    const earlier = await discovery.ok('GET', `${APP}/deployments`);
    earlier.deployments[0].state = 'rolling';
    await page.route(/deployments$/, (route) => route.fulfill({ json: earlier }));
    await page.shows('.panel', 'rolling');
    await page.press('Roll back');
    await page.unroute(/deployments$/);
    await until(() => page.locator('button:text-is("Promote")').count());
    await page.shows('dialog[open]', 'from 3.0 (revision 3) to 1.0 (revision 1)');
  });

  await t.test('a rollback is called off when a colleague has done it', async () => {
    await discovery.ok('POST', `${DEPLOYMENT}/rollback`, {});
    await page.shows('.outcome.error', 'changed while you were being asked');
    assert.equal(await page.locator('dialog[open]').count(), 0);
  });

  await t.test('a promotion is called off when a colleague has done it', async () => {
    await release('3.1', 25);
    await page.shows('.panel', 'version 3.1');
    await page.press('Promote');
    await page.shows('dialog[open]', 'to 3.1');
    await discovery.ok('POST', `${DEPLOYMENT}/promote`, {});
    await page.lacks('dialog[open]', 'to 3.1');
    await page.shows('.outcome.error', 'changed while you were being asked');
    await fleet.reaches('complete');
  });

  await t.test(
    'a rollback of a release that the page had not seen replaced is refused, and says so for good',
    async () => {
      await release('4.0');
      await page.shows('.panel', 'are up on version 4.0');
      const stale = await discovery.ok('GET', `${APP}/deployments`);
      await page.route(/deployments$/, (route) => route.fulfill({ json: stale }));
      await release('5.0');
      await page.route(/rollback$/, (route) => page.unroute(/deployments$/).then(() => route.continue()));
      await page.press('Roll back');
      await page.confirm();
      await page.shows('.panel', 'are up on version 5.0');
      await page.shows('.outcome.error', /revision/);
      assert.equal((await fleet.status()).version, '5.0');
    },
  );

  await t.test("a number that was typed and put back does not undo a colleague's scale", async () => {
    await page.field('Most').click();
    await page.types('{End}0{Backspace}{Tab}');
    await discovery.ok('PATCH', `${DEPLOYMENT}/scale`, { max: 7 });
    await until(async () => (await valueOf(page, 'Most')) === '7');
    const request = page.waitForRequest((one) => one.method() === 'PATCH');
    await page.retype('Ready', '2{Enter}');
    await page.shows('.outcome', 'Scaled');
    assert.deepEqual([(await request).postDataJSON(), (await scale()).max], [{ ready: 2 }, 7]);
  });

  await t.test("a field that keeps the focus after its save does not hide a colleague's change", async () => {
    await discovery.ok('PATCH', `${DEPLOYMENT}/scale`, { ready: 0 });
    await until(
      async () => (await valueOf(page, 'Ready')) === '0' || (await page.getByLabel('Ready (now 0)').count()) > 0,
    );
    await page.shows('dd', 'scale.ready: 0');
  });

  await t.test("a scale that takes the place of a schedule's says so", async () => {
    const schedule = [{ cron: '0 0 29 2 *', minutes: 1, ready: 4 }];
    await fleet.put({ version: '5.0', command: ENDS_ON_SIGUSR1, scale: { max: 7, schedule } });
    await page.field('Least').click();
    await until(async () => (await valueOf(page, 'Ready')) === `${(await scale()).ready}`);
    await page.retype('Ready', '3{Enter}');
    await page.shows('.outcome.warn', "in place of its schedule's values");
  });

  await t.test("an edit that was left shows a colleague's value, clashes with it, and can be discarded", async () => {
    await page.retype('Most', '4{Tab}');
    await discovery.ok('PATCH', `${DEPLOYMENT}/scale`, { max: 8 });
    await page.shows('.edited', 'Most (now 8)');
    await page.press('Scale');
    await page.shows('.outcome.error', 'Someone else has changed "Most" to 8');
    await page.press('Discard edits');
    assert.deepEqual([await valueOf(page, 'Most'), (await scale()).max], ['8', 8]);
  });

  await t.test('a question about a drain closes when another node comes or goes', async () => {
    await startNode(t, discovery, { id: 'ams-2' });
    await page.goto(`${discovery.url}/#nodes?open=ams-1`);
    await page.shows('tr', /ams-2\s*ready/);
    await page.press('Drain');
    await page.shows('dialog', 'That leaves 1 node');
    await discovery.ok('POST', `${APP}/nodes/ams-2/drain`);
    await page.shows('.outcome.error', 'changed while you were being asked');
  });

  await t.test('a drain of the only node asks first, and the overview then names the drain', async () => {
    await page.goto(`${discovery.url}/#nodes?open=ams-1`);
    await page.press('Drain');
    await page.shows('dialog', 'No other node takes servers');
    assert.equal((await discovery.ok('GET', `${APP}/nodes/ams-1`)).draining, false);
    await page.confirm();
    await page.press('Overview');
    await page.shows('.attention', 'no node takes servers, since all are draining');
  });
});

test('in the settings', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: capacities(24, 2) });
  const page = await openAt(t, discovery, 'settings');
  const stored = async () => (await discovery.ok('GET', '/api/fleets/dev')).agentConfig;
  const save = async (outcome) => [await page.press('Save'), await page.shows('.plan .outcome', outcome)];
  async function setByColleague(config) {
    await discovery.configure(config);
    await page.waitForResponse(
      async (one) => JSON.stringify((await one.json()).agentConfig) === JSON.stringify(config),
    );
  }

  await t.test("Enter in a new counter's box adds it, and saves nothing", async () => {
    await page.retype('New counter', 'rooms{Tab}x{Enter}');
    await page.shows('.plan', 'Capacity of rooms becomes x');
    assert.equal(await stored(), null);
  });

  await t.test("a new counter's field stays while it is corrected", async () => {
    await page.field('Capacity of rooms').click();
    await page.types('{End}{Backspace}{Enter}');
    await page.shows('.outcome.error', 'rooms needs a capacity');
    await page.types('5');
    await save('Saved');
    assert.deepEqual(await stored(), { capacities: { rooms: 5 } });
  });

  await t.test("a field that is emptied and typed again has no digits of a colleague's", async () => {
    await page.retype('Capacity of players', '9');
    await setByColleague({ capacities: { players: 24 } });
    await page.types('{Backspace}30');
    assert.equal(await valueOf(page, 'Capacity of players'), '30');
    await save('Someone else has changed "Capacity of players" to 24');
    await save('Saved');
    assert.deepEqual(await stored(), { capacities: { players: 30 } });
  });

  await t.test('a field does not change under the cursor', async () => {
    await page.field('Seconds that a match').click();
    await setByColleague({ recycle: { emptySeconds: 24 } });
    await page.types('30');
    assert.equal(await valueOf(page, 'Seconds that a match'), '30');
    await page.press('Discard edits');
  });

  await t.test('a counter that is set twice has one field, with what servers get', async () => {
    await setByColleague({ ...capacities(8), capacities: { players: 12 } });
    await until(async () => (await valueOf(page, 'Capacity of players')) === '12');
    assert.equal(await page.getByLabel(/capacity of players/i).count(), 1);
    await page.retype('Capacity of players', '{Backspace}');
    await page.shows('.plan', 'returns to 8');
    await page.types('16');
    await save('Saved');
    assert.equal((await agent.counter('players')).capacity, '16');
  });

  await t.test('on a screen of 900 px, Tab never leaves a field behind the Save button', async () => {
    await page.setViewportSize({ width: 900, height: 500 });
    await page.retype('Capacity of players', '17');
    while (await page.evaluate(() => !document.activeElement.closest('.plan'))) {
      const [field, plan] = await Promise.all([':focus', '.plan'].map((one) => page.locator(one).boundingBox()));
      assert.ok(field.y + field.height <= plan.y, await page.evaluate(() => document.activeElement.outerHTML));
      await page.types('{Tab}');
    }
  });
});

test("in a server's panel", async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { game: ['cat'], config: capacities(4) });
  const page = await openAt(t, discovery, 'servers?open=gs-1');

  await t.test('two commands on a slow link are two commands, in order', async () => {
    const sent = [];
    await page.route(/console$/, async (route) => {
      sent.push(route.request().postDataJSON().command);
      await sleep(300).then(() => route.continue());
    });
    await page.retype('Console command', 'say one{Enter}status{Enter}');
    await page.shows('.log .typed', '> status');
    assert.deepEqual(sent, ['say one', 'status']);
  });

  await t.test('the arrows recall commands, and come back to the draft', async () => {
    await page.types('kick{ArrowUp}{ArrowUp}');
    assert.equal(await valueOf(page, 'Console command'), 'say one');
    await page.types('{ArrowDown}{ArrowDown}');
    assert.equal(await valueOf(page, 'Console command'), 'kick');
  });

  await t.test('a command that fails is not joined to the next, and stays in the log', async () => {
    await page.route(/console$/, (route) => route.abort(), { times: 1 });
    await page.retype('Console command', 'say lost{Enter}');
    await page.shows('.outcome.error', '"say lost" failed');
    await page.types('again{Enter}');
    await page.shows('.log .typed', '> again');
    await page.shows('.log .error', '"say lost" failed');
  });

  await t.test('a question about a recycle closes when the match is another', async () => {
    const first = await discovery.allocate();
    await page.shows('dd', first.allocationId);
    await page.press('Recycle');
    await page.shows('dialog', 'gs-1 is in use');
    await agent.ok('POST', `/v1/sessions/${first.allocationId}/ended`);
    await page.shows('.outcome.error', 'changed while you were being asked');
    assert.equal(agent.gamePids().length, 1);
  });

  await t.test("Escape in the log's filter leaves the panel open", async () => {
    await page.retype('Filter the log', 'one{Escape}');
    await page.types('x');
    assert.match(await valueOf(page, 'Filter the log'), /x$/);
  });

  await t.test('a second Enter on Retire does not undo the first', async () => {
    const writes = [];
    page.on('request', (request) => request.method() !== 'GET' && writes.push(request.method()));
    // The page's own clock makes it the second of a pair, however slow this machine is.
    await page.clock.setFixedTime(Date.now());
    await page.control('Retire').focus();
    await page.types('{Enter}');
    await page.control('Return to rotation').waitFor();
    await page.lacks('.outcome', 'Working');
    await page.types('{Enter}');
    await page.waitForResponse(/artifacts=false/);
    assert.deepEqual([writes, (await discovery.server('gs-1')).reason], [['POST'], 'retiring']);
  });
});
