// A controller of Ankor's protocol, from its description. A test fails if a node breaks a shape, an order or a budget.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import { buffer } from 'node:stream/consumers';
import { WebSocketServer } from 'ws';
import { EVENT_POST, FRAMES } from './ankor_shapes.js';
import { TOKEN } from './fleet.js';
import { makeNode, readyOnceItRuns } from './nodes.js';
import { defer, folder, freePort, listen, ROOT, seed, until } from './processes.js';

const [KIB, MIB] = [1024, 1024 * 1024];

function tokenBucket(name, burst, perSecond) {
  let [left, at] = [burst, performance.now()];
  return (cost = 1) => {
    left = Math.min(burst, left + ((performance.now() - at) / 1000) * perSecond) - cost;
    at = performance.now();
    assert.ok(left >= 0, `the node went over its budget of ${name}`);
  };
}

function budgetsFor(slots) {
  const n = Math.max(slots, 1);
  const bytes = tokenBucket('bytes', (32 + n) * MIB, (512 + 16 * n) * KIB);
  const states = tokenBucket('state frames', 64 + 32 * n, 2 + n);
  const [logFrames, logBytes] = [tokenBucket('log frames', 128, 32), tokenBucket('log bytes', 16 * MIB, 256 * KIB)];
  const [resources, updates, demos, relays] = [
    tokenBucket('resources', 10, 1),
    tokenBucket('update progress', 50, 10),
    tokenBucket('demo progress', 10, 2),
    tokenBucket('relays', 16 * n, n),
  ];
  const own = {
    resource_batch: resources,
    cs2_update_progress: updates,
    demo_progress: demos,
    phase_change: relays,
    score: relays,
    backup: relays,
    reply: () => {},
  };
  return (type, size) => {
    bytes(size);
    if (type !== 'log_batch') return (own[type] ?? states)();
    assert.ok(size < 256 * KIB, 'a log batch is too large');
    logFrames();
    logBytes(size);
  };
}

// One socket. It keeps the newest of each thing that the node reports, as a controller would.
function serveNode(controller, socket, judge) {
  const link = { socket, frames: [], texts: [], slots: {}, demos: {}, welcomed: false };
  const open = new Set();
  let spend;
  link.send = (frame) => {
    seed('node', JSON.stringify(frame));
    if (frame.id) open.add(frame.id);
    socket.send(JSON.stringify(frame));
  };
  link.welcome = () => [(link.welcomed = true), link.send({ type: 'welcome' })];
  link.closed = new Promise((resolve) => socket.on('close', (code, reason) => resolve([code, reason.toString()])));
  link.of = (type) => link.frames.filter((frame) => frame.type === type);
  link.got = (type, wanted = () => true) => until(() => link.of(type).find(wanted));
  // Resolves to nothing if the socket closes first.
  link.ask = (type, fields = {}, id = randomUUID()) => {
    link.send({ type, id, ...fields });
    return until(
      () => link.frames.find((frame) => frame.reply_to === id) ?? (socket.readyState === socket.CLOSED && {}),
    );
  };

  const keep = {
    hello: (hello) => {
      Object.assign(link, { hello, status: hello, backlog: hello.event_backlog });
      hello.slot_status.forEach((slot) => (link.slots[slot.slot_id] = slot));
      hello.demos.forEach(keep.demo);
      hello.server_exits.forEach(keep.server_exited);
      spend = budgetsFor(hello.config.slots.length);
      if (controller.welcomes) link.welcome();
    },
    slot_status: (slot) => {
      const before = link.slots[slot.slot_id]?.allocation_id;
      assert.ok(
        !before || before === slot.allocation_id || controller.exits.has(before),
        `${before} left its slot before its exit was reported`,
      );
      link.slots[slot.slot_id] = slot;
    },
    reply: (reply) => assert.ok(open.delete(reply.reply_to), 'a reply that nobody awaits'),
    node_status: (status) => (link.status = status),
    event_backlog: (backlog) => (link.backlog = backlog),
    server_exited: (exit) => controller.exits.set(exit.allocation_id, exit),
    demo: (demo) => (link.demos[demo.file_name] = demo),
    demo_removed: (demo) => delete link.demos[demo.file_name],
  };
  socket
    .on('error', () => {})
    .on(
      'ping',
      judge(
        (
          (pings) => () =>
            pings()
        )(tokenBucket('pings', 5, 1)),
      ),
    )
    .on(
      'message',
      judge((text) => {
        const frame = JSON.parse(text);
        link.frames.push(frame);
        link.texts.push(String(text));
        assert.ok(text.length <= 960 * KIB, 'a frame is too large');
        assert.equal(frame.type === 'hello', !link.hello, 'hello comes first, and once');
        assert.ok(
          link.welcomed || ['hello', 'reply', 'shutdown'].includes(frame.type),
          `${frame.type} came before the welcome`,
        );
        FRAMES[frame.type](frame, frame.type);
        keep[frame.type]?.(frame);
        spend(frame.type, text.length);
      }),
    );
  return link;
}

