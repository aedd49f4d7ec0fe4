// What Agones's own SDKs assume of the endpoint and of their environment.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { IDLE_GAME, startAgent } from '../support/fleet.js';
import { until } from '../support/processes.js';

const isText = (value) => typeof value === 'string';
const isDigits = (value) => isText(value) && /^\d+$/.test(value);
const isObject = (value) => value?.constructor === Object;

// Unity's SDK indexes these keys and casts their values, so it throws on one that is missing or of another type.
function assertUnityReads({ object_meta: meta, spec: { health }, status }) {
  const has = (object, keys, fits) => keys.forEach((key) => assert.ok(fits(object[key]), `${key} is ${object[key]}`));
  has(meta, ['name', 'namespace', 'uid', 'resource_version'], isText);
  has(meta, ['generation', 'creation_timestamp'], isDigits);
  has(meta, ['deletion_timestamp'], (value) => value === undefined || isDigits(value));
  has(meta, ['labels', 'annotations'], (value) => isObject(value) && Object.values(value).every(isText));
  has(health, ['disabled'], (value) => typeof value === 'boolean');
  if (!health.disabled) has(health, ['period_seconds', 'failure_threshold', 'initial_delay_seconds'], Number.isInteger);
  has(status, ['state', 'address'], isText);
  for (const address of status.addresses) has(address, ['address', 'type'], isText);
  for (const port of status.ports) has(port, ['name'], isText);
  for (const port of status.ports) has(port, ['port'], Number.isInteger);
}

for (const profile of ['pingcore', 'agones']) {
  for (const check of [undefined, 'process', 'sdk']) {
    test(`Unity's SDK can read each view in the ${profile} profile, with ${check ?? 'no'} health check`, async (t) => {
      const config = { integration: { profile }, health: { check } };
      const agent = await startAgent(t, { config, game: IDLE_GAME, args: check ? ['--port', 7777] : [] });
      const watch = await agent.watch();
      await agent.ok('PUT', '/metadata/label', { key: 'mode', value: 'duel' });
      for (const path of ['/ready', '/allocate', '/shutdown']) await agent.ok('POST', path);
      await until(() => watch.states().includes('Shutdown'));
      for (const view of [...watch.lines.map((line) => line.result), await agent.view()]) assertUnityReads(view);
    });
  }
}

const NO_PROXIES = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /_proxy$/i.test(name))
    .map((name) => [name, undefined]),
);

for (const [given, expected] of [
  [{}, ' '],
  [{ HTTP_PROXY: 'http://proxy.test' }, 'localhost,127.0.0.1 localhost,127.0.0.1'],
  [{ https_proxy: 'http://proxy.test', NO_PROXY: '.lan' }, '.lan,localhost,127.0.0.1 .lan,localhost,127.0.0.1'],
  [{ http_proxy: 'http://proxy.test', no_proxy: '*' }, '* *'],
]) {
  test(`the game's calls to its SDK avoid a proxy, given ${JSON.stringify(given)}`, async (t) => {
    const game = 'echo "[$no_proxy $NO_PROXY]"; exec sleep 1000';
    const agent = await startAgent(t, { game, env: { ...NO_PROXIES, ...given } });
    assert.equal((await agent.said(/\[(.*)\]/))[1], expected);
  });
}
