// Rented machines with real nodes, behind a command that the test answers.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { bootNode, playedCloud, startRenting, statesOf, variablesIn } from '../support/cloud.js';
import { APP, devConfig } from '../support/fleet.js';
import { makeNode, operate, startNode } from '../support/nodes.js';
import { folder, program, ROOT, run, until } from '../support/processes.js';
import { replayDeployment, replayTarget } from '../support/replays.js';

async function start(t, ...groups) {
  const cloud = await playedCloud(t);
  const discovery = await startRenting(
    t,
    groups.map((group) => ({ name: 'burst', command: cloud.command, ...group })),
  );
  return { cloud, discovery, ...operate(t, discovery) };
}

const hasNote = (pattern) => (group) => group.notes.some((note) => pattern.test(note));

describe('rented machines', { concurrency: 4 }, () => {
  test('a match that waits has one rented, which is given back once its replay has arrived', async (t) => {
    const { cloud, discovery, put } = await start(t, { location: 'eu' });
    const target = Object.assign(await replayTarget(t), { status: 503 });
    const game = replayDeployment(t, target);
    await put({ ...game.file, scale: { ready: 0 } });
    const match = await until(() => discovery.allocate({ waitMs: 5000, filters: { meta: { location: 'eu' } } }));
    await game.hasRecorded(match);
    assert.match(
      (await discovery.ctl('machines')).out,
      /1: 1 for servers that are in use[^]*burst-\S+ +running +[\d.]+ +1 +1/,
    );

    await game.end(match);
    await discovery.group((group) => /files and results/.test(group.machines[0].note), 'burst', 60_000);
    assert.equal(cloud.count('remove'), 0);
    target.status = 200;
    await discovery.group((group) => group.machines.length === 0, 'burst', 60_000);
    assert.deepEqual([target.replays.size, cloud.count('add'), cloud.machines.size], [1, 1, 0]);
    await until(async () => (await discovery.ok('GET', `${APP}/nodes`)).nodes.length === 0);
  });

  test('its user data is of no use once it has joined, and its own token is good for its node alone', async (t) => {
    const { cloud, discovery } = await start(t, { min: 1 });
    await startNode(t, discovery, { id: 'own' });
    const { name } = (await discovery.group((group) => statesOf(group) === 'running')).machines[0];
    const given = variablesIn(cloud.calls.find((call) => call.verb === 'add').cloudInit).FLEET_TOKEN;
    assert.equal((await discovery.call('POST', '/v1/machines/join', { attemptId: randomUUID() }, given)).status, 401);
    assert.equal((await discovery.call('POST', `${APP}/nodes/${name}/drain`, {}, given)).status, 401);

    const node = cloud.machines.get(name);
    const own = fs.readFileSync(`${node.stateDir}/token`, 'utf8');
    assert.equal(fs.statSync(`${node.stateDir}/token`).mode & 0o77, 0);
    assert.equal((await discovery.call('POST', `${APP}/nodes/own/drain`, {}, own)).status, 403);
    assert.equal((await discovery.call('GET', `${APP}/nodes`, undefined, own)).status, 403);
    await makeNode(t, discovery.url, { id: 'other', env: { FLEET_TOKEN: own } })
      .start()
      .said(/go only with each other/);
    await makeNode(t, discovery.url, { id: name })
      .start()
      .said(/go only with each other/);
    for (const secret of [given, own]) assert.ok(!discovery.process.err.includes(secret.split('/').at(-1)));

    await node.process.stop();
    await node.start().said(/connected to Discovery/);
    assert.equal((await discovery.call('POST', `${APP}/nodes/${name}/drain`, {}, own)).status, 200);
    await until(() => !cloud.machines.has(name));
    await discovery.group((group) => group.machines.every((one) => one.name !== name), 'burst', 60_000);
    assert.equal((await discovery.call('POST', `${APP}/nodes/${name}/drain`, {}, own)).status, 401);
  });

  test('a store that has been lost costs it no match', async (t) => {
    const { cloud, discovery, put, has } = await start(t, {});
    await put({ scale: { max: 1 } });
    await has('1 ready');
    const { serverId } = await discovery.allocate();
    await discovery.process.stop();
    for (const name of fs.readdirSync(discovery.at()))
      if (name.startsWith('store.db')) fs.rmSync(discovery.at(name), { recursive: true });
    await discovery.start();
    await discovery.group((group) => statesOf(group) === 'running' && group.machines[0].inUse === 1, 'burst', 90_000);
    assert.deepEqual(
      [(await discovery.server(serverId)).state, cloud.count('add'), cloud.count('remove')],
      ['in_session', 1, 0],
    );
  });

  test('a group that is refused says so in its own words, without the token, and the next one is tried', async (t) => {
    const { cloud, discovery, put, has } = await start(t, { name: 'cheap' }, { name: 'dear' });
    const { add } = cloud;
    cloud.add = (call) => (call.group === 'dear' ? add(call) : assert.fail(`no capacity for ${call.env.FLEET_TOKEN}`));
    await put();
    assert.match((await has('1 ready'))[0].node, /^dear-/);
    await discovery.group(hasNote(/^`add` has failed: no capacity for join\/dev\/cheap-\S+\/\*\*\*$/));
    await discovery.group((group) => group.machines.length === 0, 'cheap', 60_000);
    assert.match((await discovery.call('GET', '/metrics')).text, /machine_group_held_up\{app="dev",group="cheap"\} 1/);
  });

  test('one that never joins is removed, and names that are not ours are left alone', async (t) => {
    const { cloud, discovery, put } = await start(t, { joinTimeoutSeconds: 3 });
    cloud.machines.set('burst-of-another-studio', {});
    cloud.add = ({ name }) => void cloud.machines.set(name, {});
    await put();
    await discovery.group(hasNote(/did not join within 3 s/));
    const { name } = await until(() => cloud.calls.find((call) => call.verb === 'remove'));
    assert.equal(name, cloud.calls.find((call) => call.verb === 'add').name);
    await discovery.group(hasNote(/not ours, which are left alone: burst-of-another-studio/));
  });

  test('a list that is nonsense, or has no end, holds up every add', async (t) => {
    const scripts = { html: 'echo "<html>"', wrong: 'echo {}', endless: 'yes', missing: 'exec no-such-tool' };
    const groups = Object.entries(scripts).map(([name, script]) => ({ name, min: 1, command: ['sh', '-c', script] }));
    const discovery = await startRenting(t, groups);
    await discovery.group(hasNote(/printed no JSON, but "<html>"; none is added/), 'html');
    await discovery.group(hasNote(/printed no \{"machines"/), 'wrong');
    await discovery.group(hasNote(/prints without end/), 'endless');
    await discovery.group(hasNote(/no-such-tool: not found/), 'missing');
    assert.deepEqual(
      (await discovery.groups()).flatMap((group) => group.machines),
      [],
    );
  });

  test('one whose node has fallen silent stays until an operator forgets it', async (t) => {
    const { cloud, discovery } = await start(t, { min: 1, max: 1 });
    const { name } = (await discovery.group((group) => statesOf(group) === 'running')).machines[0];
    cloud.machines.get(name).powerOff();
    await discovery.group((group) => /is silent, so it is kept/.test(group.machines[0].note));
    assert.match((await discovery.call('GET', `${APP}/overview`)).text, /Rented machine burst-\S+: its node is silent/);
    assert.equal(cloud.count('remove'), 0);
    assert.equal((await discovery.ctl('forget', name)).status, 0);
    await discovery.group((group) => statesOf(group) === 'running' && group.machines[0].name !== name);
  });

  test('an image that was made from another rented machine joins as itself', async (t) => {
    const { cloud, discovery } = await start(t, {});
    const at = folder(t);
    at.write('state/token', 'machine/dev/burst-0000-0000000000000000/its-secret');
    cloud.add = ({ name, env }) => void cloud.machines.set(name, bootNode(t, env, { stateDir: at('state') }));
    discovery.rent({ name: 'burst', command: cloud.command, min: 1 });
    await discovery.group((group) => statesOf(group) === 'running');
  });

  test('the provider for EC2 refuses an option that would hide its machines from it', async (t) => {
    const command = [`${ROOT}/deploy/machines-aws`, 'lt-0abc', '--region=us-east-1'];
    const discovery = await startRenting(t, [{ name: 'burst', min: 1, command }]);
    await discovery.group(hasNote(/in place of --region, set its variable/));
  });

  test('a mistake in a group is named', async (t) => {
    const good = { name: 'burst', command: ['true'], discoveryUrl: 'https://example.com', size: { cpu: 8 }, max: 2 };
    for (const [machines, cause] of [
      [[{ ...good, size: {} }], /machines\[0\].size needs at least one of cpu, memoryMb and slots/],
      [[{ ...good, max: undefined }], /machines\[0\].max /],
      [[{ ...good, min: 3 }], /min is 3, which is more than the max of 2/],
      [[{ ...good, name: 'Burst, EU' }], /name must be 1 to 30 characters/],
      [[{ ...good, command: [] }], /command is required/],
      [[{ ...good, discoveryUrl: 'example.com' }], /discoveryUrl /],
      [[{ ...good, idleSecond: 1 }], /idleSeconds/],
      [[good, good], /has the group burst, whose name another has too/],
    ]) {
      const { status, err } = await run(t, program('fleet-discovery'), [
        '--config',
        folder(t).write('config.json', devConfig({ machines })),
      ]);
      assert.equal(status, 2);
      assert.match(err, cause);
    }
  });
});