export async function startController(t) {
  const controller = {
    links: [],
    dials: [],
    exits: new Map(),
    events: new Map(),
    posts: [],
    demos: [],
    welcomes: true,
    dialStatus: 0,
  };
  // These two give a status, or a status and a body. With nothing, the connection is cut.
  controller.answerEvents = () => [200, { rejected: [] }];
  controller.answerDemo = () => [200];
  const faults = [];
  const judge =
    (check) =>
    async (...args) => {
      try {
        await check(...args);
      } catch (error) {
        faults.push(error);
      }
    };
  defer(t, () => assert.ifError(faults[0]));
  const checkHeaders = ({ headers }, token) =>
    assert.deepEqual([headers['ankor-protocol'], headers.authorization], ['0.10', token]);

  function takeEvents(request, body) {
    checkHeaders(request, `Bearer ${TOKEN}`);
    assert.ok(body.length <= 2 * MIB, 'an event post is too large');
    const post = JSON.parse(body);
    EVENT_POST(post, 'an event post');
    controller.posts.push(String(body));
    const answer = controller.answerEvents(post);
    if (answer && answer[0] !== 200) return answer;
    const kept = controller.events.get(post.allocation_id) ?? [];
    for (const { seq, event } of post.frames) {
      assert.ok(seq <= kept.length, `event ${seq} came before ${kept.length}`);
      assert.deepEqual((kept[seq] ??= event), event);
    }
    controller.events.set(post.allocation_id, kept);
    return answer;
  }

  const server = http.createServer(
    judge(async (request, response) => {
      const body = await buffer(request).catch(() => null);
      if (!body) return;
      const isDemo = request.url === '/demos';
      if (isDemo) checkHeaders(request, undefined);
      const answer = isDemo ? await controller.answerDemo(request) : takeEvents(request, body);
      if (isDemo && answer?.[0] === 200) controller.demos.push({ headers: request.headers, body });
      answer ? response.writeHead(answer[0]).end(JSON.stringify(answer[1])) : response.destroy();
    }),
  );
  const sockets = new WebSocketServer({ noServer: true });
  server.on(
    'upgrade',
    judge((request, socket, head) => {
      controller.dials.push(request.url);
      checkHeaders(request, `Bearer ${TOKEN}`);
      if (controller.dialStatus) {
        return void socket.end(`HTTP/1.1 ${controller.dialStatus} No\r\nContent-Length: 0\r\n\r\n`);
      }
      sockets.handleUpgrade(request, socket, head, (opened) =>
        controller.links.push(serveNode(controller, opened, judge)),
      );
    }),
  );
  controller.url = `http://127.0.0.1:${await listen(t, server)}`;

  let accepted = 0;
  controller.accept = async () => {
    const link = await until(() => controller.links[accepted]?.hello && controller.links[accepted]);
    accepted += 1;
    return link;
  };
  return controller;
}

export const LAUNCH = { max_players: 10, map_name: 'de_test', idle_shutdown_seconds: null, exec: [], commands: [] };
export const GSLT = (slot) => `SECRETSECRETSECRETSECR${slot.padStart(10, '0')}`;

export function matchLaunch(match = {}, more = {}) {
  const team = (name, player) => ({ name, players: [player] });
  const roster = {
    team1: team('Blue', '76561198000000001'),
    team2: team('Orange', '76561198000000002'),
    spectators: [],
  };
  return {
    ...LAUNCH,
    match: { match_id: randomUUID(), roster, sides: 'team1_ct', record_demo: false, ...match },
    ...more,
  };
}

