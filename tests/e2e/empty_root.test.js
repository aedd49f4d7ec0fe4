// The static programs need nothing of an image but what the Dockerfile puts there.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import https from 'node:https';
import { test } from 'node:test';
import { clientOf, devConfig, startAgent, startDiscovery, startRedis, TOKEN } from '../support/fleet.js';
import {
  certificate,
  folder,
  freePort,
  listen,
  moveIntoOwnNetwork,
  program,
  ROOT,
  run,
  start,
  until,
} from '../support/processes.js';

moveIntoOwnNetwork();

test('alone in an empty root, as nobody, it wraps a static game and reaches Discovery by name over TLS', async (t) => {
  assert.equal(process.getuid(), 0, 'chroot needs root');
  const { cert, key } = await certificate(t, 'discovery.test');
  const { port } = await startDiscovery(t, { args: ['--tls-cert', cert, '--tls-key', key], awaitsHealth: false });
  // What a container runtime puts there, with a name service module that no static program could load.
  const root = folder(t, {
    'etc/hosts': '127.0.0.1 discovery.test\n',
    'etc/nsswitch.conf': 'hosts: mymachines files\n',
    'ca.pem': fs.readFileSync(cert),
  });
  for (const name of ['fleet-agent', 'example-game']) fs.copyFileSync(program(name), root(name));

  const url = `https://discovery.test:${port}`;
  const agent = start(
    t,
    'chroot',
    [
      '--userspec=65534:65534',
      root(),
      '/fleet-agent',
      '--discovery',
      url,
      '--ca-file',
      '/ca.pem',
      '--sdk-port',
      0,
      '--port',
      await freePort(),
      '--server-id',
      'gs-1',
      '--',
      '/example-game',
    ],
    { env: { FLEET_TOKEN: TOKEN } },
  );
  await agent.said(/listening on UDP/);
  const post = async (path, body) =>
    JSON.parse(
      (
        await run(t, 'curl', [
          '-s',
          '--noproxy',
          '*',
          '--cacert',
          cert,
          '--resolve',
          `discovery.test:${port}:127.0.0.1`,
          '-H',
          `Authorization: Bearer ${TOKEN}`,
          '-d',
          JSON.stringify(body),
          `${url}/v1/apps/dev/${path}`,
        ])
      ).out,
    );
  await until(async () => (await post('allocations', { idempotencyKey: 'k', claims: { sessions: 1 } })).allocationId);
  await agent.said(/match .* begins/);
  await post('servers/gs-1/console', { command: 'end' });
  await agent.said(/listening on UDP[^]*listening on UDP/);
  assert.equal(await agent.stop(), 0);
});

const BUNDLE = '/etc/ssl/certs/ca-certificates.crt';

// Runs Discovery as the Dockerfile's stage describes it, with `bundle` in place of the build stage's CA bundle.
async function startImage(t, { bundle, files = {}, args = [], env = {} }) {
  const stage = fs.readFileSync(`${ROOT}/Dockerfile`, 'utf8').match(/^FROM scratch AS discovery\n([^]*?)\n\n/m)[1];
  const operands = (word) =>
    [...stage.matchAll(new RegExp(`^${word} (.*)`, 'gm'))].map(([, rest]) =>
      rest.split(' ').filter((one) => !one.startsWith('--')),
    );
  const [[user]] = operands('USER');
  const root = folder(t, { 'etc/hosts': '127.0.0.1 localhost\n', ...files });
  const built = { '/out/bin/fleet-discovery': program('fleet-discovery'), [BUNDLE]: bundle };
  for (const [from, to] of operands('COPY').filter(([source]) => built[source])) {
    root.write(to.endsWith('/') ? to + from.split('/').at(-1) : to, fs.readFileSync(built[from]), 0o755);
  }
  // A developer's build is not static.
  for (const [library] of (await run(t, 'ldd', [program('fleet-discovery')])).out.matchAll(/\/\S+/g)) {
    root.write(library, fs.readFileSync(library), 0o755);
  }
  fs.mkdirSync(root('data'));
  fs.chownSync(root('data'), ...user.split(':').map(Number));
  const variables = Object.fromEntries(
    operands('ENV')
      .flat()
      .map((entry) => entry.split('=')),
  );
  const [uid, gid] = user.split(':');
  const words = ['--root', root(), '--wd', operands('WORKDIR')[0][0], '--setuid', uid, '--setgid', gid];
  const image = start(t, 'unshare', [...words, ...JSON.parse(operands('ENTRYPOINT')[0].join(' ')), ...args], {
    env: { ...variables, SSL_CERT_FILE: undefined, FLEET_TOKEN: TOKEN, ...env },
  });
  await until(() => image.ended || image.err.includes('listening on'));
  return Object.assign(image, { at: (host) => clientOf(t, `http://${host}:${operands('EXPOSE')[0][0]}`) });
}

test("Discovery's image answers over IPv4 and IPv6", async (t) => {
  const image = await startImage(t, {});
  for (const host of ['127.0.0.1', '[::1]']) await until(() => image.at(host).ok('GET', '/health'), 10_000);
});

test("Discovery's image calls an https:// webhook", async (t) => {
  const { cert, key } = await certificate(t, 'localhost');
  let calls = 0;
  const server = https.createServer({ cert: fs.readFileSync(cert), key: fs.readFileSync(key) }, (request, response) => {
    calls += 1;
    response.end();
  });
  const webhooks = [{ name: 'all', url: `https://localhost:${await listen(t, server)}`, secretEnv: 'SECRET' }];
  const image = await startImage(t, {
    bundle: cert,
    files: { 'config.json': devConfig({ webhooks }) },
    args: ['--config', '/config.json'],
    env: { SECRET: `whsec_${randomBytes(32).toString('base64')}` },
  });
  assert.ok(!image.ended, image.err);
  await startAgent(t, { discovery: image.at('127.0.0.1') });
  await until(() => calls > 0);
});

test("Discovery's image keeps its store at rediss://", async (t) => {
  const [{ cert, key }, port] = [await certificate(t, 'localhost'), await freePort()];
  const tls = ['--tls-port', port, '--tls-cert-file', cert, '--tls-key-file', key, '--tls-auth-clients', 'no'];
  const redis = await startRedis(t, { args: [...tls, '--appendonly', 'yes'] });
  const image = await startImage(t, {
    bundle: cert,
    args: ['--store', `rediss://localhost:${port}`],
    env: { FLEET_REDIS_PASSWORD: redis.password },
  });
  assert.ok(!image.ended, image.err);
  await until(() => image.at('127.0.0.1').ok('GET', '/health'));
});

test('with no CA bundle, Discovery advises a variable that it reads', async (t) => {
  const image = await startImage(t, { args: ['--store', 'rediss://localhost:6379'] });
  assert.match(image.err, /no CA bundle: install ca-certificates, or set SSL_CERT_FILE/);
});
