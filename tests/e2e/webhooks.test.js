// Events by webhook, with signatures checked by the standardwebhooks package.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { Webhook } from 'standardwebhooks';
import { APP, devConfig, startDiscovery, startMember, startRedis, times } from '../support/fleet.js';
import { fakeAgent } from '../support/peers.js';
import { folder, freePort, listen, program, ROOT, run, sleep, start, until } from '../support/processes.js';

const newSecret = () => `whsec_${randomBytes(32).toString('base64')}`;
const SECRET = newSecret();
const env = { WEBHOOK_SECRET: SECRET };
const hook = (name, url, more) => ({ name, url, secretEnv: 'WEBHOOK_SECRET', ...more });

// `answer` gives a status, or nothing to leave the request hanging.
async function startReceiver(t, answer = () => 200) {
  const receiver = { taken: new Map(), tries: [] };
  const server = http.createServer(async (request, response) => {
    const body = await text(request).catch(() => null);
    if (body === null) return;
    const event = new Webhook(SECRET).verify(body, request.headers);
    receiver.tries.push({ event, body, headers: request.headers });
    const status = await answer(event);
    if (status === 200) receiver.taken.set(request.headers['webhook-id'], event);
    if (status) response.writeHead(status).end();
  });
  return Object.assign(receiver, { url: `http://127.0.0.1:${await listen(t, server)}/hooks?key=PRIVATE` });
}

// A Discovery with one webhook, for which each server that joins is one event.
async function startHooked(t, answer) {
  const receiver = await startReceiver(t, ({ data }) => answer(data.serverId));
  const configWith = (more) =>
    devConfig({ webhooks: [hook('backend', receiver.url, { events: ['server.joined'], ...more })] });
  const discovery = await startDiscovery(t, { env, config: configWith() });
  const triesOf = (id) => receiver.tries.filter(({ event }) => event.data.serverId === id).length;
  return {
    discovery,
    triesOf,
    async join(id) {
      await fakeAgent(t, discovery, { id });
      await until(() => triesOf(id) > 0);
    },
    async reload(more) {
      const reloads = () => discovery.process.err.split('config.json again').length;
      const before = reloads();
      discovery.at.write('config.json', configWith(more));
      discovery.process.signal('SIGHUP');
      await until(() => reloads() > before);
    },
    // As if a day had passed since each pending event was first refused.
    async restartADayLater() {
      await discovery.process.stop();
      const file = discovery.at('store.db');
      const where = "WHERE key = 'webhook_progress/dev/backend'";
      const record = (await run(t, 'sqlite3', [file, `SELECT value FROM records ${where}`])).out.trim();
      const older = record.replace(/(?<="refused_at":)\d+/g, (time) => time - 86_400_000);
      assert.equal((await run(t, 'sqlite3', [file, `UPDATE records SET value = '${older}' ${where}`])).status, 0);
      await discovery.start();
    },
    concerns: async () =>
      (await discovery.ok('GET', `${APP}/overview`)).attention
        .map(({ message }) => message)
        .filter((message) => message.startsWith('Webhook'))
        .join(),
    hasMetric: (pattern) => until(async () => (assert.match(await discovery.ok('GET', '/metrics'), pattern), true)),
  };
}

