// A game that leaves a replay and a result, and a target for its replays.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { APP } from './fleet.js';
import { folder, listen, ROOT, until } from './processes.js';

export const REPLAY_GAME = `${ROOT}/tests/support/replay_game.sh`;
export const replayGame = () => fs.readFileSync(REPLAY_GAME);

// It answers with `status`, and keeps what it has taken by the match's id.
export async function replayTarget(t, host = '127.0.0.1') {
  const target = { status: 200, tries: 0, replays: new Map() };
  const server = http.createServer(async (request, response) => {
    const body = await text(request).catch(() => null);
    target.tries += 1;
    const status = request.headers.authorization === target.authorization ? target.status : 401;
    if (body !== null && status === 200) target.replays.set(request.headers['fleet-allocation-id'], body.trim());
    response.writeHead(status).end();
  });
  target.url = `http://${host}:${await listen(t, server, host)}`;
  return target;
}

export const replayConfig = (target) => ({
  counters: [{ name: 'sessions', capacity: 1 }],
  integration: { requireReady: true },
  artifacts: { paths: ['*.replay'], url: target.url },
});

// The keys of a deployment of that game, whose matches last until the test ends them.
export function replayDeployment(t, target) {
  const at = folder(t);
  at.write('ledger', '', 0o666);
  const command = [at.write('game.sh', replayGame(), 0o755)];
  const notes = (word, match) => until(() => at.read('ledger').includes(`${word} ${match.allocationId}`));
  return {
    file: { command, env: { LEDGER: at('ledger'), ENDINGS: at() }, config: replayConfig(target) },
    hasRecorded: (match) => notes('recorded', match),
    end: (match) => (at.write(match.allocationId, ''), notes('ended', match)),
  };
}

// Waits until the history has the match as its game ended it.
export const hasTrueRecord = (discovery, { allocationId }) =>
  until(async () => {
    const match = await discovery.ok('GET', `${APP}/matches/${allocationId}`);
    assert.deepEqual([match.outcome, match.result], ['completed', allocationId]);
    return match;
  }, 60_000);
