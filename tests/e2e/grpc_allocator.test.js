// Agones's allocator over gRPC, and client certificates.

import grpc from '@grpc/grpc-js';
import loader from '@grpc/proto-loader';
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { AGONES, devConfig, sha256, startAgent, startDiscovery, TOKEN } from '../support/fleet.js';
import { certificate, connect, defer, folder, program, ROOT, run, seed, sleep, until } from '../support/processes.js';

const { Allocate } = loader.loadSync(`${ROOT}/tests/support/allocator.proto`, { keepCase: true, longs: Number })[
  'allocation.AllocationService'
];
const asItIs = (bytes) => bytes;
const CONFIG = {
  ...AGONES,
  health: { check: 'process' },
  counters: [{ name: 'rooms', capacity: 10 }],
  lists: [{ name: 'guests', capacity: 3 }],
};

async function signedBy(t, issuer, name, { days = 2, isAuthority = false } = {}) {
  const at = folder(t, { extensions: `basicConstraints=CA:${isAuthority}` });
  const script = `openssl req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=${name} -keyout key.pem |
    openssl x509 -req -CA "$0" -CAkey "$1" -days ${days} -set_serial 1 -extfile extensions -out cert.pem && cat "$0" >>cert.pem`;
  const made = await run(t, 'sh', ['-c', script, issuer.cert, issuer.key], { cwd: at() });
  assert.equal(made.status, 0, made.err);
  return { cert: at('cert.pem'), key: at('key.pem') };
}

function dial(t, port, credentials, token) {
  const client = new grpc.Client(`localhost:${port}`, credentials, {
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_http_proxy': 0,
  });
  defer(t, () => client.close());
  const send = (path, bytes, headers = {}, options = {}) => {
    const metadata = new grpc.Metadata();
    for (const [key, value] of Object.entries({ ...(token && { authorization: `Bearer ${token}` }), ...headers }))
      metadata.set(key, value);
    return new Promise((resolve) =>
      client.makeUnaryRequest(path, asItIs, asItIs, bytes, metadata, options, (error, answer) =>
        resolve(error ?? answer),
      ),
    );
  };
  const allocate = async (request = {}, ...rest) => {
    const bytes = Allocate.requestSerialize(request);
    seed('allocator', bytes);
    const answer = await send(Allocate.path, bytes, ...rest);
    return answer instanceof Error ? answer : Allocate.responseDeserialize(answer);
  };
  return { send, allocate };
}

async function startServer(t, discovery, id, { args = [], config = CONFIG } = {}) {
  const agent = await startAgent(t, { discovery, id, config, args: ['--port', 7777, ...args] });
  await agent.ok('POST', '/ready');
  await agent.said(/state: ready/);
  return agent;
}

async function startPlain(t) {
  const tokens = [...devConfig().apps[0].tokens, { sha256: sha256('only reads'), scopes: ['read'] }];
  const discovery = await startDiscovery(t, { config: devConfig({ tokens }), args: ['--grpc-listen', '127.0.0.1:0'] });
  const [, port] = await discovery.process.said(/gRPC on 127.0.0.1:(\d+)/);
  const as = (token) => dial(t, port, grpc.credentials.createInsecure(), token);
  const add = async (id, options) =>
    [await startServer(t, discovery, id, options), await discovery.sees(id, 'ready')][0];
  return { discovery, port, as, add, ...as(TOKEN) };
}

