// The fleet page's servers, in a real browser, on a good day and on a bad one.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { NARROW, open, openAt, WIDE } from '../support/browser.js';
import { startDev } from '../support/dev.js';
import { APP, capacities, devConfig, sha256, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { fakeAgent, statusWith } from '../support/peers.js';
import { program, start, until } from '../support/processes.js';

const idsOn = (page) => page.locator('.opener').allInnerTexts();
const focusOf = (page) =>
  page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent.slice(0, 40));

test("from fleetctl dev's link, an operator follows a log, types a command, retires and recycles", async (t) => {
  const dev = await startDev(t, ['--servers', 3, '--', program('example-game')]);
  await dev.said(/(listening on UDP[^]*){3}/);
  const page = await open(t, dev.page);
  await page.shows('.tile.ready', '3');
  const match = JSON.parse(await dev.ok('allocate', '--json', '--context', JSON.stringify({ roster: ['ann'] })));
  start(t, program('example-player'), [match.ip, match.port, 'ann']);
  await page.press('Servers');
  await page.press(match.serverId);
  await page.shows('.log', 'ann joins');
  await page.field('Console command').fill('say good luck');
  await page.press('Send');
  await page.shows('.log', 'server says: good luck');
  await page.shows('.log .typed', '> say good luck');
  await page.field('Console command').press('ArrowUp');
  await until(async () => (await page.field('Console command').inputValue()) === 'say good luck');
  await page.field('Filter the log').fill('ANN');
  await page.lacks('.log div', 'good luck');
  await page.shows('figcaption', /CPU\s*\d+ %/);

  const [retired, recycled] = ['gs-1', 'gs-2', 'gs-3'].filter((id) => id !== match.serverId);
  await page.press(retired);
  await page.shows('.panel h2', retired);
  await page.press('Retire');
  await page.shows('tr', new RegExp(`${retired}.*draining · retiring`));
  await page.press(recycled);
  await page.shows('.panel h2', recycled);
  await page.press('Recycle');
  await page.shows('tr', new RegExp(`${recycled}.*ready.*requested`));
});

test('ten tabs stay live, each with a server open', async (t) => {
  const discovery = await startDiscovery(t);
  await times(10, (index) => startMember(t, discovery, { id: `gs-${index}`, game: ['cat'] }));
  const tabs = [];
  for (let index = 0; index < 10; ++index) {
    tabs.push(await openAt(t, discovery, `servers?open=gs-${index}`, { beside: tabs[0] }));
  }
  for (const tab of tabs) await tab.shows('figcaption', /CPU\s*\d+ %/);
  await discovery.configure(capacities(77));
  for (const [index, tab] of tabs.entries()) {
    await discovery.ok('POST', `${APP}/servers/gs-${index}/console`, { command: `to tab ${index}` });
    await tab.shows('.log', `to tab ${index}`);
    await tab.shows('.panel', 'players 0/77');
  }
});

test('the agent decides whether a recycle needs confirming, whatever the page shows', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: capacities(4) });
  const page = await openAt(t, discovery, 'servers?open=gs-1');
  await page.control('Recycle').waitFor();
  const stale = await discovery.ok('GET', `${APP}/servers/gs-1`);
  await page.route(/gs-1\?artifacts/, (route) => route.fulfill({ json: stale }));
  await discovery.ok('POST', `${APP}/quick-join`, { ttlSeconds: 300 });
  await page.press('Recycle');
  await page.shows('dialog', 'gs-1 is in use');
  await page.keyboard.press('Escape');
  await page.lacks('.outcome', 'Working');
  assert.equal(agent.gamePids().length, 1);
  await page.press('Recycle');
  await page.press('Recycle anyway');
  await agent.started(2);
});

