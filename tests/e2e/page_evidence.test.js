// The fleet page on the morning after, and its views of pods and rented machines.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { inspect, openAt } from '../support/browser.js';
import { playedCloud, startRenting } from '../support/cloud.js';
import { podFile } from '../support/cluster.js';
import { startWithFakeApi } from '../support/fake_api.js';
import { devConfig, startDiscovery, startRedis, times } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { folder, until } from '../support/processes.js';
import { replayDeployment, replayTarget } from '../support/replays.js';
import { play, settled, troubledDeployment } from '../support/troubled.js';

const COUNTED_SECONDS = 12; // A shorter match is left out of its revision's usage.

test('at one instance on Redis, of what happened at another', async (t) => {
  const config = devConfig();
  config.apps[0].tokens[0].name = 'ann';
  const [redis, files] = [await startRedis(t), folder(t)];
  const [here, discovery] = await times(2, () => startDiscovery(t, { redis, config, args: ['--files', files()] }));
  await startNode(t, discovery, { id: 'ams-1' });
  const fleet = operate(t, discovery);
  const file = troubledDeployment(t, {
    resources: { cpu: 0.25, memoryMb: 128 },
    scale: { ready: 'auto' },
    rollout: { trialSeconds: 0 },
  });
  await fleet.put({ ...file, env: { KEY: 'an old secret' } });
  const match = await play(discovery, {
    seconds: COUNTED_SECONDS,
    trouble: 'spin',
    lines: 3,
    players: ['bo'],
    crash: true,
  });
  assert.ok(match.trouble, JSON.stringify(match));
  await settled(discovery, match, 'log');
  await fleet.put({ ...file, version: '2', env: { KEY: 'a new secret' } });
  await fleet.reaches('complete');
  const page = await openAt(t, here, 'matches');

  await t.test('a match is found by who played, and has its verdict, its usage and its plots', async () => {
    await page.field('Search by').selectOption('played');
    await page.field('Trouble').selectOption('any');
    await page.retype('Find a match', 'bo');
    await page.locator('.opener').click();
    const { verdict } = await settled(discovery, match, 'log');
    await page.shows('dd .warn', verdict);
    for (const text of [/bo\s+from \d/, /% of a core, up to \d+ MB/, 'on ams-1']) await page.shows('dd', text);
    await page.shows('figcaption', /CPU\s*All up to \d+ %\s*Busiest thread up to \d+ %/);
    await inspect(page, 'evidence');
  });

  await t.test('its log is downloaded', async () => {
    const download = page.waitForEvent('download');
    await page.press('Download');
    assert.equal((await download).suggestedFilename(), `${match.allocationId}.log`);
    assert.match(fs.readFileSync(await (await download).path(), 'utf8'), /bo joined[^]*the last words/);
  });

  await t.test('a deployment says why its buffer is that size, and what each revision changed', async () => {
    await page.goto(`${here.url}/#deployments?open=arena`);
    await page.shows('.panel', /It keeps \d+ ready: \w/);
    await page.shows('.panel tr', /ann.*deploy.*env.KEY \(hidden\).*revision 1 → 2.*version 1 → 2/s);
    assert.doesNotMatch(await page.innerText('main'), /(old|new) secret/);
  });

  await t.test("its revisions' usage stands side by side", async () => {
    await play(discovery, { seconds: COUNTED_SECONDS, players: ['bo'] });
    const usage = page.locator('td[data-label=Usage]', {
      hasText: /[\d.]+ % of a core a player.*\d+ MB.*in 1 match/s,
    });
    await until(async () => (await usage.count()) === 2);
  });

  await t.test('its file is shown when it is asked for', async () => {
    await page.getByText('Its file, with').click();
    assert.equal(JSON.parse(await page.innerText('details pre')).env.KEY, 'a new secret');
    await inspect(page, 'revisions');
  });

  await t.test('a node has its resources', async () => {
    await page.press('Nodes');
    await until(async () => {
      const count = (await fleet.servers()).length;
      const room = new RegExp(`${count * 0.25} of [\\d.]+ cores\\s*${count * 128} of [\\d,]+ MB`);
      assert.match(await page.innerText('td[data-label=Room]'), room);
      return count;
    });
  });

  await t.test('a node that has gone is forgotten', async () => {
    await (await startNode(t, discovery, { id: 'ams-2', args: ['--location', 'nowhere'] })).process.stop('SIGKILL');
    await page.goto(`${here.url}/#nodes?open=ams-2`);
    await page.press('Forget');
    await page.confirm();
    await page.shows('.panel', 'has forgotten it');
  });

  await t.test('changes have their authors, a page at a time', async () => {
    for (let players = 1; players <= 50; ++players) await discovery.configure({ capacities: { players } });
    await page.press('Changes');
    await page.shows('tbody tr:first-child', /ann.*set.*capacities.players 49 → 50/s);
    await inspect(page, 'changes');
    await page.press('Older');
    await until(async () => (await page.locator('tbody tr').count()) === 3);
  });
});

test('a deployment in Kubernetes is shown and scaled', async (t) => {
  const { api, discovery, put } = await startWithFakeApi(t);
  await put(podFile({ scale: { ready: 2 } }));
  const page = await openAt(t, discovery, 'deployments?open=arena');
  await page.shows('.panel', /starting, on kubernetes/);
  await page.retype('Ready', '3{Enter}');
  await page.shows('.outcome', 'Scaled');
  await until(() => api.pods.size === 3);
});

test('a rented machine', async (t) => {
  const cloud = await playedCloud(t);
  const discovery = await startRenting(t, [{ name: 'burst', command: cloud.command, location: 'eu' }]);
  const target = Object.assign(await replayTarget(t), { status: 503 });
  const game = replayDeployment(t, target);
  await operate(t, discovery).put({ ...game.file, scale: { ready: 0 } });
  const match = await until(() => discovery.allocate({ waitMs: 5000, filters: { meta: { location: 'eu' } } }));
  await game.hasRecorded(match);
  const page = await openAt(t, discovery, 'machines');

  await t.test("has its group's reason, its state and its hours", async () => {
    await page.shows('dd', /1 machine, of 0 to 2: 1 for servers that are in use/);
    await page.shows('tr', /burst-\S+running[\d.]+1, with 1 in use/);
    await inspect(page, 'machines');
  });

  await t.test('has a node, which names the files that wait', async () => {
    await page.locator('td a').click();
    await game.end(match);
    await page.shows('dl > div', `Files that waitOf ${match.serverId}`);
  });
});
