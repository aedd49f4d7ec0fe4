// Stand-ins for the consoles that no packaged game has. Debian's rcon and qstat vouch for them in the tests.

import dgram from 'node:dgram';
import { once } from 'node:events';
import net from 'node:net';
import { defer, listen } from './processes.js';

export const PASSWORD = 'console-secret';

export function packet(id, type, body, overstatedBy = 0) {
  const bytes = Buffer.from(body);
  const header = Buffer.alloc(12);
  [bytes.length + 10 + overstatedBy, id, type].forEach((field, index) => header.writeInt32LE(field, 4 * index));
  return Buffer.concat([header, bytes, Buffer.alloc(2)]);
}

// `answer` gives a command's text, or nothing to stay silent. The other options are the games' quirks.
export async function sourceConsole(
  t,
  answer,
  {
    mirrors = true,
    fragment = 4096,
    strict = false,
    echoesIds = true,
    overstates = false,
    keepsAlive = false,
    emptyFirst = false,
  } = {},
) {
  const stand = { commands: [], logins: 0, answer };
  const respond = (socket, id, type, body) => {
    if (type === 3) {
      stand.logins += 1;
      if (emptyFirst) socket.write(packet(id, 0, ''));
      return socket.write(packet(body === PASSWORD ? id : -1, 2, ''));
    }
    if (type !== 2) return mirrors && socket.write(Buffer.concat([packet(id, 0, ''), packet(id, 0, '\0\x01\0\0')]));
    stand.commands.push(body);
    const text = stand.answer(body, socket);
    if (text === undefined) return;
    if (keepsAlive) socket.write(packet(0, 0, 'Keep Alive'));
    const bytes = Buffer.from(text);
    for (let at = 0; at === 0 || at < bytes.length; at += fragment) {
      socket.write(
        packet(echoesIds ? id : 0, 0, bytes.subarray(at, at + fragment), overstates ? bytes.length - text.length : 0),
      );
    }
  };
  stand.port = await listen(
    t,
    net.createServer((socket) => {
      let unread = Buffer.alloc(0);
      socket.on('data', (bytes) => {
        unread = Buffer.concat([unread, bytes]);
        while (unread.length >= 4 && unread.length >= 4 + unread.readInt32LE(0)) {
          const end = 4 + unread.readInt32LE(0);
          if (strict && unread.length > end) return socket.destroy();
          respond(socket, unread.readInt32LE(4), unread.readInt32LE(8), unread.toString('utf8', 12, end - 2));
          unread = unread.subarray(end);
        }
      });
    }),
  );
  return stand;
}

export async function a2sServer(t, { players, bots, max }) {
  const socket = dgram.createSocket('udp4');
  const bytes = (text) => Buffer.from(`\xff\xff\xff\xff${text}`, 'latin1');
  socket.on('message', (query, from) => {
    const counts = String.fromCharCode(players, max, bots);
    const info = bytes(`I\x11Server 9\0de_dust2\0cstrike\0Counter-Strike\0\x0a\x00${counts}dl\x00\x011.0\0`);
    socket.send(query.equals(bytes('TSource Engine Query\0KEY!')) ? info : bytes('AKEY!'), from.port, from.address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  defer(t, () => socket.close());
  return socket.address().port;
}
