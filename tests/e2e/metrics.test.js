// The shipped rules and dashboard, against a real Prometheus that scrapes Discovery, a node and an agent.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { devConfig, startDiscovery, startMember, times, TOKEN } from '../support/fleet.js';
import { operate, startNode } from '../support/nodes.js';
import { folder, freePort, ROOT, run, start, until } from '../support/processes.js';
import { MEASURED_SECONDS, play, troubledDeployment } from '../support/troubled.js';

const RULES = `${ROOT}/deploy/prometheus-rules.yml`;
const DASHBOARD = JSON.parse(fs.readFileSync(`${ROOT}/deploy/grafana-dashboard.json`));

async function startPrometheus(t, ports) {
  const targets = ports.map((port) => `127.0.0.1:${port}`);
  const job = { job_name: 'fleet', authorization: { credentials: TOKEN }, static_configs: [{ targets }] };
  const at = folder(t, {
    'prometheus.yml': { global: { scrape_interval: '500ms' }, rule_files: [RULES], scrape_configs: [job] },
  });
  const address = `127.0.0.1:${await freePort()}`;
  start(t, 'prometheus', [
    `--config.file=${at('prometheus.yml')}`,
    `--storage.tsdb.path=${at('data')}`,
    `--web.listen-address=${address}`,
  ]);
  return async (query) => {
    const answer = await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    assert.equal(answer.status, 'success', `${query}: ${answer.error}`);
    return answer.data.result;
  };
}

const seriesOf = ({ __name__: name, ...labels }) =>
  `${name}{${Object.entries(labels).map(([label, value]) => `${label}=${JSON.stringify(value)}`)}}`;

async function scrapeOf(query) {
  return new Map((await query('{__name__=~"fleet_.*"}')).map(({ metric, value }) => [seriesOf(metric), value[1]]));
}

test('Prometheus', async (t) => {
  const machines = [
    {
      name: 'peak',
      command: ['sh', '-c', `echo '{"machines": []}'`],
      discoveryUrl: 'https://example.com',
      location: 'us',
      size: { slots: 1 },
      max: 1,
    },
  ];
  const discovery = await startDiscovery(t, { config: devConfig({ machines }) });
  const [nodePort, agentPort] = [await freePort(), await freePort()];
  const node = await startNode(t, discovery, {
    args: ['--location', 'eu', '--status-listen', `127.0.0.1:${nodePort}`],
  });
  const byHand = {
    args: ['--status-listen', `127.0.0.1:${agentPort}`],
    config: { counters: [{ name: 'sessions', capacity: 0 }] },
  };
  await startMember(t, discovery, byHand);
  const query = await startPrometheus(t, [discovery.port, nodePort, agentPort]);
  const shows = (expression) => until(async () => (assert.notDeepEqual(await query(expression), [], expression), true));
  const { put } = operate(t, discovery);
  const file = troubledDeployment(t, { locations: { eu: {} }, scale: { ready: 0, min: 4, max: 4 } });
  await put(file);
  await shows('fleet_discovery_servers{state="ready"} == 5 and on() count(up == 1) == 3');
  const before = await scrapeOf(query);

  await discovery.ended(await discovery.matched(await discovery.ticket({ sessionSize: 1 })));
  await times(4, () => play(discovery, { seconds: MEASURED_SECONDS, players: ['ann'], crash: true }));
  await times(3, () => discovery.tryAllocate({ filters: { version: 'none' } }));
  await node.process.stop();
  await shows('fleet_discovery_matches_total{outcome="crashed"} == 4 and on() fleet_discovery_node_up == 0');
  const after = await scrapeOf(query);

  await t.test('counts by deployment and location', async () => {
    const pool = '{app="dev",deployment="arena",location="eu"}';
    const names = [
      'game_crashes_total',
      'allocation_seconds_count',
      'queue_seconds_count',
      'match_peak_memory_bytes_count',
    ];
    const counts = await times(
      names.length,
      async (one) => (await query(`fleet_discovery_${names[one]}${pool}`))[0].value[1],
    );
    assert.deepEqual(counts, ['4', '4', '1', '4']);
  });

  await t.test('has every metric that a rule names', () => {
    const scraped = new Set([...before.keys(), ...after.keys()].map((series) => series.split('{')[0]));
    assert.deepEqual(
      fs
        .readFileSync(RULES, 'utf8')
        .match(/\bfleet_\w+/g)
        .filter((name) => !scraped.has(name)),
      [],
    );
  });

  // Each of the two scrapes is drawn out to hours and minutes, so that the rules' waits pass.
  await t.test('by promtool, raises no alert for the healthy fleet, and the right ones for the other', async (t) => {
    const valuesOf = (scrape, series, minutes) =>
      scrape.has(series) ? `${scrape.get(series)}+0x${minutes - 1}` : `_x${minutes}`;
    const firing = (minute, alerts) => ({
      expr: 'group by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: `${minute}m`,
      exp_samples: alerts.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 })),
    });
    const input = [...new Set([...before.keys(), ...after.keys()])].map((series) => ({
      series,
      values: `${valuesOf(before, series, 130)} ${valuesOf(after, series, 20)}`,
    }));
    const alerts = ['FleetAllocationsAreRefused', 'FleetGamesCrash', 'FleetMatchesCrash', 'FleetNodeIsAway'];
    const tests = [{ interval: '1m', input_series: input, promql_expr_test: [firing(129, []), firing(137, alerts)] }];
    const done = await run(t, 'promtool', [
      'test',
      'rules',
      folder(t).write('test.yml', { rule_files: [RULES], tests }),
    ]);
    assert.equal(done.status, 0, done.out + done.err);
  });

  await t.test("has data for each of the dashboard's queries and variables", async () => {
    const values = { $app: 'dev', $deployment: 'arena', $location: 'eu', $__rate_interval: '5m' };
    const fill = (text) => text.replace(/\$\w+/g, (name) => values[name]);
    for (const { expr } of DASHBOARD.panels.flatMap((panel) => panel.targets)) {
      assert.ok(
        (await query(fill(expr))).some(({ value }) => Number.isFinite(Number(value[1]))),
        expr,
      );
    }
    for (const variable of DASHBOARD.templating.list.filter(({ type }) => type === 'query')) {
      const [, series, label] = fill(variable.query).match(/^label_values\((.*), (\w+)\)$/);
      assert.ok(
        (await query(series)).some(({ metric }) => metric[label] === values[`$${variable.name}`]),
        variable.query,
      );
    }
  });
});
