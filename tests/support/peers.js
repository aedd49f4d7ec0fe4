// Either end of the agent socket, played by hand over npm's ws, and a link that can go silent.

import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import WebSocket, { WebSocketServer } from 'ws';
import { TOKEN } from './fleet.js';
import { defer, listen, seed, until } from './processes.js';

function makePeer(socket) {
  const peer = { socket, frames: [] };
  peer.send = (frame) => [seed('frames', JSON.stringify(frame)), socket.send(JSON.stringify(frame))];
  socket.on('message', (text) => seed('frames', text));
  let taken = 0;
  socket.on('message', (text) => peer.frames.push(JSON.parse(text))).on('error', () => {});
  peer.closed = new Promise((resolve) => socket.on('close', (code, reason) => resolve([code, reason.toString()])));
  // The next frame of a type, passing over others.
  peer.next = (type) =>
    until(() => {
      const index = peer.frames.findIndex((frame, at) => at >= taken && frame.type === type);
      if (index < 0) return false;
      taken = index + 1;
      return peer.frames[index];
    });
  return peer;
}

export async function fakeDiscovery(t) {
  const fake = { dials: [], peers: [], refuseWith: 0 };
  const sockets = new WebSocketServer({ noServer: true });
  const server = http.createServer().on('upgrade', (request, socket, head) => {
    if (fake.onlyPath && request.url !== fake.onlyPath) {
      return void socket.end('HTTP/1.1 404 No\r\nContent-Length: 0\r\n\r\n');
    }
    fake.dials.push(request);
    if (fake.refuseWith) socket.end(`HTTP/1.1 ${fake.refuseWith} No\r\nContent-Length: 0\r\n\r\n`);
    else sockets.handleUpgrade(request, socket, head, (opened) => fake.peers.push(makePeer(opened)));
  });
  fake.url = `http://127.0.0.1:${await listen(t, server)}`;
  let accepted = 0;
  fake.accept = async (welcome = {}) => {
    const peer = await until(() => fake.peers[accepted]);
    accepted += 1;
    peer.hello = await peer.next('hello');
    if (welcome) {
      peer.send({ type: 'welcome', agent_config: null, retiring: false, observed_address: '203.0.113.1', ...welcome });
    }
    let id = 0;
    peer.ask = (frame) => {
      const own = `r${++id}`;
      peer.send({ id: own, ...frame });
      return until(() => peer.frames.find((one) => one.reply_to === own));
    };
    return peer;
  };
  return fake;
}

export const statusWith = (changes = {}) => ({
  state: 'ready',
  reason: null,
  in_use: false,
  meta: {},
  sessions: [],
  backfills: [],
  holds: [],
  joinable: null,
  config_error: null,
  counters: { players: { count: 0, capacity: 16, free: 16 }, sessions: { count: 0, capacity: 1, free: 1 } },
  ...changes,
});

export const runningStatus = (id) =>
  statusWith({
    state: 'in_session',
    in_use: true,
    sessions: [{ allocation_id: id, claims: { sessions: 1 }, started_at: Date.now() }],
    counters: { sessions: { count: 1, capacity: 1, free: 0 } },
  });

export function dialAsAgent(t, discovery, { token = TOKEN, protocol = '1.0', headers, ...options } = {}) {
  const socket = new WebSocket(`${discovery.url}/v1/agent`, {
    headers: { Authorization: `Bearer ${token}`, 'Fleet-Protocol': protocol, ...headers },
    ...options,
  });
  defer(t, () => socket.terminate());
  return makePeer(socket);
}

const ABILITIES = ['exit', 'capacities', 'session_aliases', 'selectors', 'match_reports', 'idle_recycle'];

export async function fakeAgent(
  t,
  discovery,
  { id = 'gs-1', run = 'run-1', status = statusWith(), server = {}, can = ABILITIES, welcomed = true, ...options } = {},
) {
  const peer = dialAsAgent(t, discovery, options);
  await once(peer.socket, 'open');
  peer.hello = {
    type: 'hello',
    agent: { version: '0', instance_id: run, can },
    host: {},
    status,
    server_exits: [],
    server: { server_id: id, name: id, address: null, ports: [{ name: 'game', port: 7777 }], version: null, ...server },
  };
  peer.send(peer.hello);
  peer.report = (changed) => peer.send({ type: 'server_status', status: changed });
  peer.reply = (request, code) =>
    peer.send({
      type: 'reply',
      reply_to: request.id,
      request: request.type,
      ok: !code,
      data: {},
      error: { code, detail: code },
    });
  if (welcomed) peer.welcome = await peer.next('welcome');
  return peer;
}

// Passes connections on to whichever of `ports` takes them. While `silent`, bytes wait and nothing closes.
// It counts those that go `up` and `down`, and `once` runs an action when they have made its condition true.
export async function relay(t, ports) {
  const link = { silent: false, up: 0, down: 0 };
  let awaited;
  link.once = (isDue, act) => (awaited = { isDue, act });
  const count = (way, bytes) => {
    link[way] += bytes.length;
    if (!awaited?.isDue()) return;
    awaited.act();
    awaited = undefined;
  };
  const sockets = new Set();
  const server = net.createServer((near) => {
    const far = net.connect(ports[Math.floor(Math.random() * ports.length)], '127.0.0.1');
    for (const [from, to, way] of [
      [near, far, 'up'],
      [far, near, 'down'],
    ]) {
      sockets.add(from.setNoDelay());
      from
        .on('data', (bytes) => [to.write(bytes), count(way, bytes)])
        .on('error', () => {})
        .on('close', () => [sockets.delete(from), to.end()]);
      if (link.silent) from.pause();
    }
  });
  link.url = `http://127.0.0.1:${await listen(t, server)}`;
  link.setSilent = (silent) => {
    link.silent = silent;
    for (const socket of sockets) silent ? socket.pause() : socket.resume();
  };
  // Those that are open now stay so, and never hear anything again. New ones work.
  link.strand = () =>
    sockets.forEach((socket) => socket.removeAllListeners('data').removeAllListeners('close').pause());
  link.cut = () => sockets.forEach((socket) => socket.destroy());
  defer(t, link.cut);
  return link;
}
