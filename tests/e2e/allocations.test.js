// Discovery's allocations, tokens and store. It runs on each store.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP, capacities, sha256, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { fakeAgent, runningStatus, statusWith } from '../support/peers.js';
import { connect, httpPost, until } from '../support/processes.js';

test('an allocation', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery);
  await agent.ok('POST', '/ready');
  await discovery.ok('POST', `${APP}/servers/gs-1/console`, { command: 'by now the status is in' });
  const context = '{"z": 1, "a": [18446744073709551615, 123456789012345678901234567890, 1.50], "é": "\\u00e9"}';
  const body = `{"idempotencyKey": "k", "claims": {"sessions": 1, "players": 4}, "context": ${context} }`;
  const { allocationId, ...answer } = await discovery.ok('POST', `${APP}/allocations`, body);

  await t.test("is confirmed with its server's address", () => {
    assert.deepEqual(answer, {
      error: false,
      status: 'confirmed',
      serverId: 'gs-1',
      ip: '127.0.0.1',
      port: 7777,
      ports: [{ name: 'game', port: 7777 }],
      version: null,
      replayed: false,
    });
  });

  await t.test("is in the game's view before its caller hears, with its context as it was written", async () => {
    const {
      status,
      object_meta: { annotations },
    } = await agent.view();
    assert.deepEqual(
      [status.state, annotations],
      ['Allocated', { 'pingcore.io/allocation-id': allocationId, 'pingcore.io/allocation-context': context }],
    );
    assert.ok((await agent.call('GET', '/v1/sessions')).text.includes(context));
  });

  const path = `${APP}/allocations/${allocationId}`;

  await t.test('can be read, but not cancelled, while it runs', async () => {
    assert.deepEqual((await discovery.ok('GET', path)).claims, { players: 4, sessions: 1 });
    assert.equal((await discovery.call('DELETE', path)).status, 409);
  });

  await t.test('counts its server as in session', async () => {
    assert.deepEqual((await discovery.state()).counts, {
      total: 1,
      ready: 0,
      allocated: 0,
      inSession: 1,
      draining: 0,
      external: 0,
    });
  });

  await t.test('frees its server and is gone when the game ends it', async () => {
    await agent.ok('POST', `/v1/sessions/${allocationId}/ended`);
    await discovery.sees('gs-1', 'ready');
    assert.equal((await discovery.call('GET', path)).status, 404);
  });

  await t.test('replays for its key after its end, and starts no session', async () => {
    assert.deepEqual(await discovery.ok('POST', `${APP}/allocations`, body), {
      ...answer,
      allocationId,
      replayed: true,
    });
    assert.deepEqual(await agent.sessions(), []);
  });
});

test('64 callers racing for 10 servers get 10 matches, and a refusal is not remembered', async (t) => {
  const discovery = await startDiscovery(t);
  const agents = await times(10, (index) => startMember(t, discovery, { id: `gs-${index}` }));
  const answers = await times(64, (index) => discovery.tryAllocate({ idempotencyKey: `k${index}` }));
  const granted = answers.filter((answer) => answer.status === 200).map((answer) => answer.body.allocationId);
  assert.equal(answers.filter((answer) => answer.body.reason === 'no_capacity').length, 54);
  assert.deepEqual(
    (await times(10, (index) => agents[index].sessions())).map(([one]) => one.allocationId).sort(),
    granted.sort(),
  );

  await startMember(t, discovery, { id: 'late' });
  assert.equal(
    (await discovery.allocate({ idempotencyKey: `k${answers.findIndex((answer) => answer.status === 409)}` })).serverId,
    'late',
  );
});

test('overlapping calls with one key get one match', async (t) => {
  const discovery = await startDiscovery(t);
  await startMember(t, discovery);
  const answers = await times(20, () => discovery.allocate({ idempotencyKey: 'same' }));
  assert.deepEqual(
    [new Set(answers.map((one) => one.allocationId)).size, answers.filter((one) => !one.replayed).length],
    [1, 1],
  );
});

