// `fleetctl mcp`, driven by the MCP project's own client library.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { capacities, devConfig, sha256, startDiscovery, startMember, TOKEN } from '../support/fleet.js';
import { defer, program, run, until } from '../support/processes.js';

async function connect(t, discovery, { token = TOKEN, flags = ['--allow-writes'] } = {}) {
  const client = new Client({ name: 'test', version: '1' });
  const env = { ...process.env, FLEET_DISCOVERY: discovery.url, FLEET_TOKEN: token };
  await client.connect(new StdioClientTransport({ command: program('fleetctl'), args: ['mcp', ...flags], env }));
  defer(t, () => client.close());
  client.text = async (name, given, isError = false) => {
    const result = await client.callTool({ name, arguments: given });
    assert.equal(result.isError, isError, result.content[0].text);
    return result.content[0].text;
  };
  client.json = async (name, given) => JSON.parse(await client.text(name, given));
  return client;
}

test('an assistant', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { game: 'echo one; echo two; echo three; exec sleep 1000' });
  const { allocationId } = await discovery.allocate();
  const client = await connect(t, discovery);

  await t.test('has one tool that changes anything, which says so', async () => {
    const { tools } = await client.listTools();
    assert.deepEqual(
      tools
        .filter(({ annotations }) => !annotations.readOnlyHint || annotations.destructiveHint)
        .map(({ name }) => name),
      ['update_fleet'],
    );
  });

  await t.test('reads fleets and servers', async () => {
    assert.equal((await client.json('list_fleets')).fleets[0].publicId, 'dev');
    assert.equal((await client.json('list_servers', { search: 'gs' })).servers[0].serverId, 'gs-1');
    assert.equal((await client.json('get_server', { serverId: 'gs-1' })).inUse, true);
  });

  await t.test("reads the end of a server's log", async () => {
    await until(async () => (await client.text('get_server_logs', { serverId: 'gs-1', limit: 2 })) === 'two\nthree');
  });

  await t.test('reads matches', async () => {
    await until(async () => (await client.json('list_matches', { server: 'gs-1' })).matches.length === 1);
    assert.equal((await client.json('get_match', { allocationId })).outcome, 'running');
  });

  await t.test('reads deployments, nodes and queues', async () => {
    for (const list of ['deployments', 'nodes', 'queues']) {
      assert.deepEqual((await client.json(`list_${list}`))[list], []);
    }
  });

  const { revision } = await client.json('get_fleet');

  await t.test("changes the fleet's config at its current revision", async () => {
    await client.json('update_fleet', { agentConfig: capacities(12), revision });
    await until(async () => (await agent.counter('players')).capacity === '12');
  });

  await t.test('is refused at an older revision', async () => {
    assert.match(await client.text('update_fleet', { agentConfig: capacities(2), revision }, true), /changed/);
  });
});

test('an assistant with a read token', async (t) => {
  const discovery = await startDiscovery(t, {
    config: devConfig({ tokens: [{ sha256: sha256('reader'), scopes: ['read'] }] }),
  });
  const client = await connect(t, discovery, { token: 'reader' });

  await t.test('cannot change the fleet', async () => {
    assert.match(
      await client.text('update_fleet', { agentConfig: null, revision: '1' }, true),
      /lacks the manage scope/,
    );
  });

  await t.test('is told by the tool of a missing argument', async () => {
    assert.match(await client.text('update_fleet', { agentConfig: null }, true), /revision is required/);
    assert.match(await client.text('get_server', {}, true), /serverId is required/);
  });

  await t.test('is told by the tool of an unknown server or deployment', async () => {
    assert.match(await client.text('get_server', { serverId: '../fleet-state' }, true), /not found/);
    assert.match(await client.text('get_deployment', { name: 'none' }, true), /not found/);
  });

  await t.test('is refused an unknown tool', async () => {
    await assert.rejects(client.callTool({ name: 'drop_fleet' }), /no such tool/);
  });

  await t.test('gets an error for each line that is no request, and is answered after them', async () => {
    const input = `{\n[]\n${' '.repeat(2 << 20)}{}\n{"jsonrpc": "2.0", "id": 1, "method": "ping"}\r\n`;
    const { out } = await run(t, program('fleetctl'), ['mcp'], {
      input,
      env: { FLEET_DISCOVERY: discovery.url, FLEET_TOKEN: 'reader' },
    });
    assert.deepEqual(
      out
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).error?.code ?? 'answered'),
      [-32700, -32600, -32700, 'answered'],
    );
  });
});

test('without --allow-writes, the tool that writes is neither offered nor run', async (t) => {
  const client = await connect(t, await startDiscovery(t), { flags: [] });
  assert.ok((await client.listTools()).tools.every(({ annotations }) => annotations.readOnlyHint));
  const given = { agentConfig: capacities(2), revision: (await client.json('get_fleet')).revision };
  await assert.rejects(client.callTool({ name: 'update_fleet', arguments: given }), /--allow-writes/);
  assert.equal((await client.json('get_fleet')).agentConfig, null);
});

// The answers to these messages, once that version has been agreed.
async function answersIn(t, protocolVersion, ...messages) {
  const lines = [{ id: 0, method: 'initialize', params: { protocolVersion } }, ...messages];
  const input = lines.map((one) => `${JSON.stringify(one)}\n`).join('');
  const env = { FLEET_DISCOVERY: 'http://127.0.0.1:1', FLEET_TOKEN: TOKEN };
  const { out } = await run(t, program('fleetctl'), ['mcp'], { input, env });
  const [agreed, ...answers] = out
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  assert.equal(agreed.result.protocolVersion, protocolVersion);
  return answers;
}

const ping = (id) => ({ jsonrpc: '2.0', id, method: 'ping' });
const pong = (id) => ({ jsonrpc: '2.0', id, result: {} });

test('version 2025-03-26 has its batches answered, but for their notifications', async (t) => {
  const answers = await answersIn(t, '2025-03-26', [ping(1), ping(), ping(2)], [ping()], ping(3));
  assert.deepEqual(answers, [[pong(1), pong(2)], pong(3)]);
});

test('a batch is refused if it is too long, or in a version that has none', async (t) => {
  for (const [version, size] of [
    ['2025-03-26', 101],
    ['2025-06-18', 1],
  ]) {
    const [answer] = await answersIn(t, version, Array(size).fill(ping(1)));
    assert.equal(answer.error.code, -32600);
  }
});
