// What a real API server does too seldom to be asked for it, from one that is played by hand; and files with mistakes.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { podFile } from '../support/cluster.js';
import { APPS, startWithFakeApi } from '../support/fake_api.js';
import { DEPLOYMENT, deploymentFile } from '../support/nodes.js';
import { folder, program, run, sleep, until } from '../support/processes.js';

describe('a Kubernetes API that is played by hand', { concurrency: 4 }, () => {
  test('a watch of three pods', async (t) => {
    const { api, at, put, tell, status } = await startWithFakeApi(t);
    await put(podFile({ scale: { ready: 3 } }));
    await until(() => api.pods.size === 3);

    await t.test('goes on from its bookmark when it is closed', async () => {
      tell('BOOKMARK', { metadata: { resourceVersion: '77' } });
      api.watches.at(-1).end();
      assert.equal((await until(() => api.watches[1] && api.asked('watch')[1])).version, '77');
    });

    await t.test('lists the pods again after a 410, in pages, and replaces only the one that has gone', async () => {
      const [lost, ...kept] = api.pods.keys();
      api.pods.delete(lost);
      at.write('token', 'second\n');
      tell('ERROR', { code: 410, message: 'too old resource version' });
      await until(() => api.asked('create').length === 4 && api.pods.size === 3);
      assert.deepEqual(
        [[...api.pods.keys()].slice(0, 2), api.asked('delete').filter((one) => one.name !== lost)],
        [kept, []],
      );
    });

    await t.test('has used the token that rotated meanwhile, with no failure', async () => {
      assert.deepEqual([api.requests.at(-1).token, (await status()).lastFailure], ['Bearer second', null]);
    });
  });

  test('a 429 is waited out, and a start whose answer was lost makes one pod', async (t) => {
    const { api, put, status } = await startWithFakeApi(t);
    api.refuse = (verb) =>
      api.asked(verb).length === 1 && verb === 'create' && [429, { message: 'slow down' }, { 'Retry-After': 2 }];
    api.losesAnswer = () => api.asked('create').length === 2;
    await put(podFile());
    await until(async () => /does not let us start pods: slow down/.test((await status()).waitingFor));
    await until(async () => api.asked('create').length === 3 && (await status()).waitingFor.length === 0);
    const [first, second] = api.asked('create');
    assert.ok(second.at - first.at >= 2000);
    assert.deepEqual([api.pods.size, (await status()).lastFailure], [1, null]);
  });

  for (const [what, refusal] of [
    ['refused by an API server that has yet to load its roles', [403, { message: 'cannot create resource "pods"' }]],
    ['answered with an error of the store', [500, { message: 'etcdserver: request timed out' }]],
  ]) {
    test(`a start whose answer was lost, and that is then ${what}, makes one pod`, async (t) => {
      const { api, put, status } = await startWithFakeApi(t);
      api.losesAnswer = () => api.asked('create').length === 1;
      api.refuse = (verb) => verb === 'create' && api.asked(verb).length === 2 && refusal;
      await put(podFile({ scale: { max: 1 } }));
      await until(
        async () => api.asked('create').length === 3 && (api.pods.size > 1 || (await status()).waitingFor.length === 0),
      );
      assert.deepEqual([api.pods.size, (await status()).lastFailure], [1, null]);
    });
  }

  test('a start that is called off while it is under way leaves no pod behind', async (t) => {
    const { api, discovery, put } = await startWithFakeApi(t);
    let letThrough;
    api.holds = (verb) => verb === 'create' && new Promise((resolve) => (letThrough = resolve));
    await put(podFile());
    await until(() => letThrough);
    await discovery.ok('DELETE', DEPLOYMENT);
    await sleep(1000); // For a delete to overtake it, which would find nothing.
    assert.equal((await discovery.call('GET', DEPLOYMENT)).status, 200, 'its launch has ended');
    letThrough();
    await until(async () => (await discovery.call('GET', DEPLOYMENT)).status === 404);
    assert.deepEqual([api.pods.size, api.asked('create').length], [0, 1]);
  });

  test('nothing starts while the pods cannot be listed, which is tried with growing waits', async (t) => {
    const { api, put, status } = await startWithFakeApi(t);
    api.refuse = () => [403, { message: 'pods is forbidden' }];
    api.watches.at(-1).write('not JSON\n');
    await until(() => api.asked('list').length === 2);
    await put(podFile());
    assert.deepEqual((await status()).waitingFor, ['pods is forbidden']);
    const [, first, second, third] = await until(() => api.asked('list').length >= 4 && api.asked('list'));
    assert.ok(second.at - first.at >= 1000 && third.at - second.at >= 2000);
    assert.equal(api.asked('create').length, 0);
    api.refuse = () => undefined;
    await until(() => api.pods.size === 1);
  });

  test('a watch that has gone silent is found out, and leaves no pod behind', async (t) => {
    const { api, put } = await startWithFakeApi(t);
    api.isMute = true;
    await put(podFile());
    await until(() => api.asked('list').length === 2);
    api.isMute = false;
    await until(() => api.asked('create').length === 2);
    assert.equal(api.pods.size, 1);
  });

  test('a deployment', async (t) => {
    const { discovery } = await startWithFakeApi(t);
    const two = { spec: { containers: [{ name: 'game' }, { name: 'logs' }] } };

    await t.test('is refused with the cause of each mistake', async () => {
      for (const [more, cause] of [
        [{ template: undefined }, /template is required/],
        [{ template: { spec: {} } }, /template.spec.containers must have the game's container/],
        [{ template: two }, /container must name one of the template's containers/],
        [{ template: { ...two, metadata: { labels: { tier: 1 } } } }, /template.metadata.labels.tier must be text/],
        [{ spec: { restartPolicy: 'Always' } }, /restartPolicy can only be Never/],
        [{ spec: { nodeName: 'n1' } }, /use nodeSelector/],
        [{ container: { env: {} } }, /env must be a list/],
        [{ build: { path: '/srv' } }, /build is for nodes/],
        [{ secrets: ['KEY'] }, /secretKeyRef/],
        [{ agent: 'beside' }, /agent must be one of: sidecar, entrypoint/],
        [
          { ports: [{ name: 'game', policy: 'Static', containerPort: 1 }] },
          /ports\[0\].hostPort is required by the policy Static/,
        ],
        [
          { ports: [{ name: 'game', policy: 'Passthrough', containerPort: 1 }] },
          /containerPort cannot go with the policy Passthrough/,
        ],
        [{ ports: [{ name: 'game', portPolicy: 'None' }] }, /portPolicy.*policy/],
        [{ config: { health: { check: 'log', logPattern: 'up' } } }, /config.health.check needs "agent": "entrypoint"/],
        [{ spec: { hostNetwork: true }, config: { integration: { sdkPort: 9400 } } }, /sdkPort cannot be set/],
        [
          { spec: { hostNetwork: true }, agent: 'entrypoint', command: ['{sdk_port}'] },
          /no pod can be made.*{sdk_port}/,
        ],
        [
          { resources: { memoryMb: 64 }, container: { resources: { limits: { memory: '1Gi' } } } },
          /resources.memoryMb is also set by the template, as resources.limits.memory of the container game/,
        ],
        [{ resources: { processes: 10 } }, /resources.processes is for nodes/],
        [{ container: { image: '' } }, /template.spec.containers\[0\].image must name an image/],
        [{ spec: { initContainers: [{ name: 'first' }] } }, /initContainers\[0\].image must name an image/],
        ...['200m', '0.2', 0.2].map((cpu) => [
          { resources: { cpu: 0.5 }, container: { resources: { limits: { cpu } } } },
          /resources.cpu is more than resources.limits.cpu of the container game, which is 200m/,
        ]),
        [{ ports: [{ name: 'game', containerPort: 9359, protocol: 'TCP' }] }, /ports\[0\].containerPort .* stop hook/],
        [
          { ports: [{ name: 'game', containerPort: 9358, protocol: 'TCPUDP' }] },
          /9358, which is a TCP port of the SDK/,
        ],
        [{ agent: 'entrypoint', container: { ports: [{ containerPort: 9357, hostPort: 80 }] } }, /port of the SDK/],
        [{ name: 'Arena' }, /name begins its pods' names/],
      ]) {
        const answer = await discovery.call('PUT', DEPLOYMENT, deploymentFile(podFile(more)));
        assert.deepEqual([answer.status, cause.test(answer.body.message)], [400, true], answer.text);
      }
    });

    await t.test("may ask for all of its CPU limit, and have a port's number that its agent does not use", async () => {
      for (const more of [
        { resources: { cpu: 0.5 }, container: { resources: { limits: { cpu: '500m' } } } },
        { ports: [{ name: 'game', containerPort: 9359 }] },
        { ports: [{ name: 'game', containerPort: 9359, protocol: 'TCP' }], agent: 'entrypoint' },
      ]) {
        await discovery.ok('PUT', `${DEPLOYMENT}?dryRun=true`, deploymentFile(podFile(more)));
      }
    });

    await t.test('is warned of its own preStop hook, and of a location that the cluster is not in', async () => {
      const hooked = await discovery.ok(
        'PUT',
        `${DEPLOYMENT}?dryRun=true`,
        deploymentFile(podFile({ container: { lifecycle: { preStop: {} } }, locations: { mars: {} } })),
      );
      assert.match(hooked.warnings.join(), /preStop hook of its own.*cluster is not in mars/);
    });
  });

  test('a pod with a network of its own gets the port for the SDK that its config names', async (t) => {
    const { api, put } = await startWithFakeApi(t);
    await put(podFile({ config: { integration: { sdkPort: 9400 } } }));
    const { spec } = await until(() => [...api.pods.values()][0]);
    assert.equal(spec.containers.at(-1).env.find(({ name }) => name === 'AGONES_SDK_HTTP_PORT').value, '9400');
  });

  test('a template with a repeated key is refused, and nothing is stored', async (t) => {
    const { discovery } = await startWithFakeApi(t);
    const file = JSON.stringify(deploymentFile(podFile({ container: { ports: [] } })));
    const repeated = file.replace('"ports":[]', '"ports":5,"ports":[]');
    assert.equal((await discovery.call('PUT', DEPLOYMENT, repeated)).status, 400);
    assert.equal((await discovery.call('GET', DEPLOYMENT)).status, 404);
  });

  test('a value of any kind, at any place of a template, is accepted or refused', async (t) => {
    const { discovery } = await startWithFakeApi(t);
    const container = {
      image: 'game:1',
      env: [{ name: 'A' }],
      ports: [{ containerPort: 1 }],
      lifecycle: { preStop: {} },
      command: ['a'],
      resources: { requests: {}, limits: { cpu: '2' } },
      securityContext: { runAsUser: 1 },
    };
    const template = {
      metadata: { labels: { a: 'b' }, annotations: { a: 'b' } },
      spec: {
        hostNetwork: true,
        affinity: {},
        terminationGracePeriodSeconds: 9,
        initContainers: [{ name: 'first', image: 'first:1', env: [] }],
        containers: [
          { name: 'game', ...container },
          { name: 'fleet-agent', ...container },
        ],
      },
    };
    // Every copy of `value` that has `odd` in one place.
    const variants = (value, odd) => [
      odd,
      ...Object.keys(typeof value === 'object' ? value : {}).flatMap((key) =>
        variants(value[key], odd).map((inner) => Object.assign(structuredClone(value), { [key]: inner })),
      ),
    ];
    const statuses = new Set();
    for (const variant of [null, 5, 'text', [], [[]], {}].flatMap((odd) => variants(template, odd))) {
      const file = deploymentFile(podFile({ template: variant, resources: { cpu: 1 } }));
      statuses.add((await discovery.call('PUT', `${DEPLOYMENT}?dryRun=true`, file)).status);
    }
    assert.deepEqual([...statuses].sort(), [200, 400]);
  });

  test("a mistake in Discovery's config is named", async (t) => {
    const at = folder(t, { token: 'a-token' });
    const right = {
      url: 'http://127.0.0.1:1',
      tokenFile: at('token'),
      namespace: 'games',
      agentImage: 'agent',
      discoveryUrl: 'http://discovery',
    };
    for (const [more, cause] of [
      [{ url: undefined }, /kubernetes.url is required outside a cluster/],
      [{ tokenFile: at('none') }, /kubernetes.tokenFile .*none/],
      [{ url: 'https://127.0.0.1:1', caFile: at('token') }, /kubernetes.caFile .*no PEM certificate/],
      [{ namespace: '../nodes' }, /kubernetes.namespace must be/],
      [{ namespaces: { dev: '../nodes' } }, /kubernetes.namespaces.dev must be/],
      [{ ports: '8000-7000' }, /kubernetes.ports must be FIRST-LAST/],
      [{ agentImage: undefined }, /kubernetes.agentImage is required/],
      [{ discoveryURL: 'x' }, /discoveryURL.*discoveryUrl/],
    ]) {
      const file = at.write('config.json', { apps: APPS, kubernetes: { ...right, ...more } });
      const done = await run(t, program('fleet-discovery'), ['--config', file, '--store', at('store.db')], {
        env: { KUBERNETES_SERVICE_HOST: '' },
      });
      assert.deepEqual([done.status, cause.test(done.err)], [2, true], done.err);
    }
  });
});
