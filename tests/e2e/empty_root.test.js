// The static agent needs nothing of the image that it is copied into.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { startDiscovery, TOKEN } from '../support/fleet.js';
import { certificate, folder, freePort, program, run, start, until } from '../support/processes.js';

test('alone in an empty root, as nobody, it wraps a static game and reaches Discovery by name over TLS', async (t) => {
  assert.equal(process.getuid(), 0, 'chroot needs root');
  const { cert, key } = await certificate(t, 'discovery.test');
  const { port } = await startDiscovery(t, { args: ['--tls-cert', cert, '--tls-key', key], awaitsHealth: false });
  // What a container runtime puts there, with a name service module that no static program could load.
  const root = folder(t, { 'etc/hosts': '127.0.0.1 discovery.test\n', 'etc/nsswitch.conf': 'hosts: mymachines files\n', 'ca.pem': fs.readFileSync(cert) });
  for (const name of ['fleet-agent', 'example-game']) fs.copyFileSync(program(name), root(name));

  const url = `https://discovery.test:${port}`;
  const agent = start(t, 'chroot', ['--userspec=65534:65534', root(), '/fleet-agent', '--discovery', url, '--ca-file', '/ca.pem',
    '--sdk-port', 0, '--port', await freePort(), '--server-id', 'gs-1', '--', '/example-game'], { env: { FLEET_TOKEN: TOKEN } });
  await agent.said(/listening on UDP/);
  const post = async (path, body) => JSON.parse((await run(t, 'curl', ['-s', '--noproxy', '*', '--cacert', cert, '--resolve', `discovery.test:${port}:127.0.0.1`,
    '-H', `Authorization: Bearer ${TOKEN}`, '-d', JSON.stringify(body), `${url}/v1/apps/dev/${path}`])).out);
  await until(async () => (await post('allocations', { idempotencyKey: 'k', claims: { sessions: 1 } })).allocationId);
  await agent.said(/match .* begins/);
  await post('servers/gs-1/console', { command: 'end' });
  await agent.said(/listening on UDP[^]*listening on UDP/);
  assert.equal(await agent.stop(), 0);
});