describe('the allocator over gRPC', { concurrency: 3 }, () => {
  test('takes the whole request, and gives the whole answer', async (t) => {
    const { add, allocate } = await startPlain(t);
    await add('a', { args: ['--meta', 'mode=duel'] });
    await add('b', { args: ['--meta', 'mode=ctf', '--address', '192.0.2.7'] });
    const request = {
      namespace: 'default',
      gameServerSelectors: [
        { matchLabels: { mode: 'duel' }, counters: { rooms: { minCount: 1 } } },
        { matchLabels: { mode: 'duel' }, lists: { guests: { containsValue: 'ann' } } },
        { matchLabels: { mode: 'ctf' }, counters: { rooms: { minAvailable: 10, maxAvailable: 10 } } },
      ],
      scheduling: 'Distributed',
      priorities: [{ type: 1, key: 'guests', order: 1 }],
      metadata: { labels: { open: 'no' }, annotations: { map: 'Düst' } },
      counters: { rooms: { action: { value: 'Increment' }, amount: { value: 2 }, capacity: { value: 4 } } },
      lists: { guests: { addValues: ['ann', 'bob'], capacity: { value: 5 } } },
    };
    const answer = await allocate(request, { 'idempotency-key': 'one' });
    const { metadata, counters, ...rest } = answer;
    assert.deepEqual(rest, {
      gameServerName: 'b',
      ports: [{ name: 'game', port: 7777 }],
      address: '192.0.2.7',
      addresses: [{ type: 'ExternalIP', address: '192.0.2.7' }],
      nodeName: '192.0.2.7',
      source: 'local',
      lists: { guests: { values: ['ann', 'bob'], capacity: { value: 5 } } },
    });
    assert.deepEqual([metadata.labels, metadata.annotations.map], [{ mode: 'ctf', open: 'no' }, 'Düst']);
    assert.deepEqual(counters.rooms, { count: { value: 2 }, capacity: { value: 4 } });
    assert.deepEqual(await allocate(request, { 'idempotency-key': 'one' }), answer);

    const again = await allocate({
      preferredGameServerSelectors: [{ gameServerState: 'ALLOCATED', players: { minAvailable: 1 } }],
      requiredGameServerSelector: {},
      metaPatch: { labels: { open: 'yes' } },
      lists: { guests: { deleteValues: ['ann'] } },
    });
    assert.deepEqual(
      [again.gameServerName, again.metadata.labels.open, again.lists.guests.values],
      ['b', 'yes', ['bob']],
    );
  });

  test("refuses with Agones's codes, and nonsense harms nothing", async (t) => {
    const { add, allocate, as, port, send } = await startPlain(t);
    assert.equal((await allocate()).code, grpc.status.RESOURCE_EXHAUSTED);
    await add('a');
    assert.equal((await as().allocate()).code, grpc.status.UNAUTHENTICATED);
    assert.equal((await as('unknown').allocate()).code, grpc.status.UNAUTHENTICATED);
    assert.equal((await as('only reads').allocate()).code, grpc.status.PERMISSION_DENIED);
    assert.match(
      (await allocate({ counters: { rooms: { amount: { value: -1 } } } })).details,
      /amount must not be negative/,
    );
    assert.equal((await allocate({}, { 'idempotency-key': 'k'.repeat(101) })).code, grpc.status.INVALID_ARGUMENT);
    assert.equal((await send(Allocate.path, Buffer.from([0x42, 0x7f]))).code, grpc.status.INTERNAL);
    assert.match((await send(Allocate.path, Buffer.alloc(70_000))).details, /over 65536 bytes/);
    assert.equal((await send('/allocation.AllocationService/Other', Buffer.alloc(0))).code, grpc.status.UNIMPLEMENTED);
    assert.match(await (await fetch(`http://127.0.0.1:${port}/`)).text(), /REST API is on --listen/);
    assert.deepEqual([...(await as().send('/grpc.health.v1.Health/Check', Buffer.alloc(0)))], [8, 1]);
    assert.equal((await allocate()).gameServerName, 'a');
  });

  test('keeps a call that waits among idle connections, and answers it before it stops', async (t) => {
    const { add, allocate, discovery, port } = await startPlain(t);
    const agent = await add('a', { config: { ...CONFIG, integration: { profile: 'agones', requireLoaded: true } } });
    const answer = allocate();
    await until(async () => (await agent.sessions())[0]);
    for (let count = 0; count < 300; count++) await connect(t, port);
    await discovery.process.said(/closing the idlest/);
    discovery.process.signal('SIGTERM');
    const { code, details } = await answer;
    assert.equal(code, grpc.status.UNAVAILABLE);
    assert.match(details, /ask again with the same key/);
    assert.equal(await discovery.process.exit, 0);
  });

  test('confirms nothing to a caller whose deadline has passed', async (t) => {
    const { add, allocate, discovery } = await startPlain(t);
    const agent = await add('a', { config: { ...CONFIG, integration: { profile: 'agones', requireLoaded: true } } });
    const answer = allocate({}, { 'idempotency-key': 'one' }, { deadline: Date.now() + 6000 });
    const { allocationId } = await until(async () => (await agent.sessions())[0]);
    assert.equal((await answer).code, grpc.status.DEADLINE_EXCEEDED);
    await sleep(200);
    await agent.ok('POST', `/v1/sessions/${allocationId}/loaded`);
    const joining = await allocate({ gameServerSelectors: [{ gameServerState: 'ALLOCATED' }] });
    assert.equal(joining.code, grpc.status.RESOURCE_EXHAUSTED, 'its match may yet be ended');
    assert.equal((await allocate({}, { 'idempotency-key': 'one' })).gameServerName, 'a');
    await discovery.sees('a', 'in_session');
  });
});

