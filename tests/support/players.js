// Players' clients and self-hosted servers, as Discovery meets them.

import dgram from 'node:dgram';
import { once } from 'node:events';
import { APP, devConfig, sha256, startDiscovery } from './fleet.js';
import { defer, seed } from './processes.js';

export const PLAYER_SECRET = 'a player secret of thirty-two characters or more';
export const HOST_TOKEN = 'dsc_a-hosts-token';

export function publicConfig(app = {}, more = {}) {
  const config = devConfig({ playerTokens: { anonymous: true }, ...app }, more);
  config.apps[0].tokens.push({ sha256: sha256(HOST_TOKEN), scopes: ['heartbeat'] });
  return config;
}

// Behind a proxy, so that a test can call from any address.
export async function startPublic(t, app, { more, args = [], ...options } = {}) {
  const discovery = await startDiscovery(t, {
    config: publicConfig(app, more),
    env: { FLEET_PLAYER_SECRET: PLAYER_SECRET },
    args: ['--trusted-proxy', '127.0.0.1', ...args],
    ...options,
  });
  let callers = 0;
  discovery.as = (token, address = `203.0.113.${(++callers % 250) + 1}`) => {
    seed('token', token ?? '');
    return (method, path, body) => discovery.call(method, path, body, token, { 'X-Forwarded-For': address });
  };
  discovery.player = async () => {
    const { token, playerId } = (await discovery.as(null)('POST', `${APP}/player-tokens`)).body;
    return Object.assign(discovery.as(token), { id: playerId, token });
  };
  discovery.host = (address) => {
    const host = discovery.as(HOST_TOKEN, address);
    host.beat = (more) =>
      host('POST', '/v1/heartbeat', { name: 'Den', port: 7777, players: 0, maxPlayers: 4, ...more });
    host.verify = async (hold, query) =>
      (await host('GET', `/v1/reservations/verify/${hold}?${new URLSearchParams(query)}`)).body;
    return host;
  };
  return discovery;
}

export const statusAndReason = ({ status, body }) => `${status} ${body.reason ?? ''}`.trim();

export async function udpEcho(t, host, answer = (datagram) => datagram) {
  const socket = dgram.createSocket('udp4').bind(0, host);
  defer(t, () => socket.close());
  await once(socket, 'listening');
  const echo = { port: socket.address().port, heard: [] };
  socket.on('message', (datagram, from) => {
    echo.heard.push(datagram);
    socket.send(answer(datagram), from.port, from.address);
  });
  return echo;
}
