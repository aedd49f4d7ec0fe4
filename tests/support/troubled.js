// The game of troubled_game.py, by hand and as a deployment.

import { APP, startAgent } from './fleet.js';
import { folder, freePort, reachable, ROOT, until } from './processes.js';

// A match is read for the second time after 1.1 s. The rest is for a busy machine.
export const MEASURED_SECONDS = 4;

const CONFIG = {
  counters: [{ name: 'sessions', capacity: 1 }],
  integration: { requireReady: true },
  playerCount: { joinPattern: '^(\\w+) joined$', leavePattern: '^(\\w+) left$' },
};

const command = (t, port) => [
  '/usr/bin/python3',
  `${reachable(t, `${ROOT}/tests/support/troubled_game.py`)}/troubled_game.py`,
  port,
];

export const troubledDeployment = (t, more = {}) => ({
  command: command(t, '{port}'),
  ...more,
  config: { ...CONFIG, ...more.config },
});

export async function startTroubled(t, discovery, { config, args = [], env, ...options } = {}) {
  const [port, root, temporary] = [await freePort(), folder(t), folder(t)];
  const agent = await startAgent(t, {
    discovery,
    game: command(t, port),
    config: { ...CONFIG, game: { root: root() }, ...config },
    args: ['--port', port, ...args],
    env: { TMPDIR: temporary(), ...env },
    keepsOutput: false,
    ...options,
  });
  agent.child.stdout.resume();
  await discovery.sees(agent.id, 'ready');
  return Object.assign(agent, { gamePort: port, root, temporary });
}

export const play = async (discovery, context, timeout = undefined) =>
  discovery.ended(await discovery.allocate({ context, waitMs: 30_000 }), timeout);

// The match, once that file of it has arrived or been given up.
export const settled = (discovery, { allocationId }, kind) =>
  until(async () => {
    const match = await discovery.ok('GET', `${APP}/matches/${allocationId}`);
    return (match.kept[kind]?.uploaded || match.kept[kind]?.problem) && match;
  });

export const logOf = async (discovery, match) =>
  (await discovery.ok('GET', `${APP}/matches/${(await settled(discovery, match, 'log')).allocationId}/log`))
    .split('\n')
    .slice(0, -1)
    .map((line) => line.replace(/^\d{4}-\S+Z /, ''));
