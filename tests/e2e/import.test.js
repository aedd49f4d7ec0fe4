// fleetctl import, with files as studios have them.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { folder, program, run, seed } from '../support/processes.js';

const FLEET = `# The ranked servers.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: ranked
spec:
  replicas: 3
  scheduling: Distributed
  strategy: {rollingUpdate: {maxSurge: 2}}
  template:
    metadata:
      labels: {mode: "5"}
    spec:
      container: game
      ports:
        - {name: game, containerPort: 7654} # Dynamic
        - {name: query, portPolicy: Static, containerPort: 27015, hostPort: 27016, protocol: TCPUDP}
      health: {periodSeconds: 10, failureThreshold: 4, initialDelaySeconds: 1200}
      sdkServer: {grpcPort: 9001}
      counters:
        rooms: {count: 1, capacity: 10}
      lists:
        guests: {capacity: 20, values: [ann]}
      template:
        spec:
          terminationGracePeriodSeconds: 90
          hostIPC: no
          volumes: [{name: keys, secret: {secretName: keys, defaultMode: 0440}}]
          containers:
            - &logs {name: logs, image: "logs:1", tty: true}
            - <<: *logs
              name: game
              image: registry.example.com:5000/ranked:1.10
              args:
                - |
                  two
                  lines
`;

const autoscaler = (policy, fleet = 'ranked') => `apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: {name: any}
spec:
  fleetName: ${fleet}
  policy: ${policy}
`;
const BUFFER = '{type: Buffer, buffer: {bufferSize: 20%, minReplicas: 2, maxReplicas: 30}}';
const BOTH = `---\n${FLEET}---\n${autoscaler(BUFFER)}---\n# Nothing more.\n`;

const DEPLOYMENT = {
  name: 'ranked',
  provider: 'kubernetes',
  version: '1.10',
  container: 'game',
  ports: [
    { name: 'game', policy: 'Dynamic', protocol: 'UDP', containerPort: 7654 },
    { name: 'query', policy: 'Static', protocol: 'TCPUDP', containerPort: 27015, hostPort: 27016 },
  ],
  meta: { mode: '5', 'agones.dev/fleet': 'ranked' },
  config: {
    integration: { profile: 'agones', grpcPort: 9001 },
    health: { intervalSeconds: 10, failures: 4, initialDelaySeconds: 1200 },
    stop: { termTimeoutSeconds: 90 },
    counters: [
      { name: 'rooms', capacity: 10, count: 1 },
      { name: 'sessions', capacity: 1 },
    ],
    lists: [{ name: 'guests', capacity: 20, values: ['ann'] }],
  },
  scale: { ready: '20%', min: 2, max: 30 },
  rollout: { surge: 2, readyTimeoutSeconds: 86_400 },
  template: {
    metadata: { labels: { mode: '5' } },
    spec: {
      hostIPC: false,
      volumes: [{ name: 'keys', secret: { secretName: 'keys', defaultMode: 288 } }],
      affinity: {},
      containers: [
        { name: 'logs', image: 'logs:1', tty: true },
        { name: 'game', image: 'registry.example.com:5000/ranked:1.10', args: ['two\nlines\n'], tty: true },
      ],
    },
  },
};

async function importing(t, texts, ...flags) {
  const at = folder(t);
  const names = [texts]
    .flat()
    .map((text, index) => (seed('import', text), at.write(`${index}.yaml`, text), `${index}.yaml`));
  const done = await run(t, program('fleetctl'), ['import', ...names, ...flags], { cwd: at() });
  return { ...done, deployment: done.status === 0 && JSON.parse(done.out) };
}

