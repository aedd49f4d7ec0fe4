// What Discovery does when nobody has asked it to be careful: who sees the list, and what becomes of a misspelt key.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { AGONES, APP, devConfig, startDiscovery, startMember } from '../support/fleet.js';
import { DEPLOYMENT, operate, startNode } from '../support/nodes.js';
import { fakeAgent } from '../support/peers.js';
import { startPublic, statusAndReason } from '../support/players.js';
import { until } from '../support/processes.js';

const SERVER = `${APP}/servers/gs-1`;

test('the list needs a token, unless the app is for the public', async (t) => {
  const apps = {
    plain: {},
    listed: { publicList: true },
    players: { playerTokens: {} },
    hosts: { heartbeat: {} },
    shy: { heartbeat: {}, publicList: false },
  };
  const config = devConfig();
  config.apps.push(...Object.entries(apps).map(([publicId, more]) => ({ publicId, ...more })));
  const discovery = await startDiscovery(t, { config });
  const statusOf = async (app) => (await discovery.call('GET', `/v1/apps/${app}/servers`, undefined, null)).status;
  assert.deepEqual(await Promise.all(Object.keys(apps).map(statusOf)), [401, 200, 200, 200, 401]);
  assert.match((await discovery.call('GET', `${APP}/servers`, undefined, null)).body.message, /publicList/);
});

async function labelledAsOnAgones(t) {
  const discovery = await startPublic(t);
  const agent = await startMember(t, discovery, {
    config: { ...AGONES, integration: { ...AGONES.integration, requireReady: false }, health: { check: 'process' } },
    args: ['--location', 'ams', '--meta', 'customer=acme'],
  });
  await agent.ok('POST', '/ready');
  await agent.ok('PUT', '/metadata/label', { key: 'password', value: 'hunter2' });
  await until(async () => (await discovery.server('gs-1')).meta['agones.dev/sdk-password']);
  return discovery;
}

test('the list shows no label of a server in the agones profile', async (t) => {
  const discovery = await labelledAsOnAgones(t);
  assert.deepEqual((await discovery.ok('GET', `${APP}/servers`)).servers[0].meta, { location: 'ams' });
});

test("no filter gives such a label away, but a backend's quick-join may test it", async (t) => {
  const discovery = await labelledAsOnAgones(t);
  assert.deepEqual(
    [await discovery.listed('meta.customer=acme'), await discovery.listed('meta.location=ams')],
    [[], ['gs-1']],
  );
  const join = { filters: { customer: 'acme' } };
  assert.equal(statusAndReason(await (await discovery.player())('POST', `${APP}/quick-join`, join)), '409 no_seats');
  await discovery.ok('POST', `${APP}/quick-join`, join);
});

test('a write of our own refuses whatever it would ignore, and does nothing', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery);
  await discovery.allocate();
  for (const [method, path, body, message] of [
    ['POST', `${SERVER}/recycle`, { onlyIfidle: true }, /^onlyIfidle is not a known key; the nearest is "onlyIfIdle"/],
    ['POST', `${SERVER}/recycle`, { gently: true }, /^gently is not a known key/],
    ['POST', `${SERVER}/recycle?onlyIfIdle=true`, undefined, /takes no parameters/],
    ['POST', `${SERVER}/retire`, { exits: true }, /the nearest is "exit"/],
    ['DELETE', SERVER, { onlyIfIdle: true }, /^onlyIfIdle is not a known key; this route takes none/],
    ['POST', `${APP}/nodes/n1/drain`, { deadline: 5 }, /^deadline is not a known key/],
    ['DELETE', `${APP}/deployments/arena?dryRun=true`, undefined, /takes no parameters/],
  ]) {
    const answer = await discovery.call(method, path, body);
    assert.deepEqual([answer.status, message.test(answer.body.message)], [400, true], answer.text);
  }
  assert.equal((await agent.sessions()).length, 1);
  await discovery.sees('gs-1', 'in_session');
});

test("a route of PingCore's refuses a near miss of a key", async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  for (const [path, body, meant] of [
    ['allocations', { idempotencyKey: 'k', claims: { sessions: 1 }, privat: true }, 'private'],
    ['allocations', { idempotencyKey: 'k', claims: { sessions: 1 }, Filters: { version: '2' } }, 'filters'],
    ['tickets', { sessionSize: 2, isPrivate: true }, 'private'],
    ['quick-join', { player_ids: ['ann'] }, 'playerIds'],
    ['servers/gs-1/reservations', { playerId: 'ann' }, 'playerIds'],
  ]) {
    const answer = await discovery.call('POST', `${APP}/${path}`, body);
    assert.deepEqual(
      [answer.status, answer.body.message.endsWith(`the nearest is "${meant}"`)],
      [400, true],
      answer.text,
    );
  }
  assert.equal((await discovery.server('gs-1')).inUse, false);
});

test("a route of PingCore's ignores any other key, and says so", async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  assert.match((await discovery.allocate({ traceId: 'abc' })).warnings[0], /^traceId is not a known key/);
});

test("Agones's route refuses a GameServerAllocation resource, or a misspelt selector, and takes no server", async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  const selectors = [{ matchLabels: { 'agones.dev/fleet': 'other' } }];
  for (const [body, message] of [
    [
      { apiVersion: 'allocation.agones.dev/v1', kind: 'GameServerAllocation', spec: { selectors } },
      /^spec belongs to a GameServerAllocation/,
    ],
    [{ selectors }, /gameServerSelectors/],
    [{ gameServerSelectors: [{ matchLabel: { mode: 'dm' } }] }, /the nearest is "matchLabels"/],
  ]) {
    const answer = await discovery.call('POST', '/gameserverallocation', body);
    assert.deepEqual([answer.status, answer.body.code, message.test(answer.body.message)], [400, 3, true], answer.text);
  }
  assert.equal((await discovery.server('gs-1')).inUse, false);
});

test('an agent that is too old is refused at its hello, and told to upgrade', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await fakeAgent(t, discovery, { can: ['exit', 'capacities'], welcomed: false });
  assert.match((await agent.next('hello_refused')).detail, /too old, so upgrade fleet-agent/);
});

test('a near miss is refused however its words are joined', async (t) => {
  const discovery = await startDiscovery(t);
  const { status, body } = await discovery.tryAllocate({ is_private: true });
  assert.deepEqual([status, body.message], [400, 'is_private is not a known key; the nearest is "private"']);
});

test('a deployment whose game never binds its port says so', async (t) => {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery);
  const file = { name: 'arena', version: '1', command: ['sleep', '1000'], rollout: { readyTimeoutSeconds: 5 } };
  await discovery.ok('PUT', DEPLOYMENT, file);
  assert.match(
    JSON.stringify(await operate(t, discovery).reaches('failed')),
    /not ready within 5 s: [^"]*bind its port/,
  );
});
