// A root node with no systemd: a user for each server, and placement by size.

import assert from 'node:assert/strict';
import dgram from 'node:dgram';
import { once } from 'node:events';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { APP, startDiscovery, TOKEN } from '../support/fleet.js';
import { breakInto, FORK_WITHOUT_END, HOSTILE_GAME, triesEverything } from '../support/hostile.js';
import { archive, controlledNode, deploymentFile, operate, startNode } from '../support/nodes.js';
import { defer, folder, isAlive, program, reachable, run, start, until } from '../support/processes.js';
import { replayTarget } from '../support/replays.js';

assert.equal(process.getuid(), 0, 'these tests change user, and so must run as root');

const AS_NOBODY = ['setpriv', '--reuid', 65_534, '--regid', 65_534, '--clear-groups'];

async function startFleet(t, options) {
  const discovery = await startDiscovery(t);
  const node = await startNode(t, discovery, options);
  const deploy = (name, more) => discovery.ok('PUT', `${APP}/deployments/${name}`, deploymentFile({ name, ...more }));
  const serverOf = (name) =>
    until(async () =>
      (await discovery.state()).servers.find((one) => one.serverId.startsWith(`${name}-`) && one.state === 'ready'),
    );
  const hostile = async (name, more) => {
    await deploy(name, { command: HOSTILE_GAME, ...more });
    return breakInto(discovery, (await serverOf(name)).serverId);
  };
  const waitsFor = (name, words) =>
    until(async () => {
      assert.match(JSON.stringify(await discovery.ok('GET', `${APP}/deployments/${name}`)), words);
      return true;
    });
  return { discovery, node, deploy, hostile, waitsFor, has: operate(t, discovery).has };
}

