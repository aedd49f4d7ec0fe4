// A firewall may refuse a request that does not say what sent it.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import http from 'node:http';
import { test } from 'node:test';
import { devConfig, IDLE_GAME, spawnAgent, startAgent, startDiscovery } from '../support/fleet.js';
import { makeNode } from '../support/nodes.js';
import { folder, listen, program, run, until } from '../support/processes.js';

// A server that refuses all, and a check of the first request that it gets.
async function startListener(t) {
  const requests = [];
  const server = http.createServer((request, response) => {
    requests.push(request);
    response.writeHead(503).end();
  });
  const hearsFrom = async (name) => {
    const version = (await run(t, program(name), ['--version'])).out.trim().split(' ')[1];
    assert.equal((await until(() => requests[0])).headers['user-agent'], `${name}/${version}`);
  };
  return { url: `http://127.0.0.1:${await listen(t, server)}`, hearsFrom };
}

test("an agent's dial names it", async (t) => {
  const listener = await startListener(t);
  spawnAgent(t, { discovery: listener });
  await listener.hearsFrom('fleet-agent');
});

test("a node's dial names it", async (t) => {
  const listener = await startListener(t);
  makeNode(t, listener.url).start();
  await listener.hearsFrom('fleet-node');
});

test('an upload names the agent', async (t) => {
  const [listener, at] = [await startListener(t), folder(t, { 'root/a.dem': 'a' })];
  const artifacts = { paths: ['*.dem'], url: listener.url, spoolDir: at('spool') };
  const agent = spawnAgent(t, { game: IDLE_GAME, config: { game: { root: at('root') }, artifacts } });
  await listener.hearsFrom('fleet-agent');
  await agent.stop('SIGKILL');
});

test('a webhook names Discovery', async (t) => {
  const listener = await startListener(t);
  const config = devConfig({ webhooks: [{ name: 'all', url: listener.url, secretEnv: 'SECRET' }] });
  const discovery = await startDiscovery(t, { config, env: { SECRET: `whsec_${randomBytes(32).toString('base64')}` } });
  await startAgent(t, { discovery });
  await listener.hearsFrom('fleet-discovery');
});
