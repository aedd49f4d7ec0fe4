// A game process that does nothing, while the test speaks for it with what the agent has put in its environment.

import fs from 'node:fs';
import { startAgent } from './fleet.js';
import { defer, until } from './processes.js';

// SIGUSR1 is its own decision to exit.
export const PUPPET = ['sh', '-c', 'trap "kill \\$!; exit 0" USR1; sleep 1000 & wait'];

// The kernel shows it as empty for a moment after it has told the agent that the game has started.
export async function environmentOf(pid) {
  const entries = (await until(() => fs.readFileSync(`/proc/${pid}/environ`, 'utf8'))).split('\0');
  return Object.fromEntries(entries.map((entry) => entry.split(/=(.*)/s, 2)));
}

export async function sdkFor(t, Sdk, pid) {
  const sdk = new Sdk(await environmentOf(pid));
  defer(t, () => sdk.destroy());
  sdk.pid = pid;
  sdk.exit = () => [sdk.destroy(), process.kill(pid, 'SIGUSR1')];
  return sdk.init();
}

// `next` gives an SDK in the name of its next game process.
export async function startPuppet(t, Sdk, { args = [], ...options }) {
  const agent = await startAgent(t, { game: PUPPET, args: ['--port', '17777:7777', ...args], ...options });
  // Or a game that nobody speaks for any more would be given its time to stop.
  defer(t, () => agent.signal('SIGTERM'));
  defer(t, () => agent.signal('SIGINT'));
  let processes = 0;
  agent.next = async () => sdkFor(t, Sdk, await agent.started(++processes));
  return agent;
}