test('client certificates', async (t) => {
  const [own, ours, theirs, stranger, authority] = await Promise.all(
    ['localhost', 'backend', 'other-backend', 'backend', 'authority'].map((name) => certificate(t, name)),
  );
  const configWith = (...files) => ({
    apps: [
      devConfig({ clientCertificates: files.map((one, place) => ({ name: `backend-${place}`, file: one.cert })) })
        .apps[0],
      { publicId: 'other', clientCertificates: [{ name: 'theirs', file: theirs.cert }] },
    ],
  });
  const flags = ['--grpc-listen', '127.0.0.1:0', '--tls-cert', own.cert, '--tls-key', own.key];
  const discovery = await startDiscovery(t, { config: configWith(ours, authority), args: flags, awaitsHealth: false });
  const [, port] = await discovery.process.said(/gRPC on 127.0.0.1:(\d+)/);
  const url = `https://localhost:${discovery.port}`;
  const agent = await startServer(t, { url }, 'a', { args: ['--ca-file', own.cert] });
  const showing = (pair, token) =>
    dial(
      t,
      port,
      grpc.credentials.createSsl(...[own.cert, pair?.key, pair?.cert].map((file) => file && fs.readFileSync(file))),
      token,
    );
  const isAdmitted = async (client) => {
    await agent.ok('POST', '/ready');
    return until(async () => (await client.allocate({ namespace: 'default' })).gameServerName === 'a');
  };
  const curl = async ({ cert, key }, path, body = '{}') =>
    JSON.parse(
      (
        await run(t, 'curl', [
          '-s',
          '--noproxy',
          '*',
          '--cacert',
          own.cert,
          '--cert',
          cert,
          '--key',
          key,
          '-d',
          body,
          url + path,
        ])
      ).out,
    );
  const backend = showing(ours);

  await t.test('one that is listed allocates, and so does a token', async () => {
    await isAdmitted(backend);
    await isAdmitted(showing(undefined, TOKEN));
  });

  await t.test('so does one that a listed authority has signed, through another', async () => {
    await isAdmitted(
      showing(await signedBy(t, await signedBy(t, authority, 'between', { isAuthority: true }), 'signed')),
    );
  });

  await t.test('none, an unknown one and an expired one are refused', async () => {
    for (const [pair, why] of [
      [undefined, /send a known token/],
      [stranger, /self-signed certificate/],
      [await signedBy(t, stranger, 'forged'), /is refused/],
      [await signedBy(t, authority, 'old', { days: -1 }), /has expired/],
    ]) {
      const { code, details } = await showing(pair).allocate();
      assert.equal(code, grpc.status.UNAUTHENTICATED);
      assert.match(details, why);
    }
  });

  await t.test("another app's reaches none of our servers", async () => {
    await agent.ok('POST', '/ready');
    assert.equal((await showing(theirs).allocate({ namespace: 'dev' })).code, grpc.status.PERMISSION_DENIED);
    assert.equal((await showing(theirs).allocate()).code, grpc.status.RESOURCE_EXHAUSTED);
    assert.equal((await curl(theirs, '/v1/apps/dev/quick-join')).message, 'app not found');
  });

  await t.test('REST takes the same, for the allocate scope alone', async () => {
    assert.equal((await curl(ours, '/gameserverallocation')).gameServerName, 'a');
    assert.match((await curl(stranger, '/gameserverallocation')).message, /self-signed certificate/);
    assert.equal((await curl(ours, '/v1/apps/dev/servers/a/recycle')).reason, 'scope');
  });

  await t.test('one that leaves the config is refused on the connection that it has', async () => {
    discovery.at.write('config.json', configWith(authority));
    await discovery.process.said(/read .*config.json again/);
    assert.equal((await backend.allocate()).code, grpc.status.UNAUTHENTICATED);
  });

  await t.test('a config that cannot work says why', async () => {
    const damaged = folder(t).write('cert.pem', fs.readFileSync(ours.cert, 'utf8').replace(/\n.{8}/, '\n'));
    const locked = folder(t)('locked.pem');
    await run(t, 'openssl', ['pkey', '-in', own.key, '-aes128', '-passout', 'pass:secret', '-out', locked]);
    for (const [config, args, why] of [
      [configWith(), ['--tls-cert', own.cert, '--tls-key', locked], /it has a passphrase/],
      [configWith(), ['--tls-cert', own.cert, '--tls-key', ours.key], /that of another certificate/],
      [configWith(ours), [], /clientCertificates need --tls-cert/],
      [configWith(theirs), flags, /both dev and other list/],
      [configWith({ cert: ours.key }), flags, /holds no PEM certificate/],
      [configWith({ cert: damaged }), flags, /holds a damaged certificate/],
    ]) {
      const file = folder(t).write('config.json', config);
      const { status, err } = await run(t, program('fleet-discovery'), [
        '--config',
        file,
        '--store',
        ':memory:',
        ...args,
      ]);
      assert.equal(status, 2);
      assert.match(err, why);
    }
  });
});
