// Real nodes, builds to run on them, and a controller that is played by hand.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { APP, sha256, TOKEN } from './fleet.js';
import { fakeDiscovery } from './peers.js';
import { defer, folder, program, run, start, until } from './processes.js';

export const DEPLOYMENT = `${APP}/deployments/arena`;
const ONE_MATCH = { counters: [{ name: 'sessions', capacity: 1 }] };

// A prefix for a node that is root and cannot mount, as in a container. Its servers get copies.
export const WITHOUT_OVERLAYS = ['setpriv', '--bounding-set', '-sys_admin'];

// Every process that runs for a launch under these folders: agents, wrappers and games.
export function processesIn(...stateDirs) {
  return fs
    .readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        const words = fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
        const isOurs =
          stateDirs.some((dir) => words.some((word) => word.startsWith(`--launch-dir=${dir}/`))) ||
          stateDirs.some((dir) => fs.readlinkSync(`/proc/${pid}/cwd`).startsWith(`${dir}/`));
        return isOurs ? [{ pid: Number(pid), words, isAgent: words[0].endsWith('fleet-agent') }] : [];
      } catch {
        return [];
      }
    });
}

// One for each launch, since an agent's child looks like it until it has become the game. All come from one listing of
// /proc, so that a server and its replacement on another node are not both counted.
export function agentsOn(nodes) {
  const agents = processesIn(...nodes.map((node) => node.stateDir)).filter((one) => one.isAgent);
  return [...new Map(agents.reverse().map((one) => [one.words.join(), one])).values()];
}

// The node skips ports that are taken, so a range that another test has picked too does no harm.
export function makeNode(
  t,
  url,
  {
    id = 'n1',
    slots = 4,
    ports = (slots ?? 1) * 8,
    args = [],
    env = {},
    prefix = [],
    stateDir = folder(t)('state'),
    path = program('fleet-node'),
  } = {},
) {
  const first = 20_000 + Math.floor(Math.random() * 11_000);
  const node = { id, stateDir, first, running: () => processesIn(stateDir) };
  // Games outlive their node, so they are ended apart from it.
  defer(t, async () => {
    await until(() => {
      for (const { pid } of node.running()) process.kill(pid, 'SIGKILL');
      return node.running().length === 0;
    });
    for (const name of fs.existsSync(`${stateDir}/launches`) ? fs.readdirSync(`${stateDir}/launches`) : []) {
      const log = `${stateDir}/launches/${name}/log`;
      if (fs.existsSync(log)) assert.doesNotMatch(fs.readFileSync(log, 'latin1'), /Sanitizer|runtime error:/);
    }
  });
  node.start = (instead = {}) => {
    const [command, ...rest] = [
      ...(instead.prefix ?? prefix),
      path,
      ...(url ? ['--discovery', url] : []),
      '--state-dir',
      stateDir,
      ...(id ? ['--node-id', id] : []),
      ...(slots ? ['--slots', slots] : []),
      '--ports',
      `${first}-${first + ports - 1}`,
      ...args,
    ];
    return (node.process = start(t, command, rest, { env: { FLEET_TOKEN: TOKEN, ...env } }));
  };
  node.agents = () => agentsOn([node]);
  // As the kernel would. A game may have died with its agent before its turn.
  node.killServers = () => spawnSync('kill', ['-KILL', ...node.running().map(({ pid }) => String(pid))]);
  node.builds = () => fs.readdirSync(`${stateDir}/builds`);
  return node;
}

export async function startNode(t, discovery, options) {
  const node = makeNode(t, discovery.url, options);
  await node.start().said(/connected to Discovery/);
  return node;
}

// A file:// build of these files, which may all be run.
export async function archive(t, files, { name = 'build.tar.gz', pack = 'tar -caf "$0" .' } = {}) {
  const at = folder(t);
  for (const [path, content] of Object.entries(files)) at.write(`files/${path}`, content, 0o755);
  const packed = await run(t, 'sh', ['-c', pack, at(name)], { cwd: at('files') });
  assert.equal(packed.status, 0, packed.err);
  return { url: `file://${at(name)}`, sha256: sha256(fs.readFileSync(at(name))) };
}

