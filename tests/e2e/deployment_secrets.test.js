// A token that may only read sees nothing of a deployment's URL, arguments, variables or secrets.

import assert from 'node:assert/strict';
import http from 'node:http';
import { describe, test } from 'node:test';
import { APP, devConfig, sha256, startDiscovery } from '../support/fleet.js';
import { DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { folder, listen, until } from '../support/processes.js';

const PRIVATE = { command: ['sleep', '1000'], env: { KEY: 'hidden-variable' }, secrets: ['PASSWORD'] };

async function startWithNode(t) {
  const config = devConfig();
  config.apps[0].tokens.push({ sha256: sha256('reader'), scopes: ['read'] });
  const discovery = await startDiscovery(t, { config });
  await startNode(t, discovery, { args: ['--secrets-dir', folder(t, { PASSWORD: 'hidden-secret' })()] });
  const fleet = operate(t, discovery);

  async function allThatIsRead() {
    const servers = (await fleet.servers()).map(({ serverId }) => `servers/${serverId}`);
    const paths = [
      'deployments',
      'overview',
      'fleet-state',
      'nodes',
      'nodes/n1',
      'nodes/n1/logs',
      'launches',
      'events?follow=false&after=oldest',
      ...servers.flatMap((path) => [path, `${path}/logs?source=agent`]),
    ];
    const answers = await Promise.all(
      [DEPLOYMENT, '/metrics', ...paths.map((path) => `${APP}/${path}`)].map((path) =>
        discovery.call('GET', path, undefined, 'reader'),
      ),
    );
    return answers.map(({ text }) => text).join('\n');
  }
  return { allThatIsRead, ...fleet };
}

const download = (status) => async (t) => {
  const port = await listen(
    t,
    http.createServer((request, response) => response.writeHead(status).end('other')),
  );
  const url = `http://hidden-user:hidden-word@localhost:${port}/hidden-path?hidden-query`;
  return { build: { url, sha256: sha256('') } };
};

describe('a reader', { concurrency: 6 }, () => {
  for (const [what, cause, make] of [
    ['a download that is refused', /the server answered 403/, download(403)],
    ['a download with another hash', /has the hash/, download(200)],
    ['a missing archive', /cannot download/, () => ({ build: { url: 'file:///hidden-path', sha256: sha256('') } })],
    ['a missing folder', /not on this node/, () => ({ build: { path: '/hidden-path' } })],
    ['a missing program', /cannot start/, () => ({ command: ['./missing', 'hidden-argument'] })],
  ]) {
    test(`sees the cause of ${what}, and nothing private`, async (t) => {
      const { put, reaches, allThatIsRead } = await startWithNode(t);
      await put({ ...PRIVATE, ...(await make(t)) });
      assert.match((await reaches('failed')).failure, cause);
      assert.doesNotMatch(await allThatIsRead(), /hidden-|localhost/);
    });
  }

  test('sees nothing private of a server that runs', async (t) => {
    const { put, has, allThatIsRead } = await startWithNode(t);
    await put({ ...PRIVATE, command: ['sh', '-c', 'exec sleep 1000', 'hidden-argument'] });
    await has('1 ready');
    const text = await until(async () => allThatIsRead().then((all) => /started sh as pid/.test(all) && all));
    assert.doesNotMatch(text, /hidden-/);
  });
});
