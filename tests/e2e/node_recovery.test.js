// What a node gets over by itself, and what its /healthz says meanwhile.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { startDiscovery, TOKEN } from '../support/fleet.js';
import { archive, ENDS_ON_SIGUSR1, makeNode, operate } from '../support/nodes.js';
import { folder, freePort, program, run, until } from '../support/processes.js';

async function watchedNode(t, url, { args = [], ...options } = {}) {
  const address = `127.0.0.1:${await freePort()}`;
  const node = makeNode(t, url, { args: ['--status-listen', address, ...args], ...options });
  node.answers = (pattern) =>
    until(async () => {
      const answer = await fetch(`http://${address}/healthz`);
      assert.match(`${answer.status} ${await answer.text()}`, pattern);
      return true;
    });
  node.start();
  return node;
}

describe('a node', { concurrency: 4 }, () => {
  test('whose token is refused is unhealthy, and joins once its token file has changed', async (t) => {
    const discovery = await startDiscovery(t);
    const at = folder(t, { token: 'one-that-was-revoked' });
    const node = await watchedNode(t, discovery.url, { args: ['--token-file', at('token')] });
    await node.answers(/^503 .*does not know this token/);
    at.write('token', TOKEN);
    await node.process.said(/connected to Discovery/);
    await node.answers(/^200/);
  });

  test('is healthy while Discovery cannot be reached', async (t) => {
    const node = await watchedNode(t, `http://127.0.0.1:${await freePort()}`);
    await node.process.said(/cannot reach Discovery/);
    await node.answers(/^200/);
  });

  test('whose state folder is emptied lets its match go on, and replaces its servers', async (t) => {
    const discovery = await startDiscovery(t);
    const node = await watchedNode(t, discovery.url);
    const { put, has, servers, endMatch } = operate(t, discovery);
    await put({ build: await archive(t, { map: 'sand' }), command: ENDS_ON_SIGUSR1 });
    await has('1 ready');
    const match = await discovery.allocate();
    const before = (await has('1 in_session', '1 ready')).map((one) => one.serverId);

    for (const name of fs.readdirSync(node.stateDir)) {
      fs.rmSync(`${node.stateDir}/${name}`, { recursive: true, force: true, maxRetries: 3 });
    }
    await until(async () => (await servers()).some((one) => one.state === 'ready' && !before.includes(one.serverId)));
    await node.answers(/^200/);
    assert.equal((await servers()).find((one) => one.serverId === match.serverId).counters.sessions.count, 1);

    await endMatch(match);
    await until(async () => (await servers()).every((one) => !before.includes(one.serverId)));
  });

  test('whose state folder cannot be made again is unhealthy until it can, and then locks it', async (t) => {
    const discovery = await startDiscovery(t);
    const node = await watchedNode(t, discovery.url);
    await node.process.said(/connected to Discovery/);
    node.process.signal('SIGSTOP');
    fs.renameSync(node.stateDir, `${node.stateDir}.old`);
    fs.writeFileSync(node.stateDir, 'a file in the way');
    node.process.signal('SIGCONT');
    await node.answers(/^503 cannot make/);

    fs.rmSync(node.stateDir);
    await node.process.said(/starts afresh[^]*connected to Discovery/);
    await node.answers(/^200/);
    const flags = ['--discovery', discovery.url, '--state-dir', node.stateDir, '--slots', 1];
    const second = await run(t, program('fleet-node'), flags, { env: { FLEET_TOKEN: TOKEN } });
    assert.match(second.err, /another fleet-node uses/);
  });
});
