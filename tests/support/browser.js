// Debian's Chromium. TEST_SCREENSHOTS=FOLDER keeps pictures of what it shows.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after } from 'node:test';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { TOKEN } from './fleet.js';
import { defer } from './processes.js';

export const WIDE = { width: 1360, height: 800 };
export const NARROW = { width: 390, height: 780 };

export const browser = await chromium.launch({
  executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
  args: ['--disable-quic'],
});
after(() => browser.close());

// A page in a profile of its own or, `beside` another, a tab that shares its connections.
export async function open(t, url, { beside, viewport = WIDE, isSelfContained = true, mayThrow = false } = {}) {
  const context = beside?.context() ?? (await browser.newContext({ viewport }));
  const page = await context.newPage();

  const problems = [];
  page.on('pageerror', (error) => mayThrow || problems.push(error.stack));
  page.on('console', (message) => /Content Security Policy/.test(message.text()) && problems.push(message.text()));
  if (isSelfContained) {
    page.on(
      'request',
      (request) => request.url().startsWith(new URL(url).origin) || problems.push(`fetched ${request.url()}`),
    );
  }
  defer(t, () => (beside ? page : context).close().then(() => assert.deepEqual(problems, [])));
  await page.goto(url);
  page.control = (name) =>
    page
      .getByRole('button', { name, exact: true })
      .or(page.getByRole('link', { name, exact: true }))
      .filter({ visible: true })
      .first();
  page.press = (name) => page.control(name).click();
  page.shows = (selector, text) => page.locator(selector).filter({ hasText: text, visible: true }).first().waitFor();
  page.lacks = (selector, text) =>
    page.locator(selector).filter({ hasText: text }).first().waitFor({ state: 'detached' });
  page.field = (label) => page.getByLabel(label).first();
  page.confirm = () => page.locator('dialog .danger').click();
  // Key by key, where the focus is. A name in braces is a key, such as {Enter}.
  page.types = async (keys) => {
    for (const [letter, name] of keys.matchAll(/\{([\w+]+)\}|./g)) await page.keyboard.press(name ?? letter);
  };
  page.retype = async (label, keys) => [await page.field(label).click(), await page.types(`{Control+a}${keys}`)];
  page.picture = (name) =>
    process.env.TEST_SCREENSHOTS && page.screenshot({ path: `${process.env.TEST_SCREENSHOTS}/${name}.png` });
  return page;
}

// Signed in, at a place such as servers?open=gs-1.
export async function openAt(t, discovery, place, options) {
  const page = await open(t, `${discovery.url}/#token=${TOKEN}`, options);
  await page.control('Sign out').waitFor();
  await page.goto(`${discovery.url}/#${place}`);
  return page;
}

// Wide and narrow, light and dark: it fits the screen, a thumb can hit its controls, and axe finds nothing serious.
export async function inspect(page, name) {
  await page.evaluate(axe.source);
  for (const [width, viewport] of Object.entries({ narrow: NARROW, wide: WIDE })) {
    for (const colorScheme of ['dark', 'light']) {
      await page.setViewportSize(viewport);
      await page.emulateMedia({ colorScheme });
      const { violations } = await page.evaluate(() => axe.run({ resultTypes: ['violations'] }));
      await page.picture(`${name}-${width}-${colorScheme}`);
      const where = `${name}, ${width} and ${colorScheme}`;
      assert.deepEqual(
        violations
          .filter(({ impact }) => ['serious', 'critical'].includes(impact))
          .map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
        [],
        where,
      );
      assert.ok(
        await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
        `${where} runs off the screen`,
      );
    }
    if (viewport !== NARROW) continue;
    const small = await page
      .locator('button, .button, input, select, nav a')
      .evaluateAll((all) =>
        all
          .filter((one) => one.offsetParent && Math.min(one.offsetWidth, one.offsetHeight) < 44)
          .map((one) => one.outerHTML),
      );
    assert.deepEqual(small, [], name);
  }
}
