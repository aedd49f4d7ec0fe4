// A node that cannot get a build holds up no server, and costs no release its trial.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import http from 'node:http';
import { describe, test } from 'node:test';
import { APP, startDiscovery } from '../support/fleet.js';
import { archive, deploymentFile, operate, startNode } from '../support/nodes.js';
import { listen, until } from '../support/processes.js';

// A build on a server, and a proxy through which a node gets it at 4 KB/s, or gets 403.
async function serveBuild(t) {
  const packed = await archive(t, { noise: randomBytes(2 << 20) });
  const bytes = fs.readFileSync(new URL(packed.url));
  const serve = async (answer) =>
    `http://127.0.0.1:${await listen(
      t,
      http.createServer((_, response) => answer(response)),
    )}`;

  const proxy = { isSlow: true };
  const trickle = (response) => {
    let sent = 0;
    response.writeHead(200, { 'Content-Length': bytes.length });
    const timer = setInterval(() => response.write(bytes.subarray(sent, (sent += proxy.isSlow ? 1000 : 1 << 20))), 250);
    response.on('close', () => clearInterval(timer));
  };
  const through = (url) => ({ env: { http_proxy: url, no_proxy: '', NO_PROXY: '' } });
  return Object.assign(proxy, {
    build: { url: await serve((response) => response.end(bytes)), sha256: packed.sha256 },
    slow: through(await serve(trickle)),
    refusing: through(await serve((response) => response.writeHead(403).end())),
  });
}

// The good revision 1 has one server, on a node that is then the first choice for every other.
async function startOn(t, options) {
  const discovery = await startDiscovery(t);
  const node = await startNode(t, discovery, options);
  const fleet = operate(t, discovery);
  await fleet.put();
  await fleet.reaches('complete');
  return { discovery, node, ...fleet };
}

describe('a node that cannot get a build', { concurrency: 6 }, () => {
  test('a trial that waits for its crawling download moves to another node', async (t) => {
    const { build, slow } = await serveBuild(t);
    const { discovery, deploy, has } = await startOn(t, slow);
    const healthy = await startNode(t, discovery, { id: 'n2' });
    const deployed = await deploy({ version: '2', build, rollout: { readyTimeoutSeconds: 12 } }, '--wait');
    assert.equal(deployed.status, 0, deployed.err);
    await has('2 ready');
    assert.equal(healthy.agents().length, 1);
  });

  test('with no other node, the download takes its time', async (t) => {
    const proxy = await serveBuild(t);
    const { discovery, deploy, status, has } = await startOn(t, proxy.slow);
    const deployed = await deploy({ version: '2', build: proxy.build, rollout: { readyTimeoutSeconds: 5 } }, '--wait');

    await t.test('the operator is told', async () => {
      assert.match(deployed.err, /revision 2 \(2\) is stalled: n1 is downloading, 0 of 2 MB, slowly/);
      assert.match(JSON.stringify(await discovery.ok('GET', `${APP}/overview`)), /n1 downloads a build at under 1 MB/);
      assert.match(await discovery.ok('GET', '/metrics'), /waiting_servers{.*for="slow_download"} 1/);
    });

    await t.test('the release is not rolled back, and goes on when the build is there', async () => {
      assert.equal((await status()).state, 'trial');
      proxy.isSlow = false;
      await has('2 ready');
    });
  });

  test('a download that fails on the only node with room is tried on a full one', async (t) => {
    const { build, refusing } = await serveBuild(t);
    const { discovery, deploy } = await startOn(t, { slots: 1 });
    await startNode(t, discovery, { id: 'n2', ...refusing });
    const deployed = await deploy({ version: '2', build }, '--wait');
    assert.equal(deployed.status, 0, deployed.err);
  });

  test('a download that fails on every node is the fault of its release', async (t) => {
    const { build, refusing } = await serveBuild(t);
    const { discovery, deploy } = await startOn(t, refusing);
    await startNode(t, discovery, { id: 'n2', ...refusing });
    assert.match((await deploy({ version: '2', build }, '--wait')).err, /was rolled back: .*answered 403/);
  });

  test('so is one that fails on the only node that other deployments have not filled', async (t) => {
    const { build, refusing } = await serveBuild(t);
    const { discovery, deploy } = await startOn(t, refusing);
    const other = await startNode(t, discovery, { id: 'n2', slots: 1, args: ['--location', 'far'] });
    await discovery.ok('PUT', `${APP}/deployments/other`, deploymentFile({ name: 'other', locations: { far: {} } }));
    await until(() => other.agents().length === 1);
    assert.match((await deploy({ version: '2', build }, '--wait')).err, /was rolled back: .*answered 403/);
  });

  test('a trial waits for a node that is away', async (t) => {
    const { node, deploy, has } = await startOn(t);
    await node.process.stop();
    const deployed = await deploy({ version: '2', rollout: { readyTimeoutSeconds: 5 } }, '--wait');
    assert.match(deployed.err, /is stalled: no node is connected/);
    node.start();
    await has('2 ready');
  });
});
