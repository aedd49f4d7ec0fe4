// A match's log and core, from its crash to the day after.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { APP, devConfig, sha256, startDiscovery, startMember, startRedis } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { folder, run, seed, sleep, until } from '../support/processes.js';
import { logOf, MEASURED_SECONDS, play, settled, startTroubled, troubledDeployment } from '../support/troubled.js';

const numbered = (count) => Array.from({ length: count }, (_, number) => `line ${number} `);
const CORES = { keep: { core: true } };
// Where the kernel hands cores to a program, no test can see one.
const PATTERN = fs.readFileSync('/proc/sys/kernel/core_pattern', 'utf8');
const needCoreFiles = () =>
  assert.doesNotMatch(PATTERN, /^[|@]/, 'this test needs a kernel.core_pattern that names a file');

function storedBy(discovery) {
  const at = discovery.at('store.db.files/v1/dev/evidence');
  return fs.existsSync(at) ? fs.readdirSync(at).map((name) => `${at}/${name}`) : [];
}

const refusalOf = async (discovery, match, kind) =>
  (await discovery.call('GET', `${APP}/matches/${match.allocationId}/${kind}`)).body;

describe('evidence', { concurrency: 3 }, () => {
  test('the day after a crash under a node', async (t) => {
    needCoreFiles();
    const tokens = [
      ...devConfig().apps[0].tokens,
      ...['read', 'allocate'].map((scope) => ({ sha256: sha256(scope), scopes: [scope] })),
    ];
    const discovery = await startDiscovery(t, { config: devConfig({ tokens }) });
    const node = await startNode(t, discovery);
    await operate(t, discovery).put(troubledDeployment(t, { config: CORES, scale: { max: 1 } }));
    const match = await play(discovery, {
      seconds: MEASURED_SECONDS,
      lines: 5000,
      players: ['ann', 'bo'],
      crash: true,
    });
    await settled(discovery, match, 'core');
    await discovery.ctl('undeploy', 'arena', '--wait');
    await node.process.stop();
    await run(t, 'rm', ['-rf', node.stateDir]);
    await discovery.process.stop('SIGKILL').then(discovery.start);
    const saved = folder(t);
    const saving = await discovery.ctl('matches', match.allocationId, '--save', saved('incident'));

    await t.test('its record names its machine, its revision and its players, and has its samples', () => {
      assert.equal(saving.status, 0, saving.err);
      const { outcome, node, revision, played, samples } = JSON.parse(saved.read('incident/match.json'));
      assert.deepEqual(
        [outcome, node, revision, played.map((one) => one.playerId)],
        ['crashed', 'n1', 1, ['ann', 'bo']],
      );
      assert.ok(samples.seconds.length > 0 && samples.memoryMb.every((megabytes) => megabytes > 0));
    });

    await t.test('its log is whole', async () => {
      assert.deepEqual(await logOf(discovery, match), [
        'loading the map',
        'ann joined',
        'bo joined',
        ...numbered(5000),
        'ann left',
        'the last words',
      ]);
      assert.equal((await discovery.ctl('logs', '--match', match.allocationId)).out, saved.read('incident/log'));
    });

    await t.test('gdb opens its core, which only its owner can read', async () => {
      const { out, err } = await run(t, 'gdb', [
        '-batch',
        '-nx',
        '-ex',
        'bt',
        '/usr/bin/python3',
        saved('incident/core'),
      ]);
      assert.match(out, /terminated with signal SIGSEGV[^]*#0 .* in .*kill[^]*Py_BytesMain/, err);
      assert.equal(fs.statSync(saved('incident/core')).mode & 0o77, 0);
      seed('core', fs.readFileSync(saved('incident/core')).subarray(0, 9000));
    });

    await t.test('a reader gets the log and not the core, and a backend neither', async () => {
      const statuses = [];
      for (const token of ['read', 'allocate']) {
        for (const kind of ['log', 'core'])
          statuses.push(
            (await discovery.call('GET', `${APP}/matches/${match.allocationId}/${kind}`, undefined, token)).status,
          );
      }
      assert.deepEqual(statuses, [200, 403, 403, 403]);
    });

    await t.test('both go once they are as old as the history', async () => {
      const stranger = discovery.at.write('store.db.files/v1/dev/evidence/notes.txt', 'not ours');
      const weekAgo = new Date(Date.now() - 7.1 * 86_400_000);
      for (const file of storedBy(discovery)) fs.utimesSync(file, weekAgo, weekAgo);
      await discovery.process.stop().then(discovery.start);
      await until(() => storedBy(discovery).length === 1);
      assert.deepEqual(storedBy(discovery), [stranger]);
      assert.match((await refusalOf(discovery, match, 'log')).message, /no longer in Discovery's files/);
    });
  });

  test("a finisher delivers them when the crash was its server's end, and Discovery was away", async (t) => {
    needCoreFiles();
    const discovery = await startDiscovery(t);
    const node = await startNode(t, discovery);
    const config = { ...CORES, game: { onExit: 'exit' } };
    await operate(t, discovery).put(troubledDeployment(t, { config, scale: { max: 1 } }));
    const match = await discovery.allocate({ context: { seconds: 2, lines: 3, crash: true }, waitMs: 30_000 });
    await discovery.process.stop('SIGKILL');
    await until(() => node.agents().some(({ words }) => words.some((word) => word.startsWith('--finish'))));
    await discovery.start();
    assert.deepEqual(await logOf(discovery, match), ['loading the map', ...numbered(3), 'the last words']);
    assert.equal((await settled(discovery, match, 'core')).kept.core.uploaded, true);
    await until(async () => !(await discovery.ok('GET', '/metrics')).match(/finishing_servers{.*} [1-9]/));
  });

  test("by default, only a crashed match's log is kept, and nothing stays on the server's disk", async (t) => {
    const discovery = await startDiscovery(t);
    const agent = await startTroubled(t, discovery);
    const healthy = await play(discovery, { lines: 3000 });
    const crashed = await play(discovery, { lines: 2, crash: true });
    assert.deepEqual(await logOf(discovery, crashed), ['loading the map', ...numbered(2), 'the last words']);
    assert.match(
      (await refusalOf(discovery, healthy, 'log')).message,
      /no log: one is kept of a match that has crashed/,
    );
    assert.match((await refusalOf(discovery, crashed, 'core')).message, /"core": true/);
    assert.equal(storedBy(discovery).length, 1);
    await until(() => fs.readdirSync(agent.temporary()).length === 0);
  });

  test('each match has its own log with "always", and none with "never"', async (t) => {
    const [keeps, drops] = [await startDiscovery(t), await startDiscovery(t)];
    await startTroubled(t, keeps, { config: { keep: { log: 'always' } } });
    const agent = await startTroubled(t, drops, { config: { keep: { log: 'never' } } });
    for (const lines of [1500, 1]) {
      assert.deepEqual(await logOf(keeps, await play(keeps, { lines })), ['loading the map', ...numbered(lines)]);
    }
    const crashed = await play(drops, { lines: 1, crash: true });
    await agent.stop();
    assert.deepEqual((await drops.ended(crashed)).kept, { log: null, core: null });
  });

  test('a log past 64 MiB keeps its end, and says so', async (t) => {
    const discovery = await startDiscovery(t);
    await startTroubled(t, discovery);
    // An agent under a sanitizer takes a minute or so to read that much.
    const match = await play(discovery, { lines: 36_000, width: 2000, seconds: 1, crash: true }, 400_000);
    const [note, ...lines] = await logOf(discovery, match);
    assert.match(note, /^\[fleet-agent: the first \d+ bytes are not kept\]$/);
    assert.match(lines[0], /^line \d+ \.+$/);
    assert.deepEqual([lines.at(-2).slice(0, 11), lines.at(-1)], ['line 35999 ', 'the last words']);
    const { size } = (await settled(discovery, match, 'log')).kept.log;
    assert.ok(size <= 64 << 20 && size > 63 << 20);
  });

  test('an agent that ends with its game waits until they have arrived', async (t) => {
    needCoreFiles();
    const discovery = await startDiscovery(t);
    const root = folder(t);
    const agent = await startTroubled(t, discovery, { config: { ...CORES, game: { root: root(), onExit: 'exit' } } });
    const match = await play(discovery, { crash: true });
    await agent.exit;
    const { kept } = await discovery.ended(match);
    assert.deepEqual([kept.log.uploaded, kept.core.uploaded], [true, true]);
    assert.deepEqual([fs.readdirSync(root()), fs.readdirSync(agent.temporary())], [[], []]);
  });

  test('a core past its limit is not kept, and the record says why', async (t) => {
    needCoreFiles();
    const discovery = await startDiscovery(t);
    const agent = await startTroubled(t, discovery, { config: { keep: { core: true, coreMb: 1 } } });
    const match = await play(discovery, { crash: true });
    assert.match((await settled(discovery, match, 'core')).kept.core.problem, /keep.coreMb, which is 1/);
    await until(() => fs.readdirSync(agent.root()).length === 0);
  });

  test('a file that only has the name of a core is left alone', async (t) => {
    needCoreFiles();
    const discovery = await startDiscovery(t);
    const agent = await startTroubled(t, discovery, { config: CORES });
    const match = await discovery.allocate({ context: { seconds: 60 } });
    agent.root.write('core', 'the rules of the game');
    process.kill(await agent.started(1), 'SIGKILL');
    assert.match((await settled(discovery, match, 'core')).kept.core.problem, /none was found/);
    assert.equal(agent.root.read('core'), 'the rules of the game');
  });

  test("a core from before a match is not that match's, and does not stay", async (t) => {
    needCoreFiles();
    const discovery = await startDiscovery(t);
    const root = folder(t);
    const game = "sh -c 'kill -SEGV $$'; exec sleep 1000";
    const agent = await startMember(t, discovery, {
      game,
      config: { ...CORES, game: { root: root(), onExit: 'exit' } },
    });
    await until(() => fs.readdirSync(root()).length > 0);
    await sleep(200);
    const match = await discovery.allocate();
    process.kill(await agent.started(1), 'SIGKILL');
    assert.match((await settled(discovery, match, 'core')).kept.core.problem, /none was found/);
    await agent.exit;
    assert.deepEqual(fs.readdirSync(root()), []);
  });

  test('files that fail hold up no agent that is to end', async (t) => {
    const discovery = await startDiscovery(t);
    discovery.at.write('store.db.files/v1/dev/evidence', 'not a folder');
    const agent = await startTroubled(t, discovery, { config: { game: { onExit: 'exit' } } });
    const match = await play(discovery, { crash: true });
    await until(() => agent.ended);
    assert.match((await discovery.ended(match)).kept.log.problem, /the folder of Discovery's files/);
  });

  test('one that is larger than files.evidenceMb is refused, and pushes no other out', async (t) => {
    const discovery = await startDiscovery(t, { config: devConfig({ files: { evidenceMb: 1 } }) });
    await startTroubled(t, discovery);
    const small = await play(discovery, { crash: true });
    const large = await play(discovery, { lines: 3000, width: 1000, crash: true });
    assert.match((await settled(discovery, large, 'log')).kept.log.problem, /larger than all of files.evidenceMb/);
    assert.deepEqual([(await logOf(discovery, small)).length, storedBy(discovery).length], [2, 1]);
  });

  test('a Discovery that has nowhere to keep files says so in the record', async (t) => {
    const discovery = await startDiscovery(t, { redis: await startRedis(t) });
    await startTroubled(t, discovery);
    const match = await play(discovery, { crash: true });
    assert.match((await settled(discovery, match, 'log')).kept.log.problem, /needs --files/);
  });

  test('past files.evidenceMb the oldest go', async (t) => {
    const discovery = await startDiscovery(t, { config: devConfig({ files: { evidenceMb: 1 } }) });
    for (let file = 0; file < 80; file += 1)
      await discovery.ok('PUT', `/v1/files/evidence/gs-1/${file}/log/0`, 'a line\n');
    await until(() => storedBy(discovery).length < 40);
    assert.ok(storedBy(discovery).length >= 32);
  });

  test('an upload is refused unless it names a part that a log or a core can have', async (t) => {
    const discovery = await startDiscovery(t);
    for (const rest of ['heap/0', 'log/-1', 'log/68', 'core/x']) {
      assert.equal((await discovery.call('PUT', `/v1/files/evidence/gs-1/1/${rest}`, 'bytes')).status, 400, rest);
    }
    assert.deepEqual(storedBy(discovery), []);
  });
});
