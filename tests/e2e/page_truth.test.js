// The fleet page tells the truth: of what was given, of what has gone wrong, and of its own state.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openAt } from '../support/browser.js';
import { APP, capacities, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { ENDS_ON_SIGUSR1, operate, startNode } from '../support/nodes.js';
import { fakeAgent, statusWith } from '../support/peers.js';
import { until } from '../support/processes.js';

const idsOn = (page) => page.locator('.opener').allInnerTexts();

// Whether the text's line is inside the box that scrolls.
const isInView = (page, text) =>
  page.locator('.log').evaluate((box, wanted) => {
    const texts = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
    while (texts.nextNode() && !texts.currentNode.data?.includes(wanted));
    const range = new Range();
    range.setStart(texts.currentNode, texts.currentNode.data.indexOf(wanted));
    range.collapse(true);
    const [line, { top, bottom }] = [range, box].map((one) => one.getBoundingClientRect());
    return line.top >= top && line.bottom <= bottom;
  }, text);

test('a long log', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery, { game: 'seq -f "line %g." 2000; exec cat' });
  const page = await openAt(t, discovery, 'servers?open=gs-1');
  const say = (command) => discovery.ok('POST', `${APP}/servers/gs-1/console`, { command });

  await t.test('opens at its end, and draws no more than that', async () => {
    await page.shows('.log', 'line 2000.');
    assert.ok(await isInView(page, 'line 2000.'));
    assert.ok((await page.locator('.log time').count()) <= 100);
  });

  await t.test('has all its lines further up, where it stands still', async () => {
    await page.locator('.log').evaluate((box) => box.scrollBy(0, -400));
    await page.shows('.log', 'line 10.');
    await say('news');
    await page.control('To the end, past 1 new line').waitFor();
    assert.ok(await isInView(page, 'line 1972.'));
  });

  await t.test('has a way back to its end', async () => {
    await page.press('To the end, past 1 new line');
    await say('more news');
    await page.shows('.log', 'more news');
    assert.ok(await isInView(page, 'more news'));
  });

  await t.test('is filtered whole', async () => {
    await page.retype('Filter the log', 'line 17.');
    await page.shows('.log', 'line 17.');
  });
});

test('a match', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, {
    config: capacities(4),
    game: 'trap "seq 150; echo the error; exit 3" USR1; sleep 1000 > /dev/null 2>&1 & wait',
  });
  const roster = '[{"playerId": 76561198012345679, "team": "red"}, {"playerIds": "ivy"}, {"name": "bo"}]';
  const answer = await fetch(`${discovery.url}${APP}/allocations`, {
    method: 'POST',
    headers: { Authorization: `Bearer ${TOKEN}`, 'Content-Type': 'application/json' },
    body: `{"idempotencyKey": "1", "claims": {"sessions": 1}, "context": {"roster": ${roster}}}`,
  });
  const { allocationId, message } = await answer.json();
  assert.ok(allocationId, message);
  const page = await openAt(t, discovery, `matches?open=${allocationId}`);

  await t.test('has its roster as it was given', async () => {
    await page.shows('dd', /76561198012345679\s+team red\s*ivy\s*\{"name":"bo"\}/);
    assert.match(await page.control('76561198012345679').getAttribute('href'), /search=76561198012345679$/);
  });

  await t.test('opens its last lines at the error', async () => {
    process.kill(await agent.started(1), 'SIGUSR1');
    await page.shows('.log', 'the error');
    assert.ok(await isInView(page, 'the error'));
  });

  await t.test('that cannot be drawn says so, and leaves the other views alone', async () => {
    const other = await openAt(t, discovery, 'matches', { mayThrow: true });
    await other.route(/matches\/./, (route) => route.fulfill({ json: { allocationId } }));
    await other.locator('.opener').click();
    await other.shows('.panel [role=alert]', 'The page cannot show this');
    await other.shows('tr', 'crashed');
    await other.press('Servers');
    await other.shows('tr', 'gs-1');
  });
});

test('with two nodes whose names begin alike', async (t) => {
  const discovery = await startDiscovery(t);
  const [node] = await times(2, (index) => startNode(t, discovery, { id: ['ams-1', 'ams-10'][index], slots: 2 }));
  const fleet = operate(t, discovery);
  const file = { command: ENDS_ON_SIGUSR1, scale: { ready: 3, max: 3 }, rollout: { trialSeconds: 1 } };
  await fleet.put(file);
  await fleet.has('1 ready', '1 ready', '1 ready');
  await fleet.reaches('complete');
  const page = await openAt(t, discovery, 'nodes?open=ams-1');
  const serversOf = async (id) => (await fleet.servers()).filter((one) => one.node === id).map((one) => one.serverId);

  await t.test("a node's link leads to its own servers alone", async () => {
    await page.press('Show them');
    await page.control('Only ams-1 ×').waitFor();
    await page.shows('td[data-label=Node]', 'ams-1');
    assert.deepEqual((await idsOn(page)).sort(), (await serversOf('ams-1')).sort());
  });

  await t.test('a release that Discovery has taken back does not look complete', async () => {
    await fleet.put({ ...file, version: '2', command: ['false'] });
    await page.press('Deployments');
    await page.shows('.badge.warn', 'rolled back');
    await fleet.reaches('complete');
    await page.lacks('.badge', /complete|rolling/);
    await page.press('Overview');
    await page.shows('.attention', 'Deployment arena was rolled back');
  });

  await t.test('a deployment at its max says that a match waits', async () => {
    await times(3, () => discovery.allocate({ waitMs: 20_000 }));
    await discovery.ticket({ sessionSize: 1 });
    await page.shows('.attention', 'Deployment arena is at its max, and 1 match waits');
    await page.press('Deployments');
    await page.shows('td .warn', 'At its max, and 1 match waits');
  });

  await t.test('a node that is killed says that its games run on, and cannot be forgotten', async () => {
    const runOn = new RegExp(`${(await serversOf('ams-1')).length} of its servers runs? on`);
    await node.process.stop('SIGKILL');
    await page.press('Overview');
    await page.shows('.attention', runOn);
    await page.locator('.attention a', { hasText: 'Node ams-1 ' }).click();
    await page.shows('.notice', runOn);
    await page.press('Forget');
    await page.confirm();
    await page.shows('.outcome.error', /connected/);
  });
});