test('a stopped Discovery, and a server that has lost touch, are said to be so, with the age of what is shown', async (t) => {
  const discovery = await startDiscovery(t);
  const agents = await times(40, (index) => fakeAgent(t, discovery, { id: `gs-${index}` }));
  const page = await openAt(t, discovery, 'servers?open=gs-0');
  const settings = await openAt(t, discovery, 'settings');
  await settings.field('Capacity of players').fill('9');
  agents[0].socket.terminate();
  await page.shows('.panel .notice', /not connected\. It last reported a change \d+ s ago/);
  await page.shows('tr', /gs-0.*last changed \d+ s ago/);

  discovery.process.signal('SIGSTOP');
  await settings.press('Save');
  await page.mouse.wheel(0, 2000);
  await page.shows(
    '.outage',
    new RegExp(`Discovery at 127.0.0.1:${discovery.port} did not answer.*What you see is \\d+ s old`),
  );
  assert.deepEqual(
    [(await page.locator('.outage').boundingBox()).y, await page.evaluate(() => scrollY > 100)],
    [0, true],
  );
  await page.picture('outage');
  await settings.shows('.outcome.error', 'did not answer');
  assert.equal(await settings.field('Capacity of players').inputValue(), '9');
  discovery.process.signal('SIGCONT');
  await page.lacks('.outage', 'Discovery');
});

test('a double click acts once, and shows that it is working', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery);
  const page = await openAt(t, discovery, 'servers?open=gs-1');
  const writes = [];
  page.on(
    'request',
    (request) => request.method() !== 'GET' && writes.push(`${request.method()} ${request.url().split('/').pop()}`),
  );
  agent.signal('SIGSTOP');
  await page.control('Recycle').dblclick();
  await page.shows('.outcome', 'Working');
  await page.keyboard.press('Enter');
  agent.signal('SIGCONT');
  await page.shows('.outcome', 'told to stop at');
  await discovery.sees('gs-1', 'ready');

  // The second click comes after the button has changed.
  await page.press('Retire');
  await page.control('Return to rotation').hover();
  await page.lacks('.outcome', 'Working');
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.shows('.panel', 'retiring');
  assert.deepEqual(writes, ['POST recycle', 'POST retire']);
});

test('outcomes and drafts stay with their own server and control, and a fault that is over is not shown', async (t) => {
  const discovery = await startDiscovery(t);
  const away = await fakeAgent(t, discovery, { id: 'away' });
  await startMember(t, discovery);
  const page = await openAt(t, discovery, 'servers?open=away');
  away.socket.terminate();
  await page.shows('.notice', 'not connected');
  await page.field('Console command').fill('kick cheater');
  await page.press('Send');
  await page.shows('.panel form + .outcome.error', 'kick cheater');
  await page.field('Console command').press('ArrowUp');
  assert.deepEqual(
    [
      await page.field('Console command').inputValue(),
      await page.locator('.typed').count(),
      await page.locator('.outcome.error').count(),
    ],
    ['kick cheater', 0, 1],
  );

  await page.press('gs-1');
  await page.shows('.panel', 'ready');
  assert.deepEqual(
    [await page.field('Console command').inputValue(), await page.locator('.outcome.error').count()],
    ['', 0],
  );
  await page.press('away');
  await page.shows('.outcome.error', /./);
  await fakeAgent(t, discovery, { id: 'away' });
  await page.lacks('.outcome.error', /./);
  assert.equal(await page.field('Console command').inputValue(), 'kick cheater');
});

