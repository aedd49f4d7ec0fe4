// Agones's SDK over each transport, behind the names that its makers' Node SDK uses. A refusal has gRPC's `code`.

import assert from 'node:assert/strict';
import AgonesSDK from '@google-cloud/agones-sdk';
import { defer, until } from './processes.js';

const mapOf = (pairs, convert = (value) => value) =>
  Object.fromEntries(pairs.map(([key, value]) => [key, convert(value)]));

export async function overGrpc(t, agent) {
  process.env.AGONES_SDK_GRPC_PORT = await agent.grpcPort();
  const sdk = new AgonesSDK();
  defer(t, () => [sdk.close(), sdk.alpha.client.close(), sdk.beta.client.close()]);
  await sdk.connect();
  const plain = ({ objectMeta: meta, spec, status }) => ({
    name: meta.name,
    uid: meta.uid,
    deleted: meta.deletionTimestamp,
    labels: mapOf(meta.labelsMap),
    annotations: mapOf(meta.annotationsMap),
    health: [spec.health.disabled, spec.health.periodSeconds, spec.health.failureThreshold],
    state: status.state,
    address: status.address,
    addresses: status.addressesList,
    ports: status.portsList,
    players: status.players && [status.players.count, status.players.capacity, status.players.idsList],
    counters: mapOf(status.countersMap, (one) => [one.count, one.capacity]),
    lists: mapOf(status.listsMap, (one) => [one.capacity, one.valuesList]),
  });
  const calls = {
    view: async () => plain(await sdk.getGameServer()),
    health: async () => sdk.health(() => {}),
    async watch() {
      const views = [];
      sdk.watchGameServer(
        (view) => views.push(plain(view)),
        (error) => (views.error = error),
      );
      return until(() => views.length > 0 && views);
    },
  };
  for (const part of [sdk, sdk.alpha, sdk.beta]) {
    for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(part))) {
      if (typeof part[name] === 'function') calls[name] ??= (...args) => part[name](...args);
    }
  }
  return calls;
}

const CODE_OF_STATUS = { 400: 3, 404: 5, 409: 9, 500: 2 };

export async function overRest(t, agent) {
  async function call(method, path, body) {
    const answer = await agent.call(method, path, body);
    if (answer.status === 200) return answer.body;
    const code = CODE_OF_STATUS[answer.status];
    assert.equal(answer.body.code ?? code, code);
    throw Object.assign(new Error(answer.body.message), { code, details: answer.body.message });
  }
  const plain = ({ object_meta: meta, spec: { health }, status }) => ({
    name: meta.name,
    uid: meta.uid,
    deleted: Number(meta.deletion_timestamp ?? 0),
    labels: meta.labels,
    annotations: meta.annotations,
    health: [health.disabled, health.period_seconds ?? 0, health.failure_threshold ?? 0],
    state: status.state,
    address: status.address,
    addresses: status.addresses,
    ports: status.ports,
    players: status.players && [Number(status.players.count), Number(status.players.capacity), status.players.ids],
    counters: mapOf(Object.entries(status.counters), (one) => [Number(one.count), Number(one.capacity)]),
    lists: mapOf(Object.entries(status.lists ?? {}), (one) => [Number(one.capacity), one.values]),
  });
  const counter = (name, patch) => call(patch ? 'PATCH' : 'GET', `/v1beta1/counters/${name}`, patch);
  const list = (name, patch) => call(patch ? 'PATCH' : 'GET', `/v1beta1/lists/${name}`, patch);
  return {
    view: async () => plain(await call('GET', '/gameserver')),
    async watch() {
      const { lines } = await agent.watch();
      const views = lines.map((line) => plain(line.result));
      lines.push = (...more) => views.push(...more.map((line) => plain(line.result)));
      return views;
    },
    ...Object.fromEntries(
      ['health', 'ready', 'allocate', 'shutdown'].map((name) => [name, () => call('POST', `/${name}`, {})]),
    ),
    reserve: (seconds) => call('POST', '/reserve', { seconds: String(seconds) }),
    setLabel: (key, value) => call('PUT', '/metadata/label', { key, value }),
    setAnnotation: (key, value) => call('PUT', '/metadata/annotation', { key, value }),
    playerConnect: async (playerID) => (await call('POST', '/alpha/player/connect', { playerID })).bool,
    playerDisconnect: async (playerID) => (await call('POST', '/alpha/player/disconnect', { playerID })).bool,
    setPlayerCapacity: (count) => call('PUT', '/alpha/player/capacity', { count }),
    getPlayerCapacity: async () => Number((await call('GET', '/alpha/player/capacity')).count),
    getPlayerCount: async () => Number((await call('GET', '/alpha/player/count')).count),
    isPlayerConnected: async (id) => (await call('GET', `/alpha/player/connected/${encodeURIComponent(id)}`)).bool,
    getConnectedPlayers: async () => (await call('GET', '/alpha/player/connected')).list,
    getCounterCount: async (name) => Number((await counter(name)).count),
    getCounterCapacity: async (name) => Number((await counter(name)).capacity),
    incrementCounter: (name, by) => counter(name, { countDiff: String(by) }),
    decrementCounter: (name, by) => counter(name, { countDiff: -by }),
    setCounterCount: (name, count) => counter(name, { count }),
    setCounterCapacity: (name, capacity) => counter(name, { capacity }),
    getListCapacity: async (name) => Number((await list(name)).capacity),
    setListCapacity: (name, capacity) => list(name, { capacity }),
    listContains: async (name, value) => (await list(name)).values.includes(value),
    getListLength: async (name) => (await list(name)).values.length,
    getListValues: async (name) => (await list(name)).values,
    appendListValue: (name, value) => call('POST', `/v1beta1/lists/${name}:addValue`, { value }),
    deleteListValue: (name, value) => call('POST', `/v1beta1/lists/${name}:removeValue`, { value }),
  };
}
