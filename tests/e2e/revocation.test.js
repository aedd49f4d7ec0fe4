// Taking a token out of Discovery's config.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { APP, devConfig, sha256, startDiscovery } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { until } from '../support/processes.js';

function configWithNodeToken(token) {
  const config = devConfig();
  config.apps[0].tokens.push({ sha256: sha256(token), scopes: ['node'] });
  return config;
}

describe('revoking a token', { concurrency: 3 }, () => {
  test("a node's servers get no match until the node is back with a good token, and are then the same", async (t) => {
    const discovery = await startDiscovery(t, { config: configWithNodeToken('leaked') });
    const tokenFile = discovery.at.write('node-token', 'leaked');
    await startNode(t, discovery, { args: ['--token-file', tokenFile], env: { FLEET_TOKEN: '' } });
    const { put, has } = operate(t, discovery);
    await put();
    const [{ serverId }] = await has('1 ready');

    discovery.at.write('config.json', configWithNodeToken('new'));
    await has('1 disconnected');
    assert.equal((await discovery.tryAllocate()).status, 409);

    discovery.at.write('node-token', 'new');
    assert.equal((await until(() => discovery.allocate())).serverId, serverId);
  });

  test('so do those of a node that has been renamed since they dialled', async (t) => {
    const discovery = await startDiscovery(t, { config: configWithNodeToken('leaked') });
    const node = await startNode(t, discovery, { env: { FLEET_TOKEN: 'leaked' } });
    const { put, has } = operate(t, discovery);
    await put();
    await has('1 ready');
    await node.process.stop();
    await startNode(t, discovery, { id: 'renamed', stateDir: node.stateDir, env: { FLEET_TOKEN: 'leaked' } });
    await until(async () => (await discovery.ok('GET', `${APP}/nodes`)).nodes.length === 1);

    discovery.at.write('config.json', configWithNodeToken('new'));
    await has('1 disconnected');
  });

  test('an edit that spoils the file, and so revokes nothing, shows until it is mended', async (t) => {
    const discovery = await startDiscovery(t, { config: devConfig() });
    const isStale = async () => (await discovery.ok('GET', '/health')).registry.syncStale;
    discovery.at.write('config.json', '{"apps": [,]}');
    await until(isStale);
    assert.deepEqual(
      (await discovery.ok('GET', `${APP}/overview`)).attention.map(({ kind }) => kind),
      ['config'],
    );

    discovery.at.write('config.json', devConfig());
    await until(async () => !(await isStale()));
  });
});
