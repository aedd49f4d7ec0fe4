// Debian's unmodified OpenArena server, with the config in examples/. Use it only after moveIntoOwnNetwork().

import fs from 'node:fs';
import { startAgent } from './fleet.js';
import { folder, ROOT } from './processes.js';

export async function startOpenArena(t, discovery, number = 1) {
  const port = 27959 + number;
  const root = folder(t);
  const config = JSON.parse(fs.readFileSync(`${ROOT}/examples/openarena/fleet-config.json`));
  Object.assign(config, {
    game: { ...config.game, root: root() },
    health: { check: 'console', sessionGraceSeconds: 600 },
    integration: { rcon: { intervalMs: 1200 } },
  });
  config.console.timeoutMs = 1000;
  const settings = {
    com_basegame: 'baseoa',
    fs_basepath: '/usr/lib/openarena-server',
    fs_homepath: root(),
    com_protocol: 71,
    com_legacyprotocol: 71,
    dedicated: 1,
    net_enabled: 1,
    net_ip: '127.0.0.1',
    net_port: port,
    sv_strictAuth: 0,
    sv_master1: '""',
    sv_master2: '""',
    rconPassword: 'pw',
    sv_maxclients: 32,
  };
  const game = [
    '/usr/lib/ioquake3/ioq3ded',
    ...Object.entries(settings).flatMap((setting) => ['+set', ...setting]),
    '+map',
    'oa_dm1',
  ];
  const agent = await startAgent(t, {
    discovery,
    id: `gs-${number}`,
    game,
    config,
    args: ['--port', port],
    env: { FLEET_RCON_PASSWORD: 'pw' },
  });
  return { agent, root };
}
