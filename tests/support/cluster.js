// deploy/kubernetes, installed as its guide says on a real control plane.

import assert from 'node:assert/strict';
import dgram from 'node:dgram';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { startControlPlane } from './control_plane.js';
import { clientOf, sha256, TOKEN } from './fleet.js';
import { startKubelets } from './kubelet.js';
import { folder, program, ROOT, run, until } from './processes.js';

export const PODS = '/api/v1/namespaces/games/pods';
const NODE_GAME = [process.execPath, '--preserve-symlinks', '--preserve-symlinks-main', '/game.mjs'];
const NODE_GAMES_FILES = {
  'game.mjs': path.join(ROOT, 'examples/node-game/game.js'),
  node_modules: path.join(ROOT, 'tests/node_modules'),
};

const IMAGES = {
  'redis:7': { entrypoint: ['redis-server'] },
  'fleet-discovery:0.2.0': { entrypoint: [program('fleet-discovery')], env: { FLEET_LISTEN: '0.0.0.0:9350' } },
  'fleet-agent:0.2.0': { files: { 'fleet-agent': program('fleet-agent') } },
  'node-game:1': { entrypoint: NODE_GAME, files: NODE_GAMES_FILES },
  'node-game:2': { entrypoint: NODE_GAME, files: NODE_GAMES_FILES },
  'node-game:3': { entrypoint: NODE_GAME, files: NODE_GAMES_FILES },
  'host-game:1': { entrypoint: [process.execPath, path.join(ROOT, 'tests/support/host_game.js')] },
  'with-agent:1': { entrypoint: [program('fleet-agent'), '--port', '7777', '--'], cmd: ['sleep', '1000'] },
  'shell:1': { entrypoint: ['sh'] },
};

export const makePodKey = (plane) =>
  plane.kubectl('create', 'secret', 'generic', 'fleet-pod-key', `--from-literal=key=${'k'.repeat(32)}`);

export async function installCluster(t) {
  const plane = await startControlPlane(t);
  const kubelets = await startKubelets(t, plane, IMAGES);
  await kubelets.addNode('system', { labels: { pool: 'system' } });
  const taints = [{ key: 'games', effect: 'NoSchedule' }];
  const addresses = {};
  for (const name of ['n1', 'n2']) {
    addresses[name] = await kubelets.addNode(name, { labels: { pool: 'games' }, taints });
  }
  await plane.ok('POST', '/api/v1/persistentvolumes', {
    metadata: { name: 'disk' },
    spec: { capacity: { storage: '2Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path: '/data' } },
  });

  const at = folder(t);
  fs.cpSync(path.join(ROOT, 'deploy/kubernetes'), at(), { recursive: true });
  const apps = [{ publicId: 'dev', tokens: [{ sha256: sha256(TOKEN), scopes: ['allocate', 'manage', 'deploy'] }] }];
  at.write('discovery.json', { ...JSON.parse(at.read('discovery.json')), apps });
  at.write('secrets.env', 'redis-password=a-password\n');
  const install = () => plane.kubectl('apply', '-k', at());
  await install();
  await makePodKey(plane);

  const addressOf = (name) =>
    until(() => [...kubelets.network.services.values()].find((one) => one.metadata.name === name)?.spec.clusterIP);
  const discovery = clientOf(t, `http://${await addressOf('discovery')}:9350`);
  const instances = () =>
    kubelets
      .all()
      .filter((pod) => !pod.stopped)
      .flatMap((pod) => pod.container('discovery') ?? []);
  const isUp = () =>
    until(() => {
      const logs = instances().map((one) => one.log.slice(one.log.lastIndexOf('listening on')));
      assert.equal(
        instances().filter((one, index) => one.ready && logs[index].includes('watching the pods')).length,
        2,
        logs.join('\n'),
      );
      return discovery.ok('GET', '/health');
    }, 120_000);
  await isUp();
  const killInstances = async () => {
    await Promise.all(instances().map((one) => one.signal('SIGKILL') && one.exit));
    await until(() => instances().every((one) => one.state.running));
    await isUp();
  };
  // No instance survives, or it would write its copy back.
  const loseStore = async () => {
    instances().forEach((one) => one.signal('SIGSTOP'));
    const flush = ['-h', await addressOf('discovery-redis'), 'flushall'];
    assert.equal((await run(t, 'redis-cli', flush, { env: { REDISCLI_AUTH: 'a-password' } })).out.trim(), 'OK');
    await killInstances();
  };
  const pods = () => [...kubelets.objects.values()].filter((pod) => pod.metadata.namespace === 'games');
  return {
    plane,
    kubelets,
    addresses,
    discovery,
    instances,
    isUp,
    killInstances,
    loseStore,
    install,
    pods,
    pod: (name) => pods().find((pod) => pod.metadata.name === name),
  };
}

// On the nodes that are for games.
export const onGameNodes = (spec) => ({
  nodeSelector: { pool: 'games' },
  tolerations: [{ key: 'games', operator: 'Exists' }],
  ...spec,
});

// A game with no SDK, which is ready as soon as it runs.
export const podFile = ({ container, spec, ...more } = {}) => ({
  provider: 'kubernetes',
  command: undefined,
  config: { health: { check: 'process' } },
  template: {
    spec: onGameNodes({
      containers: [{ name: 'game', image: 'shell:1', args: ['-c', 'exec sleep 1000'], ...container }],
      ...spec,
    }),
  },
  ...more,
});

// One line to the Node game, and its answer.
export async function say({ ip, address = ip, port, ports }, line, timeout = 20_000) {
  const socket = dgram.createSocket('udp4');
  socket.send(line, port ?? ports[0].port, address);
  const [answer] = await once(socket, 'message', { signal: AbortSignal.timeout(timeout) }).finally(() =>
    socket.close(),
  );
  return String(answer).trim();
}
