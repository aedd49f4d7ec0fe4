// Debian's Chromium. TEST_SCREENSHOTS=FOLDER keeps pictures of what it shows.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { defer } from './processes.js';

export async function open(t, url, { isSelfContained = true } = {}) {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-quic'] });
  const page = await browser.newPage({ viewport: { width: 1360, height: 760 } });
  const problems = [];
  page.on('pageerror', (error) => problems.push(error.message));
  if (isSelfContained) page.on('request', (request) => request.url().startsWith(new URL(url).origin) || problems.push(`fetched ${request.url()}`));
  page.on('dialog', (dialog) => dialog.accept());
  defer(t, () => browser.close().then(() => assert.deepEqual(problems, [])));
  await page.goto(url);
  page.press = (name) => page.getByRole('button', { name, exact: true }).filter({ visible: true }).first().click();
  page.shows = (selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor();
  page.picture = (name) => process.env.TEST_SCREENSHOTS && page.screenshot({ path: `${process.env.TEST_SCREENSHOTS}/${name}.png` });
  return page;
}
