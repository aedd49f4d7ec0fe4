// Debian's docker-registry with a password, and images of this machine's programs to put in it.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { imageArchive } from './images.js';
import { folder, freePort, run, start } from './processes.js';

const LOGIN = 'studio:registry-secret';

async function must(t, command, ...words) {
  const done = await run(t, command, words);
  assert.equal(done.status, 0, done.err);
  return done.out;
}

// Those programs and their libraries, by their paths.
export async function programFiles(t, ...programs) {
  const libraries = (await must(t, 'ldd', ...programs)).match(/\/\S+(?= \(0x)/g);
  return Object.fromEntries([...programs, ...libraries].map((path) => [path.slice(1), fs.readFileSync(path)]));
}

// Teeworlds as its packager might ship it: a user of its own, and a script that takes its settings from variables.
export async function teeworldsImage(t) {
  const start = `#!/bin/sh
echo "ec_password $ECON_PASSWORD" >autoexec.cfg
exec teeworlds-server "sv_register 0" "sv_port $PORT" "ec_port $ECON_PORT" "ec_bindaddr 127.0.0.1" "$@"`;
  const map = 'usr/share/games/teeworlds/data/maps/dm1.map';
  return {
    layers: [
      await programFiles(t, '/bin/sh', '/usr/games/teeworlds-server'),
      {
        [map]: fs.readFileSync(`/${map}`),
        'usr/share/games/teeworlds/data/mapres/.keep': '',
        'etc/passwd': 'games:x:1000:1000::/home/games:/bin/sh\n',
      },
      { 'start.sh': start, 'home/games/.keep': '' },
    ],
    config: {
      User: 'games',
      WorkingDir: '/home/games',
      Env: ['PATH=/usr/games:/bin', 'PORT=8303'],
      Entrypoint: ['/start.sh'],
      Cmd: ['sv_map dm1'],
    },
  };
}

export async function startRegistry(t, host = '127.0.0.1') {
  const address = `${host}:${await freePort()}`;
  const at = folder(t, { passwords: await must(t, 'htpasswd', '-nbB', ...LOGIN.split(':')) });
  const config = at.write('registry.yml', {
    version: '0.1',
    storage: { filesystem: { rootdirectory: at('storage') } },
    http: { addr: address },
    auth: { htpasswd: { realm: 'tests', path: at('passwords') } },
  });
  const server = start(t, 'docker-registry', ['serve', config]);
  await server.said(/listening on/);

  // What `docker login` leaves in a home, and leave to use a registry that has no TLS.
  const home = {
    '.config/containers/registries.conf': `[[registry]]\nlocation = "${address}"\ninsecure = true\n`,
    '.docker/config.json': JSON.stringify({ auths: { [address]: { auth: btoa(LOGIN) } } }),
  };
  const push = async (name, image, format = ['--format', 'v2s2']) => {
    const file = at.write('image.tar', await imageArchive(t, { [name]: image }));
    const flags = ['--quiet', '--dest-tls-verify=false', '--dest-creds', LOGIN, ...format];
    await must(t, 'skopeo', 'copy', ...flags, `docker-archive:${file}`, `docker://${address}/${name}`);
    return `${address}/${name}`;
  };
  return { address, home, push, server, storage: at('storage') };
}
