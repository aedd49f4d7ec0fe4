// Where players are sent when no --address is given, and where Discovery listens.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { clientOf, startAgent, startDiscovery, TOKEN } from '../support/fleet.js';
import { fakeAgent, statusWith } from '../support/peers.js';
import { bindingGame, letBind, withoutFamily } from '../support/ports.js';
import { folder, freePort, moveIntoOwnNetwork, program, start, until } from '../support/processes.js';

moveIntoOwnNetwork();

async function listenEverywhere(t, prefix = []) {
  const port = await freePort();
  const discovery = Object.assign(clientOf(t, `http://127.0.0.1:${port}`), { port });
  const [command, ...rest] = [...prefix, program('fleet-discovery')];
  const args = [...rest, '--listen', `[::]:${port}`, '--store', discovery.at('store.db')];
  discovery.process = start(t, command, args, { env: { FLEET_TOKEN: TOKEN } });
  await discovery.process.said(/listening on|cannot listen/);
  assert.doesNotMatch(discovery.process.err, /cannot listen/);
  return discovery;
}

// An agent that dials Discovery at `host`, around a game that has bound its port. "both.test" has both families, of
// which the system prefers IPv6.
async function startServer(t, host, addresses, { prefix = [], args = [], ...binding } = {}) {
  const [discovery, port] = [await listenEverywhere(t), await freePort()];
  const hosts = folder(t).write('hosts', '::1 both.test\n127.0.0.1 both.test\n');
  const agent = await startAgent(t, {
    discovery: { url: `http://${host}:${discovery.port}` },
    prefix: ['unshare', '--mount', 'sh', '-c', 'mount --bind "$0" /etc/hosts && exec "$@"', hosts, ...prefix],
    game: bindingGame(port, addresses, binding),
    config: { integration: { requireReady: binding.ready ?? false } },
    args: ['--port', port, ...args],
  });
  await agent.said(/connected to Discovery/);
  const firstAddress = (await discovery.server('gs-1')).ip;
  const waiting = discovery.tryAllocate({ waitMs: 10_000 });
  waiting.catch(() => {});
  await letBind(agent);
  return { discovery, agent, firstAddress, allocated: async () => (await waiting).body.ip };
}

for (const [game, options] of [
  ['has no SDK', {}],
  ['calls Ready()', { ready: true }],
]) {
  test(`players get the IPv4 address of a game that binds 0.0.0.0 and ${game}`, async (t) => {
    const { agent, firstAddress, allocated } = await startServer(t, 'both.test', ['0.0.0.0'], options);
    assert.deepEqual([firstAddress, await allocated()], ['::1', '127.0.0.1']);
    assert.equal((await agent.view()).status.address, '127.0.0.1');
  });
}

for (const [game, addresses, options] of [
  ['one socket for both families', ['::'], {}],
  ['a socket for each family', ['0.0.0.0', '::'], { ipv6Only: true }],
]) {
  test(`a game with ${game} keeps the address that it has`, async (t) => {
    assert.equal(await (await startServer(t, 'both.test', addresses, options)).allocated(), '::1');
  });
}

for (const [host, address, options, family] of [
  ['[::1]', '0.0.0.0', {}, 'IPv4'],
  ['[::1]', '0.0.0.0', { tcp: true }, 'IPv4'],
  ['[::1]', '::ffff:127.0.0.1', { prefix: withoutFamily('AF_NETLINK') }, 'IPv4'],
  ['127.0.0.1', '::', { ipv6Only: true }, 'IPv6'],
  ['127.0.0.1', '::1', { prefix: withoutFamily('AF_NETLINK') }, 'IPv6'],
]) {
  const how = `${options.tcp ? 'TCP' : 'UDP'} ${address}${options.prefix ? ', without sock_diag,' : ''}`;
  test(`a game on ${how} is out of rotation if Discovery is only at ${host}`, async (t) => {
    const { discovery, agent } = await startServer(t, host, [address], options);
    const { detail } = await discovery.sees('gs-1', 'draining/unhealthy', 10_000);
    assert.match(detail, new RegExp(`listens only on ${family}, but players would be sent to .*--address`));
    assert.deepEqual(await agent.sessions(), []);
  });
}

test('an address that the operator gave is not judged', async (t) => {
  const { allocated } = await startServer(t, '[::1]', ['0.0.0.0'], { args: ['--address', '2001:db8::7'] });
  assert.equal(await allocated(), '2001:db8::7');
});

const PROXIED = { 'X-Forwarded-For': '203.0.113.7' };

test('a server behind a proxy that is not trusted is out of rotation, whatever it reports', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await fakeAgent(t, discovery, { headers: PROXIED });
  assert.match((await discovery.sees('gs-1', 'draining/unhealthy', 5000)).detail, /--trusted-proxy.*--address/);
  agent.report(statusWith({ meta: { later: 'yes' } }));
  await until(async () => (await discovery.server('gs-1')).meta.later);
  assert.equal((await discovery.server('gs-1')).state, 'draining');
  assert.notEqual((await discovery.tryAllocate()).status, 200);
});

test('a server behind such a proxy is in rotation if it names its address', async (t) => {
  const discovery = await startDiscovery(t);
  await fakeAgent(t, discovery, { headers: PROXIED, server: { address: '203.0.113.7' } });
  assert.equal((await discovery.sees('gs-1', 'ready')).ip, '203.0.113.7');
});

test('[::] takes IPv4 too where sockets are for IPv6 alone by default', async (t) => {
  const script = 'ip link set lo up && echo 1 >/proc/sys/net/ipv6/bindv6only && exec "$@"';
  const {
    port,
    process: { pid },
  } = await listenEverywhere(t, ['unshare', '--net', 'sh', '-c', script, 'sh']);
  for (const host of ['127.0.0.1', '[::1]']) {
    const words = ['--target', pid, '--net', 'curl', '-s', '--noproxy', '*', `http://${host}:${port}/health`];
    assert.equal(await start(t, 'nsenter', words).exit, 0, host);
  }
});

test('[::] takes IPv4 on a kernel that has no IPv6', async (t) => {
  const discovery = await listenEverywhere(t, withoutFamily('AF_INET6'));
  await until(() => discovery.ok('GET', '/health'));
});