export const slotsOf = (count) =>
  Promise.all(
    Array.from({ length: count }, async (_, index) => ({
      id: `s${index + 1}`,
      port: await freePort(),
      tv_port: await freePort(),
      gslt: GSLT(`s${index + 1}`),
    })),
  );

// The plugin runs as a server's user, who may be unable to reach the checkout or the fuzzers' corpus.
function copyPlugin() {
  const copy = fs.mkdtempSync(`${os.tmpdir()}/fleet-test-`);
  for (const name of ['package.json', 'support/ankor_plugin.js', 'support/processes.js', 'node_modules/ws']) {
    fs.cpSync(`${ROOT}/tests/${name}`, `${copy}/${name}`, { recursive: true });
  }
  fs.mkdirSync(`${copy}/corpus/node`, { recursive: true });
  for (const path of [copy, `${copy}/corpus/node`]) fs.chmodSync(path, 0o777);
  process.on('exit', () => {
    for (const name of fs.readdirSync(`${copy}/corpus/node`))
      seed('node', fs.readFileSync(`${copy}/corpus/node/${name}`));
    fs.rmSync(copy, { recursive: true });
  });
  return ['env', `TEST_CORPUS=${copy}/corpus`, process.execPath, `${copy}/support/ankor_plugin.js`];
}

export const PLUGIN = { command: copyPlugin(), plugin: true };
export const withPlugin = async (more = {}) => ({ ...PLUGIN, pluginPort: await freePort(), ...more });

// A node with this config file, which gets two slots if it names none.
export async function nodeWith(t, url, config, { args = [], ...options } = {}) {
  const at = folder(t);
  const whole = { slots: await slotsOf(2), ...config };
  if (config?.launch) whole.launch = { ...config.launch, config: readyOnceItRuns(config.launch.config) };
  const node = makeNode(t, url, { slots: null, args: ['--config', at.write('node.json', whole), ...args], ...options });
  return Object.assign(node, { config: whole, rewrite: (more) => at.write('node.json', { ...whole, ...more }) });
}

export async function ankorNode(t, config, options) {
  const controller = await startController(t);
  const node = Object.assign(await nodeWith(t, controller.url, config, options), { controller });
  node.connect = async () => (node.link = await controller.accept());
  node.restart = async (signal, meanwhile = () => {}) => {
    await node.process.stop(signal);
    await meanwhile();
    node.start();
    return node.connect();
  };
  node.ok = async (type, fields) => {
    const reply = await node.link.ask(type, fields);
    assert.ok(reply.ok, JSON.stringify(reply));
    return reply.data;
  };
  node.refusal = async (type, fields) => (await node.link.ask(type, fields)).error?.code;
  node.refusesLaunch = (launch = {}, id = randomUUID()) =>
    node.refusal('start_server', { allocation_id: id, launch: { ...LAUNCH, ...launch } });
  node.launch = async (launch = {}, id = randomUUID()) => {
    const { slot_id: slot } = await node.ok('start_server', { allocation_id: id, launch: { ...LAUNCH, ...launch } });
    const server = { id, slot, named: { allocation_id: id } };
    server.is = (state) => until(() => node.link.slots[slot].state === state && node.link.slots[slot]);
    server.type = (command) => node.ok('console_command', { allocation_id: id, command });
    server.status = () => node.ok('get_server_status', server.named);
    server.stop = () => node.ok('stop_server', server.named);
    server.exit = () => until(() => controller.exits.get(id));
    server.ending = async () => server.exit().then((exit) => [exit.reason, exit.exit_code]);
    server.said = (pattern) => node.logSays({ kind: 'server', allocation_id: id }, pattern);
    return server;
  };
  node.play = async (launch) => {
    const server = await node.launch(launch);
    await server.is('running');
    return server;
  };
  node.logSays = (source, pattern) => {
    node.link.send({ type: 'watch_logs', source, replay_id: null });
    const isIts = (batch) => Object.entries(source).every(([key, value]) => batch.source[key] === value);
    return until(() => {
      const text = node.link
        .of('log_batch')
        .filter(isIts)
        .flatMap((batch) => batch.lines.map((one) => one.line))
        .join('\n');
      assert.match(text, pattern);
      return text.match(pattern);
    });
  };
  node.start();
  await node.connect();
  return node;
}