// As `kubectl get fleets,fleetautoscalers -o yaml` prints them: a list, with what the cluster has added.
const listed = (...documents) =>
  `apiVersion: v1\nitems:\n${documents
    .map(
      (text) =>
        `- ${text
          .replace(/^#.*\n/, '')
          .replace(
            /^metadata:.*\n( {2}name: ranked\n)?/m,
            (whole, name) =>
              `metadata:\n${name ?? '  name: any\n'}  namespace: default\n  uid: 5c1d\n  creationTimestamp: "2026-01-02T03:04:05Z"\n`,
          )
          .replace(
            '      container: game\n',
            '$&      eviction: {safe: Never}\n      immutableReplicas: 1\n      scheduling: Packed\n',
          )
          .replace('      labels:', '      creationTimestamp: null\n$&')
          .concat('status:\n  readyReplicas: 3')
          .replaceAll('\n', '\n  ')}\n`,
    )
    .join('')}kind: List\nmetadata:\n  resourceVersion: ""\n`;

test('a fleet and its autoscaler come out the same however they are saved', async (t) => {
  for (const [how, texts] of Object.entries({
    'one file': BOTH,
    'two files': [autoscaler(BUFFER), FLEET],
    'CR LF with a mark': `\uFEFF${BOTH.replaceAll('\n', '\r\n')}`,
    "PowerShell's UTF-16": Buffer.from(`\uFEFF${BOTH.replaceAll('\n', '\r\n')}`, 'utf16le'),
    'a dump': listed(FLEET, autoscaler(BUFFER)),
  })) {
    const done = await importing(t, texts);
    assert.deepEqual([done.err, done.deployment], ['', DEPLOYMENT], how);
  }
  assert.deepEqual(JSON.parse((await run(t, program('fleetctl'), ['import', '-'], { input: BOTH })).out), DEPLOYMENT);
});

test('each kind of autoscaler becomes a scale, or is named', async (t) => {
  const fixed = { ready: 3, min: 3, max: 3 };
  const rooms = '{type: Counter, counter: {key: rooms, bufferSize: 5, maxCapacity: 100}}';
  const between = 'between: {start: 2027-02-20T16:04:04-05:00, end: "2027-03-23T16:04:04Z"}';
  const active = 'activePeriod: {timezone: America/New_York, startCron: "0 1 * * 0", duration: 1h30m}';
  const period = {
    from: '2027-02-20T16:04:04-05:00',
    until: '2027-03-23T16:04:04Z',
    cron: '0 1 * * 0',
    minutes: 90,
    timezone: 'America/New_York',
  };
  const inRooms = { counter: 'rooms', ready: 5, min: 1, max: 10 };
  for (const [policy, scale, note] of [
    [
      '{type: Counter, counter: {key: rooms, bufferSize: 5, minCapacity: 11, maxCapacity: 109}}',
      { counter: 'rooms', ready: 5, min: 2, max: 10 },
      /^$/,
    ],
    [
      '{type: List, list: {key: guests, bufferSize: 10%, maxCapacity: 100}}',
      { counter: 'guests', ready: '10%', min: 1, max: 5 },
      /^$/,
    ],
    [
      '{type: Webhook, webhook: {url: "http://scaler"}}',
      fixed,
      /1.yaml:6: spec.policy is not carried over: .*Webhook.*\n.*at its 3 replicas/,
    ],
    [
      `{type: Schedule, schedule: {${between}, ${active}, policy: ${BUFFER}}}`,
      { ...fixed, schedule: [{ ...period, ...DEPLOYMENT.scale }] },
      /^[^\n]*at its 3 replicas while no schedule is active\n$/,
    ],
    [
      `{type: Chain, chain: [{id: evening, type: Schedule, schedule: {${between}, ${active}}, policy: ${rooms}}, {id: usual, policy: ${BUFFER}}]}`,
      { ...DEPLOYMENT.scale, schedule: [{ ...period, ...inRooms }] },
      /^$/,
    ],
    [
      `{type: Chain, chain: [{type: Schedule, schedule: {${between}, policy: ${BUFFER}}}, ${rooms}, ${BUFFER}]}`,
      { ...inRooms, schedule: [{ from: period.from, until: period.until, ...DEPLOYMENT.scale, counter: '' }] },
      /^1.yaml:6: spec.policy.chain\[2\] is not carried over: an earlier policy always applies\n$/,
    ],
  ]) {
    const done = await importing(t, [FLEET, autoscaler(policy)]);
    assert.deepEqual(done.deployment.scale, scale, done.err);
    assert.match(done.err, note);
  }
});

test('allocationOverflow becomes the labels of a server that is wanted gone', async (t) => {
  const fleet = FLEET.replace(
    '  replicas: 3',
    '$&\n  allocationOverflow: {labels: {old: "yes"}, annotations: {why: age}}',
  );
  const { deployment } = await importing(t, [fleet]);
  assert.deepEqual(deployment.config.game, { onRetire: { labels: { old: 'yes' }, annotations: { why: 'age' } } });
});

test('all that is left out is named, with its line', async (t) => {
  const fleet = FLEET.replace('  replicas: 3', '$&\n  priorities: [{type: Counter}]\n  invented: {by: us}')
    .replace('grpcPort: 9001', '$&, logLevel: Debug')
    .replace('name: ranked', 'name: ranked.eu');
  const done = await importing(t, [fleet, `${autoscaler(BUFFER, 'other')}---\napiVersion: v1\nkind: Service\n`]);
  assert.deepEqual(
    done.err
      .trim()
      .split('\n')
      .map((line) => line.replace(/ is not carried.*/, ''))
      .sort(),
    [
      '0.yaml:21: spec.template.spec.sdkServer.logLevel',
      '0.yaml:5: metadata.name becomes ranked-eu',
      '0.yaml:8: spec.priorities',
      '0.yaml:9: spec.invented',
      '1.yaml:1: this document',
      '1.yaml:8: this document',
    ],
  );
  assert.equal(done.deployment.meta['agones.dev/fleet'], 'ranked.eu');
});

test('of several fleets, one is chosen', async (t) => {
  const files = [BOTH, FLEET.replace('name: ranked', 'name: casual')];
  assert.match((await importing(t, files)).err, /choose with --fleet among ranked, casual/);
  const chosen = await importing(t, files, '--fleet', 'casual');
  assert.deepEqual([chosen.deployment.name, chosen.deployment.scale.max, chosen.err], ['casual', 3, '']);
});

test('what cannot be read names its line', async (t) => {
  const bomb = Array.from(
    { length: 30 },
    (_, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}, *a${level}]`,
  ).join('\n');
  for (const [text, cause] of [
    [FLEET.replace('  scheduling', '\tscheduling'), /0.yaml:8: /],
    [FLEET.replace('replicas: 3', 'replicas: many'), /0.yaml:7: spec.replicas must be a whole number/],
    [FLEET.replace('replicas: 3', 'replicas: {{ .Values.count }}'), /0.yaml:7: .*render it first/],
    [FLEET.replace('"5"', '5'), /0.yaml:12: spec.template.metadata.labels.mode must be text/],
    [FLEET.replace('Static', 'static'), /0.yaml:17: .*portPolicy must be one of Dynamic/],
    [FLEET.replace(', hostPort: 27016', ''), /0.yaml:2: .*hostPort is required by the policy Static/],
    [FLEET + autoscaler(BUFFER), /0.yaml:38: apiVersion is given twice; is a --- missing/],
    [autoscaler(BUFFER), /0.yaml:5: spec.fleetName is ranked, but none of the files has that Fleet/],
    ['NAME  READY\nranked  3\n', /0.yaml:1: this document is not a Kubernetes resource/],
    ['', /no Fleet/],
    ['\n,', /0.yaml:2: /],
    ['['.repeat(100_000), /0.yaml:1: /],
    ['a: &a [*a]', /0.yaml:1: this alias is inside what it names/],
    [`a0: &a0 x\n${bomb}`, /0.yaml:\d+: the file may have 1000000 values/],
    [Buffer.from('kind: Fl\xe9et', 'latin1'), /0.yaml:1: this is not UTF-8/],
  ]) {
    const done = await importing(t, text);
    assert.deepEqual([done.status, done.out, cause.test(done.err)], [2, '', true], done.err);
  }
});

test("with hostNetwork, the SDK's ports are left out and named", async (t) => {
  const done = await importing(t, FLEET.replace('hostIPC: no', 'hostNetwork: true'));
  assert.deepEqual(done.deployment.config.integration, { profile: 'agones' });
  assert.match(done.err, /sdkServer.grpcPort .*each pod gets a free port/);
});
