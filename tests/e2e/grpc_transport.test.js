// The gRPC port: where it is, and what clients that misbehave can do to it.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import http2 from 'node:http2';
import net from 'node:net';
import { test } from 'node:test';
import { overGrpc } from '../support/agones.js';
import { AGONES, spawnAgent, startAgent, startDiscovery, times } from '../support/fleet.js';
import {
  ROOT,
  SANITIZED,
  connect,
  defer,
  freePort,
  listen,
  moveIntoOwnNetwork,
  seed,
  statusOf,
  until,
} from '../support/processes.js';

moveIntoOwnNetwork(); // Where the usual ports are free.

const SDK = '/agones.dev.sdk.SDK';
const SAYS_PORT = 'echo "grpc=$AGONES_SDK_GRPC_PORT."; exec sleep 1000';
const EMPTY = Buffer.alloc(5);
const varint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >> 7)]);
const field = (number, text) =>
  Buffer.concat([Buffer.from([(number << 3) | 2, ...varint(Buffer.byteLength(text))]), Buffer.from(text)]);

function framed(...fields) {
  const bytes = Buffer.concat([EMPTY, ...fields]);
  bytes.writeUInt32BE(bytes.length - 5, 1);
  return bytes;
}

async function rawClient(t, port, settings) {
  const session = http2.connect(`http://127.0.0.1:${port}`, { settings, maxSessionMemory: 1000 }).on('error', () => {});
  defer(t, () => session.destroy());
  await once(session, 'remoteSettings');
  session.open = (method, headers) => {
    const stream = session
      .request({ ':method': 'POST', ':path': `${SDK}/${method}`, 'content-type': 'application/grpc', ...headers })
      .on('error', () => {});
    stream.status = new Promise((resolve) => {
      const take = (fields) =>
        fields['grpc-status'] &&
        resolve([Number(fields['grpc-status']), decodeURIComponent(fields['grpc-message'] ?? '')]);
      stream.on('response', take).on('trailers', take);
    });
    return stream;
  };
  session.call = async (method, bytes = EMPTY, headers) => {
    const stream = session.open(method, headers).end(bytes).resume();
    return (await stream.status)[0];
  };
  return session;
}

// Keeps what a real client sends, for the fuzzer to start from.
function recordingProxy(t, port) {
  return listen(
    t,
    net.createServer((client) => {
      const sent = [];
      client
        .on('data', (bytes) => sent.push(bytes))
        .on('close', () => seed('grpc', Buffer.concat(sent).subarray(0, 4000)));
      client.pipe(net.connect(port, '127.0.0.1').on('error', () => {})).pipe(client);
    }),
  );
}

test('the port that the game is told', async (t) => {
  const portOf = async (options) => {
    const agent = spawnAgent(t, {
      game: SAYS_PORT,
      sdkPort: await freePort(),
      ...options,
      env: { AGONES_SDK_GRPC_PORT: '1', ...options.env },
    });
    return Object.assign(agent, { told: Number((await agent.said(/grpc=(\d*)\./))[1]) });
  };

  await t.test("is a free one if the SDK's is, or if the game has 9357", async () => {
    for (const options of [{ sdkPort: 0 }, { args: ['--port', 9357] }]) {
      assert.ok((await portOf(options)).told > 30_000);
    }
  });

  await t.test('is otherwise 9357', async () => {
    assert.equal((await portOf({})).told, 9357);
  });

  await t.test('is a free one, with a warning, if 9357 is taken', async () => {
    const second = await portOf({});
    assert.match(second.err, /warn: cannot listen on 127.0.0.1:9357.*gRPC takes a free port/);
    assert.equal(await (await rawClient(t, second.told)).call('GetGameServer'), 0);
  });

  const config = { integration: { grpcPort: 9401 } };

  await t.test('is what the config, a variable or a flag asks for', async () => {
    assert.equal((await portOf({ config })).told, 9401);
    assert.equal((await portOf({ config, env: { FLEET_GRPC_PORT: '9402' } })).told, 9402);
    assert.equal((await portOf({ config, sdkPort: 0, args: ['--grpc-port', 9403] })).told, 9403);
  });

  await t.test('is none when the SDK is off', async () => {
    assert.equal((await portOf({ config: { integration: { agonesSdk: false } } })).told, 0);
  });
});

