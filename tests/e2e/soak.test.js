// One agent through a long life.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { capacities, IDLE_GAME, startAgent } from '../support/fleet.js';
import { fakeDiscovery } from '../support/peers.js';
import { connect, statusOf, until } from '../support/processes.js';

const BATCH = 200;

test('after 1,000 recycles and 100,000 sessions, descriptors, threads and memory are flat', async (t) => {
  const discovery = await fakeDiscovery(t);
  const starting = startAgent(t, { discovery, game: IDLE_GAME, config: capacities(16, BATCH) });
  const link = await discovery.accept();
  const agent = await starting;
  const game = await connect(t, agent.port);
  link.socket.removeAllListeners('message');
  const tally = { granted: 0, exits: 0, answers: 0 };
  let wake = () => {};
  const reach = async (name, count) => {
    while (tally[name] < count) await new Promise((resolve) => (wake = resolve));
  };
  link.socket.on('message', (bytes) => {
    const start = bytes.toString('latin1', 0, 120);
    if (start.includes('"request":"allocate"')) tally.granted += (assert.match(start, /"ok":true/), 1);
    if (start.includes('"server_exited"')) tally.exits += 1;
    if (start.includes('"server_status"')) tally.restarted = start.includes('waiting for the game') ? tally.exits : 0;
    wake();
  });
  game
    .removeAllListeners('data')
    .on('data', (bytes) => [(tally.answers += bytes.toString().split('{}').length - 1), wake()]);
  const post = (paths) => {
    const answers = tally.answers + paths.length;
    game.write(paths.map((path) => `POST ${path} HTTP/1.1\r\n\r\n`).join(''));
    return reach('answers', answers);
  };

  let made = 0;
  const live = async (recycles, sessions) => {
    for (let count = 0; count < recycles; count += 1) {
      const exits = tally.exits + 1;
      await post(['/allocate', '/shutdown']);
      await reach('restarted', exits);
    }
    await post(['/ready']);
    for (const end = made + sessions; made < end;) {
      const ids = Array.from({ length: BATCH / 10 }, () => `a${++made}`);
      for (const id of ids) {
        link.send({ type: 'allocate', id, allocation_id: id, claims: { sessions: 1 }, context: { id } });
      }
      await reach('granted', made);
      await post(ids.map((id) => `/v1/sessions/${id}/ended`));
    }
    return {
      descriptors: fs.readdirSync(`/proc/${agent.pid}/fd`).length,
      threads: statusOf(agent.pid, 'Threads'),
      memory: statusOf(agent.pid, 'RssAnon'),
    };
  };

  tally.restarted = 0;
  // Until the log's ring and the list of ended ids have filled.
  const before = await live(500, 3000);
  const after = await live(1000, 100_000);
  t.diagnostic(JSON.stringify({ before, after }));
  await until(() => agent.gamePids().length === 1501);
  assert.deepEqual([after.descriptors, after.threads], [before.descriptors, before.threads]);
  assert.ok(after.memory - before.memory < 256);
});
