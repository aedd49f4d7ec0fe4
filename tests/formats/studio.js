// The app whose store is recorded, as both the recorder and release.test.js need it: its config and its callers.

import { randomBytes } from 'node:crypto';
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { exportSPKI, generateKeyPair, SignJWT } from 'jose';
import { startPublic } from '../support/players.js';
import { listen } from '../support/processes.js';

// A recorded history keeps its dates, so it must not be trimmed for its age.
const KEEP_HISTORY = ['--history-days', 3650];

async function startReceiver(t) {
  const receiver = { status: 200, taken: [] };
  const port = await listen(
    t,
    http.createServer(async (request, response) => {
      const { cursor } = await json(request).catch(() => ({}));
      if (cursor && receiver.status === 200) receiver.taken.push(cursor);
      response.writeHead(receiver.status).end();
    }),
  );
  return Object.assign(receiver, { url: `http://127.0.0.1:${port}/` });
}

export async function startStudio(t, { redis, args = [] } = {}) {
  const keys = await generateKeyPair('ES256', { extractable: true });
  const receiver = await startReceiver(t);
  const app = {
    playerTokens: { publicKeys: [await exportSPKI(keys.publicKey)] },
    webhooks: [{ name: 'backend', url: receiver.url, secretEnv: 'WEBHOOK_SECRET' }],
  };
  const env = { WEBHOOK_SECRET: `whsec_${randomBytes(32).toString('base64')}` };
  const discovery = await startPublic(t, app, { redis, env, args: [...KEEP_HISTORY, ...args] });
  discovery.signIn = async (playerId) => {
    const claims = new SignJWT().setSubject(playerId).setAudience('dev').setIssuedAt().setExpirationTime('1h');
    return discovery.as(await claims.setProtectedHeader({ alg: 'ES256' }).sign(keys.privateKey));
  };
  discovery.den = discovery.host('198.51.100.7');
  discovery.den.list = () => discovery.den.beat({ serverId: 'den', ip: '93.184.216.34', meta: { mode: 'ctf' } });
  return Object.assign(discovery, { receiver });
}
