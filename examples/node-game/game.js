// A game server that knows only Agones's SDK. Players send "join NAME" and "leave NAME" over UDP. A match lasts from
// its allocation until its last player has left, and then the same process takes the next.

import dgram from 'node:dgram';
import { once } from 'node:events';
import AgonesSDK from '@google-cloud/agones-sdk';

const PLAYERS = 'players'; // A list that the config declares, with the number of seats.
const PING_MS = 2000;

const agones = new AgonesSDK();
/** @type {import('@google-cloud/agones-sdk/src/beta').default} The SDK's own types leave this member out. */
const beta = /** @type {any} */ (agones).beta;
const socket = dgram.createSocket('udp4');
/** @type {string | undefined} The map, while a match runs. */
let map;
/** @type {string | undefined} */
let lastAllocated;

/** @param {unknown} error */
function giveUp(error) {
  console.error('lost the sidecar:', error);
  process.exit(1);
}

/** @param {Awaited<ReturnType<AgonesSDK['getGameServer']>>} server */
function follow(server) {
  const annotations = new Map(server.objectMeta.annotationsMap);
  const allocated = annotations.get('agones.dev/last-allocated');
  if (server.status.state !== 'Allocated' || allocated === lastAllocated) return;
  lastAllocated = allocated;
  if (map !== undefined) return; // More players for the match that runs.
  map = annotations.get('map') ?? 'meadow';
  console.log(`a match starts on ${map}`);
}

/**
 * @param {string} line
 * @returns {Promise<string>}
 */
async function answer(line) {
  const [verb, name] = line.trim().split(' ');
  if (map === undefined) return 'no match is running';
  if (verb === 'join' && name) {
    if (!(await beta.listContains(PLAYERS, name))) await beta.appendListValue(PLAYERS, name);
    return `welcome to ${map}`;
  }
  if (verb !== 'leave' || !name) return 'say "join NAME" or "leave NAME"';
  if (!(await beta.listContains(PLAYERS, name))) return 'goodbye';
  await beta.deleteListValue(PLAYERS, name);
  if ((await beta.getListLength(PLAYERS)) === 0 && map !== undefined) {
    console.log('the match is over');
    map = undefined;
    await agones.ready();
  }
  return 'goodbye';
}

await agones.connect();
setInterval(() => agones.health(giveUp), PING_MS);
agones.watchGameServer(follow, giveUp);

socket.on('message', async (bytes, from) => {
  const reply = await answer(String(bytes)).catch((/** @type {Error} */ refusal) => refusal.message);
  socket.send(`${reply}\n`, from.port, from.address);
});
const [{ port }] = (await agones.getGameServer()).status.portsList;
await once(socket.bind(port), 'listening');
console.log(`listening on UDP port ${port}`);
await agones.ready();
