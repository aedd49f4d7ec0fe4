// When a game whose config names no health check is ready.

import assert from 'node:assert/strict';
import dgram from 'node:dgram';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { APP, IDLE_GAME, spawnAgent, startAgent, startDiscovery } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { bindingGame, letBind, withoutFamily } from '../support/ports.js';
import { defer, folder, freePort, until } from '../support/processes.js';

const AWAITS_PORT = /^waiting for the game to bind its port.*Ready\(\).*health\.check to "process"/;

async function startServer(t, options) {
  const [discovery, port] = [await startDiscovery(t), await freePort()];
  const agent = await startAgent(t, { discovery, args: ['--port', `7777:${port}`], ...options(port) });
  return { discovery, port, agent };
}

const says = (discovery, pattern, id = 'gs-1') =>
  until(async () => {
    const server = await discovery.server(id);
    assert.match(`${server?.detail}`, pattern);
    return server;
  });

describe('a game with a --port', { concurrency: 3 }, () => {
  for (const [how, options, prefix] of [
    ['over UDP', {}],
    ['over TCP', { tcp: true }],
    ['on a kernel without sock_diag', {}, withoutFamily('AF_NETLINK')],
  ]) {
    test(`takes no match until it has bound the port ${how}`, async (t) => {
      const { discovery, agent } = await startServer(t, (port) => ({
        game: bindingGame(port, ['127.0.0.1'], options),
        prefix,
      }));
      assert.equal((await says(discovery, AWAITS_PORT)).reason, 'booting');
      assert.notEqual((await discovery.tryAllocate()).status, 200);
      await letBind(agent);
      await discovery.sees('gs-1', 'ready');
    });
  }

  test('must bind it again after a restart', async (t) => {
    const { discovery, agent } = await startServer(t, (port) => ({ game: bindingGame(port) }));
    await letBind(agent);
    await discovery.sees('gs-1', 'ready');
    await discovery.ok('POST', `${APP}/servers/gs-1/recycle`);
    await agent.started(2);
    await says(discovery, AWAITS_PORT);
  });

  test('is ready once it calls Ready(), though it binds nothing', async (t) => {
    const { discovery, agent } = await startServer(t, () => ({ game: IDLE_GAME }));
    await says(discovery, AWAITS_PORT);
    await agent.ok('POST', '/ready');
    await discovery.sees('gs-1', 'ready');
  });

  test('that has written to the SDK must call Ready(), though it has bound the port', async (t) => {
    const { discovery, agent } = await startServer(t, (port) => ({ game: bindingGame(port) }));
    await agent.ok('POST', '/health');
    await letBind(agent);
    await says(discovery, /^waiting for the game to call Ready\(\)$/);
    assert.notEqual((await discovery.tryAllocate()).status, 200);
  });

  test('is ready as soon as it runs under the process check', async (t) => {
    const { discovery } = await startServer(t, () => ({ game: IDLE_GAME, config: { health: { check: 'process' } } }));
    await discovery.sees('gs-1', 'ready');
  });

  test('is not ready because a neighbour has bound the port', async (t) => {
    const { discovery, port, agent } = await startServer(t, (first) => ({ game: bindingGame(first) }));
    await letBind(agent);
    await startAgent(t, { discovery, id: 'gs-2', game: IDLE_GAME, args: ['--port', port] });
    assert.equal((await says(discovery, /belongs to another process/, 'gs-2')).reason, 'booting');
  });

  test('that the agent does not wrap is ready once anything has bound the port', async (t) => {
    const { discovery, port } = await startServer(t, () => ({}));
    await says(discovery, AWAITS_PORT);
    const socket = dgram.createSocket('udp4').bind(port, '127.0.0.1');
    defer(t, () => socket.close());
    await once(socket, 'listening');
    await discovery.sees('gs-1', 'ready');
  });

  test('is recycled for never binding it if the config has a start timeout', async (t) => {
    const config = { health: { startTimeoutSeconds: 1 } };
    const { discovery } = await startServer(t, () => ({ game: IDLE_GAME, config }));
    const exit = await until(async () => (await discovery.ok('GET', `${APP}/servers/gs-1`)).exits[0]);
    assert.equal(exit.reason, 'start_timeout');
  });

  test('of a deployment waits for the port that its node chose', async (t) => {
    const [discovery, at] = [await startDiscovery(t), folder(t)];
    await startNode(t, discovery);
    const bind = 'require("dgram").createSocket("udp4").bind(Number(process.argv[1]), "127.0.0.1")';
    const script = `until [ -e ${at('loaded')} ]; do sleep 0.05; done; exec "$0" -e '${bind}' {port}`;
    await discovery.ok('PUT', `${APP}/deployments/arena`, {
      name: 'arena',
      version: '1',
      command: ['sh', '-c', script, process.execPath],
      scale: { ready: 1, max: 1 },
    });
    const { has } = operate(t, discovery);
    await says(discovery, AWAITS_PORT, (await has('1 booting'))[0].serverId);
    at.write('loaded', '');
    await has('1 ready');
  });

  test('keeps this rule under the config that --check-config prints', async (t) => {
    const checker = spawnAgent(t, { args: ['--port', 7777, '--check-config'] });
    assert.equal(await checker.exit, 0, checker.err);
    const config = JSON.parse(checker.out);
    assert.equal(config.health.startTimeoutSeconds, undefined);
    await says((await startServer(t, () => ({ game: IDLE_GAME, config }))).discovery, AWAITS_PORT);
  });
});
