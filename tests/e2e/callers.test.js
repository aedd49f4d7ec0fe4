// Every route, called by every kind of caller.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { APP, discoveryContract, sdkContract, sha256, TOKEN } from '../support/fleet.js';
import { operate, startNode, TOKEN_SPY } from '../support/nodes.js';
import { startPublic } from '../support/players.js';
import { folder, program, run } from '../support/processes.js';

const SCOPES = ['agent', 'allocate', 'manage', 'read', 'deploy', 'node', 'heartbeat'];
const TOKENS = [...SCOPES, 'untrusted host'];
const ANYONE = [...TOKENS, 'player', 'launch', 'another app', 'nobody'];
const BACKEND = ['allocate'];
const CLIENTS = ['allocate', 'player'];
const READERS = ['read', 'manage'];
const OBSERVERS = ['allocate', ...READERS];
const DEPLOYERS_AND_READERS = ['deploy', ...READERS];
const PUSHERS = ['deploy', 'another app'];
const FETCHERS = ['node', ...PUSHERS];
const HOSTS = ['heartbeat', 'untrusted host'];

// Who gets in. A route that names no app is for its token's own, so there "another app" gets in too, to its own.
const ROUTES = {
  'POST A/allocations': BACKEND,
  'GET A/allocations/{id}': BACKEND,
  'DELETE A/allocations/{id}': BACKEND,
  'POST A/tickets': CLIENTS,
  'GET A/tickets/{id}': CLIENTS,
  'DELETE A/tickets/{id}': CLIENTS,
  'POST A/quick-join': CLIENTS,
  'POST A/servers/{id}/reservations': CLIENTS,
  'GET A/reservations/{id}': CLIENTS,
  'DELETE A/reservations/{id}': CLIENTS,
  'POST A/servers/{id}/joinable-session': BACKEND,
  'GET A/servers/{id}/joinable-session': BACKEND,
  'DELETE A/servers/{id}/joinable-session': BACKEND,
  'PUT A/desired-capacity': BACKEND,
  'POST /gameserverallocation': [...BACKEND, 'another app'],

  'GET A/servers': OBSERVERS, // The app has "publicList": false.
  'GET A/fleet-state': OBSERVERS,
  'GET A/matches': OBSERVERS,
  'GET A/matches/{id}': OBSERVERS,
  'GET A/matches/{id}/log': READERS,
  'GET A/matches/{id}/core': ['deploy'],
  'GET A/events': OBSERVERS,
  'GET A/changes': OBSERVERS,
  'GET A/matchmaking/queues': OBSERVERS,
  'GET A/matchmaking/tickets': OBSERVERS,
  'GET A/matchmaking/matches': OBSERVERS,
  'GET A/matchmaking-stats': OBSERVERS,

  'GET A/overview': READERS,
  'GET A/trends': READERS,
  'GET /api/fleets/{app}': READERS,
  'PATCH /api/fleets/{app}': ['manage'],
  'GET A/servers/{id}': READERS,
  'DELETE A/servers/{id}': ['manage'],
  'POST A/servers/{id}/retire': ['manage'],
  'DELETE A/servers/{id}/retire': ['manage'],
  'POST A/servers/{id}/recycle': ['manage'],
  'POST A/servers/{id}/console': ['manage'],
  'GET A/servers/{id}/logs': READERS,
  'GET A/servers/{id}/resources': READERS,
  'DELETE A/servers/{id}/artifacts/{file}': ['manage'],

  'GET A/deployments': DEPLOYERS_AND_READERS,
  'GET A/deployments/{id}': DEPLOYERS_AND_READERS,
  'GET A/deployments/{id}/spec': ['deploy'],
  'PUT A/deployments/{id}': ['deploy'],
  'DELETE A/deployments/{id}': ['deploy'],
  'POST A/deployments/{id}/rollback': ['deploy'],
  'POST A/deployments/{id}/promote': ['deploy'],
  'PATCH A/deployments/{id}/scale': ['deploy', 'manage'],

  'GET /v1/files/builds': [...DEPLOYERS_AND_READERS, 'another app'],
  'GET /v1/files/builds/{id}': FETCHERS,
  'GET /v1/files/blobs/{id}': FETCHERS,
  'POST /v1/files/blobs/{id}/check': FETCHERS,
  'POST /v1/files/pushes': PUSHERS,
  'POST /v1/files/pushes/{id}/blobs': PUSHERS,
  'PUT /v1/files/pushes/{id}/blobs/{hash}': PUSHERS,
  'POST /v1/files/pushes/{id}/finish': PUSHERS,
  'DELETE /v1/files/pushes/{id}': PUSHERS,

  'GET A/machines': DEPLOYERS_AND_READERS,
  'GET A/nodes': DEPLOYERS_AND_READERS,
  'GET A/nodes/{id}': DEPLOYERS_AND_READERS,
  'DELETE A/nodes/{id}': ['manage'],
  'POST A/nodes/{id}/drain': ['manage', 'node'], // For its own node alone.
  'DELETE A/nodes/{id}/drain': ['manage'],
  'PATCH A/nodes/{id}/config': ['deploy'],
  'POST A/nodes/{id}/update': ['deploy'],
  'POST A/nodes/{id}/check-build': ['deploy'],
  'POST A/nodes/{id}/image': ['deploy'],
  'POST A/nodes/{id}/self-update': ['deploy'],
  'POST A/nodes/{id}/slots/{slot}/reserve': ['deploy', 'manage'],
  'DELETE A/nodes/{id}/slots/{slot}/demos/{file}': ['manage'],
  'GET A/nodes/{id}/logs': READERS,
  'GET A/nodes/{id}/resources': READERS,

  'POST A/nodes/{id}/launches': ['manage'],
  'GET A/launches': READERS,
  'GET A/launches/{id}': READERS,
  'DELETE A/launches/{id}': ['manage'],
  'GET A/launches/{id}/status': READERS,
  'POST A/launches/{id}/console': ['manage'],
  'POST A/launches/{id}/start-match': ['manage'],
  'POST A/launches/{id}/restore-round': ['manage'],
  'GET A/launches/{id}/backup': READERS,

  'POST /v1/heartbeat': [...HOSTS, 'another app'],
  'DELETE /v1/servers/{id}': [...HOSTS, 'another app'],
  'GET /v1/reservations/verify/{id}': [...HOSTS, 'another app'],

  'GET /v1/agent': ['agent', 'launch', 'another app'],
  'PUT /v1/files/evidence/{server}/{id}/{kind}/{part}': ['agent', 'launch', 'another app'],
  'GET /ws/agent': ['node', 'another app'],
  'POST /api/node/events': ['node', 'another app'],
  'GET /metrics': [...READERS, 'another app'],
  'GET /api/fleets': [...TOKENS, 'another app'],

  'POST A/player-tokens': ANYONE,
  'POST /v1/machines/join': ANYONE,
  'GET /v1/locations': ANYONE,
  'GET /v1/ping': ANYONE,
  'GET /health': ANYONE,
  'GET /openapi.json': ANYONE,
};

