// Deployments as a studio runs them: the real Discovery, nodes, agents and fleetctl.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { startDev } from '../support/dev.js';
import { APP, sha256, startDiscovery, startMember, startRedis, times, TOKEN } from '../support/fleet.js';
import {
  archive,
  DEPLOYMENT,
  deploymentFile,
  ENDS_ON_SIGUSR1,
  operate,
  startNode,
  TOKEN_SPY,
} from '../support/nodes.js';
import { dialAsAgent, fakeAgent } from '../support/peers.js';
import { connect, folder, httpPost, isAlive, run, until } from '../support/processes.js';

async function startWithNode(t, nodeOptions, discoveryOptions) {
  const discovery = await startDiscovery(t, discoveryOptions);
  return { discovery, node: await startNode(t, discovery, nodeOptions), ...operate(t, discovery) };
}

describe('deployments', { concurrency: 3 }, () => {
  test('a deployment with a buffer of two', async (t) => {
    const secrets = folder(t, { DB_PASSWORD: 'hunter2\r\n' });
    const { discovery, node, deploy, has, endMatch } = await startWithNode(t, {
      args: ['--location', 'ams', '--address', 'play.example.com', '--secrets-dir', secrets()],
    });
    const build = await archive(t, {
      run: `#!/bin/sh\necho "$@" $MODE $DB_PASSWORD "$FLEET_TOKEN" $(ls); touch written\n${ENDS_ON_SIGUSR1[2]}`,
    });
    const file = {
      build,
      command: ['./run', '{port}', '{port.query}'],
      ports: ['game', 'query'],
      env: { MODE: 'ctf-{id}' },
      secrets: ['DB_PASSWORD'],
      meta: { mode: 'ranked' },
      scale: { ready: 2 },
    };

    const deployed = await deploy(file, '--wait');
    assert.equal(deployed.status, 0, deployed.err);

    await t.test('is unchanged when its file is deployed again', async () => {
      assert.match((await deploy(file)).out, /arena is unchanged, at revision 1/);
    });

    let servers;
    let match;
    await t.test('starts a third server when one is allocated', async () => {
      match = await discovery.allocate({
        filters: { meta: { deployment: 'arena', location: 'ams', mode: 'ranked' } },
      });
      servers = await has('1 in_session', '1 ready', '1 ready');
    });

    await t.test('gives each server its own ports', () => {
      assert.equal(new Set(servers.flatMap((one) => one.ports.map((port) => port.port))).size, 6);
    });

    await t.test('runs each server on its node, with its arguments, variables and secret', async () => {
      for (const { serverId, ports, ip, deployment, node: host } of servers) {
        assert.deepEqual([ip, deployment, host], ['play.example.com', 'arena', 'n1']);
        const first = await until(async () => (await discovery.ok('GET', `${APP}/servers/${serverId}/logs`))[0]);
        assert.equal(first.line, `${ports[0].port} ${ports[1].port} ctf-${serverId} hunter2  run`);
      }
    });

    await t.test("keeps what a server writes out of the node's copy of the build", () => {
      assert.deepEqual(fs.readdirSync(`${node.stateDir}/builds/${build.sha256}`), ['run']);
    });

    await t.test("shows in fleetctl's tables of servers, deployments and nodes", async () => {
      assert.match((await discovery.ctl('servers')).out, /ams +1 +arena +n1/);
      assert.match((await discovery.ctl('deployments')).out, /arena +1 +1 +complete +0 +2 +1 +0/);
      assert.match((await discovery.ctl('nodes')).out, /n1 +ready +3\/4 +1 +ams/);
    });

    await t.test('has metrics that promtool accepts', async () => {
      const checked = await run(t, 'promtool', ['check', 'metrics'], { input: await discovery.ok('GET', '/metrics') });
      assert.equal(checked.status, 0, checked.err);
    });

    await t.test('leaves no secret or launch token in the logs', () => {
      assert.doesNotMatch(discovery.process.err + node.process.err, /hunter2|launch\/dev/);
    });

    await t.test("keeps an operator's scale of zero through a release, and ends no match for it", async () => {
      assert.equal((await discovery.ctl('scale', 'arena', '--ready', 0, '--max', 0)).status, 0);
      await deploy(file);
      await has('1 in_session');
    });

    await t.test('gives its last server back when the match ends', async () => {
      await endMatch(match);
      await has();
      await until(() => node.running().length === 0);
    });

    await t.test('takes its build off the node when it is undeployed', async () => {
      assert.equal((await discovery.ctl('undeploy', 'arena', '--wait')).status, 0);
      await until(() => node.builds().length === 0);
    });
  });

  test('a deployment at zero, in two locations', async (t) => {
    const { discovery, put, reaches, has } = await startWithNode(t, { args: ['--location', 'east'], slots: 8 });
    const west = await startNode(t, discovery, { id: 'n2', slots: 1, args: ['--location', 'west'] });
    await put({ scale: { ready: 0 }, locations: { east: {}, west: {} } });
    await reaches('complete');
    await has();

    await t.test('refuses an allocation that does not wait', async () => {
      assert.equal((await discovery.tryAllocate()).status, 409);
    });

    await discovery.ok('PATCH', `${DEPLOYMENT}/scale`, { downAfterSeconds: 600 });

    await t.test('gives three calls that wait with one key one match', async () => {
      const same = await times(3, () => discovery.allocate({ idempotencyKey: 'k', waitMs: 30_000 }));
      assert.equal(new Set(same.map((one) => one.allocationId)).size, 1);
    });

    await t.test('starts a server for tickets in the location where they can play', async () => {
      const tickets = await times(2, () =>
        discovery.ticket({ sessionSize: 2, latency: { east: 90, west: 20 }, maxLatencyMs: 50 }),
      );
      assert.equal((await discovery.matched(tickets[0])).location, 'west');
    });

    await t.test('starts one server for each caller that waits, and no more', async () => {
      await times(3, () => discovery.allocate({ waitMs: 30_000 }));
      await has(...Array(5).fill('1 in_session'));
      assert.equal(west.agents().length, 1);

      // The west is now full.
    });

    const inTheWest = { claims: { sessions: 1 }, filters: { meta: { location: 'west' } } };
    const demand = async () => (await discovery.state()).desiredByDeployment.find((one) => one.location === 'west');
    const caller = await connect(t, discovery.port);

    await t.test('shows a caller that waits for a full location, and what holds it up', async () => {
      caller.write(httpPost(`${APP}/allocations`, TOKEN, { ...inTheWest, idempotencyKey: 'gone', waitMs: 60_000 }));
      await until(async () => (await demand()).waiting === 1);
      assert.match(
        await discovery.ok('GET', '/metrics'),
        /fleet_discovery_missing_servers{app="dev",deployment="arena",location="west"} 1/,
      );
      assert.match((await discovery.ctl('deployments', 'arena')).out, /no node in west has a free slot/);
    });

    await t.test('wants no server for a caller that hangs up', async () => {
      caller.destroy();
      await until(async () => (await demand()).waiting === 0);
    });

    await t.test('refuses a caller whose wait runs out', async () => {
      assert.equal((await discovery.tryAllocate({ ...inTheWest, waitMs: 200 })).body.reason, 'no_capacity');
    });

    await t.test('refuses a wait of more than 60 s', async () => {
      assert.equal((await discovery.tryAllocate({ waitMs: 60_001 })).status, 400);
    });

    await t.test('answers 503 to a caller that waits when Discovery stops', async () => {
      const waiting = discovery.tryAllocate({ ...inTheWest, waitMs: 60_000 });
      await until(async () => (await demand()).waiting === 1);
      await discovery.process.stop();
      assert.equal((await waiting).status, 503);
    });
  });

  test('a deployment with a match running', async (t) => {
    const { discovery, put, deploy, reaches, has, endMatch } = await startWithNode(t, { slots: 8 });
    await put({ command: ENDS_ON_SIGUSR1 });
    await reaches('complete');
    const match = await discovery.allocate();

    await t.test('rolls out a new version, and waits for the match to finish', async () => {
      await put({
        command: ENDS_ON_SIGUSR1,
        version: '2',
        config: { counters: [{ name: 'sessions', capacity: 100 }] },
        scale: { ready: 0, min: 1 },
      });
      await has('1 retiring', '2 ready');
      assert.match((await reaches('rolling')).waitingFor.join(), /1 server that is leaving is still in use/);
      await discovery.ok('GET', `${APP}/allocations/${match.allocationId}`);
      await endMatch(match);
      await reaches('complete');
    });

    const canary = {
      version: '3',
      config: { counters: [{ name: 'sessions', capacity: 100 }] },
      scale: { ready: 0, min: 1 },
      rollout: { canary: 10 },
    };

    await t.test('says what revision a dry run would make, and has nothing to promote after it', async () => {
      assert.match((await deploy(canary, '--dry-run')).out, /would get revision 3/);
      assert.equal((await discovery.ctl('promote', 'arena')).status, 0);
    });

    const share = (matches) => matches.filter((one) => one.version === '3').length;

    await t.test('gives a canary of 10% that share of allocations and of tickets', async () => {
      assert.match((await deploy(canary, '--wait')).err, /revision 3 \(3\) is the canary/);
      assert.equal(share(await times(30, () => discovery.allocate())), 3);
      assert.equal(
        share(await times(20, async () => discovery.matched(await discovery.ticket({ sessionSize: 1 })))),
        2,
      );
    });

    await t.test('gives a canary all that ask for its version', async () => {
      assert.equal(share(await times(5, () => discovery.allocate({ filters: { version: '3' } }))), 5);
    });

    await t.test('retires a canary that is rolled back', async () => {
      assert.match((await discovery.ctl('rollback', 'arena')).out, /returning to revision 2/);
      await has('2 in_session', '3 retiring');
    });

    await t.test('retires the old version when a canary is promoted', async () => {
      await deploy({ ...canary, version: '4' }, '--wait');
      await discovery.ctl('promote', 'arena');
      await has('2 retiring', '3 retiring', '4 ready');
    });
  });

  test(
    'a release that cannot work is rolled back with its cause, and the running servers stay',
    { concurrency: 3 },
    async (t) => {
      const good = await archive(t, { run: '#!/bin/sh\nexec sleep 1000' });
      await Promise.all(
        [
          [
            'a wrong hash',
            { build: { ...good, sha256: sha256('other') } },
            /build.sha256 is \w+, but the download has the hash/,
          ],
          [
            'a missing file',
            { build: { url: 'file:///nowhere/build.zip', sha256: sha256('other') } },
            /cannot download the build: Couldn't read a file/,
          ],
          ['a wrong command', { build: good, command: ['./rnu'] }, /rnu/],
          ['a missing secret', { secrets: ['KEY'] }, /the secret KEY needs a node with --secrets-dir/],
          [
            'a game that exits at once',
            { command: ['sh', '-c', 'echo no such map; exit 1'] },
            /\| no such map[^]*its game keeps exiting/,
          ],
          [
            'a game that is never ready',
            { config: { integration: { requireReady: true } }, rollout: { readyTimeoutSeconds: 5 } },
            /not ready within 5 s/,
          ],
        ].map(([name, broken, cause]) =>
          t.test(name, async (t) => {
            const { node, put, deploy, reaches, has } = await startWithNode(t);
            await put();
            await reaches('complete');
            const [before] = await has('1 ready');
            const failed = await deploy({ version: '2', ...broken }, '--wait');
            assert.equal(failed.status, 1);
            assert.match(failed.err, /revision 2 \(2\) was rolled back/);
            assert.match(failed.err, cause);
            assert.equal((await reaches('complete')).revision, 1);
            assert.equal((await has('1 ready'))[0].serverId, before.serverId);
            await until(() => node.agents().length === 1);
          }),
        ),
      );
    },
  );

  test('a first release that fails to start says why, and is tried until it works', async (t) => {
    const { deploy, reaches } = await startWithNode(t);
    const at = folder(t);
    const first = { build: { path: at('later') } };
    assert.match(
      (await deploy(first, '--wait')).err,
      /revision 1 \(1\): it failed to start 3 times: the build's folder is not on this node/,
    );
    at.write('later/map', '');
    await reaches('complete');
  });

  test('a release whose matches crash is rolled back', async (t) => {
    const { discovery, node, put, reaches, has, status } = await startWithNode(t);
    await put();
    await reaches('complete');
    await put({ version: '2' });
    await reaches('complete');
    for (let count = 0; count < 3; count += 1) {
      const { serverId, version } = await discovery.allocate({ waitMs: 30_000 });
      assert.equal(version, '2');
      const agent = node.agents().find((one) => one.words.includes(`--server-id=${serverId}`));
      process.kill(Number(fs.readFileSync(`/proc/${agent.pid}/task/${agent.pid}/children`, 'utf8')), 'SIGKILL');
      await until(async () => (await discovery.server(serverId))?.state !== 'in_session');
    }
    await has('1 ready');
    assert.deepEqual((await status()).rolledBackFrom, {
      revision: 2,
      version: '2',
      reason: '3 of its 3 matches crashed',
      requested: false,
    });
  });

  test('draining a node', async (t) => {
    const { discovery, node, put, has, endMatch } = await startWithNode(t);
    await put({ command: ENDS_ON_SIGUSR1, scale: { ready: 2 } });
    const match = await discovery.allocate({ waitMs: 30_000 });
    await has('1 in_session', '1 ready', '1 ready');
    const byHand = await startMember(t, discovery, { args: ['--game-version', 'own'] });
    await startNode(t, discovery, { id: 'n2' });

    await t.test(
      'moves its servers to another node as their matches end, and spares one that was started by hand',
      async () => {
        const drain = discovery.startCtl('drain', 'n1', '--wait');
        await drain.said(/waiting for 1 server, of which 1 is in use/);
        await endMatch(match);
        assert.equal(await drain.exit, 0);
        assert.deepEqual(
          (await has('1 ready', '1 ready', 'own ready')).map((one) => one.node),
          ['n2', 'n2', null],
        );
        assert.deepEqual([node.running(), byHand.ended], [[], false]);
      },
    );

    await t.test('still shows when the node is away, and can be undone', async () => {
      await node.process.stop();
      await until(async () => /n1 +away\/drained/.test((await discovery.ctl('nodes')).out));
      assert.equal((await discovery.ctl('drain', 'n1', '--undo')).status, 0);
    });

    await t.test('is refused for a node that is unknown', async () => {
      assert.match((await discovery.ctl('drain', 'n9')).err, /node not found/);
    });
  });

  test('a Discovery with no nodes', async (t) => {
    const discovery = await startDiscovery(t);
    const { put, status } = operate(t, discovery);

    await t.test('takes a deployment, with a warning', async () => {
      assert.deepEqual((await put()).warnings, ['no node has joined this app yet']);
    });

    await t.test('refuses a bad file with its cause', async () => {
      for (const [more, cause] of [
        [{ comand: [] }, /comand.*command/],
        [{ scale: { redy: 1 } }, /scale.redy.*ready/],
        [{ scale: { min: 9 } }, /scale.min is 9, which is more than the max of 8/],
        [{ scale: { ready: '100%' } }, /scale.ready must be a number, or a share/],
        [{ locations: { east: { max: -1 } } }, /locations.east.max/],
        [{ name: 'other' }, /the path names another/],
        [{ version: 2 }, /version must be/],
        [{ command: './server -port 1' }, /command must be/],
        [{ command: ['./server', '{port.rcon}'] }, /{port.rcon}, but ports has no such name/],
        [{ build: { url: 'ftp://host/a.zip', sha256: sha256('') } }, /build.url must begin with/],
        [{ build: { url: 'https://host/a.zip' } }, /build.sha256 must be 64 hex digits/],
        [{ env: { FLEET_DISCOVERY: 'elsewhere' } }, /env.FLEET_DISCOVERY would set one of the agent's flags/],
        [{ secrets: ['../token'] }, /must be a variable's name/],
        [{ meta: { location: 'east' } }, /meta.location is added/],
        [{ config: { helth: {} } }, /config has a mistake.*helth.*health/],
        [{ build: { path: '/srv/game' }, config: { game: { root: '/' } } }, /config.game.root cannot go with a build/],
        [{ provider: 'docker' }, /provider must be one of: nodes, kubernetes/],
        [{ template: {} }, /template needs "provider": "kubernetes"/],
        [
          { provider: 'kubernetes', template: { spec: { containers: [{ name: 'game', image: 'game:1' }] } } },
          /this Discovery has no kubernetes in its config/,
        ],
      ]) {
        const answer = await discovery.call('PUT', DEPLOYMENT, deploymentFile(more));
        assert.deepEqual([answer.status, cause.test(answer.body.message)], [400, true], answer.text);
      }
    });

    await t.test('refuses a misspelt dryRun', async () => {
      assert.equal(
        (await discovery.call('PUT', `${DEPLOYMENT}?dry-run=true`, deploymentFile({ version: '2' }))).status,
        400,
      );
    });

    await t.test('refuses a scale for an unknown location', async () => {
      assert.equal((await discovery.call('PATCH', `${DEPLOYMENT}/scale`, { location: 'mars', ready: 1 })).status, 400);
    });

    await t.test('refuses a rollback of the first revision', async () => {
      assert.equal((await discovery.call('POST', `${DEPLOYMENT}/rollback`)).body.reason, 'no_earlier_revision');
    });

    await t.test('sees no change in a file with another order, a BOM and CRLF', async () => {
      const reordered = `\uFEFF${JSON.stringify(Object.fromEntries(Object.entries(deploymentFile()).reverse()), null, '\t').replaceAll('\n', '\r\n')}`;
      assert.match((await discovery.ctl('deploy', folder(t).write('arena.json', reordered))).out, /unchanged/);
    });

    await t.test('has made no revision for any of these', async () => {
      assert.deepEqual(
        (await status()).revisions.map((one) => one.revision),
        [1],
      );
    });
  });

  test('a port for the SDK is refused on nodes, where each server gets a free one', async (t) => {
    const discovery = await startDiscovery(t);
    for (const [config, advice] of [
      [{ integration: { sdkPort: 9358 } }, /^config.integration.sdkPort cannot be set.*Unreal.*HttpPort={sdk_port}$/],
      [{ agentConfig: { integration: { sdkPort: 9358 } } }, /^config.agentConfig.integration.sdkPort cannot be set/],
      [{ integration: { grpcPort: 9357 } }, /^config.integration.grpcPort cannot be set.*AGONES_SDK_GRPC_PORT$/],
    ]) {
      const answer = await discovery.call('PUT', DEPLOYMENT, deploymentFile({ config }));
      assert.deepEqual([answer.status, advice.test(answer.body.message)], [400, true], answer.text);
    }
  });

  test("Unreal's argument gets the SDK's port", async (t) => {
    const { discovery, put, has } = await startWithNode(t);
    const argument = '-ini:Game:[/Script/Agones.AgonesSubsystem]:HttpPort={sdk_port}';
    await put({ command: ['sh', '-c', 'echo "$1 $AGONES_SDK_HTTP_PORT"; exec sleep 1000', 'sh', argument] });
    const [{ serverId }] = await has('1 ready');
    await until(async () => /Subsystem\]:HttpPort=(\d+) \1$/m.test((await discovery.ctl('logs', serverId)).out));
  });

  test('a deployment that release 0.1.0 stored with a port for the SDK still runs', async (t) => {
    const discovery = await startDiscovery(t);
    await operate(t, discovery).put({ config: { integration: { requireReady: false } } });
    await discovery.process.stop();
    const edit = `UPDATE records SET value = replace(value, '"requireReady":false', '"sdkPort":9358')
    WHERE key = 'deployment/dev/arena' RETURNING value`;
    assert.match((await run(t, 'sqlite3', [discovery.at('store.db'), edit])).out, /sdkPort/);
    await discovery.start();
    await startNode(t, discovery);
    await operate(t, discovery).has('1 ready');
  });

  test('tokens and a deployment', async (t) => {
    const tokens = [
      [TOKEN, 'agent', 'allocate', 'manage', 'deploy', 'node'],
      ['old', 'agent', 'allocate', 'manage', 'read'],
      ['ci', 'deploy'],
    ];
    const config = {
      apps: [{ publicId: 'dev', tokens: tokens.map(([token, ...scopes]) => ({ sha256: sha256(token), scopes })) }],
    };
    const spy = folder(t, {
      'node.json': {
        launch: {
          wrapper: TOKEN_SPY,
        },
      },
    });
    const { discovery, has } = await startWithNode(
      t,
      { args: ['--config', spy('node.json')], env: { SPY: spy('token') } },
      { config },
    );

    await t.test('a token with neither the deploy nor the node scope cannot run code', async () => {
      assert.equal((await discovery.call('PUT', DEPLOYMENT, deploymentFile(), 'old')).status, 403);
      assert.equal((await discovery.call('GET', '/ws/agent', undefined, 'old')).status, 403);
    });

    await t.test('the deploy scope writes variables that it cannot read back', async () => {
      await discovery.ok('PUT', DEPLOYMENT, deploymentFile({ env: { KEY: 'not-for-readers' } }), 'ci');
      assert.doesNotMatch((await discovery.call('GET', DEPLOYMENT, undefined, 'ci')).text, /not-for-readers/);
    });

    await has('1 ready');

    const token = spy.read('token').trim();

    await t.test("a launch's token is good for its one server, and no route", async () => {
      assert.equal((await discovery.call('GET', `${APP}/fleet-state`, undefined, token)).status, 401);
      assert.match(
        (await (await fakeAgent(t, discovery, { token, welcomed: false })).next('hello_refused')).detail,
        /only for the server arena-/,
      );
    });

    await t.test('a reload of the config keeps a launched server connected', async () => {
      discovery.process.signal('SIGHUP');
      await discovery.process.said(/again/);
      assert.doesNotMatch(discovery.process.err, /disconnected: resync/);
    });

    await t.test("a launch's token ends with its launch", async () => {
      assert.equal((await discovery.ctl('undeploy', 'arena', '--wait')).status, 0);
      assert.match((await once(dialAsAgent(t, discovery, { token }).socket, 'error'))[0].message, /401/);
    });
  });

  test('deployments outlast Discovery, and work across instances on Redis', async (t) => {
    const redis = await startRedis(t);
    const [one, other] = await times(2, () => startDiscovery(t, { redis }));
    const node = await startNode(t, one);
    await operate(t, other).put({ scale: { ready: 0 } });
    await operate(t, other).reaches('complete');
    await operate(t, one).has();
    // With no wait, a server could be given back in the moment between a waiter's leaving the count and its claim.
    await one.ok('PATCH', `${DEPLOYMENT}/scale`, { downAfterSeconds: 600 });
    const matches = await Promise.all([one, other].map((discovery) => discovery.allocate({ waitMs: 30_000 })));

    await Promise.all([one, other].map((discovery) => discovery.process.stop('SIGKILL')));
    await one.start();
    await one.allocate({ waitMs: 60_000 });
    await operate(t, one).has('1 in_session', '1 in_session', '1 in_session');
    for (const { allocationId } of matches) await one.ok('GET', `${APP}/allocations/${allocationId}`);
    assert.equal(node.process.err.match(/started arena-/g).length, 4, 'one for the trial, and one for each match');
  });

  test('fleetctl dev --deploy', async (t) => {
    const at = folder(t, { 'game/map': '', 'arena.json': deploymentFile({ build: { path: './game' } }) });
    const dev = await startDev(t, ['--deploy', at('arena.json')]);
    await dev.said(/revision 1 \(1\) is rolled out/);
    const { serverId } = JSON.parse(await dev.ok('allocate', '--json'));
    const children = () =>
      fs.readFileSync(`/proc/${dev.pid}/task/${dev.pid}/children`, 'utf8').trim().split(' ').map(Number);
    const commandOf = (pid) => fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    const stateDir = children()
      .map(commandOf)
      .join()
      .match(/--state-dir\0([^\0]+)/)[1];

    await t.test('starts a killed node and Discovery again, and the match goes on', async () => {
      for (const pid of children().filter((one) => /fleet-(node|discovery)\0/.test(commandOf(one)))) {
        process.kill(pid, 'SIGKILL');
      }
      await dev.said(/adopting arena-/);
      await until(() => dev.ok('allocate', '--wait-ms', 20_000));
      await dev.shows(new RegExp(`${serverId} +in_session`));
    });

    await t.test('leaves no process or state behind when it stops', async () => {
      const all = children();
      assert.equal(await dev.stop(), 0);
      assert.deepEqual([all.filter(isAlive), fs.existsSync(stateDir)], [[], false]);
    });
  });
});