describe('webhooks', { concurrency: 3 }, () => {
  test('an event that is answered while Discovery stops is not sent again', async (t) => {
    const hooked = await startHooked(t, async (id) => {
      if (id === 'slow') await hooked.discovery.process.said(/stopping on SIGTERM/).then(() => sleep(300));
      return 200;
    });
    await hooked.join('slow');
    await hooked.discovery.process.stop();
    await hooked.discovery.start();
    await hooked.join('later');
    assert.equal(hooked.triesOf('slow'), 1);
  });

  test("the example's typed client changes one key of the config", async (t) => {
    const discovery = await startDiscovery(t);
    await discovery.ok('PATCH', '/api/fleets/dev', { agentConfig: { recycle: { emptySeconds: 60 } } });
    const at = folder(t, { 'configure.mjs': fs.readFileSync(`${ROOT}/examples/backend/configure.js`) });
    fs.symlinkSync(`${ROOT}/tests/node_modules`, at('node_modules'));
    const script = start(t, process.execPath, [at('configure.mjs'), '24'], {
      env: { FLEET_DISCOVERY: discovery.url, FLEET_TOKEN: 'the-test-token' },
    });
    await script.said(/applied by 0 servers/);
    const { agentConfig } = await discovery.ok('GET', '/api/fleets/dev');
    assert.deepEqual(agentConfig, { recycle: { emptySeconds: 60 }, capacities: { players: 24 } });
  });

  test('the example backend queues parties, hears of their match and prints its result', async (t) => {
    const port = await freePort();
    const discovery = await startDiscovery(t, {
      env,
      config: devConfig({ webhooks: [hook('backend', `http://127.0.0.1:${port}/`)] }),
    });
    const agent = await startMember(t, discovery);
    const at = folder(t, { 'backend.mjs': fs.readFileSync(`${ROOT}/examples/backend/backend.js`) });
    fs.symlinkSync(`${ROOT}/tests/node_modules`, at('node_modules'));
    const backend = start(t, process.execPath, [at('backend.mjs'), 'ann+bob:1400', 'cy:1300', 'di:1500'], {
      env: { ...env, PORT: port, FLEET_DISCOVERY: discovery.url, FLEET_TOKEN: 'the-test-token' },
    });
    const [duo, cy, di] = await times(
      3,
      async (index) =>
        (await backend.said(new RegExp(`${['ann\\+bob', 'cy', 'di'][index]}: team (\\d) at 127.0.0.1:7777`)))[1],
    );
    assert.ok(cy === di && cy !== duo);
    const [match] = await agent.sessions();
    await agent.ok('POST', `/v1/sessions/${match.allocationId}/ended`, { result: { winner: 1 } });
    await backend.said(/completed: \{"winner":1\}/);
    assert.equal(
      (await fetch(`http://127.0.0.1:${port}/`, { method: 'POST', body: '{"type": "match.ended"}' })).status,
      401,
    );
  });

  test('300 events for a receiver that hangs, one that refuses two, and one that is dead', async (t) => {
    const hanging = await startReceiver(t, () => undefined);
    const picky = await startReceiver(t, ({ data }) => ({ s0: 500, s1: 422 })[data.serverId] ?? 200);
    const webhooks = [
      hook('hanging', hanging.url),
      hook('picky', picky.url, { events: ['server.*'] }),
      hook('dead', `http://127.0.0.1:${await freePort()}/`),
    ];
    const discovery = await startDiscovery(t, { env, config: devConfig({ webhooks }) });
    for (let number = 0; number < 300; number += 1) await fakeAgent(t, discovery, { id: `s${number}` });

    await t.test('all that are not refused arrive', async () => {
      await until(() => picky.taken.size === 298);
    });

    await t.test('a 500 is tried again with the same id, and a 422 is not', async () => {
      const triesOf = (id) => picky.tries.filter(({ event }) => event.data.serverId === id);
      await until(() => triesOf('s0').length >= 2);
      assert.deepEqual(
        [new Set(triesOf('s0').map(({ headers }) => headers['webhook-id'])).size, triesOf('s1').length],
        [1, 1],
      );
    });

    await t.test('each fault shows in the metrics', async () => {
      const metrics = await discovery.ok('GET', '/metrics');
      for (const pattern of [
        /webhook="picky",outcome="rejected"\} 1\n/,
        /webhook="dead",outcome="failed"\} [1-9]/,
        /lag_seconds\{app="dev",webhook="hanging"\} [1-9]/,
      ]) {
        assert.match(metrics, pattern);
      }
    });

    await t.test('the log names the dead receiver, and no secret', () => {
      assert.match(discovery.process.err, /webhook dev\/dead: Connection refused/);
      assert.doesNotMatch(discovery.process.err, /PRIVATE|whsec_/);
    });
  });

  test('every event arrives although its receiver was down and the instance that sent it was killed', async (t) => {
    let isUp = false;
    const receiver = await startReceiver(t, () => (isUp ? 200 : 503));
    const other = newSecret();
    const secretFile = folder(t).write('secret', `\ufeff${other} ${SECRET}\r\n`);
    const options = {
      redis: await startRedis(t),
      config: devConfig({ webhooks: [{ name: 'backend', url: receiver.url, secretFile }] }),
    };
    const first = await startDiscovery(t, options);
    await times(5, (index) => fakeAgent(t, first, { id: `a${index}` }));
    await until(() => receiver.tries.length >= 5);
    await first.process.stop('SIGKILL');
    const second = await startDiscovery(t, options);
    await times(5, (index) => fakeAgent(t, second, { id: `b${index}` }));
    isUp = true;
    await until(() => receiver.taken.size === 10);
    assert.deepEqual(
      [...receiver.taken.values()].sort((a, b) => a.cursor.localeCompare(b.cursor)),
      await second.events(),
    );
    assert.ok(new Webhook(other).verify(receiver.tries[0].body, receiver.tries[0].headers));
  });

  for (const how of ['a reload', 'a restart', 'kill -9']) {
    test(`after ${how} an event that was refused is tried again, and those that were delivered are not`, async (t) => {
      const { discovery, join, triesOf, reload, hasMetric } = await startHooked(t, (id) => (id === 'bad' ? 400 : 200));
      for (const id of ['bad', 'a', 'b']) await join(id);
      await hasMetric(/outcome="delivered"\} 2\n/);
      if (how === 'a reload') {
        await reload();
      } else {
        if (how === 'kill -9') await until(() => triesOf('bad') >= 3); // By then it has long saved its progress.
        await discovery.process.stop(how === 'kill -9' ? 'SIGKILL' : 'SIGTERM');
        await discovery.start();
      }
      const before = triesOf('bad');
      await join('c');
      await until(() => triesOf('bad') >= before + 2);
      assert.deepEqual(['a', 'b', 'c'].map(triesOf), [1, 1, 1]);
    });
  }

  test('an event that is refused for a day is given up, and that shows', async (t) => {
    const hooked = await startHooked(t, (id) => ({ bad: 400, later: 503 })[id]);
    for (const id of ['bad', 'later']) await hooked.join(id);
    await hooked.hasMetric(/outcome="failed"\} ([2-9]|\d\d)/);
    await hooked.restartADayLater();
    await hooked.discovery.process.said(/webhook dev\/backend: event \d+ is given up/);
    const [bad, later] = ['bad', 'later'].map(hooked.triesOf);
    await until(() => hooked.triesOf('later') >= later + 2);
    assert.equal(hooked.triesOf('bad'), bad);
    await hooked.hasMetric(/webhook="backend",outcome="given_up"\} 1\n/);
    const [{ cursor }] = await hooked.discovery.events();
    assert.match(await hooked.concerns(), new RegExp(`^Webhook backend has refused 1 event for a day.* ${cursor}\\.$`));
  });

  test('410 stops a webhook, through a restart too, until its generation is raised', async (t) => {
    let status = 410;
    const { discovery, join, triesOf, reload, concerns, hasMetric } = await startHooked(t, () => status);
    await join('a');
    await discovery.process.said(/webhook dev\/backend: it has answered 410/);
    status = 200;
    await discovery.process.stop();
    await discovery.start();
    await fakeAgent(t, discovery, { id: 'b' });
    await reload();
    await sleep(1500); // Past the first retry.
    assert.deepEqual(['a', 'b'].map(triesOf), [1, 0]);
    assert.match(await concerns(), /^Webhook backend has answered 410.*generation/);
    await hasMetric(/webhook_stopped\{app="dev",webhook="backend"\} 1\n/);

    await reload({ generation: 2 });
    await hasMetric(/outcome="delivered"\} 2\n[^]*webhook_stopped\{app="dev",webhook="backend"\} 0\n/);
    assert.deepEqual([triesOf('a'), triesOf('b'), await concerns()], [2, 1, '']);
  });

  test('a mistake in a webhook is named, and its secret is not', async (t) => {
    for (const [given, cause] of [
      [{ events: ['match.end'] }, /events\[0\].*match.ended/],
      [{ url: 'ftp://x' }, /url/],
      [{ secretEnv: undefined }, /secretFile and secretEnv/],
      [{ secretEnv: 'SHORT' }, /SHORT must hold whsec_/],
    ]) {
      const config = folder(t).write('config.json', devConfig({ webhooks: [hook('a', 'http://127.0.0.1:1/', given)] }));
      const { status, err } = await run(t, program('fleet-discovery'), ['--config', config], {
        env: { ...env, SHORT: 'whsec_PRIVATE' },
      });
      assert.deepEqual([status, cause.test(err), /PRIVATE/.test(err)], [2, true, false], err);
    }
  });
});
