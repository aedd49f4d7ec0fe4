// One table of what happens to a server, over every codec of the SDK.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { overGrpc, overRest } from '../support/agones.js';
import { APP, startAgent, startDiscovery } from '../support/fleet.js';
import { GameLiftSdk } from '../support/gamelift.js';
import { PlayFabSdk } from '../support/playfab.js';
import { sleep, until } from '../support/processes.js';
import { PUPPET, sdkFor } from '../support/puppets.js';

const CONTEXT = { map: 'dust', roster: ['ann'] };

function asAgones(over) {
  return async (t, agent, pid) => {
    const sdk = await over(t, agent);
    const annotation = async (name) => (await sdk.view()).annotations[name];
    return {
      ready: () => sdk.ready(),
      match: async () => JSON.parse(await until(() => annotation('pingcore.io/allocation-context'))),
      load: async () => agent.ok('POST', `/v1/sessions/${await annotation('pingcore.io/allocation-id')}/loaded`),
      admit: () => sdk.appendListValue('players', 'ann'),
      finish: () => sdk.shutdown(),
      fallSick: () => {},
      hearOfStop: async () => [await until(() => annotation('fleet-agent/stops-at')), process.kill(pid, 'SIGUSR1')],
    };
  };
}

async function asGameLift(t, agent, pid) {
  const sdk = await sdkFor(t, GameLiftSdk, pid);
  const push = (action) => until(() => sdk.pushes.find((one) => one.Action === action));
  return {
    ready: () => sdk.processReady(7777),
    match: async () => JSON.parse((await push('CreateGameSession')).GameSessionData),
    load: () => sdk.ok('ActivateGameSession'),
    admit: (match) => sdk.ok('AcceptPlayerSession', { PlayerSessionId: match.playerSessions[0].playerSessionId }),
    finish: async () => [await sdk.processEnding(), sdk.exit()],
    fallSick: () => sdk.ok('HeartbeatServerProcess', { HealthStatus: false }),
    hearOfStop: async () => [await push('TerminateProcess'), await sdk.processEnding(), sdk.exit()],
  };
}

async function asPlayFab(t, agent, pid) {
  const sdk = Object.assign(await sdkFor(t, PlayFabSdk, pid), { isStuck: true });
  return {
    ready: () => sdk.readyForPlayers(),
    match: async () => JSON.parse((await until(() => sdk.session)).sessionCookie),
    load: () => (sdk.isStuck = false),
    admit: () => sdk.players.push('ann'),
    finish: () => sdk.exit(),
    fallSick: () => (sdk.isHealthy = false),
    hearOfStop: async () => [await until(() => sdk.operations.includes('Terminate')), sdk.exit()],
  };
}

const OURS = { requireReady: true, requireLoaded: true };
const CODECS = {
  'REST in the pingcore profile': [{ profile: 'pingcore', ...OURS }, asAgones(overRest)],
  'gRPC in the agones profile': [{ profile: 'agones', ...OURS }, asAgones(overGrpc)],
  GameLift: [{ profile: 'gamelift' }, asGameLift],
  PlayFab: [{ profile: 'playfab' }, asPlayFab],
};

