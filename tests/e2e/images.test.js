// Container images under a node, from a real registry.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { test } from 'node:test';
import { say } from '../support/cluster.js';
import { APP, startDiscovery } from '../support/fleet.js';
import { MB } from '../support/folders.js';
import { breakInto, HOSTILE_GAME } from '../support/hostile.js';
import { operate, startNode, WITHOUT_OVERLAYS } from '../support/nodes.js';
import { folder, isAlive, moveIntoOwnNetwork, program, ROOT, run, SANITIZED, until } from '../support/processes.js';
import { programFiles, startRegistry, teeworldsImage } from '../support/registry.js';
import { replayTarget } from '../support/replays.js';
import { MEASURED_SECONDS, settled } from '../support/troubled.js';

moveIntoOwnNetwork();

const ONE_MATCH = [{ name: 'sessions', capacity: 1 }];
const TOOLS = ['/bin/bash', '/bin/sh', '/bin/cat', '/bin/ls', '/bin/sleep', '/bin/id', '/bin/touch'];

async function fleetWith(t, registry, { env, ...options } = {}) {
  const discovery = await startDiscovery(t);
  const node = await startNode(t, discovery, { env: { HOME: folder(t, registry.home)(), ...env }, ...options });
  const operator = operate(t, discovery);
  const release = (image, more) =>
    operator.deploy(
      { build: { image }, command: null, rollout: { trialSeconds: 0 }, scale: { max: 1 }, ...more },
      '--wait',
    );
  const logOf = async ({ serverId }) =>
    (await discovery.ok('GET', `${APP}/servers/${serverId}/logs`)).map((one) => one.line).join('\n');
  return { discovery, node, release, logOf, ...operator };
}

