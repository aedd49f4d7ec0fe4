// What is particular to GameLift's SDK. codecs.test.js has what it shares with the others.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { APP, capacities, startAgent, startDiscovery, times } from '../support/fleet.js';
import { GameLiftSdk } from '../support/gamelift.js';
import { operate, startNode } from '../support/nodes.js';
import { defer, until } from '../support/processes.js';
import { environmentOf, PUPPET, sdkFor, startPuppet } from '../support/puppets.js';

const configWith = (gamelift, more) => ({ ...more, integration: { profile: 'gamelift', gamelift } });
const push = (sdk, action, place = 0) => until(() => sdk.pushes.filter((one) => one.Action === action)[place]);
const actionsPushedTo = (sdk) => sdk.pushes.map((one) => one.Action);
const accept = (sdk, { playerSessionId }, id) =>
  sdk.ask('AcceptPlayerSession', { PlayerSessionId: playerSessionId }, id);
const teamsIn = ({ MatchmakerData }) =>
  Object.fromEntries(
    JSON.parse(MatchmakerData).teams.map((team) => [team.name, team.players.map((one) => one.playerId)]),
  );

async function readyGame(t, config = configWith()) {
  const discovery = await startDiscovery(t);
  const agent = await startPuppet(t, GameLiftSdk, { discovery, config, args: ['--address', '192.0.2.7'] });
  const sdk = await agent.next();
  sdk.on('CreateGameSession', () => sdk.ok('ActivateGameSession'));
  await sdk.processReady(7777);
  await discovery.sees('gs-1', 'ready');
  const players = async () => (await discovery.server('gs-1')).counters.players;
  return { discovery, agent, sdk, players };
}

