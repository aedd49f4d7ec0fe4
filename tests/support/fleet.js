// Our real programs, started for one test.

import assert from 'node:assert/strict';
import { createHash, randomUUID } from 'node:crypto';

import { contract, follow } from './openapi.js';
import { defer, folder, freePort, program, run, start, until } from './processes.js';
import { removeStore } from './stores.js';

export const TOKEN = 'the-test-token';
export const APP = '/v1/apps/dev';
export const IDLE_GAME = ['sleep', '1000'];
export const sdkContract = contract('sdk');
export const discoveryContract = contract('discovery');
export const sha256 = (data) => createHash('sha256').update(data).digest('hex');

function expectingOk(call) {
  return async (...args) => {
    const answer = await call(...args);
    assert.equal(answer.status, 200, `${args[0]} ${args[1]}: ${answer.text}`);
    return answer.lines ?? answer.body;
  };
}

export async function startRedis(t, { args = [], command = 'redis-server', env, isKnown = true } = {}) {
  const cwd = folder(t)();
  const port = await freePort();
  const redis = { port, url: `redis://127.0.0.1:${port}`, password: 'redis-secret' };
  redis.start = async () => {
    const flags = ['--port', port, '--bind', '127.0.0.1', '--save', '', '--requirepass', redis.password, ...args];
    redis.process = start(t, command, flags, { cwd, env });
    await redis.process.said(/Ready to accept/);
  };
  redis.cli = async (...words) =>
    (await run(t, 'redis-cli', ['-p', port, ...words], { env: { REDISCLI_AUTH: redis.password } })).out;
  await redis.start();
  if (!isKnown) return redis;
  // As one that Discovery has long known, so that no test but those of a restart spends the wait for a restore.
  await redis.cli(
    'hset',
    'fleet:store',
    'run_id',
    (await redis.cli('info', 'server')).match(/run_id:\w+/)[0],
    'epoch',
    1,
  );
  return redis;
}

// What callers and operators do with the Discovery at this URL.
export function clientOf(t, url) {
  const at = folder(t);
  const discovery = { at, url };
  discovery.call = (method, path, body, token = TOKEN, headers = {}) =>
    discoveryContract.call(url, method, path, body, { ...(token && { Authorization: `Bearer ${token}` }), ...headers });
  const ctlEnv = { FLEET_DISCOVERY: url, FLEET_TOKEN: TOKEN, XDG_STATE_HOME: at() };
  discovery.startCtl = (...words) => start(t, program('fleetctl'), words, { env: ctlEnv });
  discovery.ctl = (...words) => run(t, program('fleetctl'), words, { env: ctlEnv });
  discovery.ok = expectingOk(discovery.call);
  discovery.state = () => discovery.ok('GET', `${APP}/fleet-state`);
  discovery.server = async (id) => (await discovery.state()).servers.find((server) => server.serverId === id);
  // Waits for a state such as "ready" or "draining/booting".
  discovery.sees = (id, wanted, timeout) =>
    until(async () => {
      const server = await discovery.server(id);
      assert.equal([server?.state, server?.reason].filter(Boolean).join('/'), wanted);
      return server;
    }, timeout);
  discovery.tryAllocate = (body = {}) =>
    discovery.call('POST', `${APP}/allocations`, { idempotencyKey: randomUUID(), claims: { sessions: 1 }, ...body });
  discovery.allocate = expectingOk(discovery.tryAllocate);
  discovery.configure = (agentConfig) => discovery.ok('PATCH', '/api/fleets/dev', { agentConfig });
  discovery.matched = (ticket) =>
    until(async () => {
      const now = await discovery.ok('GET', `${APP}/tickets/${ticket.ticketId}`);
      return now.status === 'matched' && now;
    });
  discovery.matches = async (query = '') => (await discovery.ok('GET', `${APP}/matches?${query}`)).matches;
  discovery.ended = ({ allocationId }, timeout = undefined) =>
    until(async () => {
      const match = await discovery.ok('GET', `${APP}/matches/${allocationId}`);
      return match.outcome !== 'running' && match;
    }, timeout);
  discovery.events = (query = '') => discovery.ok('GET', `${APP}/events?follow=false&after=oldest&${query}`);
  discovery.ticket = (body) => discovery.ok('POST', `${APP}/tickets`, body);
  discovery.listed = async (query = '') =>
    (await discovery.ok('GET', `${APP}/servers?${query}`)).servers.map((server) => server.serverId).sort();
  discovery.follow = async (path) => {
    const stream = await follow(url + path, { Authorization: `Bearer ${TOKEN}` });
    defer(t, stream.close);
    return stream;
  };
  return discovery;
}