describe('servers under a root node', { concurrency: 3 }, () => {
  test('a game that has been broken into, on a node with a strict umask and careless secrets', async (t) => {
    const secrets = folder(t, { THEIRS: 'neighbours-secret' });
    const { node, hostile } = await startFleet(t, {
      args: ['--secrets-dir', secrets()],
      prefix: ['sh', '-c', 'umask 077 && exec "$@"', 'sh'],
    });
    const build = await archive(t, { asset: 'a map', 'maps/one': '' }, { pack: 'tar -caf "$0" asset maps/one' });
    const [game, neighbour] = await Promise.all([
      hostile('arena', { build }),
      hostile('other', { build, secrets: ['THEIRS'] }),
    ]);

    await triesEverything(t, {
      game,
      neighbour,
      nodePid: node.process.pid,
      stateDir: node.stateDir,
      build: build.sha256,
      secret: secrets('THEIRS'),
    });
  });

  test("what a slot's last user left is not readable by the next, whose copy is still reused", async (t) => {
    const { discovery, deploy, hostile } = await startFleet(t, { slots: 1 });
    const [build, elsewhere] = [await archive(t, { asset: 'a map' }), folder(t)];
    await deploy('keeper', { build, scale: { ready: 0 } }); // So that the build and its copy are kept.
    const first = await hostile('first', { build });
    const inode = await first.run(
      `echo private | tee save "$HOME/save" ${elsewhere('save')} >/dev/null; stat -c %i asset`,
    );
    assert.equal((await discovery.ctl('undeploy', 'first', '--wait')).status, 0);

    const next = await hostile('next', { build });
    assert.equal(next.root, first.root);
    assert.equal(await next.run('ls; cat asset'), 'asset\na map');
    for (const path of [`${first.data}/save`, elsewhere('save')]) {
      assert.match(await next.run(`cat ${path}`), /Permission denied/);
    }
    assert.equal(await next.run('echo more >>asset; stat -c %i asset'), inode);
  });

  test("a slot's next deployment does not upload the last one's files as its own", async (t) => {
    const { discovery, deploy, hostile } = await startFleet(t, { slots: 1 });
    const [build, target] = [await archive(t, { asset: 'a map' }), await replayTarget(t)];
    await deploy('keeper', { build, scale: { ready: 0 } });
    await (await hostile('first', { build })).run('echo private >world.sav');
    assert.equal((await discovery.ctl('undeploy', 'first', '--wait')).status, 0);

    const next = await hostile('next', { build, config: { artifacts: { paths: ['*.sav'], url: target.url } } });
    await next.type('echo own >next.sav; exit 0');
    await until(() => [...target.replays.values()].includes('own'));
    assert.equal(target.tries, 1);
  });

  test('a game in a shared build cannot write there, and its match files are taken from {data}', async (t) => {
    const [{ hostile }, target] = [await startFleet(t), await replayTarget(t)];
    const build = { ...(await archive(t, { asset: 'a map' })), shared: true };
    const game = await hostile('arena', { build, config: { artifacts: { paths: ['*.sav'], url: target.url } } });
    assert.match(await game.run('echo >planted'), /Permission denied/);
    await game.type('echo own >"$HOME/world.sav"; exit 0');
    await until(() => [...target.replays.values()].includes('own'));
  });

  test('a build with a file that its server may not read fails at once, and names the file', async (t) => {
    const [node, at] = [await controlledNode(t), folder(t)];
    at.write('server.cfg', 'private', 0o600);
    const exit = await node.exitOf((await node.launch({ build: { path: at() } })).data.allocation_id);
    assert.equal(exit.reason, 'launch_failed');
    assert.match(exit.detail, /server\.cfg: Permission denied/);
  });

  test('a game that poses as an agent is not taken for one when the node restarts', async (t) => {
    const { discovery, node, hostile } = await startFleet(t);
    const game = await hostile('arena');
    await game.run('mkfifo ~/tenant.json; setsid bash -c "sleep 1000; true" x --launch-dir="$HOME" >/dev/null &');
    await node.process.stop();

    await node.start().said(/connected to Discovery/);
    assert.equal(node.process.err.match(/adopting/g).length, 1);
    assert.equal((await discovery.server(game.serverId)).state, 'ready');
  });

  test('a build in a closed folder is refused, though root could enter it for the game', async (t) => {
    const at = folder(t, { 'open/save': 'private' });
    fs.chmodSync(at(), 0o700);
    const reply = await (await controlledNode(t)).launch({ build: { path: at('open'), shared: true } });
    assert.match(reply.error.detail, /user cannot read the build's folder/);
  });

  test("a link that a game of an earlier node has left in its slot gives away nothing of root's", async (t) => {
    const [node, roots] = [await controlledNode(t), folder(t, { file: '' })];
    fs.mkdirSync(`${node.stateDir}/slots/s1`);
    fs.symlinkSync(roots(), `${node.stateDir}/slots/s1/game`);
    fs.lchownSync(`${node.stateDir}/slots/s1/game`, 999, 999);

    assert.match(
      (await node.launch({ build: await archive(t, { asset: '' }) })).error.detail,
      /a link that root has not made/,
    );
    assert.equal(fs.statSync(roots('file')).uid, 0);
  });

  test("games with game.uid 1500 and 1501 cannot read each other's saves", async (t) => {
    const { hostile } = await startFleet(t);
    const build = await archive(t, { asset: 'a map' });
    const [one, other] = await Promise.all(
      [1500, 1501].map((uid) => hostile(`as${uid}`, { build, config: { game: { uid } } })),
    );
    assert.deepEqual([one.uid, other.uid], [1500, 1501]);
    assert.equal(await one.run('echo private >save; cat save'), 'private');
    assert.match(await other.run(`cat ${one.root}/save`), /Permission denied/);
  });

  test('a game that forks without end harms only itself, and all of it ends with its agent', async (t) => {
    const { discovery, hostile } = await startFleet(t);
    const game = await hostile('bomb', { resources: { processes: 20 } });
    await game.type(`env -i setsid ${FORK_WITHOUT_END}`);
    await until(() => /^refused/m.test(game.log()));
    const theirs = async () => (await run(t, 'pgrep', ['--uid', game.uid])).out.split('\n').filter(Boolean);
    const forks = await theirs();
    assert.ok(forks.length >= 15 && forks.length <= 21, forks.join());

    assert.equal(await (await hostile('other')).run('echo $(echo forks)'), 'forks');
    assert.equal((await discovery.server(game.serverId)).state, 'ready');
    process.kill(game.agent, 'SIGKILL');
    await until(() => !forks.some(isAlive));
  });

  test("a server's CPU and memory are its own", async (t) => {
    const { discovery, hostile } = await startFleet(t);
    const [busy, idle] = await Promise.all([hostile('busy'), hostile('idle')]);
    await busy.type(`perl -e '$held = "x" x 300e6; 1 while 1' &`);
    const latest = async ({ serverId }) => (await discovery.ok('GET', `${APP}/servers/${serverId}/resources`)).at(-1);

    await until(async () => {
      const [ours, theirs] = await Promise.all([busy, idle].map(latest));
      assert.ok(
        ours.memory.used > 300e6 && theirs.memory.used < ours.memory.used - 250e6,
        JSON.stringify([ours, theirs]),
      );
      return ours.cpu.average > theirs.cpu.average;
    });
  });

  test('a game runs as root only if its deployment and its node both say so', async (t) => {
    const order = { command: ['sh', '-c', 'echo "I am $(id -u)"; exec sleep 1000'], config: { game: { uid: 0 } } };
    const strict = await controlledNode(t);
    for (const [game, why] of [
      [{ uid: 0 }, /game\.uid is 0, which needs .*allowRoot/],
      [{ uid: 1500, gid: 0 }, /game\.gid is 0/],
      [{ uid: 1_900_000_001 }, /gives to other servers/],
    ]) {
      assert.match((await strict.launch({ ...order, config: { game } })).error.detail, why);
    }

    const config = folder(t).write('node.json', { users: { allowRoot: true, first: 200_000, last: 209_999 } });
    const lenient = await controlledNode(t, { args: ['--config', config] });
    await lenient.said((await lenient.launch(order)).data.allocation_id, /^I am 0$/m);
    await lenient.said((await lenient.launch({ command: order.command })).data.allocation_id, /^I am 20\d{4}$/m);
  });

  test("a deployment's variables and paths give it nothing of root's", async (t) => {
    const at = folder(t);
    const wrapper = ['sh', '-c', `env >${at('seen')}; exec "$@"`, 'wrapper'];
    at.write('roots/key', 'private', 0o600);
    const node = await controlledNode(t, { args: ['--config', at.write('node.json', { launch: { wrapper } })] });
    const { data } = await node.launch({
      command: ['sh', '-c', 'echo "it has $STEERS"'],
      env: { STEERS: 'the loader' },
      config: { game: { root: at() }, recycle: { policy: 'reset-paths', paths: ['roots'] } },
    });

    await node.said(data.allocation_id, /roots.*(Permission denied|not permitted)/);
    assert.equal(at.read('roots/key'), 'private');
    assert.doesNotMatch(at.read('seen'), /STEERS|FLEET_TOKEN/);
  });

  test('a state folder that servers could not reach is refused, with the cure', async (t) => {
    const at = folder(t);
    fs.chmodSync(at(), 0o700);
    const words = ['--discovery', 'http://127.0.0.1:9', '--state-dir', at('state')];
    const done = await run(t, program('fleet-node'), words, { env: { FLEET_TOKEN: TOKEN } });
    assert.deepEqual([done.status, done.err.includes(`cannot pass through ${at()} `)], [2, true], done.err);
  });

  test('under a node that is not root, games run as its user, and fleetctl says which holds', async (t) => {
    const path = `${reachable(t, ...['fleet-node', 'fleet-agent', 'fleet-fetch'].map(program))}/fleet-node`;
    const { discovery, hostile } = await startFleet(t, { path, prefix: AS_NOBODY });
    assert.equal((await hostile('arena')).uid, 65_534);

    await startNode(t, discovery, { id: 'n2' });
    await until(async () => /APART BY[^]*n1 .* nothing[^]*n2 .* users/.test((await discovery.ctl('nodes')).out));
  });

  test('a node that has run as root does not start as its earlier user, and takes its state for no damage', async (t) => {
    const path = `${reachable(t, ...['fleet-node', 'fleet-agent', 'fleet-fetch'].map(program))}/fleet-node`;
    const node = await startNode(t, await startDiscovery(t), { path, prefix: AS_NOBODY });
    await node.process.stop();
    await node.start({ prefix: [] }).said(/connected to Discovery/);
    await node.process.stop();
    const refused = node.start();
    await refused.said(/cannot write in .*Permission denied/);
    assert.equal(await refused.exit, 2);

    fs.chownSync(node.stateDir, 65_534, 65_534);
    fs.rmSync(`${node.stateDir}/state.json`);
    fs.writeFileSync(`${node.stateDir}/state.json`, '{}', { mode: 0o600 });
    await node.start().said(/cannot read .*state.json: Permission denied/);
    assert.deepEqual([await node.process.exit, fs.existsSync(`${node.stateDir}/state.json.damaged`)], [2, false]);
  });

  test('in an unprivileged container, servers get users from the ids that it has', async (t) => {
    const container = start(t, 'unshare', ['--user', 'sh', '-c', 'echo made && exec sleep 1000']);
    await container.said(/made/);
    for (const map of ['uid_map', 'gid_map']) fs.writeFileSync(`/proc/${container.pid}/${map}`, '0 0 65536');

    const { hostile } = await startFleet(t, { prefix: ['nsenter', '--user', '--target', container.pid] });
    assert.match(String((await hostile('arena')).uid), /^5\d{4}$/);
  });

  test('two ports are a block, though the second of a slot is taken', async (t) => {
    const node = await controlledNode(t);
    const stranger = dgram.createSocket('udp4').bind(node.first + 1);
    defer(t, () => stranger.close());
    await once(stranger, 'listening');
    const command = ['sh', '-c', 'echo ports {port} {port.query}; exec sleep 1000'];
    const { data } = await node.launch({ command, ports: ['game', 'query'] });

    const [, game, query] = await node.said(data.allocation_id, /^ports (\d+) (\d+)/m);
    assert.deepEqual([game > node.first + 1, query - game], [true, 1]);
  });

  test('servers are placed by their size, and a deployment says what is lacking', async (t) => {
    const fleet = await startFleet(t, { slots: 8, args: ['--cpus', 2, '--memory-mb', 1000] });
    const { discovery, deploy, waitsFor, has } = fleet;

    await t.test('CPU', async () => {
      await deploy('arena', { resources: { cpu: 0.6, memoryMb: 100 }, scale: { ready: 4 } });
      await has('1 ready', '1 ready', '1 ready');
      await waitsFor('arena', /no node has 0.6 CPU free/);
      assert.match((await discovery.ctl('nodes')).out, / 1\.8\/2 +300\/1000 /);
    });

    await t.test('memory', async () => {
      await deploy('heavy', { resources: { cpu: 0.1, memoryMb: 800 } });
      await waitsFor('heavy', /no node has 800 MB of memory free/);
    });

    await t.test('more than any machine has', async () => {
      await deploy('huge', { resources: { cpu: 0.1, memoryMb: 4000 } });
      await waitsFor('huge', /no node is large enough: none offers 4000 MB of memory/);
    });

    await t.test('a release that needs the room of two old servers gets it', async () => {
      await deploy('arena', { version: '2', resources: { cpu: 1.2, memoryMb: 300 }, scale: { ready: 4 } });
      await has('2 ready');
    });

    await t.test('a size that is no number of cores is refused', async () => {
      const file = deploymentFile({ resources: { cpu: '500m' } });
      const answer = await discovery.call('PUT', `${APP}/deployments/arena`, file);
      assert.match(answer.text, /resources\.cpu must be a number of cores/);
    });
  });

  test('a node refuses a server that it has no room for', async (t) => {
    const node = await controlledNode(t, { args: ['--memory-mb', 1000] });
    const order = () => {
      const one = node.order();
      one.fleet.size = { memory_mb: 600 };
      return node.peer.ask(one);
    };
    assert.ok((await order()).ok);
    assert.match((await order()).error.detail, /no room for 600 MB of memory/);
  });

  test('with no --slots, a node takes a server for every two ports, and so more than 64', async (t) => {
    const { discovery } = await startFleet(t, { slots: null, ports: 222 });
    await until(async () => (await discovery.ok('GET', `${APP}/nodes`)).nodes[0].slots === 111);
  });
});
