// `fleetctl dev` around the example game, and fleetctl as a user in another terminal runs it.

import assert from 'node:assert/strict';
import { folder, program, run, start, until } from './processes.js';

export async function startDev(t, args = ['--', program('example-game')], fleetctl = program('fleetctl')) {
  const env = { XDG_STATE_HOME: folder(t)() };
  const dev = start(t, fleetctl, ['dev', '--listen', '127.0.0.1:0', '--port', 0, ...args], { env });
  dev.page = (await dev.said(/The fleet page: (\S+)/))[1];
  dev.start = (...words) => start(t, fleetctl, words, { env });
  dev.run = (...words) => run(t, fleetctl, words, { env });
  dev.ok = async (...words) => {
    const done = await dev.run(...words);
    assert.equal(done.status, 0, done.err);
    return done.out;
  };
  dev.shows = (pattern) => until(async () => (assert.match(await dev.ok('servers'), pattern), true));
  return dev;
}
