// What a busy log costs the tab that follows it, beside the same tab with a silent log. Run it on a quiet machine:
//
//   node tests/quiet/page_log_cost.js

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { browser, openAt } from '../support/browser.js';
import { APP, startDiscovery, startMember } from '../support/fleet.js';
import { sleep } from '../support/processes.js';

const [ROUNDS, ROUND_MS] = [3, 5000];

// It fills the log, and then prints as many lines a second as it was last told.
const GAME = `
  let [rate, count] = [0, 0];
  const print = () => console.log(\`line \${++count} \`.padEnd(100, 'of a busy game '));
  while (count < 2000) print();
  process.stdin.on('data', (text) => (rate = Number(text)));
  setInterval(() => Array.from({ length: rate / 20 }, print), 50);`;

test('a log of 200 lines a second', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery, { game: [process.execPath, '-e', GAME] });
  const page = await openAt(t, discovery, 'servers?open=gs-1');
  await page.shows('.log', 'line 2000 ');
  const session = await browser.newBrowserCDPSession();
  const usedBy = async (types) =>
    (await session.send('SystemInfo.getProcessInfo')).processInfo
      .filter(({ type }) => types.test(type))
      .reduce((seconds, { cpuTime }) => seconds + cpuTime, 0);

  async function percentsAt(rate) {
    await discovery.ok('POST', `${APP}/servers/gs-1/console`, { command: `${rate}` });
    await sleep(1000);
    const read = () => Promise.all([/renderer/, /./].map(usedBy));
    const before = await read();
    await sleep(ROUND_MS);
    return (await read()).map((seconds, index) => (100_000 * (seconds - before[index])) / ROUND_MS);
  }

  const [silent, busy] = [[], []];
  for (let round = 0; round < ROUNDS; ++round) {
    silent.push(await percentsAt(0));
    busy.push(await percentsAt(200));
  }
  const lastShown = Number((await page.locator('.log time').last().locator('..').innerText()).match(/line (\d+)/)[1]);
  assert.ok(lastShown > 2000 + (ROUNDS * ROUND_MS * 200) / 1000, 'the page has kept up');
  for (const [index, name] of ['The tab', 'The whole browser'].entries()) {
    const [quiet, loud] = [silent, busy].map(
      (all) => all.map((one) => one[index]).sort((a, b) => a - b)[(ROUNDS - 1) / 2],
    );
    t.diagnostic(`${name}: ${loud.toFixed(1)}% of a core, and ${quiet.toFixed(1)}% with a silent log`);
  }
});