describe('a GameLift game', { concurrency: 4 }, () => {
  test('gets an allocation as a game session', async (t) => {
    const { discovery, sdk } = await readyGame(t, configWith({}, capacities(10, 4)));
    const context = { name: 'Friday', map: 'dust', rounds: 3, rules: { ff: true } };
    const { allocationId, playerSessions } = await discovery.allocate({ context });
    assert.equal(playerSessions, undefined);
    assert.deepEqual(sdk.pushes, [
      {
        Action: 'CreateGameSession',
        GameSessionId: `arn:aws:gamelift:us-east-1::gamesession/fleet-local/${allocationId}`,
        GameSessionName: 'Friday',
        FleetId: 'fleet-local',
        IpAddress: '192.0.2.7',
        DnsName: '192.0.2.7',
        Port: 17777,
        GameSessionData: JSON.stringify(context),
        GameProperties: { map: 'dust', name: 'Friday', rounds: '3' },
        MatchmakerData: '',
        MaximumPlayerSessionCount: 10,
      },
    ]);
    for (const claims of [{ sessions: 1 }, { players: 1 }]) {
      assert.equal(
        (await discovery.tryAllocate({ claims })).body.reason,
        'no_capacity',
        'it has one session at a time',
      );
    }
  });

  test('gets data in a format of its own as it was given', async (t) => {
    const { discovery, sdk } = await readyGame(t);
    await discovery.allocate({ context: { gameSessionData: 'map=dust;ü' } });
    assert.deepEqual([sdk.pushes[0].GameSessionData, sdk.pushes[0].GameProperties], ['map=dust;ü', {}]);
  });

  test('admits each player of a roster once, by an id that only the backend has', async (t) => {
    const { discovery, sdk, players } = await readyGame(t, configWith({}, capacities(3)));
    const request = { idempotencyKey: 'one', context: { roster: ['ann', { playerId: 7 }] } };
    const { playerSessions } = await discovery.allocate(request);
    const [ann, seven] = playerSessions;
    assert.deepEqual([ann.playerId, seven.playerId], ['ann', '7']);
    assert.deepEqual((await discovery.allocate(request)).playerSessions, playerSessions);
    assert.ok(!JSON.stringify([await discovery.events(), await discovery.state()]).includes(ann.playerSessionId));
    const tooMany = await discovery.call('POST', `${APP}/servers/gs-1/reservations`, { seats: 2 });
    assert.equal(tooMany.body.available, 1, 'their seats wait for them');

    assert.equal((await accept(sdk, { playerSessionId: 'psess-guessed' })).StatusCode, 400);
    assert.equal((await accept(sdk, ann, 'a call')).StatusCode, 200);
    assert.equal((await accept(sdk, ann, 'a call')).StatusCode, 200, 'it timed out, and was sent again');
    assert.match((await accept(sdk, ann)).ErrorMessage, /has been used/);
    await until(async () => (await players()).count === 1);
    await sdk.ok('RemovePlayerSession', { PlayerSessionId: ann.playerSessionId });
    assert.equal((await accept(sdk, ann)).StatusCode, 400);
    await until(async () => (await players()).count === 0);
  });

  test('has seats held only in a session, and while its policy accepts players', async (t) => {
    const { discovery, sdk, players } = await readyGame(t, configWith({}, capacities(4)));
    const hold = (body) => discovery.call('POST', `${APP}/servers/gs-1/reservations`, body);
    assert.deepEqual([(await hold({})).body.reason, (await hold({})).body.available], ['no_seats', 0]);
    await discovery.allocate();
    const { body: party } = await hold({ seats: 2, playerIds: ['ann', 'bob'], context: { playerData: 'red hat' } });
    assert.equal((await accept(sdk, party.playerSessions[0])).StatusCode, 200);
    await until(async () => (await players()).count === 1);
    assert.equal((await hold({ seats: 3 })).body.available, 2, 'a player who is in is counted once');

    await discovery.ok('DELETE', `${APP}/reservations/${party.reservationId}`);
    assert.match((await accept(sdk, party.playerSessions[1])).ErrorMessage, /has run out/);
    const { PlayerSessions } = await sdk.ok('DescribePlayerSessions');
    assert.deepEqual(
      PlayerSessions.map((one) => [one.PlayerId, one.Status, one.PlayerData, one.Port, 'TerminationTime' in one]),
      [
        ['ann', 'ACTIVE', 'red hat', 17777, false],
        ['bob', 'TIMEDOUT', 'red hat', 17777, true],
      ],
    );

    await sdk.ok('UpdatePlayerSessionCreationPolicy', { PlayerSessionPolicy: 'DENY_ALL' });
    assert.equal((await hold({})).body.reason, 'no_seats');
    await sdk.ok('UpdatePlayerSessionCreationPolicy', { PlayerSessionPolicy: 'ACCEPT_ALL' });
    assert.equal((await until(() => discovery.ok('POST', `${APP}/quick-join`, {}))).playerSessions.length, 1);
  });

  test('reads its player sessions by filter and by page', async (t) => {
    const { discovery, sdk } = await readyGame(t);
    const { playerSessions } = await discovery.allocate({ context: { roster: [...'abcde'] } });
    await accept(sdk, playerSessions[1]);
    const read = async (fields) => {
      const { PlayerSessions, NextToken } = await sdk.ok('DescribePlayerSessions', fields);
      const names = PlayerSessions.map((one) => one.PlayerId).join('');
      return NextToken ? [names, ...(await read({ ...fields, NextToken }))] : [names];
    };
    assert.deepEqual(await read({ Limit: 2 }), ['ab', 'cd', 'e']);
    assert.deepEqual(await read({ Limit: 2, PlayerSessionStatusFilter: 'RESERVED' }), ['ac', 'de']);
    assert.deepEqual(await read({ GameSessionId: undefined, PlayerId: 'c' }), ['c']);
    assert.deepEqual(await read({ GameSessionId: undefined, PlayerSessionId: playerSessions[4].playerSessionId }), [
      'e',
    ]);
    assert.equal((await sdk.ask('DescribePlayerSessions', { NextToken: 'made up' })).StatusCode, 400);
  });

  test('gets a match from the matchmaker, and fills it again by backfill', async (t) => {
    const { discovery, sdk } = await readyGame(t, configWith({ teams: ['red', 'blue'] }));
    const queue = (more) => discovery.ticket({ queue: 'duel', sessionSize: 4, teams: 2, ...more });
    const first = await queue({ playerIds: ['ann', 'bob'], attributes: { skill: 10, mode: 'ctf' } });
    const second = await queue({
      ticketId: 'pair',
      playerId: 'cat',
      partySize: 2,
      attributes: { skill: 20, mode: 'ctf' },
    });
    const parties = await Promise.all([first, second].map(discovery.matched));
    assert.deepEqual(
      parties.map((one) => one.playerSessions.map((session) => session.playerId)),
      [
        ['ann', 'bob'],
        ['cat', 'pair-2'],
      ],
    );
    const [session] = sdk.pushes;
    const data = JSON.parse(session.MatchmakerData);
    assert.equal(session.MaximumPlayerSessionCount, 4);
    assert.deepEqual(teamsIn(session)[['red', 'blue'][parties[0].team]], ['ann', 'bob']);
    assert.deepEqual(data.teams[parties[0].team].players[0].attributes, {
      skill: { attributeType: 'DOUBLE', valueAttribute: 10 },
      mode: { attributeType: 'STRING', valueAttribute: 'ctf' },
    });

    const beyond = await discovery.call('POST', `${APP}/servers/gs-1/reservations`, {});
    assert.equal(beyond.body.reason, 'no_seats', 'its four seats are taken');
    for (const one of parties[1].playerSessions)
      await sdk.ok('RemovePlayerSession', { PlayerSessionId: one.playerSessionId });

    const stayer = (PlayerId, Team, N) => ({ PlayerId, Team, PlayerAttributes: { skill: { AttrType: 'DOUBLE', N } } });
    const backfill = {
      GameSessionArn: session.GameSessionId,
      MatchmakingConfigurationArn: data.matchmakingConfigurationArn,
    };
    const Players = [stayer('ann', 'red', 10), stayer('bob', 'red', 20)];
    const { TicketId } = await sdk.ok('StartMatchBackfill', { ...backfill, Players });
    const offer = async () => (await discovery.ok('GET', `${APP}/servers/gs-1/joinable-session`)).record;
    const { openSeats, attributes } = await until(offer);
    assert.deepEqual([openSeats, attributes], [2, { skill: 15 }]);

    const late = await discovery.matched(await queue({ playerId: 'dan', joinInProgress: true }));
    const update = await push(sdk, 'UpdateGameSession');
    assert.deepEqual([update.UpdateReason, update.BackfillTicketId], ['MATCHMAKING_DATA_UPDATED', TicketId]);
    assert.deepEqual(teamsIn(update.GameSession), { red: ['ann', 'bob'], blue: ['dan'] });
    assert.equal((await accept(sdk, late.playerSessions[0])).StatusCode, 200);
    await until(async () => (await offer()) === null);

    await sdk.ok('StartMatchBackfill', { ...backfill, Players, TicketId: 'second' });
    await until(offer);
    await sdk.ok('StopMatchBackfill', { ...backfill, TicketId: 'second' });
    assert.equal((await push(sdk, 'UpdateGameSession', 1)).UpdateReason, 'BACKFILL_CANCELLED');
    await until(async () => (await offer()) === null);
  });

  test('is asked to stop, and its match is not called completed for that', async (t) => {
    const { discovery, agent, sdk } = await readyGame(t);
    const match = await discovery.allocate();
    assert.equal((await discovery.ctl('recycle', 'gs-1', '--force')).status, 0);
    const { TerminationTime } = await push(sdk, 'TerminateProcess');
    assert.ok(Math.abs(TerminationTime - Date.now() - 30_000) < 10_000, `${TerminationTime}`);
    await sdk.processEnding();
    sdk.exit();
    assert.equal((await discovery.ended(match)).outcome, 'stopped');
    await agent.started(2);
    await assert.rejects(new GameLiftSdk(sdk.env).init(), /403/, "the last process's token is no good");
  });

  test('is not ready while it is unhealthy, or listens where no player is sent', async (t) => {
    const discovery = await startDiscovery(t);
    const sdk = await (await startPuppet(t, GameLiftSdk, { discovery, config: configWith() })).next();
    assert.match((await sdk.ask('ActivateServerProcess', { Port: 1935 })).ErrorMessage, /port 1935.*7777.*\{port\}/);
    await until(async () => /port 1935/.test((await discovery.server('gs-1')).detail));
    await sdk.processReady(7777, false);
    await until(async () => /^waiting for .*healthy$/.test((await discovery.server('gs-1')).detail));
    await sdk.ok('HeartbeatServerProcess', { HealthStatus: true });
    await discovery.sees('gs-1', 'ready');
  });

  test("is refused what is AWS's own, and nonsense harms nothing", async (t) => {
    const { discovery, agent, sdk } = await readyGame(t);
    for (const action of ['GetComputeCertificate', 'GetFleetRoleCredentials', 'ActivateGameSession']) {
      assert.equal((await sdk.ask(action)).StatusCode, 400);
    }
    for (const nonsense of ['{', '[]', '{"Action": 1}', '['.repeat(10_000), Buffer.from([0xff, 0])]) {
      sdk.socket.send(nonsense);
      assert.equal(JSON.parse((await once(sdk.socket, 'message'))[0]).StatusCode, 400);
    }
    sdk.socket.send(' '.repeat(2 << 20));
    await until(() => sdk.dials === 2);
    const answer = await discovery.allocate({ waitMs: 30_000 });
    assert.equal((await agent.sessions())[0].allocationId, answer.allocationId);
    assert.equal((await sdk.ask('ActivateGameSession', { GameSessionId: 'another' })).StatusCode, 400);
  });

  test('is out of rotation until it has dialled again, and then gets the match that waited', async (t) => {
    const { discovery, sdk } = await readyGame(t);
    sdk.socket.close(1001);
    assert.equal((await discovery.sees('gs-1', 'draining/booting')).detail, "the game's SDK has hung up");
    assert.equal((await discovery.tryAllocate()).body.reason, 'no_capacity');
    const answer = discovery.allocate({ waitMs: 30_000 });
    await sdk.init();
    assert.equal((await answer).serverId, 'gs-1');
    assert.deepEqual(actionsPushedTo(sdk), ['CreateGameSession']);
  });

  test('keeps its match while it has hung up, and hears later that it was asked to stop', async (t) => {
    const { discovery, agent, sdk } = await readyGame(t);
    await discovery.allocate();
    await sdk.ok('DescribePlayerSessions');
    sdk.socket.close(1001);
    await discovery.sees('gs-1', 'draining/booting');
    assert.equal((await agent.sessions()).length, 1);
    assert.equal((await discovery.ctl('recycle', 'gs-1', '--force')).status, 0);
    await sdk.init();
    await push(sdk, 'TerminateProcess');
    assert.deepEqual(actionsPushedTo(sdk), ['CreateGameSession', 'TerminateProcess']);
  });

  test('is pushed again what a lost socket took with it, and nothing that it has read', async (t) => {
    const { discovery, agent, sdk } = await readyGame(t);
    sdk.socket.pause();
    const answer = discovery.allocate();
    await until(async () => (await agent.sessions()).length === 1);
    const lostAt = performance.now();
    await sdk.loseSocket();
    assert.equal((await answer).serverId, 'gs-1');
    assert.ok(performance.now() - lostAt > 450, "the C++ SDK's calls fail at first, so the push must wait");
    await sdk.ok('DescribePlayerSessions'); // By its answer, the ping behind the push has been answered too.

    sdk.socket.pause();
    assert.equal((await discovery.ctl('recycle', 'gs-1', '--force')).status, 0);
    await sdk.loseSocket();
    await push(sdk, 'TerminateProcess');
    assert.deepEqual(actionsPushedTo(sdk), ['CreateGameSession', 'TerminateProcess']);
  });

  test('is not pushed again a match that it has activated, though the acknowledgement was lost', async (t) => {
    const { discovery, sdk } = await readyGame(t);
    sdk.socket.pong = () => {};
    await discovery.allocate();
    await sdk.loseSocket();
    assert.equal((await discovery.ctl('recycle', 'gs-1', '--force')).status, 0);
    await push(sdk, 'TerminateProcess');
    assert.deepEqual(actionsPushedTo(sdk), ['CreateGameSession', 'TerminateProcess']);
  });

  test('is not pushed a match that has gone to another server since its socket was lost', async (t) => {
    const { discovery, sdk } = await readyGame(t, { integration: { profile: 'gamelift', loadTimeoutSeconds: 1 } });
    sdk.socket.pause();
    await assert.rejects(discovery.allocate(), /did not load the match/);
    await sdk.loseSocket();
    await push(sdk, 'TerminateProcess');
    assert.deepEqual(actionsPushedTo(sdk), ['TerminateProcess']);
  });

  test('runs in an editor, and starts afresh with each process', async (t) => {
    const discovery = await startDiscovery(t);
    const config = configWith({ tls: false });
    const agent = await startAgent(t, { discovery, id: 'my pc.1', config, args: ['--reset-on-shutdown'] });
    const words = (await agent.said(/start the game with (.*)/))[1].split(' ');
    const env = Object.fromEntries(words.map((word) => word.split('=')));
    assert.match(env.GAMELIFT_SDK_WEBSOCKET_URL, /^ws:\/\/127.0.0.1:/);
    for (let round = 0; round < 2; round++) {
      const sdk = await new GameLiftSdk(env).init();
      defer(t, () => sdk.destroy());
      sdk.on('CreateGameSession', () => sdk.ok('ActivateGameSession'));
      await sdk.processReady(7777);
      await discovery.allocate({ waitMs: 10_000 });
      sdk.destroy();
    }
    const idle = await new GameLiftSdk(env).init();
    await idle.processReady(7777);
    await discovery.sees(agent.id, 'ready');
    idle.destroy();
    await discovery.sees(agent.id, 'draining/booting');
    await until(async () => /^waiting for the game to call/.test((await discovery.server(agent.id)).detail));
  });

  test("gets its profile from the fleet's config at its next start, and has no socket before", async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startPuppet(t, GameLiftSdk, { discovery });
    assert.equal((await environmentOf(agent.gamePids()[0])).GAMELIFT_SDK_WEBSOCKET_URL, undefined);
    await discovery.configure(configWith());
    await discovery.ok('POST', `${APP}/servers/gs-1/recycle`, {});
    await (await sdkFor(t, GameLiftSdk, await agent.started(2))).processReady(7777);
    await discovery.sees('gs-1', 'ready');
  });

  test('runs under a node, beside others', async (t) => {
    const discovery = await startDiscovery(t);
    const node = await startNode(t, discovery);
    await operate(t, discovery).put({ command: PUPPET, config: configWith(), scale: { ready: 2, max: 2 } });
    const games = () => node.running().filter((one) => one.words[0] === 'sleep');
    await until(() => games().length === 2);
    for (const { pid } of games()) {
      const sdk = await sdkFor(t, GameLiftSdk, pid);
      sdk.on('CreateGameSession', () => sdk.ok('ActivateGameSession'));
      await sdk.processReady(0);
    }
    const matches = await times(2, () => discovery.allocate({ waitMs: 20_000 }));
    assert.notEqual(matches[0].serverId, matches[1].serverId);
  });
});