// For a game that binds no port, which is otherwise never ready.
export const readyOnceItRuns = (config) => ({ ...config, health: { check: 'process', ...config?.health } });

export const deploymentFile = (more = {}) => ({
  name: 'arena',
  version: '1',
  command: ['sleep', '1000'],
  ...more,
  config: more.provider === 'kubernetes' ? more.config : readyOnceItRuns('config' in more ? more.config : ONE_MATCH),
  scale: { ready: 1, max: 8, downAfterSeconds: 0, ...more.scale },
  rollout: { trialSeconds: 2, ...more.rollout },
});

// What an operator does, and what Discovery then shows.
export function operate(t, discovery) {
  const status = () => discovery.ok('GET', DEPLOYMENT);
  const servers = async () => (await discovery.state()).servers;
  return {
    status,
    servers,
    put: (more) => discovery.ok('PUT', DEPLOYMENT, deploymentFile(more)),
    deploy: (more, ...flags) => discovery.ctl('deploy', folder(t).write('arena.json', deploymentFile(more)), ...flags),
    reaches: (state) =>
      until(async () => {
        const now = await status();
        assert.equal(now.state, state, JSON.stringify(now));
        return now;
      }),
    // Waits for servers such as "1 ready": a version and a state.
    has: (...wanted) =>
      until(async () => {
        const now = await servers();
        assert.deepEqual(now.map((one) => `${one.version} ${one.reason ?? one.state}`).sort(), wanted.sort());
        return now;
      }),
    endMatch: async (match) => {
      const pid = Number(
        await until(async () =>
          (await discovery.ok('GET', `${APP}/servers/${match.serverId}/logs?source=agent`))
            .map((one) => one.line.match(/as pid (\d+)/)?.[1])
            .findLast(Boolean),
        ),
      );
      process.kill(pid, 'SIGUSR1');
    },
  };
}

// A launch.wrapper that writes its launch's token to the file that the node's variable SPY names.
export const TOKEN_SPY = [
  'sh',
  '-c',
  'sed -zn s/^FLEET_TOKEN=//p "$FLEET_LAUNCH_ENVIRONMENT/environment" | tr -d "\\0" >"$SPY"; "$@"',
  'wrapper',
];

// A game whose match ends on SIGUSR1.
export const ENDS_ON_SIGUSR1 = ['sh', '-c', 'trap "exit 0" USR1 TERM; sleep 1000 & wait'];

export async function controlledNode(t, options) {
  const controller = await fakeDiscovery(t);
  const node = makeNode(t, controller.url, options);
  node.controller = controller;
  node.connect = async () => (node.peer = await controller.accept());
  node.order = (recipe = {}, id = randomUUID()) => ({
    type: 'start_server',
    allocation_id: id,
    launch: null,
    fleet: {
      server_id: `arena-${id.slice(0, 8)}`,
      deployment: 'arena',
      revision: 1,
      token: 'its-token',
      recipe: { version: '1', command: ['sleep', '1000'], ...recipe },
    },
  });
  // Its agent is turned away, so that the controller hears only the node.
  node.launch = (recipe, id) => node.peer.ask(node.order(recipe, id));
  node.stop = (id) => node.peer.ask({ type: 'stop_server', allocation_id: id });
  node.exitOf = (id) =>
    until(() =>
      [...node.peer.hello.server_exits, ...node.peer.frames].find(
        (one) => one.allocation_id === id && 'exit_code' in one,
      ),
    );
  node.logOf = (id) =>
    fs.readFileSync(
      `${node.stateDir}/launches/${fs.readdirSync(`${node.stateDir}/launches`).find((name) => name.startsWith(id))}/log`,
      'utf8',
    );
  node.said = (id, pattern) => until(() => (assert.match(node.logOf(id), pattern), node.logOf(id).match(pattern)));
  controller.onlyPath = '/ws/agent';
  node.start();
  await node.connect();
  return node;
}