test("gRPC's C core, as a game, makes each kind of call and meets each kind of refusal", async (t) => {
  const config = { ...AGONES, lists: [{ name: 'guests', capacity: 5, values: ['a', 'b'] }] };
  const agent = spawnAgent(t, { config, game: ['/usr/bin/python3', `${ROOT}/tests/support/grpc_client.py`] });
  assert.equal(await agent.exit, 0, agent.err);
  assert.match(agent.out, /all as expected/);
});

test('a bad message gets a status and changes nothing, and its connection goes on', async (t) => {
  const agent = await startAgent(t);
  const client = await rawClient(t, await recordingProxy(t, await agent.grpcPort()));
  const label = framed(field(1, 'map'), field(2, 'dust'));
  for (const [code, method, bytes, headers] of [
    [13, 'SetLabel', label.subarray(0, 8)],
    [13, 'SetLabel', Buffer.concat([label, label])],
    [13, 'SetLabel', framed(field(1, 'map'), field(2, Buffer.from([0xff])))],
    [13, 'Ready', Buffer.alloc(0)],
    [13, 'Ready', Buffer.from([7, 0, 0, 0, 0])],
    [13, 'Ready', framed(Buffer.from([0x08, 0x80]))],
    [13, 'Health', Buffer.concat([EMPTY, Buffer.from([0, 0])])],
    [12, 'Ready', Buffer.from([1, 0, 0, 0, 0])],
    [12, 'Nothing', EMPTY],
    [8, 'Ready', Buffer.from([0, 255, 255, 255, 255])],
    [3, 'Ready', EMPTY, { 'content-type': 'text/plain' }],
  ]) {
    assert.equal(await client.call(method, bytes, headers), code, `${method} ${bytes.toString('hex')}`);
  }
  assert.equal((await agent.view()).object_meta.resource_version, '1');

  const slow = client.open('SetLabel').resume();
  for (const byte of framed(field(9, 'unknown'), field(1, 'map'), field(2, 'dust'))) {
    await new Promise((sent) => slow.write(Buffer.from([byte]), sent));
  }
  assert.deepEqual(await slow.end().status, [0, '']);
  assert.deepEqual((await agent.view()).object_meta.labels, { map: 'dust' });
});

test('HTTP/1.1 is told where to go, and noise is hung up on', async (t) => {
  const agent = await startAgent(t, { config: { lists: [{ name: 'guests' }] } });
  const port = await agent.grpcPort();
  const answer = await fetch(`http://127.0.0.1:${port}/gameserver`);
  assert.deepEqual([answer.status, /AGONES_SDK_HTTP_PORT/.test(await answer.text())], [505, true]);
  const noise = await connect(t, port);
  noise.write(`PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n${'x'.repeat(100)}`);
  await until(() => noise.destroyed);

  const relay = await recordingProxy(t, port);
  const sdk = await overGrpc(t, { grpcPort: () => relay });
  await Promise.all([
    sdk.watch(),
    sdk.health(),
    sdk.playerConnect('ann'),
    sdk.setCounterCount('players', 1),
    sdk.setListCapacity('guests', 2),
  ]);
  await sdk.appendListValue('guests', 'ann');
  assert.deepEqual((await sdk.view()).lists, { guests: [2, ['ann']] });
});