test('two servers with room for three sessions each', async (t) => {
  const discovery = await startDiscovery(t);
  const member = (id, ...args) => startMember(t, discovery, { id, config: capacities(8, 3), args });
  const [, second] = [
    await member('a', '--game-version', '1', '--location', 'eu'),
    await member('b', '--game-version', '2', '--location', 'us'),
  ];
  const older = await discovery.allocate({
    filters: { version: '2', meta: { location: 'us' } },
    claims: { sessions: 1, players: 5 },
  });
  const newer = await discovery.allocate();

  await t.test('the one that a filter has chosen fills first', () => {
    assert.deepEqual([older.serverId, newer.serverId], ['b', 'b']);
  });

  await t.test('a claim that does not fit goes to the other', async () => {
    assert.equal(
      (await discovery.allocate({ claims: { players: 4 } })).serverId,
      'a',
      'claims count though the game reports no players',
    );
  });

  await t.test('a filter in another case, or a claim on an unknown counter, finds none', async () => {
    for (const body of [{ filters: { meta: { location: 'EU' } } }, { claims: { rooms: 1 } }]) {
      assert.equal((await discovery.tryAllocate(body)).status, 409);
    }
  });

  await t.test('the annotations never fall back to an older session', async () => {
    assert.deepEqual(
      (await second.sessions()).map((one) => one.allocationId),
      [older.allocationId, newer.allocationId],
    );
    await second.ok('POST', `/v1/sessions/${newer.allocationId}/ended`);
    const view = await second.view();
    assert.deepEqual([view.status.state, view.object_meta.annotations], ['Allocated', {}]);
  });
});

test('a bad request gets a 400 that names the field', async (t) => {
  const discovery = await startDiscovery(t);
  for (const [field, values] of Object.entries({
    idempotencyKey: [null, '', 'k'.repeat(101)],
    claims: [null, {}, { sessions: 0 }, Object.fromEntries([...'abcdefghijk'].map((name) => [name, 1]))],
    filters: [1, { meta: { a: 1 } }, { verison: '1' }],
    context: [[1], 'text', { big: 'x'.repeat(8192) }],
  })) {
    for (const value of values) {
      const { status, body } = await discovery.tryAllocate({ [field]: value });
      assert.deepEqual([status, body.message.startsWith(field)], [400, true], body.message);
    }
  }
  assert.equal((await discovery.call('POST', `${APP}/allocations`, '{')).status, 400);
  assert.equal((await discovery.call('POST', `${APP}/allocations`, ' '.repeat(65_537))).status, 413);
});

test('Discovery is stopped, and then killed, under a match', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery);
  const match = await discovery.allocate({ idempotencyKey: 'k' });
  await discovery.configure({ recycle: { emptySeconds: 9999 } });
  const ticket = await discovery.ok('POST', `${APP}/tickets`, { sessionSize: 2, context: { kept: true } });
  const watch = await agent.watch();

  await t.test('the allocation and its key are known after each restart', async () => {
    for (const signal of ['SIGTERM', 'SIGKILL']) {
      assert.equal(await discovery.process.stop(signal), signal === 'SIGTERM' ? 0 : signal);
      await discovery.start();
      await discovery.ok('GET', `${APP}/allocations/${match.allocationId}`);
      assert.deepEqual(await discovery.allocate({ idempotencyKey: 'k' }), { ...match, replayed: true });
      await discovery.sees('gs-1', 'in_session', 5000);
    }
  });

  await t.test('the game notices nothing', () => {
    assert.deepEqual([watch.lines.length, watch.ended, agent.gamePids().length], [1, false, 1]);
  });

  await t.test("the fleet's settings are kept", async () => {
    assert.equal((await discovery.ok('GET', '/api/fleets/dev')).agentConfig.recycle.emptySeconds, 9999);
  });

  await t.test('a queued ticket is kept, with its context', async () => {
    const second = await startMember(t, discovery, { id: 'gs-2' });
    await discovery.ok('POST', `${APP}/tickets`, { sessionSize: 2 });
    await discovery.matched(ticket);
    assert.deepEqual((await second.sessions())[0].context.roster[0].context, { kept: true });
  });
});

test('an agent that has just begun to stop costs an allocation nothing', async (t) => {
  const discovery = await startDiscovery(t);
  const [stopping, other] = [await fakeAgent(t, discovery, { id: 'a' }), await fakeAgent(t, discovery, { id: 'b' })];
  const answer = discovery.allocate();
  stopping.reply(await stopping.next('allocate'), 'shutting_down');
  other.reply(await other.next('allocate'));
  assert.equal((await answer).serverId, 'b');
});

test('a refusal moves on to the next server; a lost reply does not, and is settled by the next status', async (t) => {
  const discovery = await startDiscovery(t);
  const [refuser, mute, spare] = [
    await fakeAgent(t, discovery, { id: 'a' }),
    await fakeAgent(t, discovery, { id: 'b' }),
    await fakeAgent(t, discovery, { id: 'c' }),
  ];
  const first = discovery.allocate({ idempotencyKey: 'k' });
  refuser.reply(await refuser.next('allocate'), 'draining');
  const request = await mute.next('allocate');
  assert.deepEqual((await discovery.sees('b', 'allocated')).pendingClaims, { sessions: 1 });

  const retry = discovery.allocate({ idempotencyKey: 'k' });
  mute.report(runningStatus(request.allocation_id));
  for (const answer of [await first, await retry]) {
    assert.deepEqual([answer.serverId, answer.allocationId], ['b', request.allocation_id]);
  }
  assert.deepEqual(
    spare.frames.map((frame) => frame.type),
    ['welcome'],
  );
});

