// Several agents on one host.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { IDLE_GAME, spawnAgent, startAgent, startDiscovery } from '../support/fleet.js';
import { folder, freePort, until } from '../support/processes.js';

const detailOf = (discovery, id) => until(async () => (await discovery.server(id)).detail);

test('with requireReady, an agent whose SDK port is taken starts no game', async (t) => {
  const first = await startAgent(t);
  const second = spawnAgent(t, {
    discovery: await startDiscovery(t),
    sdkPort: first.port,
    game: 'echo started; exec sleep 1000',
    config: { integration: { requireReady: true } },
  });
  await until(() => second.ended || second.out);
  assert.equal(second.out, '');
  assert.equal(await second.exit, 1);
  assert.match(second.err, new RegExp(`127.0.0.1:${first.port}.*--sdk-port 0`));
});

test('without it the game runs, and the server says what can happen', async (t) => {
  const discovery = await startDiscovery(t);
  spawnAgent(t, { discovery, sdkPort: (await startAgent(t)).port, game: IDLE_GAME });
  await discovery.sees('gs-1', 'ready');
  assert.match(await detailOf(discovery, 'gs-1'), /may reach another server and end that one's match/);
});

test("a port check does not pass on a neighbour's port, until the game has it", async (t) => {
  const discovery = await startDiscovery(t);
  const port = await freePort();
  const server = (id) =>
    startAgent(t, {
      discovery,
      id,
      args: ['--port', port],
      config: { health: { check: 'port' } },
      game: [
        'node',
        '-e',
        `const bind = () => require('net').createServer().on('error', () => setTimeout(bind, 50)).listen(${port}, '127.0.0.1'); bind()`,
      ],
    });
  const first = await server('first');
  await discovery.sees('first', 'ready');
  await server('second');
  await until(async () => /port \d+ belongs to another process/.test(await detailOf(discovery, 'second')));
  await discovery.sees('second', 'draining/booting');
  await first.stop();
  assert.equal((await discovery.sees('second', 'ready')).detail, null);
});

test('placeholders in a file and a command line that several servers share', async (t) => {
  const at = folder(t, { 'gs-1-7001/keep': '' });
  const config = {
    game: { root: at('{id}-{port}') },
    console: { port: '{port.rcon}' },
    artifacts: { paths: ['*.dem'], spoolDir: at('spool/{id}') },
  };
  const args = ['--port', '80:7001', '--port', 'rcon=7002'];
  const words = ['{id}', '{port}/{port.rcon}', '{sdk_port}', '${id}', '{"a": {port}}', '{other}'];
  const game = ['sh', '-c', 'pwd; printf "%s|" "$@"; exec sleep 1000', 'sh', ...words];

  await t.test('are filled in with --expand-args', async () => {
    const agent = await startAgent(t, { config, game, args: [...args, '--expand-args'] });
    await agent.said(/other/);
    assert.equal(agent.out, `${at('gs-1-7001')}\ngs-1|7001/7002|${agent.port}|\${id}|{"a": 7001}|{other}|`);
    assert.ok(at.has('spool/gs-1'));
    await agent.stop();
  });

  await t.test('stay in the command line without that flag', async () => {
    assert.equal(
      (await (await startAgent(t, { config, game, args })).said(/\n(.*other.*)/))[1].split('|')[0],
      '{id}',
      'not without the flag',
    );
  });

  const check = async (changes) => {
    const checked = spawnAgent(t, { config, args: [...args, '--check-config'], ...changes });
    return [await checked.exit, checked.out + checked.err].join(' ');
  };

  await t.test('are filled in by --check-config', async () => {
    assert.match(await check(), /^0 [^]*"port": 7002/);
  });

  await t.test('are refused, with the cause, when they cannot be filled', async () => {
    assert.match(await check({ args: ['--port', 1] }), /^2 .*console\.port has \{port\.rcon\}, but no such --port/);
    assert.match(await check({ id: '..' }), /^2 .*game\.root has \{id\}, but the id "\.\." cannot name a folder/);
    assert.match(await check({ config: { game: { root: '{sdk_port}' } } }), /^2 .*--sdk-port is 0/);
  });
});