test('each row can be reached', async (t) => {
  const discovery = await startDiscovery(t);
  const agents = await times(51, (index) =>
    fakeAgent(t, discovery, {
      id: `gs-${index + 1}`,
      server: { name: index === 7 ? '^1Red ^7Dragon' : `gs-${index + 1}` },
    }),
  );
  const page = await openAt(t, discovery, 'servers?offset=50');

  await t.test('from a page that has emptied', async () => {
    await page.shows('tr', 'gs-51');
    await discovery.ok('POST', `${APP}/servers/gs-51/retire`);
    agents[50].send({ type: 'shutdown', signal: 'SIGTERM' });
    await page.shows('main', 'This page has emptied. The 50 that are left');
    await page.press('Previous page');
    await page.shows('.range', '1–50 of 50');
  });

  await t.test('of a retired server that is away', async () => {
    await page.shows('.card:has-text("Retired, and away") tr', 'gs-51');
    await page.press('Return to rotation');
    await page.lacks('h2', 'Retired, and away');
    assert.deepEqual((await discovery.state()).retirements, []);
  });

  await t.test('by a name as it is shown', async () => {
    await page.retype('Find a server', 'red dragon');
    await until(async () => `${await idsOn(page)}` === 'gs-8');
  });

  await t.test('of a server whose capacity is past 2^53', async () => {
    const status = JSON.stringify(statusWith({ counters: { players: { count: 1, capacity: 777, free: 1 } } }));
    agents[7].socket.send(`{"type": "server_status", "status": ${status.replace('777', '9223372036854775807')}}`);
    await page.shows('tr', 'players 1/9223372036854775807');
  });

  await t.test('of 40 tickets', async () => {
    for (let index = 1; index <= 40; ++index) await discovery.ticket({ ticketId: `t-${index}`, sessionSize: 100 });
    await page.press('Matchmaking');
    await page.shows('.range', '1–25 of 40');
    await page.press('Next page');
    await page.shows('.range', '26–40 of 40');
    await until(async () => (await page.locator('td[data-label=Ticket]').count()) === 15);
  });
});

test('a fault is shown for as long as it lasts', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: capacities(4) });

  await t.test('a proxy that refuses WebSockets is named', async () => {
    const page = await openAt(t, discovery, 'servers');
    await page.addInitScript(() => {
      const { WebSocket } = globalThis;
      globalThis.WebSocket = function (url) {
        return new WebSocket(new URL('/refused', url));
      };
    });
    await page.reload();
    await page.press('gs-1');
    await page.shows('.following .error', 'not over a WebSocket');
    await page.shows('.error', 'The plots are not updated');
  });

  await t.test('a save that no server applied is a warning', async () => {
    const page = await openAt(t, discovery, 'settings');
    await page.field('Policy').selectOption('reinstall');
    await page.press('Save');
    await page.confirm();
    await page.shows('.outcome.warn', '0 of 1 server applied it');
    await discovery.configure(null);
  });

  await t.test('word of a recycle goes at a later crash', async () => {
    const page = await openAt(t, discovery, 'servers?open=gs-1');
    await page.press('Recycle');
    await page.shows('.outcome', 'told to stop at');
    process.kill(await agent.started(2), 'SIGSEGV');
    await page.lacks('.outcome', 'told to stop at');
  });

  await t.test(
    "a command's error stays when its agent is then found gone, and the figures are dated by their report",
    async () => {
      const silent = await fakeAgent(t, discovery, { id: 'silent' });
      const page = await openAt(t, discovery, 'servers?open=silent');
      await page.route(/console$/, (route) => route.fulfill({ status: 503, json: { message: 'the agent is silent' } }));
      await page.route(/silent\?artifacts/, async (route) => {
        const server = await (await route.fetch()).json();
        await route.fulfill({ json: { ...server, updatedAt: server.updatedAt - 45_000 } });
      });
      await page.retype('Console command', 'status{Enter}');
      await page.shows('.outcome.error', '"status" failed: the agent is silent');
      silent.socket.terminate();
      await page.shows('.notice', /last reported a change (4[5-9]|[5-9]\d) s ago/);
      await page.shows('.outcome.error', 'the agent is silent');
      await page.unrouteAll({ behavior: 'wait' });
    },
  );

  await t.test("an outage's notice stays while a search is typed", async () => {
    const page = await openAt(t, discovery, 'servers');
    await page.shows('tr', 'gs-1');
    discovery.process.signal('SIGSTOP');
    await page.shows('.outage', 'did not answer');
    await page.retype('Find a server', 'gs');
    await page.waitForRequest(/search=gs/);
    assert.match(await page.evaluate(() => document.querySelector('.outage').innerText), /What you see is \d+ s old/);
    discovery.process.signal('SIGCONT');
  });
});
