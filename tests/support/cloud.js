// Rented machines: a group's config, a command that the test answers, EC2 as moto plays it, and nodes from user data.

import assert from 'node:assert/strict';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { APP, devConfig, startDiscovery } from './fleet.js';
import { makeNode } from './nodes.js';
import { freePort, listen, ROOT, run, start, until } from './processes.js';

// What cloud-init would write for systemd to read.
export function variablesIn(userData) {
  assert.ok(userData.startsWith('#cloud-config\n'), userData);
  const [file] = JSON.parse(userData.slice(userData.indexOf('\n'))).write_files;
  return Object.fromEntries(
    [...file.content.matchAll(/^(\w+)=(".*")$/gm)].map(([, name, value]) => [name, JSON.parse(value)]),
  );
}

// A real node that has nothing but those, and ports of its own.
export function bootNode(t, variables, options) {
  const node = makeNode(t, null, { id: null, slots: null, ports: 32, env: variables, ...options });
  node.start();
  node.powerOff = () => (node.process.signal('SIGKILL'), node.killServers());
  return Object.assign(node, { id: variables.FLEET_NODE_ID, variables });
}

// Discovery with those groups. They are given once it runs, since they name its address.
export async function startRenting(t, groups, { host = '127.0.0.1', ...options } = {}) {
  const discovery = await startDiscovery(t, {
    config: devConfig(),
    host: host === '127.0.0.1' ? host : '0.0.0.0',
    ...options,
  });
  discovery.rent = (...next) => {
    const usual = { discoveryUrl: `http://${host}:${discovery.port}`, size: { slots: 2 }, max: 2, idleSeconds: 1 };
    discovery.at.write('config.json', devConfig({ machines: next.map((group) => ({ ...usual, ...group })) }));
    discovery.process.signal('SIGHUP');
  };
  discovery.groups = async () => (await discovery.ok('GET', `${APP}/machines`)).groups;
  discovery.group = (check, name = groups[0].name, timeout = undefined) =>
    until(async () => {
      const group = (await discovery.groups()).find((one) => one.name === name);
      assert.ok(check(group), JSON.stringify(group));
      return group;
    }, timeout);
  discovery.rent(...groups);
  await until(async () => (await discovery.groups()).length === groups.length);
  return discovery;
}

export const statesOf = (group) => group.machines.map((one) => one.state).join();

// Its `command` asks the test. A test may replace `list`, `add` or `remove`; one that throws fails with those words.
export async function playedCloud(t) {
  const cloud = { machines: new Map(), calls: [] };
  cloud.list = ({ group }) =>
    JSON.stringify({ machines: [...cloud.machines.keys()].filter((name) => name.startsWith(group)) });
  cloud.add = ({ name, env }) => void cloud.machines.set(name, bootNode(t, env));
  cloud.remove = ({ name }) => (cloud.machines.get(name)?.powerOff?.(), void cloud.machines.delete(name));
  const server = http.createServer(async (request, response) => {
    const call = { verb: request.url.slice(1), ...JSON.parse(await text(request)) };
    cloud.calls.push(call);
    try {
      response.end(cloud[call.verb](call));
    } catch (error) {
      response.writeHead(500).end(error.message);
    }
  });
  const ask = `said=$(curl -s --fail-with-body --data-binary @- "http://127.0.0.1:${await listen(t, server)}/$1")`;
  cloud.command = ['sh', '-c', `if ${ask}; then echo "$said"; else echo "$said" >&2; exit 1; fi`, 'cloud'];
  cloud.count = (verb) => cloud.calls.filter((call) => call.verb === verb).length;
  return cloud;
}

// Use it only after moveIntoOwnNetwork().
export async function startEc2(t) {
  const url = `http://127.0.0.1:${await freePort()}`;
  const moto = start(t, `${ROOT}/.deps/moto/bin/moto_server`, ['-H', '127.0.0.1', '-p', new URL(url).port]);
  await until(() => (assert.match(moto.err, /Running on/), true), 120_000);
  const env = {
    AWS_ENDPOINT_URL: url,
    AWS_DEFAULT_REGION: 'eu-west-1',
    AWS_ACCESS_KEY_ID: 'the-key',
    AWS_SECRET_ACCESS_KEY: 'the-secret',
    AWS_EC2_METADATA_DISABLED: 'true',
    PATH: `${ROOT}/.deps/moto/bin:${process.env.PATH}`,
  };
  const ask = async (Action, more) => {
    const answer = await fetch(url, {
      method: 'POST',
      headers: { Authorization: 'AWS4-HMAC-SHA256 Credential=the-key/20260101/eu-west-1/ec2/aws4_request' },
      body: new URLSearchParams({ Action, Version: '2016-11-15', ...more }),
    });
    assert.equal(answer.status, 200);
    return answer.text();
  };
  const all = (xml, tag) => [...xml.matchAll(new RegExp(`<${tag}>([^<]*)<`, 'g'))].map((found) => found[1]);

  const [image] = all(await ask('DescribeImages'), 'imageId');
  const data = { 'LaunchTemplateData.ImageId': image, 'LaunchTemplateData.InstanceType': 'c6i.2xlarge' };
  const [template] = all(
    await ask('CreateLaunchTemplate', { LaunchTemplateName: 'node', ...data }),
    'launchTemplateId',
  );
  const command = [`${ROOT}/deploy/machines-aws`, template];
  const running = { 'Filter.1.Name': 'instance-state-name', 'Filter.1.Value.1': 'running' };
  return {
    env,
    command,
    call: (verb, input) => run(t, command[0], [template, verb], { env, input: JSON.stringify(input) }),
    instances: async () => all(await ask('DescribeInstances', running), 'instanceId'),
    userData: async (InstanceId) => {
      const [encoded] = all(await ask('DescribeInstanceAttribute', { InstanceId, Attribute: 'userData' }), 'value');
      return Buffer.from(encoded, 'base64').toString();
    },
  };
}
