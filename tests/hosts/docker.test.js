// The images and the Compose file under a real Docker. It needs `scripts/guest.sh containers`, and static programs.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { say } from '../support/cluster.js';
import { APP, clientOf, TOKEN } from '../support/fleet.js';
import { commandsAfter, GUEST, startGuest } from '../support/guest.js';
import { BIN, folder, moveIntoOwnNetwork, ROOT, run, sleep, until } from '../support/processes.js';

moveIntoOwnNetwork();

const DOCKERS_OWN_TIMEOUT_MS = 10_000;
const read = (name) => fs.readFileSync(path.join(ROOT, name), 'utf8');
const eventually = (check) => until(() => sleep(250).then(check), 120_000);

// The checkout as the guest builds it. With no registry there, the first stage is a copy of what it would have made.
async function makeContext(t) {
  const lastStages = read('Dockerfile').match(/^FROM scratch[^]*/m)[0];
  const at = folder(t, {
    Dockerfile: `FROM scratch AS build\nCOPY built /\n${lastStages}`,
    'deploy/compose.yaml': read('deploy/compose.yaml'),
    'built/etc/ssl/certs/ca-certificates.crt': fs.readFileSync('/etc/ssl/certs/ca-certificates.crt'),
    'built/usr/share/zoneinfo/UTC': fs.readFileSync('/usr/share/zoneinfo/UTC'),
  });
  const script = 'cmake --install "$0" --prefix "$1/built/out" && mkdir "$1/built/out/data" && tar -C "$1" -cf "$2" .';
  const archive = folder(t)('context.tar');
  const done = await run(t, 'sh', ['-c', script, path.dirname(BIN), at(), archive]);
  assert.equal(done.status, 0, done.err);
  return fs.readFileSync(archive);
}

// Compose as Docker's plugin, and for want of a registry a debian:12 that has only BusyBox's tools.
const SET_UP = `
  mkdir -p checkout .docker/cli-plugins base/bin && tar -C checkout -x
  ln -s /usr/local/bin/docker-compose .docker/cli-plugins
  systemctl start docker
  for tool in sh mkdir find mv; do cp /bin/busybox base/bin/$tool; done
  tar -C base -c . | docker import - debian:12`;

test('a real Docker', async (t) => {
  const guest = await startGuest(t, { kind: 'containers' });
  await guest.sh(SET_UP, await makeContext(t));
  const sh = (script) =>
    guest.sh(`cd checkout; export DOCKER_BUILDKIT=0 FLEET_TOKEN=${TOKEN} FLEET_ADDRESS=${GUEST}\n${script}`);
  // Compose publishes Discovery on the guest's loopback alone.
  await guest.sh(
    `systemd-run --socket-property ListenStream=${GUEST}:9351 /lib/systemd/systemd-socket-proxyd 127.0.0.1:9350`,
  );
  const discovery = clientOf(t, `http://${GUEST}:9351`);

  const isReady = (id) => eventually(async () => (await discovery.server(id)).state === 'ready');
  const isPlayable = async (match, name) => (await say(match, `JOIN ${name}`, 2000)) === 'WELCOME';
  const play = async () => {
    const match = await discovery.allocate();
    await eventually(() => isPlayable(match, 'ann'));
    return match;
  };
  const stopsAfterItsMatch = async (match, stop, container) => {
    const stopping = sh(stop);
    await eventually(async () => (await discovery.server(match.serverId)).reason === 'shutdown');
    await sleep(DOCKERS_OWN_TIMEOUT_MS + 2000);
    assert.ok(await isPlayable(match, 'bob'));
    await discovery.ok('POST', `${APP}/servers/${match.serverId}/console`, { command: 'end' });
    await stopping;
    assert.equal(await sh(`docker inspect --format '{{.State.ExitCode}}' ${container}`), '0');
    assert.equal((await discovery.ended(match)).outcome, 'completed');
  };

  await t.test('builds the three images', async () => {
    await sh(commandsAfter('deploying', '## Images'));
    assert.equal((await sh("docker images --quiet 'fleet-*'")).split('\n').length, 3);
    assert.match(await sh('docker run --rm fleet-agent:0.2.0 /fleet-agent --version'), /\d+\.\d+/);
  });

  await t.test('runs the Compose file, whose store outlives its container', async () => {
    const compose = 'docker compose -f deploy/compose.yaml';
    await sh(`${compose} up --build --detach`);
    await Promise.all(['gs-1', 'gs-2'].map(isReady));
    const matches = [await play(), await play()];
    assert.deepEqual(matches.map((one) => one.port).sort(), [7777, 7778]);

    for (const match of matches) {
      await stopsAfterItsMatch(match, `${compose} stop ${match.serverId}`, `deploy-${match.serverId}-1`);
    }
    await sh(`${compose} up --detach --force-recreate discovery`);
    assert.equal((await eventually(() => discovery.matches())).length, 2);
  });

  await t.test("backs up and restores the Compose file's store", async () => {
    await sh(commandsAfter('stores', "To back up [Compose's]"));
    await sh(commandsAfter('stores', "To restore [Compose's]"));
    assert.equal((await eventually(() => discovery.matches())).length, 2);
  });

  const command = commandsAfter('deploying', 'The example joins');
  const runExample = () =>
    sh(`docker rm --force example; FLEET_DISCOVERY=http://${GUEST}:9351\nexport FLEET_DISCOVERY\n${command}`);

  await t.test("lets the example's match finish at docker stop", async () => {
    await runExample();
    await isReady('example');
    await stopsAfterItsMatch(await play(), 'docker stop example', 'example');
  });

  await t.test("takes the example's game through its ladder if the match does not finish", async () => {
    await runExample();
    await isReady('example');
    const match = await play();
    await sh('docker stop example');
    assert.equal(await sh("docker inspect --format '{{.State.ExitCode}}' example"), '0');
    const { outcome, exit } = await discovery.ended(match);
    assert.deepEqual([outcome, exit.reason, exit.exitCode], ['stopped', 'requested', 0]);
  });
});
