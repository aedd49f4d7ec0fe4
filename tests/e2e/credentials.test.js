// Tokens and certificates, as they are scoped and renewed.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { test } from 'node:test';
import tls from 'node:tls';
import { APP, sha256, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { certificate, connect, folder, until } from '../support/processes.js';

const configWith = (...tokens) => ({ apps: [{ publicId: 'dev', tokens }] });
const tokenOf = (name, ...scopes) => ({ name, sha256: sha256(name), scopes });

test('named tokens', async (t) => {
  const config = configWith(tokenOf('prometheus', 'read'), tokenOf('on-call', 'manage'), {
    sha256: sha256(TOKEN),
    scopes: ['agent', 'allocate'],
  });
  const discovery = await startDiscovery(t, { config });
  await startMember(t, discovery);
  const server = `${APP}/servers/gs-1`;

  await t.test('one with the read scope sees the fleet and its metrics', async () => {
    for (const path of [
      '/metrics',
      '/api/fleets/dev',
      `${APP}/fleet-state`,
      server,
      `${server}/logs`,
      `${server}/resources`,
    ]) {
      await discovery.ok('GET', path, undefined, 'prometheus');
    }
  });

  await t.test('one with the read scope changes nothing', async () => {
    for (const [method, path] of [
      ['PATCH', '/api/fleets/dev'],
      ['DELETE', server],
      ['POST', `${APP}/allocations`],
      ...['console', 'recycle', 'retire'].map((verb) => ['POST', `${server}/${verb}`]),
    ]) {
      assert.equal((await discovery.call(method, path, undefined, 'prometheus')).status, 403, path);
    }
  });

  await t.test('the log names the one that made a change', async () => {
    await discovery.ok('POST', `${server}/retire`, undefined, 'on-call');
    await discovery.process.said(/POST \S+\/retire by token on-call/);
  });

  await t.test('the metrics count requests by name', async () => {
    assert.match(
      await discovery.ok('GET', '/metrics', undefined, 'prometheus'),
      /^fleet_discovery_token_requests_total\{app="dev",token="on-call"\} 1$/m,
    );
  });
});

test('a changed config is read with no signal, also when a link is swung as Kubernetes does it', async (t) => {
  const at = folder(t, {
    'one/config.json': configWith(tokenOf('old', 'read')),
    'two/config.json': configWith(tokenOf('new', 'read')),
  });
  fs.symlinkSync('one', at('current'));
  const discovery = await startDiscovery(t, { args: ['--config', at('current/config.json')] });
  fs.symlinkSync('two', at('next'));
  fs.renameSync(at('next'), at('current'));
  await until(() => discovery.ok('GET', '/metrics', undefined, 'new'));
  assert.equal((await discovery.call('GET', '/metrics', undefined, 'old')).status, 401);
});

test('a call that waits its turn while the config is read again is judged by the new one', async (t) => {
  const discovery = await startDiscovery(t, { config: configWith(tokenOf('old', 'read')), args: ['--public-rate', 0] });
  const sockets = await times(100, () => connect(t, discovery.port));
  discovery.process.signal('SIGSTOP');
  for (const socket of sockets) socket.write('GET /metrics HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer new\r\n\r\n');
  discovery.at.write('config.json', configWith(tokenOf('new', 'read')));
  for (const signal of ['SIGHUP', 'SIGCONT']) discovery.process.signal(signal);
  await until(() => sockets.every(({ heard }) => /^HTTP\/1.1 (200|401)/.test(heard)));
  await until(() => discovery.ok('GET', '/metrics', undefined, 'new'));
});

test('a renewed certificate is served, and half a renewal leaves the old one', async (t) => {
  const [served, renewed] = [await certificate(t, 'old.test'), await certificate(t, 'new.test')];
  const discovery = await startDiscovery(t, {
    args: ['--tls-cert', served.cert, '--tls-key', served.key],
    awaitsHealth: false,
  });
  const name = async () => {
    const socket = tls.connect({ host: '127.0.0.1', port: discovery.port, rejectUnauthorized: false });
    await once(socket, 'secureConnect');
    const { subject } = socket.getPeerCertificate();
    socket.destroy();
    return subject.CN;
  };
  fs.copyFileSync(renewed.cert, served.cert);
  discovery.process.signal('SIGHUP');
  await discovery.process.said(/keeping the certificate as it was/);
  assert.equal(await name(), 'old.test');
  fs.copyFileSync(renewed.key, served.key);
  await until(async () => (await name()) === 'new.test');
});
