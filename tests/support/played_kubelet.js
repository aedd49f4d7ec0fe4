// A cluster whose kubelet is played by hand, with real agents in its pods.

import { podFile } from './cluster.js';
import { startWithFakeApi } from './fake_api.js';
import { spawnAgent } from './fleet.js';
import { DEPLOYMENT } from './nodes.js';
import { defer, freePort, until } from './processes.js';

export const KEY = 'the-key'.padEnd(32, '0');
export const secretsWith = (key) => [{ metadata: { name: 'fleet-pod-key' }, data: { key: btoa(key) } }];
const RUNNING = { running: {} };
export const ONE_MATCH = { counters: [{ name: 'sessions', capacity: 1 }], health: { check: 'process' } };
// No kubelet signals our agents, so one that is asked to leave waits out its term timeout.
export const QUICK_TO_LEAVE = { ...ONE_MATCH, stop: { termTimeoutSeconds: 1 } };
export const nodeOf = (name, { metadata, ...spec } = {}) => ({
  metadata: { name, ...metadata },
  spec,
  status: {
    conditions: [{ type: 'Ready', status: 'True' }],
    addresses: [{ type: 'InternalIP', address: '192.0.2.1' }],
  },
});
export const variableOf = (container, name) => container.env?.findLast((one) => one.name === name)?.value;
export const avoidedBy = ({ spec }) =>
  spec.affinity.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution[0].preference.matchFields.flatMap(
    (one) => one.values,
  );
export const named = (name, more) => ({ name, image: `${name}:1`, ...more });
export const HELPER_FAILS = {
  helper: { terminated: { exitCode: 3, reason: 'Error', message: 'cannot reach the log sink\n' } },
};
export const withHelper = (more) => ({
  ...podFile({ spec: { containers: [named('game'), named('helper')], ...more?.spec }, config: more?.config }),
  container: 'game',
});

export async function startCluster(t, options) {
  const cluster = await startWithFakeApi(t, options);
  const { api, discovery } = cluster;
  const taken = new Set(api.pods.keys());
  api.tellOfNode(nodeOf('n1'));

  cluster.nextPod = async () => {
    const pod = await until(() => [...api.pods.values()].find((one) => !taken.has(one.metadata.name)));
    taken.add(pod.metadata.name);
    return pod;
  };
  // Each container that `states` leaves out is running.
  cluster.report = (pod, states = {}, nodeName = pod.spec.nodeName ?? 'n1') => {
    pod.spec.nodeName = nodeName;
    pod.status = {
      containerStatuses: pod.spec.containers.map(({ name }) => ({ name, state: states[name] ?? RUNNING })),
    };
    api.tell('MODIFIED', pod);
  };
  cluster.startAgent = async (pod, token = variableOf(pod.spec.containers[0], 'FLEET_TOKEN')) => {
    const brief = JSON.parse(variableOf(pod.spec.containers[0], 'FLEET_POD'));
    const sidecar = brief.sidecar && { ...brief.sidecar, http_port: 0, grpc_port: 0, hook_port: await freePort() };
    const env = { FLEET_TOKEN: token, FLEET_POD: JSON.stringify({ ...brief, sidecar, discovery: discovery.url }) };
    const agent = spawnAgent(t, { env, args: ['--grpc-port', 0] });
    defer(t, () => agent.stop('SIGKILL')); // It would wait for its match.
    return agent;
  };
  // The pod that a file makes, and the warnings about it.
  cluster.tryOut = async (file) => {
    const { warnings = [] } = await cluster.put(file);
    const { spec } = await cluster.nextPod();
    await discovery.ok('DELETE', DEPLOYMENT);
    await until(async () => (await discovery.call('GET', DEPLOYMENT)).status === 404);
    const { sidecar } = JSON.parse(variableOf(spec.containers[0], 'FLEET_POD'));
    return { spec, sidecar, warning: warnings.find((one) => /holds up a drain/.test(one)) ?? '' };
  };
  cluster.runNext = async (node) => {
    const pod = await cluster.nextPod();
    cluster.report(pod, {}, node);
    await cluster.startAgent(pod);
    await discovery.sees(pod.metadata.name, 'ready');
    return pod;
  };
  return cluster;
}
