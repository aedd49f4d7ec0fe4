// Starting programs, waiting on them, and leaving nothing behind.

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export { sleep };
export const ROOT = path.resolve(path.dirname(fileURLToPath(import.meta.url)), '../..');
export const BIN = process.env.TEST_BIN ?? path.join(ROOT, 'build/bin');
export const SANITIZED = Boolean(process.env.TEST_SANITIZED);
export const program = (name) => path.join(BIN, name);

const TIMEOUT_MS = 40_000;
const cleanups = new WeakMap();

// Last in, first out: agents stop before their Discovery, and both before their folder goes.
export function defer(t, cleanup) {
  if (!cleanups.has(t)) {
    cleanups.set(t, []);
    t.after(async () => {
      const failures = [];
      for (const one of cleanups.get(t).reverse()) await (async () => one())().catch((error) => failures.push(error));
      if (failures.length > 0) throw failures[0];
    });
  }
  cleanups.get(t).push(cleanup);
}

// Resolves to the first truthy result. Until then the check may also throw, as an assertion does. A long
// wait looks less often, since its calls would take the cores from the other tests.
export async function until(check, timeout = TIMEOUT_MS) {
  const began = Date.now();
  for (; ; await sleep(Math.min(10 + (Date.now() - began) / 10, 100))) {
    let last;
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      last = error;
    }
    if (Date.now() > began + timeout) throw last ?? new Error(`never became true: ${check}`);
  }
}

// What the tests send is where the fuzzers start from.
export function seed(target, text) {
  if (!process.env.TEST_CORPUS || text.length > 10_000) return;
  const corpus = path.join(process.env.TEST_CORPUS, target);
  fs.mkdirSync(corpus, { recursive: true });
  const shape = String(text).replace(/[0-9a-f-]{36}|\d+/g, '');
  try {
    fs.writeFileSync(path.join(corpus, createHash('sha1').update(shape).digest('hex')), text, { flag: 'wx' });
  } catch (error) {
    if (error.code !== 'EEXIST') throw error;
  }
}

// A temporary folder holding `files`. Objects are written as JSON.
export function folder(t, files = {}) {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), 'fleet-test-'));
  fs.chmodSync(root, 0o777); // A node's games run as other users.
  defer(t, () => fs.rmSync(root, { recursive: true, force: true }));
  const at = (...names) => path.join(root, ...names);
  at.write = (name, content, mode) => {
    fs.mkdirSync(path.dirname(at(name)), { recursive: true });
    fs.writeFileSync(
      at(name),
      typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
    if (mode) fs.chmodSync(at(name), mode);
    if (name.endsWith('config.json')) seed('config', fs.readFileSync(at(name)));
    return at(name);
  };
  at.read = (name) => fs.readFileSync(at(name), 'utf8');
  at.has = (name) => fs.existsSync(at(name));
  for (const [name, content] of Object.entries(files)) at.write(name, content);
  return at;
}

// A folder with copies of these, for another user: the checkout may be in a home that only we can enter.
export function reachable(t, ...paths) {
  const at = folder(t);
  for (const one of paths) fs.cpSync(one, at(path.basename(one)), { recursive: true });
  return at();
}

export function start(t, command, args = [], { env = {}, keepsOutput = true, ...options } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('FLEET_'));
  const child = spawn(command, args.map(String), { env: { ...Object.fromEntries(inherited), ...env }, ...options });
  const running = { child, pid: child.pid, out: '', err: '', ended: false };
  if (keepsOutput) child.stdout.setEncoding('utf8').on('data', (text) => (running.out += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (running.err += text));
  child.stdin.on('error', () => {});
  running.exit = once(child, keepsOutput ? 'close' : 'exit').then(([code, signal]) => {
    running.ended = true;
    return code ?? signal;
  });
  running.said = (pattern) =>
    until(() => {
      const found = (running.out + running.err).match(pattern);
      assert.ok(found, `${command} never said ${pattern}:\n${running.out.slice(-2000)}${running.err.slice(-4000)}`);
      return found;
    });
  running.signal = (name) => child.kill(name);
  running.stop = (name = 'SIGTERM') => {
    child.kill(name);
    return running.exit;
  };
  defer(t, async () => {
    child.kill('SIGCONT');
    const hurry = setInterval(() => child.kill('SIGTERM'), 1500);
    const force = setTimeout(() => child.kill('SIGKILL'), 20_000);
    const status = await running.stop().finally(() => [clearInterval(hurry), clearTimeout(force)]);
    assert.doesNotMatch(running.out + running.err, /Sanitizer|runtime error:/);
    assert.ok(!['SIGSEGV', 'SIGABRT'].includes(status), `${command} crashed:\n${running.err.slice(-4000)}`);
  });
  return running;
}

