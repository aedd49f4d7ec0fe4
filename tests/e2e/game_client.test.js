// The guide's game client, as it is printed there, in a real browser and from another origin.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import http from 'node:http';
import { test } from 'node:test';
import { open } from '../support/browser.js';
import { startMember, times } from '../support/fleet.js';
import { publicConfig, startPublic } from '../support/players.js';
import { freePort, listen, program, ROOT, start, until } from '../support/processes.js';

test('a page with no backend gets a token, measures, queues, and is expected by the game', async (t) => {
  const discovery = await startPublic(t);
  const locations = [
    { id: 'here', pingUrl: `ws://127.0.0.1:${discovery.port}/v1/ping` },
    { id: 'down', pingUrl: `ws://127.0.0.1:${await freePort()}` },
  ];
  discovery.at.write('config.json', publicConfig({}, { locations }));
  discovery.process.signal('SIGHUP');
  await until(async () => (await discovery.ok('GET', '/v1/locations')).returned === 2);
  const server = await startMember(t, discovery, {
    game: [program('example-game')],
    port: await freePort(),
    args: ['--location', 'here'],
  });

  const client = fs
    .readFileSync(`${ROOT}/docs/players.md`, 'utf8')
    .match(/```js\n([^]*?)```/)[1]
    .replace(/'https:\/\/[^']*'/, `'${discovery.url}'`);
  const site = await listen(
    t,
    http.createServer((_, response) =>
      response.setHeader('Content-Type', 'text/html').end(`<body><script type="module">${client}</script>`),
    ),
  );
  const shown = await times(2, async () => {
    const page = await open(t, `http://localhost:${site}/`, { isSelfContained: false });
    await page.shows('body', 'Connect to');
    return (await page.innerText('body')).match(/Connect to (\S+):(\d+) as (\S+)/).slice(1);
  });
  for (const [ip, port, player] of shown) {
    start(t, program('example-player'), [ip, port, player]);
    await server.said(new RegExp(`${player} joins by the roster`));
  }
  assert.equal((await discovery.matches())[0].location, 'here');
});