// TEST_STORE=redis runs the same suites on the other store.
export async function startDiscovery(
  t,
  { redis, store, config, host = '127.0.0.1', args = [], prefix = [], env = {}, awaitsHealth = true } = {},
) {
  redis ??= process.env.TEST_STORE === 'redis' ? await startRedis(t) : undefined;
  const port = await freePort();
  const discovery = Object.assign(clientOf(t, `http://127.0.0.1:${port}`), { port });
  const { at } = discovery;
  const redisEnv = { FLEET_REDIS_PASSWORD: redis?.password ?? '', FLEET_REDIS_MAY_LOSE_DATA: '1' };
  discovery.start = async () => {
    const [command, ...rest] = [...prefix, program('fleet-discovery')];
    discovery.process = start(
      t,
      command,
      [
        ...rest,
        '--listen',
        `${host}:${port}`,
        '--store',
        redis?.url ?? store ?? at('store.db'),
        ...(config ? ['--config', at('config.json')] : []),
        ...args,
      ],
      { env: { FLEET_TOKEN: TOKEN, ...redisEnv, ...env } },
    );
    await discovery.process.said(/listening on/);
    if (awaitsHealth) await until(() => discovery.ok('GET', '/health'));
  };
  // For one that has been stopped.
  discovery.loseStore = () => (redis ? redis.cli('flushall') : removeStore(store ?? at('store.db')));
  if (config) at.write('config.json', config);
  await discovery.start();
  return discovery;
}

export function spawnAgent(
  t,
  { discovery, id = 'gs-1', config, game, args = [], env = {}, prefix = [], sdkPort = 0, ...options } = {},
) {
  const [command, ...rest] = [
    ...prefix,
    program('fleet-agent'),
    '--server-id',
    id,
    ...(sdkPort === null ? [] : ['--sdk-port', sdkPort]),
    ...(discovery ? ['--discovery', discovery.url] : []),
    ...(config === undefined ? [] : ['--config', folder(t).write('config.json', config)]),
    ...args,
    ...(game ? ['--', ...(typeof game === 'string' ? ['sh', '-c', game] : game)] : []),
  ];
  const agent = start(t, command, rest, { env: { FLEET_TOKEN: TOKEN, ...env }, ...options });
  agent.id = id;
  agent.gamePids = () => [...agent.err.matchAll(/started .* as pid (\d+)/g)].map((found) => Number(found[1]));
  agent.started = async (count) => (await until(() => agent.gamePids().length >= count && agent.gamePids()))[count - 1];
  return agent;
}

// Resolves once the endpoint listens and the game, if there is one, has started.
export async function startAgent(t, options = {}) {
  const agent = spawnAgent(t, options);
  agent.port = Number((await agent.said(/SDK endpoint on 127.0.0.1:(\d+)/))[1]);
  agent.url = `http://127.0.0.1:${agent.port}`;
  agent.grpcPort = async () => Number((await agent.said(/gRPC endpoint on 127.0.0.1:(\d+)/))[1]);
  agent.call = (method, path, body, headers) => sdkContract.call(agent.url, method, path, body, headers);
  agent.ok = expectingOk(agent.call);
  agent.view = () => agent.ok('GET', '/gameserver');
  agent.counter = (name, patch) => agent.ok(patch ? 'PATCH' : 'GET', `/v1beta1/counters/${name}`, patch);
  agent.sessions = async () => (await agent.ok('GET', '/v1/sessions')).sessions;
  agent.watch = async () => {
    const stream = await follow(`${agent.url}/watch/gameserver`);
    defer(t, stream.close);
    sdkContract.check('GET', '/watch/gameserver', 200, await until(() => stream.lines[0]));
    stream.states = () => stream.lines.map((line) => line.result.status.state);
    return stream;
  };
  if (options.game) await agent.started(1);
  return agent;
}

// An agent around a game that does nothing, in rotation. The game binds no port, so its check is that it runs.
export async function startMember(t, discovery, { port = 7777, ...options } = {}) {
  options.config = { ...options.config, health: { check: 'process', ...options.config?.health } };
  const agent = await startAgent(t, {
    discovery,
    game: IDLE_GAME,
    ...options,
    args: ['--port', port, ...(options.args ?? [])],
  });
  await discovery.sees(agent.id, 'ready');
  return agent;
}

// Discovery's config for the app "dev", whose token has every scope.
export const devConfig = (app = {}, more = {}) => ({
  apps: [
    {
      publicId: 'dev',
      tokens: [{ sha256: sha256(TOKEN), scopes: ['agent', 'allocate', 'manage', 'deploy', 'node'] }],
      ...app,
    },
  ],
  ...more,
});

export const AGONES = { integration: { profile: 'agones' } };
export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
export const capacities = (players, sessions = 1) => ({
  counters: [
    { name: 'players', capacity: players },
    { name: 'sessions', capacity: sessions },
  ],
});
export const CONTRACT_EXAMPLE = {
  ...capacities(32, 4),
  integration: {
    agonesSdk: true,
    sdkPort: 9358,
    rcon: { playerCountCommand: 'status', playerCountPattern: '(\\d+) players', intervalMs: 10000 },
  },
};