export async function run(t, command, args, options) {
  const running = start(t, command, args, options);
  running.child.stdin.end(options?.input);
  return Object.assign(running, { status: await running.exit });
}

export async function listen(t, server, host = '127.0.0.1') {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(0, host), 'listening');
  defer(t, () => [server.close(), sockets.forEach((socket) => socket.destroy())]);
  return server.address().port;
}

// A port stays free while its server is down. It is below the ranges of the tests' nodes and of the kernel, and an
// abstract socket with its name keeps every suite from being given it again until this one ends.
export async function freePort() {
  const listens = (server) => once(server, 'listening').catch(() => null);
  for (;;) {
    const port = 11_000 + Math.floor(Math.random() * 9000); // fetch() and browsers refuse port 10080.
    if (!(await listens(net.createServer().listen(`\0fleet-test-port-${port}`).unref()))) continue;
    const server = net.createServer().listen(port, '127.0.0.1');
    if (!(await listens(server))) continue;
    await once(server.close(), 'close');
    return port;
  }
}

// A raw connection that gathers what it is sent.
export async function connect(t, port) {
  const socket = net.connect(port, '127.0.0.1');
  await once(socket, 'connect');
  socket.heard = '';
  socket.on('data', (bytes) => (socket.heard += bytes.toString('latin1'))).on('error', () => {});
  defer(t, () => socket.destroy());
  return socket;
}

// One request as text, for a caller that will hang up or that sends very many.
export function httpPost(path, token, body) {
  const text = JSON.stringify(body);
  return `POST ${path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer ${token}\r\nContent-Length: ${Buffer.byteLength(text)}\r\n\r\n${text}`;
}

// A field of /proc/PID/status; sizes are in KiB.
export const statusOf = (pid, field) =>
  Number(fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(`${field}:\\s*(\\d+)`)[1]);

export function isAlive(pid) {
  try {
    return !/State:\s*Z/.test(fs.readFileSync(`/proc/${pid}/status`, 'utf8'));
  } catch {
    return false;
  }
}

// A sanitizer reserves terabytes, and so cannot run under one.
export const MEMORY_CAP = SANITIZED ? [] : ['prlimit', `--as=${128 << 20}`];

export const UNSHARE = ['unshare', ...(process.getuid() === 0 ? [] : ['--map-root-user'])];

// A small file system that only programs started with `prefix` can see.
export async function smallVolume(t, megabytes, type = 'tmpfs') {
  const at = folder(t);
  const mount = {
    tmpfs: `mount -t tmpfs -o size=${megabytes}m small "$0"`,
    xfs: `truncate -s ${megabytes}M "$0/disk" && mkfs.xfs -q "$0/disk" && mount -o loop "$0/disk" "$0"`,
  }[type];
  const [command, ...rest] = UNSHARE;
  const holder = start(t, command, [
    ...rest,
    '--mount',
    'sh',
    '-c',
    `${mount} && echo mounted && exec sleep 1000`,
    at(),
  ]);
  await holder.said(/mounted/);
  const prefix = [
    'nsenter',
    '--target',
    holder.pid,
    '--mount',
    ...(process.getuid() === 0 ? [] : ['--user', '--preserve-credentials']),
  ];
  return { at, prefix, run: (...words) => run(t, prefix[0], [...prefix.slice(1), ...words]) };
}

// Runs the calling test file again where only loopback exists, since real games announce themselves to the world.
export function moveIntoOwnNetwork() {
  if (process.env.TEST_HAS_OWN_NETWORK) return;
  const again = [
    ...UNSHARE.slice(1),
    '--net',
    'sh',
    '-c',
    'ip link set lo up && exec "$@"',
    'sh',
    process.execPath,
    ...process.execArgv,
    process.argv[1],
  ];
  process.exit(
    spawnSync('unshare', again, { stdio: 'inherit', env: { ...process.env, TEST_HAS_OWN_NETWORK: '1' } }).status ?? 1,
  );
}

export async function certificate(t, host) {
  const at = folder(t);
  const made = await run(t, 'openssl', [
    'req',
    '-x509',
    '-newkey',
    'ec',
    '-pkeyopt',
    'ec_paramgen_curve:prime256v1',
    '-nodes',
    '-days',
    2,
    '-subj',
    `/CN=${host}`,
    '-addext',
    `subjectAltName=DNS:${host}`,
    '-keyout',
    at('key.pem'),
    '-out',
    at('cert.pem'),
  ]);
  assert.equal(made.status, 0, made.err);
  return { cert: at('cert.pem'), key: at('key.pem') };
}

export async function sqliteFrom(t, sql) {
  const file = folder(t)('store.db');
  assert.equal((await run(t, 'sqlite3', [file], { input: sql })).status, 0);
  return file;
}
