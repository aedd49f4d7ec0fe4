// Who has changed what, and reading a deployment back.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { matchLaunch, nodeWith, withPlugin } from '../support/ankor_controller.js';
import { APP, devConfig, sha256, startDiscovery, startMember, TOKEN } from '../support/fleet.js';
import { gameFolder, push } from '../support/folders.js';
import { archive, DEPLOYMENT, deploymentFile, operate, startNode } from '../support/nodes.js';
import { folder, until } from '../support/processes.js';

const SECRET = 'hunter2hunter2';
const ANN = { name: 'ann', sha256: sha256(TOKEN), scopes: ['agent', 'allocate', 'manage', 'deploy', 'node'] };

// `changes` gives the events since it was last called, each as its type, action, target and values.
async function audited(t) {
  const discovery = await startDiscovery(t, { config: devConfig({ tokens: [ANN] }), args: ['--files', folder(t)()] });
  let seen = 0;
  async function changes(actor = 'ann') {
    const all = await discovery.events('types=change.*');
    assert.ok(!JSON.stringify(all).includes(SECRET) && !discovery.process.err.includes(SECRET));
    const news = all.slice(seen);
    seen = all.length;
    assert.deepEqual((await discovery.ok('GET', `${APP}/changes`)).changes, all.toReversed());
    for (const { data } of news) assert.equal(data.actor, actor);
    return news.map(({ type, data }) => [
      `${type.slice('change.'.length)} ${data.action} ${data.target}`,
      data.before,
      data.after,
    ]);
  }
  return { discovery, changes };
}