const CASES = {
  async 'a server takes no match until its game is ready'({ discovery, startServer }) {
    const game = await (await startServer()).nextGame();
    await discovery.sees('gs-1', 'draining/booting');
    assert.equal((await discovery.tryAllocate()).body.reason, 'no_capacity');
    await game.ready();
    await discovery.sees('gs-1', 'ready');
  },

  async 'match follows match, each with its context and its players'({ discovery, startServer, play }) {
    const server = await startServer();
    for (let round = 0; round < 2; round++) {
      const game = await server.nextGame();
      const match = await play(game);
      await game.admit(match);
      await until(async () => (await discovery.server('gs-1')).counters.players.count === 1);
      await game.finish();
      const { outcome, played } = await discovery.ended(match);
      assert.deepEqual([outcome, played.map((one) => one.playerId)], ['completed', ['ann']]);
    }
  },

  async 'the backend is answered only once the game has loaded its match'({ discovery, startServer, offer }) {
    const game = await (await startServer()).nextGame();
    const { answer } = await offer(game);
    assert.equal(await Promise.race([answer, sleep(1200, 'waiting')]), 'waiting');
    assert.equal((await discovery.call('POST', `${APP}/quick-join`, {})).body.reason, 'no_seats');
    await game.load();
    assert.equal((await answer).serverId, 'gs-1');
    assert.equal((await discovery.ok('POST', `${APP}/quick-join`, {})).serverId, 'gs-1');
  },

  async 'a game that does not load its match in time loses it to another'({ discovery, startServer, offer }) {
    const slow = await startServer({ integration: { loadTimeoutSeconds: 6 } });
    const other = await (await startServer({}, 'gs-2')).nextGame();
    const { answer } = await offer(await slow.nextGame(), { waitMs: 30_000 });
    await other.ready();
    assert.deepEqual(await other.match(), CONTEXT);
    await other.load();
    assert.equal((await answer).serverId, 'gs-2');
    await slow.started(2);
    const lost = await discovery.ended(await until(async () => (await discovery.matches('outcome=crashed'))[0]));
    assert.match(lost.exit.detail, /did not say within 6 s that it had loaded/);
  },

  async 'a crash ends its match as crashed'({ discovery, startServer, play }) {
    const server = await startServer();
    const match = await play(await server.nextGame());
    process.kill(-server.gamePids()[0], 'SIGKILL');
    assert.equal((await discovery.ended(match)).outcome, 'crashed');
    await (await server.nextGame()).ready();
    await discovery.sees('gs-1', 'ready');
  },

  async 'a game that stops showing health leaves rotation'({ discovery, startServer }) {
    const health = { check: 'sdk', intervalSeconds: 2, failures: 3 };
    const game = await (await startServer({ health })).nextGame();
    await game.ready();
    await discovery.sees('gs-1', 'ready');
    await game.fallSick();
    await discovery.sees('gs-1', 'draining/unhealthy');
  },

  async 'a game hears of a stop before any signal'({ startServer, play }) {
    const server = await startServer({ stop: { waitForSessionsSeconds: 7 } });
    const game = await server.nextGame();
    await play(game);
    server.signal('SIGTERM');
    await game.hearOfStop();
    assert.equal(await server.exit, 0);
    assert.match(server.err, /the game exited with status 0/);
  },
};

async function sceneFor(t, [integration, connect]) {
  const discovery = await startDiscovery(t);
  const startServer = async (more = {}, id = 'gs-1') => {
    const config = {
      lists: [{ name: 'players', capacity: 8 }],
      health: { check: 'process' },
      stop: { shutdownTimeoutSeconds: 0 },
      ...more,
      integration: { ...integration, ...more.integration },
    };

    const agent = await startAgent(t, { discovery, id, config, game: PUPPET, args: ['--port', 7777] });
    let processes = 0;
    agent.nextGame = async () => connect(t, agent, await agent.started(++processes));
    return agent;
  };
  const offer = async (game, more) => {
    await game.ready();
    await discovery.sees('gs-1', 'ready');
    const answer = discovery.allocate({ context: CONTEXT, ...more });
    assert.deepEqual(await game.match(), CONTEXT);
    return { answer };
  };
  const play = async (game) => {
    const { answer } = await offer(game);
    await game.load();
    return answer;
  };
  return { discovery, startServer, offer, play };
}

describe('every codec', { concurrency: 4 }, () => {
  for (const [codec, how] of Object.entries(CODECS)) {
    for (const [name, check] of Object.entries(CASES))
      test(`${codec}: ${name}`, async (t) => check(await sceneFor(t, how)));
  }
});
