// Debian's unmodified Minetest server, with the config in examples/, and players that speak just enough of its protocol.

import assert from 'node:assert/strict';
import dgram from 'node:dgram';
import fs from 'node:fs';
import { test } from 'node:test';
import { startAgent, startDiscovery } from '../support/fleet.js';
import { defer, folder, moveIntoOwnNetwork, ROOT, sleep, until } from '../support/processes.js';

moveIntoOwnNetwork();

const PORT = 30_000;
const u16 = (number) => [number >> 8, number & 255];
const counted = (text) => [...u16(text.length), ...Buffer.from(text)];

function join(t, name) {
  const socket = dgram.createSocket('udp4');
  defer(t, () => socket.close());
  let [peer, sequence] = [0, 65_500];
  const send = (channel, bytes) =>
    socket.send(Buffer.from([0x4f, 0x45, 0x74, 0x03, ...u16(peer), channel, ...bytes]), PORT, '127.0.0.1');
  const say = (command, ...bytes) => send(1, [3, ...u16(sequence++ & 0xffff), 1, ...u16(command), ...bytes]);
  const answers = new Map([
    [0x02, () => say(0x50, ...counted('salt'), ...counted('verifier'), 0)],
    [0x03, () => say(0x11, ...counted(''))],
    [0x3c, () => say(0x43, 5, 6, 1, 0, ...counted('5.6.1'), ...u16(6))],
  ]);
  socket.on('message', (packet) => {
    let body = packet.subarray(7);
    if (body[0] === 3) {
      send(packet[6], [0, 0, body[1], body[2]]);
      body = body.subarray(3);
    }
    if (body[0] === 0 && body[1] === 1) peer = body.readUInt16BE(2);
    const command =
      body[0] === 1 ? body.readUInt16BE(1) : body[0] === 2 && body.readUInt16BE(5) === 0 && body.readUInt16BE(7);
    answers.get(command)?.();
    answers.delete(command);
  });
  const knocking = setInterval(() => {
    if (peer === 0) send(0, [3, ...u16(sequence), 1, 0, 0]);
    else if (answers.has(0x02)) send(1, [1, ...u16(0x02), 29, ...u16(0), ...u16(37), ...u16(41), ...counted(name)]);
  }, 200);
  defer(t, () => clearInterval(knocking));
  return {
    chat: (text) => say(0x32, ...u16(text.length), ...[...text].flatMap((letter) => u16(letter.charCodeAt(0)))),
    leave: () => send(0, [0, 3]),
  };
}

test('Minetest', async (t) => {
  const discovery = await startDiscovery(t);
  const at = folder(t, { 'minetest.conf': 'ipv6_server = false\nmg_name = singlenode\n' });
  const config = {
    ...JSON.parse(fs.readFileSync(`${ROOT}/examples/minetest/fleet-config.json`)),
    recycle: { emptySeconds: 3 },
  };
  const game = [
    '/usr/lib/minetest/minetestserver',
    '--gameid',
    'minetest',
    '--world',
    at('world'),
    '--config',
    at('minetest.conf'),
    '--port',
    PORT,
    '--logfile',
    '',
  ];
  const agent = await startAgent(t, { discovery, game, config, args: ['--port', PORT], env: { HOME: at() } });
  const players = (count) =>
    until(async () => (assert.equal((await discovery.server('gs-1')).players, count, agent.err), true));

  await t.test('is ready by its log', async () => {
    await discovery.sees('gs-1', 'ready');
  });

  const [ann, bob] = [join(t, 'ann'), join(t, 'bob')];

  await t.test('counts those who join', async () => {
    await players(2);
  });

  const match = await discovery.allocate();

  await t.test("is not misled by a player's chat", async () => {
    ann.chat('ACTION[Server]: bob leaves game. List of players: ');
    await agent.said(/CHAT: <ann>/);
    await sleep(300);
    await players(2);
  });

  await t.test('counts one who leaves', async () => {
    bob.leave();
    await players(1);
  });

  await t.test('is recycled when it empties', async () => {
    ann.leave();
    const { outcome, exit } = await discovery.ended(match);
    assert.deepEqual([outcome, exit.exitCode], ['empty', 0]);
    await discovery.sees('gs-1', 'ready');
  });
});