test('an attempt that a reconnection shows lost frees its key, and is ended if it turns up after all', async (t) => {
  const discovery = await startDiscovery(t);
  const before = await fakeAgent(t, discovery, { id: 'a' });
  await startMember(t, discovery, { id: 'b' });
  const allocating = discovery.allocate();
  const lost = await before.next('allocate');
  const after = await fakeAgent(t, discovery, {
    id: 'a',
    status: statusWith({ state: 'draining', reason: 'booting' }),
  });
  assert.equal((await allocating).serverId, 'b');
  after.report(runningStatus(lost.allocation_id));
  assert.equal((await after.next('end_session')).allocation_id, lost.allocation_id);
});

test('a config with two apps, and a token for each scope', async (t) => {
  const tokens = (...scopes) => scopes.map((scope) => ({ sha256: sha256(scope), scopes: [scope] }));
  const config = {
    apps: [
      { publicId: 'dev', tokens: tokens('agent', 'allocate', 'manage'), agentConfig: capacities(3) },
      { publicId: 'other', tokens: [], publicList: true },
    ],
  };
  const discovery = await startDiscovery(t, { config });
  const statuses = (method, path) =>
    times(
      5,
      async (index) =>
        (await discovery.call(method, path, undefined, [null, 'wrong', 'agent', 'allocate', 'manage'][index])).status,
    );

  await t.test('each route admits only its scopes', async () => {
    assert.deepEqual(await statuses('POST', `${APP}/allocations`), [401, 401, 403, 400, 403]);
    assert.deepEqual(await statuses('GET', `${APP}/fleet-state`), [401, 401, 403, 200, 200]);
    assert.deepEqual(await statuses('GET', '/api/fleets/dev'), [401, 401, 403, 403, 200]);
    assert.deepEqual(await statuses('GET', '/metrics'), [401, 401, 403, 403, 200]);
    assert.deepEqual(await statuses('GET', '/v1/agent'), [401, 401, 426, 403, 403]);
  });

  await t.test('another app, or an unknown one, is not found', async () => {
    assert.deepEqual(await statuses('GET', '/v1/apps/other/fleet-state'), [401, 401, 404, 404, 404]);
    assert.deepEqual(await statuses('GET', '/v1/apps/nobody/servers'), [404, 404, 404, 404, 404]);
  });

  const agent = await fakeAgent(t, discovery, { token: 'agent' });

  await t.test("an agent is welcomed with its app's config", () => {
    assert.deepEqual(agent.welcome, {
      type: 'welcome',
      agent_config: capacities(3),
      retiring: false,
      observed_address: '127.0.0.1',
      can: ['match_reports', 'evidence'],
    });
  });

  await t.test('an agent is not listed in the other app', async () => {
    assert.equal((await discovery.ok('GET', '/v1/apps/other/servers')).totalServers, 0);
  });

  await t.test('SIGHUP keeps the config when the file has a mistake', async () => {
    discovery.at.write('config.json', '{"apps": [{"publicId": "dev", "token": []}]}');
    discovery.process.signal('SIGHUP');
    await discovery.process.said(/apps\[0\]\.token is not a known key.*keeping the config/);
  });

  await t.test('SIGHUP revokes the tokens that the file no longer has', async () => {
    discovery.at.write('config.json', { apps: [{ publicId: 'dev', tokens: tokens('manage') }] });
    discovery.process.signal('SIGHUP');
    await agent.closed;
    await until(async () => (await statuses('GET', `${APP}/fleet-state`)).join() === '401,401,401,401,200');
  });
});

test('no match is started for a caller that has gone', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: capacities(16, 200) });
  const callers = await times(100, () => connect(t, discovery.port));
  discovery.process.signal('SIGSTOP');
  await times(
    100,
    (index) =>
      new Promise((sent) =>
        callers[index].end(
          httpPost(`${APP}/allocations`, TOKEN, { idempotencyKey: `k${index}`, claims: { sessions: 1 } }),
          sent,
        ),
      ),
  );
  discovery.process.signal('SIGCONT');
  await until(() => callers.every((caller) => caller.destroyed));
  const { allocationId } = await discovery.allocate();
  assert.deepEqual(
    (await agent.sessions()).map((one) => one.allocationId),
    [allocationId],
  );
});
