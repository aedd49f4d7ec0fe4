// Real processes under repeated faults, with matches all the while.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, IDLE_GAME, startAgent, startDiscovery, startRedis, times } from '../support/fleet.js';
import { relay } from '../support/peers.js';
import { sleep, until } from '../support/processes.js';

const pick = (items) => items[Math.floor(Math.random() * items.length)];

// Reads the events as a backend would, from any instance that answers. Gives all that it has read.
function readEvents(instances, t) {
  const events = [];
  let isWanted = true;
  t.after(() => (isWanted = false));
  (async () => {
    while (isWanted) {
      const stream = await pick(instances)
        .follow(`${APP}/events?after=${events.at(-1)?.cursor ?? 'oldest'}`)
        .catch(() => sleep(50));
      for (const leaveAt = Date.now() + 2000; stream && !stream.ended && Date.now() < leaveAt;) await sleep(20);
      stream?.close();
      events.push(...(stream?.lines ?? []).filter((event) => event.type !== 'position'));
    }
  })();
  return events;
}

async function checkHistory(discovery, heard, started, finished) {
  await until(async () => (await discovery.matches('outcome=running')).length === 0);
  const events = await discovery.events();
  await until(() => heard.length >= events.length);
  assert.deepEqual(heard, events);
  for (const type of ['match.started', 'match.ended']) {
    assert.deepEqual(
      events
        .filter((event) => event.type === type)
        .map(({ data }) => data.allocationId)
        .sort(),
      [...started].sort(),
      type,
    );
  }
  for (const allocationId of started) {
    const { outcome, result } = await discovery.ended({ allocationId });
    assert.ok(
      finished.has(allocationId)
        ? outcome === 'completed' && result === finished.get(allocationId)
        : ['crashed', 'stopped'].includes(outcome),
      `${allocationId} is ${outcome}`,
    );
  }
}

async function storm(t, { redis, keepsHistory, count, rounds }) {
  const instances = await times(redis ? 2 : 1, () => startDiscovery(t, { redis }));
  const heard = keepsHistory && readEvents(instances, t);
  const finished = new Map();
  const links = await times(2, () =>
    relay(
      t,
      instances.map((one) => one.port),
    ),
  );
  const agents = await times(count, (index) =>
    startAgent(t, { discovery: links[index % 2], id: `gs-${index}`, game: IDLE_GAME }),
  );
  const watches = await times(count, (index) => agents[index].watch());
  const killedAt = new Map();
  const keepReady = () => times(count, (index) => agents[index].ok('POST', '/ready'));
  await keepReady();

  // Each caller retries one key or ticket until it has a match, plays it for a moment, and ends it.
  const told = new Map();
  let faulty = true;
  const ask = async (name, byTicket) => {
    const instance = pick(instances);
    const answer = byTicket
      ? await instance.call('POST', `${APP}/tickets`, { ticketId: name, sessionSize: 1 })
      : await instance.tryAllocate({ idempotencyKey: name, context: { name } });
    return answer.body.allocationId && answer.body;
  };
  const callers = times(12, async (caller) => {
    for (let round = 0; faulty; round += 1) {
      const name = `${caller}-${round}`;
      const since = Date.now();
      const match = await until(() => ask(name, caller % 2), 150_000);
      told.set(match.allocationId, name);
      await sleep(200);
      assert.equal(
        (await until(() => ask(name, caller % 2), 150_000)).allocationId,
        match.allocationId,
        `${name} was given two matches`,
      );
      const agent = agents.find((one) => one.id === match.serverId);
      const running = (await agent.sessions()).some((one) => one.allocationId === match.allocationId);
      assert.ok(running || killedAt.get(agent) >= since, `${name} lost its match, though its game was not killed`);
      const ended = await agent.call('POST', `/v1/sessions/${match.allocationId}/ended`, { result: name });
      // The caller stands in for the game, whose last word is refused if it is killed while that is on its way.
      if (ended.status === 409 && killedAt.get(agent) >= since) continue;
      assert.equal(ended.status, 200, ended.text);
      if (!ended.body.warning) finished.set(match.allocationId, name);
    }
  });
  callers.catch(() => (faulty = false));

  const faults = [
    ...instances.map((instance) => () => instance.process.stop('SIGKILL').then(instance.start)),
    () =>
      redis?.process
        .stop('SIGKILL')
        .then(redis.start)
        .then(() => times(2, (index) => until(instances[index].state))),
    () =>
      times(3, async (index) => {
        const agent = agents[index * 3 + Math.floor(Math.random() * 3)];
        const starts = agent.gamePids().length;
        killedAt.set(agent, Infinity);
        process.kill(agent.gamePids().at(-1), 'SIGKILL');
        await agent.started(starts + 1);
        killedAt.set(agent, Date.now());
      }),
    async () => {
      links[0].setSilent(true);
      await sleep(6000);
      if (Math.random() < 0.5) links[0].cut();
      links[0].setSilent(false);
    },
  ];
  for (let round = 0; round < rounds && faulty; round += 1) {
    for (const fault of faults) {
      await fault();
      await keepReady();
      await sleep(700);
    }
  }
  faulty = false;
  await callers;

  await until(async () => {
    await keepReady();
    assert.deepEqual((await times(count, (index) => agents[index].sessions())).flat(), [], 'a match is stranded');
    for (const instance of instances) assert.equal((await instance.state()).counts.ready, count);
    return true;
  }, 90_000);
  const started = new Set(
    watches
      .flatMap(({ lines }) => lines.map((line) => line.result.object_meta.annotations['pingcore.io/allocation-id']))
      .filter(Boolean),
  );
  t.diagnostic(`${told.size} matches were played; ${started.size - told.size} more began unheard of, and were ended`);
  assert.ok(told.size > 50 && [...told.keys()].every((id) => started.has(id)));

  if (keepsHistory) await checkHistory(instances[0], heard, started, finished);

  links[1].setSilent(true);
  links[1].cut();
  await instances[0].sees('gs-1', 'draining/disconnected');
  await sleep(2000);
  links[1].cut();
  links[1].setSilent(false);
  await instances[0].sees('gs-1', 'ready', 5000);
}

test('killing instances, Redis and games, and silencing links, doubles and strands no match', async (t) =>
  storm(t, { redis: await startRedis(t), count: 50, rounds: 3 }));

test('and on SQLite, each match has one final record, and a reader that reconnects has every event', (t) =>
  storm(t, { keepsHistory: true, count: 16, rounds: 2 }));

test('and the same on a Redis that keeps its data', async (t) => {
  await storm(t, {
    redis: await startRedis(t, { args: ['--appendonly', 'yes', '--appendfsync', 'always'] }),
    keepsHistory: true,
    count: 16,
    rounds: 2,
  });
});