test('pings count as they arrive, on a stream that stays open, and their silence is noticed', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startAgent(t, { discovery, config: { ...AGONES, health: { intervalSeconds: 1, failures: 1 } } });
  const client = await rawClient(t, await agent.grpcPort());
  const pings = client.open('Health').resume();
  await client.call('Ready');
  await discovery.sees('gs-1', 'draining/unhealthy');
  const pinging = setInterval(() => pings.write(EMPTY), 100);
  await discovery.sees('gs-1', 'ready').finally(() => clearInterval(pinging));
  assert.deepEqual(await pings.end().status, [0, '']);
});

test('a watcher that stops reading', async (t) => {
  const agent = await startAgent(t, { config: AGONES });
  const sdk = await overGrpc(t, agent);
  const client = await rawClient(t, await agent.grpcPort());
  const [late, stalled] = [client.open('WatchGameServer').end(EMPTY), client.open('WatchGameServer').end(EMPTY)];
  await Promise.all([once(late, 'response'), once(stalled, 'response')]);

  await t.test('holds up no call, and costs little memory', async () => {
    const before = statusOf(agent.pid, 'VmRSS');
    for (let round = 0; round < 300; ++round) await sdk.setAnnotation('big', `${'x'.repeat(100_000)} round ${round}.`);
    if (!SANITIZED) assert.ok(statusOf(agent.pid, 'VmRSS') - before < 8000);
  });

  await t.test('skips to the latest view when it reads again', async () => {
    let heard = '';
    late.on('data', (bytes) => (heard += bytes.toString('latin1')));
    await until(() => heard.includes('round 299.'));
    assert.ok(heard.length < 3_000_000);
  });

  await t.test('is cut off after too many allocations, and its connection goes on', async () => {
    late.close();
    for (let round = 0; round < 200; ++round) await sdk.allocate();
    await agent.said(/warn: cutting off 1 of the game's watchers/);
    await until(() => stalled.resume().closed);
    assert.equal(stalled.rstCode, http2.constants.NGHTTP2_ENHANCE_YOUR_CALM);
    assert.equal(await client.call('GetGameServer'), 0);
  });
});

test('limits', async (t) => {
  const agent = await startAgent(t);
  const port = await agent.grpcPort();
  const client = await rawClient(t, port);

  await t.test('a connection may have 256 streams', () => {
    assert.equal(client.remoteSettings.maxConcurrentStreams, 256);
  });

  await t.test('a connection with 128 watches is refused another, and its calls get through', async () => {
    await times(128, () => once(client.open('WatchGameServer').end(EMPTY), 'data'));
    assert.deepEqual(await client.open('Health').status, [
      8,
      'this connection has 128 watches and health streams already',
    ]);
    assert.equal(await client.call('Ready'), 0);
  });

  await t.test('half-sent requests are refused past 2 MiB', async () => {
    const hoarder = await rawClient(t, port);
    const halves = Array.from({ length: 20 }, () => hoarder.open('SetLabel'));
    for (const stream of halves) stream.write(framed(field(1, 'x'.repeat(250_000))).subarray(0, 200_000));
    assert.match((await Promise.race(halves.map((stream) => stream.status))).join(), /^8,.*2 MiB/);
  });

  await t.test('too many idle connections are closed, and calls get through', async () => {
    const idle = await times(140, () => connect(t, port));
    await until(() => idle.some((socket) => socket.destroyed));
    assert.equal(await (await rawClient(t, port)).call('GetGameServer'), 0);
    assert.equal(await client.call('GetGameServer'), 0);
  });
});

test('a call that began before a restart does not touch the next game', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startAgent(t, { discovery, game: ['sleep', '1000'] });
  const client = await rawClient(t, await agent.grpcPort());
  const late = client.open('Shutdown').resume();
  late.write(EMPTY);
  assert.equal(await client.call('Shutdown'), 0);
  await agent.started(2);
  assert.deepEqual(await late.end().status, [10, 'the game process that sent this has ended']);
  assert.equal(await client.call('Ready'), 0);
  await discovery.sees('gs-1', 'ready');
  assert.equal(agent.gamePids().length, 2);
});