test("the page's address and token", async (t) => {
  const other = {
    publicId: 'other',
    tokens: [
      { sha256: sha256('a reader (of, other)'), scopes: ['read'] },
      { sha256: sha256('backend'), scopes: ['allocate'] },
    ],
  };
  const config = devConfig();
  config.apps.push(other);
  const discovery = await startDiscovery(t, { config });
  await times(2, (index) => startMember(t, discovery, { id: `gs-${index}` }));
  const page = await openAt(t, discovery, 'servers');

  await t.test('a reload and the back button keep the place, the search and a draft', async () => {
    await page.field('Find a server').fill('gs-1');
    await page.press('gs-1');
    await page.field('Console command').fill('a secret');
    await page.reload();
    await page.shows('.panel h2', 'gs-1');
    await page.press('Nodes');
    await page.goBack();
    await page.shows('.panel h2', 'gs-1');
    assert.deepEqual(
      [
        await page.field('Find a server').inputValue(),
        await idsOn(page),
        await page.field('Console command').inputValue(),
      ],
      ['gs-1', ['gs-1'], 'a secret'],
    );
  });

  const signIn = async (token) => [await page.field('A token').fill(token), await page.press('Sign in')];

  await t.test('a token in the address is taken, and removed from it', async () => {
    discovery.at.write('config.json', {
      apps: [
        {
          publicId: 'dev',
          tokens: [
            { sha256: sha256('new (one)'), scopes: ['manage'] },
            { sha256: sha256(TOKEN), scopes: ['agent'] },
          ],
        },
        other,
      ],
    });
    await page.evaluate(() => (location.hash = 'token=new%20(one)'));
    await until(async () => (await discovery.call('GET', '/api/fleets', undefined, 'new (one)')).status === 200);
    await page.evaluate(() => (location.hash = 'token=new%20(one)'));
    await page.shows('figcaption', /CPU\s*\d+ %/);
    assert.match(page.url(), /#servers\?search=gs-1&open=gs-1$/);
  });

  await t.test('a token that is revoked leads to the sign-in', async () => {
    discovery.at.write('config.json', config);
    await page.shows('.sign-in', 'no longer knows your token');
  });

  await t.test('a token that will not do is refused with the reason', async () => {
    for (const [token, why] of [
      ['wrong', 'does not know'],
      ['backend', 'neither the read nor'],
    ]) {
      await signIn(token).then(() => page.shows('.sign-in', why));
    }
  });

  await t.test('signing in again returns to the place', async () => {
    await signIn(TOKEN);
    await page.shows('.panel h2', 'gs-1');
  });

  await t.test("another app's token keeps nothing of this app's", async () => {
    await page.evaluate(() => (location.hash = `token=${encodeURIComponent('a reader (of, other)')}`));
    await page.shows('h1', 'other');
    assert.doesNotMatch(page.url() + (await page.evaluate(() => JSON.stringify(sessionStorage))), /secret|gs-1|token=/);
  });

  await t.test('signing out leaves nothing, even in the history', async () => {
    await page.press('Sign out');
    await page.shows('.sign-in', 'A token');
    for (let step = 0; step < 3; ++step) await page.goBack();
    await page.shows('.sign-in', 'A token');
    assert.doesNotMatch(page.url() + (await page.innerText('body')) + (await page.title()), /token=|other|dev/);
    assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  });
});

test('a panel opens in view, the keyboard reaches the console, and updates cost no focus or click', async (t) => {
  const discovery = await startDiscovery(t);
  const agents = await times(60, (index) => fakeAgent(t, discovery, { id: `gs-${index + 1}` }));
  const setPlayers = (count) =>
    agents[44].report(statusWith({ counters: { players: { count, capacity: 16, free: 16 - count } } }));
  for (const [players, viewport] of [
    [3, WIDE],
    [5, NARROW],
  ]) {
    const page = await openAt(t, discovery, 'servers', { viewport });
    await page.control('gs-45').hover();
    await page.mouse.down();
    setPlayers(players);
    await page.shows('tr', `players ${players}/16`);
    await page.mouse.up();
    await page.control('Recycle').waitFor();
    for (const part of [page.locator('.panel h2'), page.control('Recycle')]) {
      const { x, y, width, height } = await part.boundingBox();
      assert.ok(x >= 0 && y >= 0 && x + width <= viewport.width && y + height <= viewport.height);
    }

    assert.equal(await focusOf(page), 'gs-45');
    for (let tabs = 0; (await focusOf(page)) !== 'Console command'; ++tabs) {
      assert.ok(tabs < 8);
      await page.keyboard.press('Tab');
    }
    setPlayers(players + 1);
    await page.shows('.panel', `players ${players + 1}/16`);
    assert.equal(await focusOf(page), 'Console command');
    await page.keyboard.press('Escape');
    await page.lacks('.panel', 'gs-45');
    assert.equal(await page.evaluate(() => document.activeElement.dataset.id), 'gs-45');
  }
});

test('the table of servers', async (t) => {
  const discovery = await startDiscovery(t);
  const markup = '<img src=x onerror="throw 1">';
  for (const id of ['gs-10', 'gs-2', 'gs-41']) {
    await fakeAgent(t, discovery, { id, server: { name: id === 'gs-2' ? '\x1b[31mZürich\x1b[0m ^1Den §aone' : id } });
  }
  const old = await fakeAgent(t, discovery, { id: 'gs-1' });
  old.send({
    type: 'server_exited',
    reason: 'crashed',
    exit_code: 3,
    signal: null,
    detail: null,
    at: Date.UTC(2025, 2, 4, 12),
  });
  await startMember(t, discovery, {
    id: '<b>/?#&',
    game: ['sh', '-c', 'echo "$0"; exec sleep 1000', markup],
    args: ['--name', markup, '--location', markup],
  });
  const page = await openAt(t, discovery, 'servers');

  await t.test('dates an old crash', async () => {
    await page.shows('tr', /gs-1.*crashed \(3\), Mar 4, 2025/);
  });

  await t.test('shows a name without its colour codes', async () => {
    await page.shows('td', /^gs-2\s*Zürich Den one$/);
  });

  await t.test('is in natural order', async () => {
    assert.deepEqual(await idsOn(page), ['<b>/?#&', 'gs-1', 'gs-2', 'gs-10', 'gs-41']);
  });

  await t.test('has a search that forgives spaces and case', async () => {
    for (const [search, id] of [
      ['gs-41 ', 'gs-41'],
      ['ZÜRICH', 'gs-2'],
      ['/?#&', '<b>/?#&'],
    ]) {
      await page.field('Find a server').fill(search);
      await until(async () => `${await idsOn(page)}` === id);
    }
  });

  await t.test('shows markup as plain text', async () => {
    await page.press('<b>/?#&');
    await page.shows('.log', markup);
    assert.equal(await page.locator('img').count(), 0);
  });
});

test('with 10,000 servers', async (t) => {
  const discovery = await startDiscovery(t);
  for (let made = 0; made < 10_000; made += 250) {
    const batch = await times(250, (index) => fakeAgent(t, discovery, { id: `gs-${made + index}` }));
    for (const agent of batch) agent.socket.terminate();
  }
  const page = await openAt(t, discovery, 'overview');
  const answers = [];
  page.on('response', (response) => answers.push(response));

  await t.test('it reads a page at a time', async () => {
    await page.shows('.attention', /\d+ servers have lost touch/);
    await page.press('Servers');
    await page.shows('.range', '1–50 of 10,000');
    await page.press('Next page');
    await until(async () => (await idsOn(page))[0] === 'gs-50');
    await page.field('Find a server').fill('gs-9999');
    await page.shows('.range', '1–1 of 1');
    for (const answer of answers) assert.ok(Number(answer.headers()['content-length']) < 40_000, answer.url());
    assert.match(answers.at(-1).headers()['server-timing'], /^work;dur=\d+$/);
  });

  await t.test('it rests a hundred times as long as Discovery worked', async () => {
    const asked = [];
    await page.route(/fleet-state/, async (route) => {
      const response = await route.fetch();
      asked.push(Date.now());
      await route.fulfill({ response, headers: { 'Server-Timing': 'work;dur=30' } });
    });
    await until(() => asked.length >= 2);
    assert.ok(asked[1] - asked[0] >= 3000);
  });
});