describe('each change has its author, its values and no secret', { concurrency: 3 }, () => {
  test('of a deployment', async (t) => {
    const { discovery, changes } = await audited(t);
    await startNode(t, discovery);
    const { put, reaches, deploy } = operate(t, discovery);
    const rollout = { trialSeconds: 0, canary: 50 };
    const second = { version: '2', rollout, env: { KEY: SECRET }, command: ['sh', '-c', 'exec sleep 1000', SECRET] };

    await t.test('made', async () => {
      await put({ rollout });
      const [[what, before, after]] = await changes();
      assert.deepEqual(
        [what, before.version, after.version, after['scale.max']],
        ['deployment deploy arena', null, '1', 8],
      );
      await reaches('complete');
    });

    await t.test('but not for a dry run, a refusal or the same file', async () => {
      await deploy(second, '--dry-run');
      await deploy({ ports: 7 });
      await put({ rollout });
      await discovery.call('POST', `${DEPLOYMENT}/rollback`);
      assert.deepEqual(await changes(), []);
      await discovery.process.said(/PUT \S+ by token ann, as a dry run\n[^]*PUT \S+ by token ann, answered 400\n/);
    });

    await t.test('released again', async () => {
      await put(second);
      assert.deepEqual(await changes(), [
        [
          'deployment deploy arena',
          { command: '(hidden)', 'env.KEY': null, revision: 1, state: 'complete', version: '1' },
          { command: '(hidden)', 'env.KEY': '(hidden)', revision: 2, state: 'trial', version: '2' },
        ],
      ]);
    });

    await t.test('promoted', async () => {
      await reaches('canary');
      await discovery.ctl('promote', 'arena');
      assert.deepEqual(await changes(), [['deployment promote arena', { state: 'canary' }, { state: 'rolling' }]]);
    });

    await t.test('scaled', async () => {
      await discovery.ctl('scale', 'arena', '--max', 3);
      assert.deepEqual(await changes(), [['deployment scale arena', { 'scale.max': 8 }, { 'scale.max': 3 }]]);
    });

    await t.test('rolled back', async () => {
      await discovery.ctl('rollback', 'arena');
      const [[what, before, after]] = await changes();
      assert.deepEqual([what, before.version, after.version], ['deployment rollback arena', '2', '1']);
    });

    await t.test('removed', async () => {
      await discovery.ctl('undeploy', 'arena');
      const [[what, , after]] = await changes();
      assert.deepEqual([what, after], ['deployment undeploy arena', { state: 'removing' }]);
    });
  });

  test('of a build, once', async (t) => {
    const { discovery, changes } = await audited(t);
    const dist = gameFolder(t, 1000);
    const { id } = await push(discovery, dist);
    await push(discovery, dist);
    assert.deepEqual(
      (await changes()).map(([what]) => what),
      [`build push ${id}`],
    );
  });

  test("of the fleet's config", async (t) => {
    const { discovery, changes } = await audited(t);
    const config = {
      recycle: { emptySeconds: 30 },
      integration: { rcon: { playerCountCommand: `status ${SECRET}`, playerCountPattern: '(\\d+)' } },
    };
    await discovery.configure(config);
    await discovery.configure(config);
    const [[what, before, after], ...more] = await changes();
    assert.deepEqual(
      [what, before['recycle.emptySeconds'], after['recycle.emptySeconds'], more],
      ['config set null', null, 30, []],
    );
  });

  test('of a server', async (t) => {
    const { discovery, changes } = await audited(t);
    const root = folder(t, { 'a.dem': 'a replay' });
    const artifacts = { paths: ['*.dem'], spoolDir: folder(t)() };
    await startMember(t, discovery, { config: { game: { root: root() }, artifacts } });
    const server = `${APP}/servers/gs-1`;
    const file = await until(async () => (await discovery.ok('GET', server)).artifacts[0]);
    await discovery.ok('DELETE', `${server}/artifacts/${file.id}`);
    await discovery.ok('POST', `${server}/console`, { command: `rcon_password=${SECRET}` });
    await discovery.ok('POST', `${server}/recycle`);
    for (const method of ['POST', 'POST', 'DELETE']) await discovery.ok(method, `${server}/retire`);
    await discovery.ok('DELETE', server);
    assert.deepEqual(await changes(), [
      ['server delete_file gs-1', { artifactId: null }, { artifactId: file.id }],
      ['server console gs-1', { command: null }, { command: 'rcon_password ...' }],
      ['server recycle gs-1', { onlyIfIdle: null }, { onlyIfIdle: false }],
      ['server retire gs-1', { retiring: false }, { retiring: true }],
      ['server unretire gs-1', { retiring: true }, { retiring: false }],
      ['server forget gs-1', {}, {}],
    ]);
  });

  test('of a node and its own game', async (t) => {
    const { discovery, changes } = await audited(t);
    const node = await nodeWith(t, discovery.url, { launch: await withPlugin() });
    await node.start().said(/connected to Discovery/);
    const path = `${APP}/nodes/n1`;
    await discovery.ok('PATCH', `${path}/config`, {
      demo_upload: { url: `https://example.com/?key=${SECRET}`, header: null, limit_mbit: 5 },
    });
    const { launchId } = await discovery.ok('POST', `${path}/launches`, {
      launch: matchLaunch({}, { commands: ['join'] }),
    });
    await until(() => discovery.ok('POST', `${APP}/launches/${launchId}/console`, { command: `say ${SECRET}` }));
    await discovery.ok('DELETE', `${APP}/launches/${launchId}`);
    for (const method of ['POST', 'POST', 'DELETE']) await discovery.ok(method, `${path}/drain`);
    await node.process.stop();
    await until(() => discovery.ok('DELETE', path));
    assert.deepEqual(
      (await changes()).map(([what, , after]) => [what, after]),
      [
        ['node configure n1', { 'demo_upload.limit_mbit': 5, 'demo_upload.url': '(hidden)' }],
        ['launch start n1', { launchId }],
        [`launch console ${launchId}`, { command: 'say ...' }],
        [`launch stop ${launchId}`, {}],
        ['node drain n1', { draining: true }],
        ['node undrain n1', { draining: false }],
        ['node forget n1', {}],
      ],
    );
  });

  test("of Discovery's own file, and by a token that has no name", async (t) => {
    const { discovery, changes } = await audited(t);
    const tokens = [{ sha256: sha256(SECRET), scopes: ['manage'] }, ANN];
    discovery.at.write('config.json', devConfig({ tokens, files: { quotaMb: 5 } }));
    await discovery.process.said(/read .* again/);
    const start = sha256(SECRET).slice(0, 8);
    const [[what, , after]] = await changes('(the config file)');
    assert.match(what, /^settings reload /);
    assert.deepEqual(after, {
      'files.quotaMb': 5,
      [`tokens.(${start}).scopes`]: ['manage'],
      [`tokens.(${start}).sha256`]: '(hidden)',
    });
    await discovery.ok('PATCH', '/api/fleets/dev', { agentConfig: { recycle: { emptySeconds: 1 } } }, SECRET);
    assert.equal((await changes(`(unnamed ${start})`)).length, 1);
  });
});

