// Telling a game that it is wanted gone, drains with a deadline, and a cloud's notice, which comes from a mock.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import http from 'node:http';
import { describe, test } from 'node:test';
import { APP, capacities, startDiscovery, startMember } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { folder, listen, sleep, until } from '../support/processes.js';
import { replayTarget } from '../support/replays.js';

// It keeps what its watch shows. When it is stopped, it saves a replay and gives a result, and may then hang.
const GAME = `#!/usr/bin/env bash
sdk=http://127.0.0.1:$AGONES_SDK_HTTP_PORT
watch=$WATCHES/$$
save() {
  match=$(grep -o 'allocation-id":"[0-9a-f-]*' "$watch" | tail -n 1 | cut -d'"' -f3)
  [[ -n $match ]] || exit 0
  echo "$match" >"$match.replay"
  curl -s -X PUT -d '{"result": "cut short"}' "$sdk/v1/sessions/$match/result"
  [[ -n $HANGS ]] || exit 0
}
trap save TERM
curl -sN "$sdk/watch/gameserver" >"$watch" &
while :; do sleep 0.1; done`;

async function startMatch(t, { node, file = {}, stop = {} } = {}) {
  const [discovery, target, at] = [await startDiscovery(t), await replayTarget(t), folder(t)];
  await startNode(t, discovery, { id: 'doomed', ...node });
  const operator = operate(t, discovery);
  fs.mkdirSync(at('watches'));
  fs.chmodSync(at('watches'), 0o777);
  const keys = {
    command: [at.write('game.sh', GAME, 0o755)],
    config: { ...capacities(1), stop, artifacts: { paths: ['*.replay'], url: target.url } },
    ...file,
    env: { WATCHES: at('watches'), ...file.env },
  };
  await operator.put(keys);
  await operator.has('1 ready');
  const match = await discovery.allocate();
  await operator.has('1 in_session', '1 ready');
  const shown = (check) =>
    until(() => {
      const views = fs.readdirSync(at('watches')).map((name) => at.read(`watches/${name}`).trim().split('\n').at(-1));
      const { annotations } = JSON.parse(views.find((view) => view.includes(match.allocationId))).result.object_meta;
      assert.ok(check(annotations), JSON.stringify(annotations));
      return annotations;
    });
  await shown(() => true);
  return { discovery, target, match, shown, keys, ...operator };
}

// AWS's service in its second version, which wants a token, and Google's.
async function mockMetadata(t, cloud) {
  const mock = { answer: null, asked: 0 };
  const server = http.createServer(({ method, url, headers }, response) => {
    const reply = (status, body) => response.writeHead(status).end(body);
    if (method === 'PUT' && url === '/latest/api/token' && headers['x-aws-ec2-metadata-token-ttl-seconds']) {
      return reply(200, 'AQAE-token==');
    }
    mock.asked += 1;
    if (url === '/computeMetadata/v1/instance/preempted' && headers['metadata-flavor'] === 'Google') {
      return reply(200, mock.answer ?? 'FALSE');
    }
    if (headers['x-aws-ec2-metadata-token'] !== 'AQAE-token==') return reply(401);
    url === '/latest/meta-data/spot/instance-action' && mock.answer ? reply(200, mock.answer) : reply(404);
  });
  const url = `http://127.0.0.1:${await listen(t, server)}`;
  mock.node = { args: ['--config', folder(t).write('node.json', { spot: { cloud, url } })] };
  return mock;
}