const listed = (token, scopes) => ({ sha256: sha256(token), scopes });
const appWith = (publicId, tokens, more) => ({
  publicId,
  tokens,
  playerTokens: { anonymous: true },
  publicList: false,
  ...more,
});

// The untrusted host has an open app of its own, and calls that one.
async function everyCaller(t) {
  const apps = [
    appWith('dev', [listed(TOKEN, SCOPES), ...SCOPES.map((scope) => listed(scope, [scope]))]),
    appWith('open', [listed('untrusted host', ['heartbeat'])], { heartbeat: { open: true } }),
    appWith('other', [listed('another app', SCOPES)]),
  ];
  const discovery = await startPublic(t, {}, { config: { apps } });
  const spy = folder(t, {
    'node.json': { launch: { wrapper: TOKEN_SPY } },
  });
  await startNode(t, discovery, { args: ['--config', spy('node.json')], env: { SPY: spy('token') } });
  const { put, has } = operate(t, discovery);
  await put({ scale: { max: 1 } });
  const [server] = await has('1 ready');
  const special = { player: (await discovery.player()).token, launch: spy.read('token').trim(), nobody: null };
  return { discovery, server, tokenOf: (caller) => (caller in special ? special[caller] : caller) };
}

// A caller that gets in is then told that "none" does not exist, or that the body will not do.
function verdictOn({ status, body }) {
  if (status === 404 && body.message === 'app not found') return 'not its app';
  return { 401: 'unknown', 403: 'lacks the scope' }[status] ?? 'gets in';
}