test('an image', async (t) => {
  const registry = await startRegistry(t);
  const base = await programFiles(t, ...TOOLS);

  await t.test('plays a match, with its log, its console and its match files', async (t) => {
    const [{ discovery, release, has, logOf }, target] = [await fleetWith(t, registry), await replayTarget(t)];
    const game = { 'opt/arena/game': fs.readFileSync(program('example-game')) };
    const image = await registry.push('arena:1', {
      layers: [await programFiles(t, '/bin/sh', ...(SANITIZED ? [program('example-game')] : [])), game],
      config: { WorkingDir: '/opt/arena', Entrypoint: ['/bin/sh', '-c', 'echo played >last.replay && exec ./game'] },
    });
    const config = {
      counters: [...ONE_MATCH, { name: 'players', capacity: 4 }],
      integration: { requireReady: true },
      artifacts: { paths: ['opt/arena/*.replay'], url: target.url },
    };
    const done = await release(image, { config });
    assert.equal(done.status, 0, done.err);

    const match = await discovery.allocate({ context: { roster: ['ann'] } });
    await until(async () => (await say(match, 'JOIN ann', 1000)) === 'WELCOME');
    await discovery.ok('POST', `${APP}/servers/${match.serverId}/console`, { command: 'say hello' });
    await until(async () => /server says: hello/.test(await logOf(match)));
    await discovery.ok('POST', `${APP}/servers/${match.serverId}/console`, { command: 'end' });
    assert.equal((await discovery.ended(match)).outcome, 'completed');
    await until(() => target.replays.get(match.allocationId) === 'played');
    await has('1 ready');
  });

  await t.test('leaves its usage and its core when it crashes', async (t) => {
    const { discovery, release, has } = await fleetWith(t, registry);
    const image = await registry.push('crasher:1', { layers: [base], config: { Env: ['PATH=/bin'] } });
    await release(image, { command: HOSTILE_GAME, config: { counters: ONE_MATCH, keep: { core: true } } });
    const [{ serverId }] = await has('1 ready');
    const match = await discovery.allocate();
    await (await breakInto(discovery, serverId)).type(`sleep ${MEASURED_SECONDS}; kill -SEGV $$`);
    const { usage, kept } = await settled(discovery, match, 'core');
    assert.deepEqual([usage.peakMemoryMb > 0, kept.core.problem], [true, null]);
  });

  for (const [how, prefix] of Object.entries({ 'in an overlay': [], 'in a copy': WITHOUT_OVERLAYS })) {
    await t.test(`is all that its game sees, ${how}`, async (t) => {
      const { discovery, node, release, has } = await fleetWith(t, registry, { prefix });
      const image = await registry.push('shell:1', {
        layers: [base, { 'etc/passwd': 'steam:x:1000:1001::/home/steam:/bin/sh\n', 'home/steam/asset': 'shipped' }],
        config: {
          User: 'steam',
          WorkingDir: '/home/steam',
          Env: ['PATH=/bin', 'MODE=casual', 'MAP=${id}'],
          Cmd: ['false'],
        },
      });
      const config = {
        counters: ONE_MATCH,
        recycle: { policy: 'reinstall' },
        health: { check: 'exec', command: ['cat', '/home/steam/asset'] },
        game: { onSession: { exec: ['sh', '-c', 'cat "$FLEET_MATCH_FILE" >/match.json'] } },
      };
      const done = await release(image, { command: HOSTILE_GAME, env: { MODE: 'ranked-{port}' }, config });
      assert.equal(done.status, 0, done.err);
      const [server] = await has('1 ready');
      const game = await breakInto(discovery, server.serverId);

      assert.equal(
        await game.run('echo $(id -un) $(id -g) $PWD $HOME $MODE $MAP'),
        `steam 1001 /home/steam /home/steam ranked-${server.port} \${id}`,
      );
      assert.match(await game.run(`ls ${ROOT} ${node.stateDir}/builds`), /No such file[^]*No such file/);
      assert.ok(Number(fs.statSync(`/proc/${game.pid}`).uid) > 65_535);
      assert.equal(await game.run('echo more >>asset && touch /etc/planted && cat asset'), 'shippedmore');

      const match = await discovery.allocate();
      await until(async () => (await game.run('cat /match.json')).includes(match.allocationId));
      await game.restart();
      assert.match(await game.run('cat asset /etc/planted'), /^shippedcat: .*No such file/);
    });
  }

  await t.test('of an unusual make', async (t) => {
    const { discovery, node, release, has } = await fleetWith(t, registry);
    const rootsOwn = folder(t).write('passwd', 'app:x:7:7::/ROOTS-OWN:/bin/sh\n', 0o600);
    const users = 'app:x:1000:1000::/home/app:/bin/sh\n';
    const image = await registry.push(
      'unusual:1',
      {
        layers: [base, { 'etc/passwd': { linkTo: rootsOwn }, [rootsOwn.slice(1)]: users, tools: { linkTo: '/bin' } }],
        config: {
          User: 'app',
          WorkingDir: '/made/now',
          Env: [
            'API_KEY=baked-secret',
            'LD_SDK_KEY=baked-secret',
            'LD_PRELOAD=/images.so',
            'http_proxy=http://proxy.test',
            'no_proxy=.lan',
          ],
        },
      },
      ['--format', 'oci', '--dest-compress-format', 'zstd'],
    );
    const done = await release(image, { command: HOSTILE_GAME, env: { PATH: '/tools', LD_PRELOAD: '' } });
    assert.equal(done.status, 0, done.err);
    const game = await breakInto(discovery, (await has('1 ready'))[0].serverId);

    await t.test("runs with zstd layers, a folder that none of them has, and the deployment's PATH", async () => {
      assert.equal(await game.run('echo $PWD $PATH $API_KEY "[$LD_PRELOAD]"'), '/made/now /tools baked-secret []');
    });

    await t.test('keeps its calls to the SDK off the proxy that its ENV names', async () => {
      assert.equal(await game.run('echo $no_proxy'), '.lan,localhost,127.0.0.1');
    });

    await t.test("has its links followed inside it, and not to root's files", async () => {
      assert.equal(await game.run('echo $UID $HOME'), '1000 /home/app');
    });

    await t.test('shows its ENV to no other user', async () => {
      const spy = `cat /proc/[0-9]*/cmdline; cd ${node.stateDir}/builds/${node.builds()[0]} && grep -r . --exclude-dir=files .`;
      const seen = await run(t, 'setpriv', ['--reuid=65534', '--regid=65534', '--clear-groups', 'sh', '-c', spy]);
      assert.match(seen.out, /--unshare-user/);
      assert.doesNotMatch(seen.out, /baked-secret/);
    });

    await t.test('ends with its agent, even while the node is away', async () => {
      await node.process.stop();
      process.kill(node.agents()[0].pid, 'SIGKILL');
      await until(() => !isAlive(game.pid));
    });
  });

  await t.test('gets its stop signal once, and has time to save', async (t) => {
    const { discovery, release, logOf, has } = await fleetWith(t, registry);
    const script = 'trap "echo saving; sleep 3; echo saved; exit 0" TERM; echo up; while :; do sleep 0.1; done';
    const image = await registry.push('saver:1', { layers: [base], config: { Cmd: ['/bin/sh', '-c', script] } });
    await release(image, { config: { counters: ONE_MATCH, stop: { termTimeoutSeconds: 30 } } });
    const match = await discovery.allocate();
    await discovery.ok('POST', `${APP}/servers/${match.serverId}/recycle`, {});
    assert.equal((await discovery.ended(match)).exit.exitCode, 0);
    await has('1 ready');
    assert.match(await logOf(match), /^up\nsaving\nsaved\b/);
  });

  await t.test('is pinned to its digest, and only its new layers travel', async (t) => {
    const { discovery, release, has, logOf, status } = await fleetWith(t, registry);
    const assets = { 'game.pak': randomBytes(5 * MB) };
    const tagged = (words) =>
      registry.push('moving:latest', {
        layers: [base, assets, { words }],
        config: { Cmd: ['/bin/sh', '-c', 'cat /words; echo; exec sleep 1000'] },
      });
    const image = await tagged('first');
    await release(image);
    assert.match((await release(image)).out, /unchanged/);

    const [before] = await has('1 ready');
    await tagged('second');
    await startNode(t, discovery, { id: 'n2', env: { HOME: folder(t, registry.home)() } });
    await discovery.ok('POST', `${APP}/nodes/n1/drain`);
    const moved = await until(async () => {
      const [server] = await has('1 ready');
      return server.serverId !== before.serverId && server;
    });
    await until(async () => (await logOf(moved)) === 'first');

    const from = registry.server.out.length;
    assert.equal((await release(image)).status, 0);
    assert.equal((await status()).revision, 2);
    await until(async () => (await logOf((await has('1 ready'))[0])) === 'second');
    const sent = [...registry.server.out.slice(from).matchAll(/"GET \S+\/blobs\/.*?" 200 (\d+)/g)].map((one) =>
      Number(one[1]),
    );
    assert.ok(sent.length > 0 && Math.max(...sent) < MB, `${sent}`);
  });

  await t.test('that cannot be pulled says why, and the running revision stays', async (t) => {
    const { discovery, release, has, node } = await fleetWith(t, registry);
    const config = { Cmd: ['/bin/sleep', '1000'] };
    await release(await registry.push('good:1', { layers: [base], config }));
    const [server] = await has('1 ready');
    for (const [image, cause] of [
      [`${registry.address}/good:2`, /build.image cannot be pulled on n1: .*manifest unknown/],
      [`${registry.address}/good@sha256:${'0'.repeat(64)}`, /rolled back: .*cannot pull the image: .*manifest unknown/],
      [
        await registry.push('idle:1', { layers: [base], config: {} }),
        /the image starts no game, so the deployment needs a command/,
      ],
      [
        await registry.push('mac:1', { layers: [base], config, architecture: 'arm64' }),
        /it is for linux\/arm64: build it with --platform linux\/amd64/,
      ],
      [
        await registry.push('crlf:1', { files: { start: '#!/bin/sh\r\n' }, config: { Cmd: ['./start'] } }),
        /the image's .\/start: its first line ends in CR LF/,
      ],
      ['docker://good:1', /build.image must be a name such as/],
    ]) {
      assert.match((await release(image, { version: '2' })).err, cause);
    }
    assert.equal((await has('1 ready'))[0].serverId, server.serverId);
    assert.doesNotMatch(node.process.err + discovery.process.err, /registry-secret/);
  });

  await t.test('needs the password of its registry', async (t) => {
    const { '.docker/config.json': login, ...home } = registry.home;
    const { release } = await fleetWith(t, { home });
    assert.match(
      (await release(`${registry.address}/good:1`)).err,
      /authentication required; check the name, and run skopeo login/,
    );
  });

  await t.test('is not sent to a node that lacks the tools, which says what to install', async (t) => {
    const path = folder(t);
    fs.symlinkSync('/usr/bin/skopeo', path('skopeo'));
    const { discovery, release, put, status, has } = await fleetWith(t, registry, { env: { PATH: path() } });
    const image = `${registry.address}/good:1`;
    assert.match((await release(image)).err, /n1 runs no images: install umoci, bubblewrap/);

    const able = await startNode(t, discovery, { id: 'able', slots: 1, env: { HOME: folder(t, registry.home)() } });
    await put({ build: { image }, command: null, scale: { ready: 2 } });
    await until(
      async () => (assert.match((await status()).waitingFor.join(), /n1 cannot run this build: install umoci/), true),
    );
    await has('1 ready');
    assert.equal(able.agents().length, 1);

    for (const tool of ['umoci', 'bwrap', 'true']) fs.symlinkSync(`/usr/bin/${tool}`, path(tool));
    await has('1 ready', '1 ready');
  });

  await t.test('of Teeworlds runs by its own entrypoint, and answers at its console', async (t) => {
    const secrets = folder(t, { ECON_PASSWORD: 'pw', FLEET_RCON_PASSWORD: 'pw' });
    const { discovery, release } = await fleetWith(t, registry, { args: ['--secrets-dir', secrets()] });
    const { command, scale, ...example } = JSON.parse(fs.readFileSync(`${ROOT}/examples/teeworlds/deployment.json`));
    const env = { PORT: '{port}', ECON_PORT: '{port.console}' };
    const done = await release(await registry.push('teeworlds:0.7.5', await teeworldsImage(t)), { ...example, env });
    assert.equal(done.status, 0, done.err);
    const match = await discovery.allocate();
    const { output } = await discovery.ok('POST', `${APP}/servers/${match.serverId}/console`, { command: 'sv_port' });
    assert.match(output, new RegExp(`Value: ${match.port}`));
  });
});