describe('a server that is wanted gone', { concurrency: 4 }, () => {
  test('on a notice its game sees the deadline, it is replaced at once, and all is delivered in time', async (t) => {
    const mock = await mockMetadata(t, 'aws');
    const file = { spot: true, env: { HANGS: '1' } };
    const { discovery, target, match, shown, servers } = await startMatch(t, { node: mock.node, file });
    await startNode(t, discovery, { id: 'other' });
    const time = new Date(Date.now() + 20_000).toISOString().replace(/\.\d+/, '');
    mock.answer = JSON.stringify({ action: 'terminate', time });

    const annotations = await shown((now) => now['fleet-agent/ends-at']);
    assert.deepEqual([annotations['fleet-agent/retiring'], annotations['fleet-agent/ends-at']], ['drained', time]);
    await until(async () => (await servers()).some((one) => one.node === 'other' && one.state === 'ready'));
    assert.equal((await discovery.ok('GET', `${APP}/matches/${match.allocationId}`)).outcome, 'running');

    assert.match((await discovery.ctl('drain', 'doomed', '--undo')).err, /its cloud takes it back at/);
    assert.equal((await discovery.ctl('drain', 'doomed', '--wait')).status, 0);
    const { outcome, result, endedAt } = await discovery.ended(match);
    assert.deepEqual(
      [outcome, result, target.replays.get(match.allocationId)],
      ['stopped', 'cut short', match.allocationId],
    );
    assert.ok(endedAt < Date.parse(time) - 3000, 'the ladder has left no time for the files');
  });

  test("Google's notice needs no Discovery, and no other answer is taken for one", async (t) => {
    const mock = await mockMetadata(t, 'google');
    const { discovery, target, match, shown } = await startMatch(t, { node: mock.node, file: { spot: true } });
    Object.assign(mock, { answer: '<html>TRUE</html>', asked: 0 });
    await until(() => mock.asked > 1);
    await shown((now) => !now['fleet-agent/retiring']);
    await until(async () => /would miss a spot notice/.test((await discovery.call('GET', `${APP}/overview`)).text));

    await discovery.process.stop();
    mock.answer = 'TRUE';
    await shown((now) => Date.parse(now['fleet-agent/ends-at']) < Date.now() + 31_000);
    await until(() => target.replays.has(match.allocationId));
  });

  test('a spot machine takes only a deployment that says so', async (t) => {
    const discovery = await startDiscovery(t);
    await startNode(t, discovery, (await mockMetadata(t, 'aws')).node);
    const { put, status, has } = operate(t, discovery);
    await put();
    await until(async () => /is a spot machine/.test((await status()).waitingFor));
    await put({ spot: true });
    await has('1 ready');
  });

  test("an operator's deadline can be taken back, and then brought forward", async (t) => {
    const { discovery, match, shown } = await startMatch(t, { stop: { termTimeoutSeconds: 2 } });
    await discovery.ctl('drain', 'doomed', '--deadline', '3600');
    const annotations = await shown((now) => now['fleet-agent/ends-at']);
    const margin = Date.parse(annotations['fleet-agent/ends-at']) - Date.parse(annotations['fleet-agent/stops-at']);
    assert.equal(margin, 22_000);
    assert.match((await discovery.ctl('drain', 'doomed')).out, /stopped in time to be gone by 2/);
    assert.match((await discovery.ctl('nodes')).out, /draining.*its deadline is 2/);

    await discovery.ctl('drain', 'doomed', '--undo');
    await shown((now) => now['fleet-agent/retiring'] === 'drained' && !now['fleet-agent/ends-at']);
    assert.equal((await discovery.ctl('drain', 'doomed', '--deadline', '6', '--wait')).status, 0);
    assert.equal((await discovery.ended(match)).result, 'cut short');
  });

  test('a deadline shortens a ladder that has begun', async (t) => {
    const options = { stop: { termTimeoutSeconds: 3600 }, file: { env: { HANGS: '1' } } };
    const { discovery, target, match } = await startMatch(t, options);
    await discovery.ctl('recycle', '--force', match.serverId);
    const deadline = Date.now() + 15_000;
    assert.equal((await discovery.ctl('drain', 'doomed', '--deadline', '15', '--wait')).status, 0);
    assert.ok((await discovery.ended(match)).endedAt < deadline - 1000, 'no time was left for the files');
    assert.ok(target.replays.has(match.allocationId));
  });

  test('a release says that it is replaced, with no deadline', async (t) => {
    const { put, keys, shown } = await startMatch(t);
    await put({ ...keys, version: '2' });
    await shown((now) => now['fleet-agent/retiring'] === 'replaced' && !now['fleet-agent/ends-at']);
  });

  test('a game with no SDK is told on its console, and has the labels until it returns to rotation', async (t) => {
    const discovery = await startDiscovery(t);
    const onRetire = {
      console: ['say {reason}', 'say {seconds} s'],
      labels: { old: 'yes' },
      annotations: { why: 'age' },
    };
    const agent = await startMember(t, discovery, {
      game: 'cat',
      config: { game: { onRetire }, stop: { waitForSessionsSeconds: 100 } },
    });
    await discovery.allocate();
    const retire = `${APP}/servers/gs-1/retire`;
    await discovery.ok('POST', retire);
    await agent.said(/say retired/);
    const { labels, annotations } = (await agent.view()).object_meta;
    assert.deepEqual([labels.old, annotations.why, annotations['fleet-agent/retiring']], ['yes', 'age', 'retired']);
    await until(async () => (await discovery.server('gs-1')).meta.old === 'yes');

    await discovery.ok('DELETE', retire);
    await until(async () => !/old|why|retiring/.test(JSON.stringify((await agent.view()).object_meta)));
    agent.signal('SIGTERM');
    await agent.said(/say \d+ s/);
    assert.match(agent.out, /^say retired\nsay stopped\nsay (100|9\d) s\n$/);
  });

  test('maxSessionSeconds ends a match that never does, and the server plays on', async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startMember(t, discovery, { config: { recycle: { maxSessionSeconds: 1 } } });
    await sleep(1200);
    assert.equal(agent.gamePids().length, 1);
    const { outcome, exit } = await discovery.ended(await discovery.allocate());
    assert.equal(outcome, 'stopped');
    assert.match(exit.detail, /has lasted for maxSessionSeconds/);
    await discovery.sees('gs-1', 'ready');
  });
});