function expectedFor(caller, allowed) {
  if (allowed.includes(caller)) return 'gets in';
  if (caller === 'another app') return 'not its app';
  return TOKENS.includes(caller) ? 'lacks the scope' : 'unknown';
}

for (const [name, { document }] of Object.entries({ discovery: discoveryContract, sdk: sdkContract })) {
  test(`${name}.json is the OpenAPI file that the routes make`, async (t) => {
    const printed = await run(t, program('print-openapi'), [name]);
    assert.equal(printed.status, 0, printed.err);
    assert.ok(isDeepStrictEqual(document, JSON.parse(printed.out)), 'run `make openapi`');
  });
}

test('each operation has an id of its own', () => {
  for (const { operations } of [discoveryContract, sdkContract]) {
    const ids = operations.map(({ operationId }) => operationId).filter(Boolean);
    assert.equal(new Set(ids).size, operations.length);
  }
});

test('the table has a row for each of the routes that Discovery serves', () => {
  const unnamed = (route) => route.replace('/v1/apps/{publicId}', 'A').replace(/{\w+}/g, '{}');
  const served = discoveryContract.operations.map(({ name }) => unnamed(name));
  const rows = Object.keys(ROUTES).map(unnamed);
  const without = (all, known) => all.filter((route) => !known.includes(route));
  assert.deepEqual(
    { addToRoutes: without(served, rows), notServed: without(rows, served) },
    { addToRoutes: [], notServed: [] },
  );
  assert.equal(rows.length, served.length);
});

test('each route lets in the callers of its row, and no others', async (t) => {
  const { discovery, server, tokenOf } = await everyCaller(t);
  for (const [route, allowed] of Object.entries(ROUTES)) {
    const [method, pattern] = route.split(' ');
    const query = pattern.endsWith('A/events') ? '?follow=false' : '';
    for (const caller of ANYONE) {
      const app = caller === 'untrusted host' ? 'open' : 'dev';
      const path =
        pattern
          .replace(/^A/, '/v1/apps/{app}')
          .replace('{app}', app)
          .replace('{server}', server.serverId)
          .replace(/{\w+}/g, 'none') + query;
      const answer = await discovery.as(tokenOf(caller))(method, path, method === 'GET' ? undefined : '[');
      assert.equal(verdictOn(answer), expectedFor(caller, allowed), `${route} by ${caller}: ${answer.text}`);
    }
  }
});

test("a launch's token uploads no evidence for another server", async (t) => {
  const { discovery, tokenOf } = await everyCaller(t);
  assert.equal((await discovery.as(tokenOf('launch'))('PUT', '/v1/files/evidence/gs-2/1/log/0', 'forged')).status, 403);
});

test("on the routes that name no app, another app's token", async (t) => {
  const { discovery, server } = await everyCaller(t);
  const [host, other] = [discovery.as('heartbeat'), discovery.as('another app')];
  await host('POST', '/v1/heartbeat', { serverId: 'den', name: 'Den', port: 7777, players: 0, maxPlayers: 4 });
  const reservationId = randomUUID();
  await discovery.ok('POST', `${APP}/servers/den/reservations`, { reservationId });

  await t.test("allocates none of this app's servers", async () => {
    assert.equal((await other('POST', '/gameserverallocation', {})).status, 429);
  });

  await t.test("removes no server of this app's", async () => {
    assert.equal((await other('DELETE', '/v1/servers/den')).body.removed, false);
  });

  await t.test("verifies no hold of this app's", async () => {
    assert.equal((await other('GET', `/v1/reservations/verify/${reservationId}?serverId=den`)).body.valid, false);
  });

  await t.test('sees only its own fleet and metrics', async () => {
    assert.deepEqual((await other('GET', '/api/fleets')).body.fleets, [{ publicId: 'other' }]);
    assert.doesNotMatch((await other('GET', '/metrics')).text, /app="dev"|arena/);
  });

  await t.test("has changed nothing in this app's list", async () => {
    assert.deepEqual(await discovery.listed(), [server.serverId, 'den'].sort());
  });
});