describe('a deployment that is read back', { concurrency: 3 }, () => {
  const kinds = {
    'with the least': () => ({ name: 'arena', version: '1', command: ['sleep', '1'] }),
    'with no port': () => deploymentFile({ ports: [] }),
    'with a folder': async (t) => deploymentFile({ build: { folder: gameFolder(t, 1000)() }, command: ['./run'] }),
    'with every key': async (t) =>
      deploymentFile({
        build: { ...(await archive(t, { run: '' })), shared: true },
        env: { KEY: 'é"\n' },
        secrets: ['STEAM'],
        ports: ['game', 'query'],
        meta: { mode: 'ctf' },
        resources: { cpu: 0.25, memoryMb: 100, processes: 7 },
        spot: true,
        config: { keep: { log: 'always' } },
        scale: { ready: 'auto', schedule: [{ cron: '0 18 * * *', minutes: 60, min: 2 }] },
        locations: { eu: { max: 2 }, us: {} },
        rollout: { maxUsageIncrease: '30%' },
      }),
  };
  for (const [name, make] of Object.entries(kinds)) {
    test(`deploys again as unchanged, ${name}`, async (t) => {
      const discovery = await startDiscovery(t, { args: ['--files', folder(t)()] });
      const at = folder(t, { 'first.json': await make(t) });
      const first = await discovery.ctl('deploy', at('first.json'));
      assert.equal(first.status, 0, first.err);
      await discovery.ok('GET', `${DEPLOYMENT}/spec`);
      const again = await discovery.ctl(
        'deploy',
        at.write('read.json', (await discovery.ctl('deployments', 'arena', '--spec')).out),
      );
      assert.match(again.out, /^arena is unchanged/, again.err);
    });
  }

  test('says that a manual scale is in force, and keeps it', async (t) => {
    const discovery = await startDiscovery(t);
    const { put, deploy, status } = operate(t, discovery);
    await put();
    await discovery.ctl('scale', 'arena', '--max', 3);
    const read = await discovery.ctl('deployments', 'arena', '--spec');
    const again = await discovery.ctl('deploy', folder(t).write('read.json', read.out));
    assert.deepEqual([JSON.parse(read.out).scale.max, (await status()).manualScale], [8, { 'scale.max': 3 }]);
    assert.match(again.out, /^arena is unchanged/);
    for (const { err } of [read, again, await deploy({ version: '2' }, '--dry-run')]) {
      assert.match(err, /A manual scale is in force \(scale.max 3\)/);
    }
    const other = await deploy({ scale: { max: 9 } }, '--dry-run');
    assert.match(other.out, /- scale.max: 3\n\+ scale.max: 9\n/);
    assert.doesNotMatch(other.err, /manual/);
  });

  test('shows its difference in a dry run, without what may be a secret', async (t) => {
    const { put, deploy } = operate(t, await startDiscovery(t));
    await put({ env: { KEY: 'old' }, meta: { mode: 'ctf' } });
    const { out } = await deploy(
      { version: '2', command: ['game', SECRET], env: { KEY: SECRET }, resources: { cpu: 2 } },
      '--dry-run',
    );
    assert.deepEqual(out.trimEnd().split('\n'), [
      'arena would get revision 2 (2).',
      '- command: (hidden)',
      '+ command: (hidden)',
      '- env.KEY: (hidden)',
      '+ env.KEY: (hidden)',
      '- meta.mode: ctf',
      '+ resources.cpu: 2',
      '- version: 1',
      '+ version: 2',
    ]);
  });
});
