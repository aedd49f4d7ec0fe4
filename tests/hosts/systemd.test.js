// fleet-node under a real systemd, installed from the .deb as the guide says.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import http from 'node:http';
import { test } from 'node:test';
import { LAUNCH } from '../support/ankor_controller.js';
import { APP, startDiscovery, TOKEN } from '../support/fleet.js';
import { commandsAfter, HOST, makePackage, PATIENCE_MS, startGuest } from '../support/guest.js';
import { breakInto, FORK_WITHOUT_END, HOSTILE_GAME, triesEverything } from '../support/hostile.js';
import { archive, deploymentFile } from '../support/nodes.js';
import { listen, moveIntoOwnNetwork, ROOT, sleep, until } from '../support/processes.js';
import { programFiles, startRegistry, teeworldsImage } from '../support/registry.js';
import { logOf } from '../support/troubled.js';

moveIntoOwnNetwork();

const STATE_DIR = '/var/lib/fleet-node';
const eventually = (check) => until(async () => (await sleep(250), check()), PATIENCE_MS / 2);

const guidesCommands = (url) =>
  commandsAfter('first-fleet', '## The first machine')
    .replace('https://discovery.example.com', url)
    .replace('…', TOKEN);

async function startHost(t) {
  const [guest, deb] = await Promise.all([startGuest(t), makePackage(t)]);
  await guest.copy(deb, '/root/new.deb');
  const discovery = await startDiscovery(t, { host: '0.0.0.0' });
  const packed = await archive(t, { asset: 'a map' });
  const files = http.createServer((request, response) => response.end(fs.readFileSync(new URL(packed.url))));
  const build = { ...packed, url: `http://${HOST}:${await listen(t, files, HOST)}/build.tar.gz` };

  const serverOf = (name) =>
    eventually(async () => {
      const { servers } = await discovery.state();
      const ready = servers.find((one) => one.serverId.startsWith(`${name}-`) && one.state === 'ready');
      assert.ok(ready, JSON.stringify([servers, await discovery.ok('GET', `${APP}/deployments/${name}`)]));
      return ready;
    });
  const deploy = async (name, more) => {
    const file = deploymentFile({ name, build, command: HOSTILE_GAME, scale: { ready: 1, max: 1 }, ...more });
    await discovery.ok('PUT', `${APP}/deployments/${name}`, file);
    return serverOf(name);
  };
  // With a match.
  const play = async (name, more) => {
    const { serverId } = await deploy(name, more);
    const match = await eventually(() => discovery.allocate({ filters: { meta: { deployment: name } } }));
    return { ...(await breakInto(discovery, serverId, PATIENCE_MS / 2)), match };
  };
  const recordOf = ({ match }) => discovery.ok('GET', `${APP}/matches/${match.allocationId}`);
  return {
    guest,
    discovery,
    build,
    deploy,
    play,
    serverOf,
    guide: guidesCommands(`http://${HOST}:${discovery.port}`),
    node: async () => (await discovery.ok('GET', `${APP}/nodes`)).nodes[0],
    remove: (name) => discovery.ok('DELETE', `${APP}/deployments/${name}`),
    endOf: (game) =>
      eventually(async () => {
        const record = await recordOf(game);
        return record.outcome !== 'running' && record;
      }),
    playsOn: async (game) => {
      assert.equal(await game.run('echo $$'), game.pid);
      assert.equal((await recordOf(game)).outcome, 'running');
    },
  };
}

test('a node under systemd', async (t) => {
  const { guest, discovery, build, deploy, play, serverOf, guide, node, remove, endOf, playsOn } = await startHost(t);
  await guest.sh('dpkg -i /root/new.deb');
  await guest.sh(guide);
  await eventually(async () => (await node()).isolation === 'units');
  await guest.write('/etc/fleet/secrets/THEIRS', 'neighbours-secret');
  await guest.sh('echo FLEET_SECRETS_DIR=/etc/fleet/secrets >>/etc/fleet/node.env; systemctl restart fleet-node');
  const neighbour = await play('neighbour', { secrets: ['THEIRS'], resources: { cpu: 0.5, memoryMb: 100 } });
  const unitOf = (game) => `fleet-server-${game.serverId}`;
  const dismiss = async (game) => {
    await remove(game.serverId.split('-')[0]);
    await guest.try(`systemctl stop ${unitOf(game)}`); // An idle one may have gone already.
  };

  await t.test('a game that has been broken into', async (t) => {
    const word = '$HOME ${USER} $$ %n %% "a b" \\x41 ;';
    const game = await play('hostile', { command: [...HOSTILE_GAME, word] });
    const nodePid = await guest.sh('systemctl show --property MainPID --value fleet-node');
    const secret = '/etc/fleet/secrets/THEIRS';
    await triesEverything(t, { game, neighbour, nodePid, stateDir: STATE_DIR, build: build.sha256, secret });

    await t.test("it cannot read the node's settings, or see a neighbour's command or its /tmp", async () => {
      await neighbour.run('echo private | tee /tmp/left /dev/shm/left; chmod 644 /tmp/left /dev/shm/left');
      assert.match(await game.run('cat /etc/fleet/node.env'), /Permission denied/);
      assert.equal(await game.run('find /tmp /dev/shm -name left | wc -l'), '0');
      const spy = `cat /proc/[0-9]*/cmdline /run/systemd/transient/* || true; systemctl status ${unitOf(neighbour)}`;
      assert.match(await guest.sh(spy), /deployment=neighbour/);
      assert.equal(await game.run(`(${spy}) 2>&1 | grep -ac 'deployment=neighbou[r]'`), '0');
    });

    await t.test('systemd has neither changed its command nor been shown a secret', async () => {
      assert.equal(await game.run('echo "$0"'), word);
      assert.doesNotMatch(await guest.sh(`systemctl show ${unitOf(neighbour)}`), /neighbours-secret|FLEET_TOKEN/);
    });
    await dismiss(game);
  });

  await t.test('a game that eats memory is killed alone, and its agent says why', async () => {
    const game = await play('eater', { resources: { memoryMb: 100 } });
    const ticks = await discovery.ok('GET', `${APP}/servers/${game.serverId}/resources`);
    assert.equal(ticks.at(-1).memory.cap, 100 << 20);
    // Under a launcher that hides it.
    await game.type(`head -c 30M /dev/zero >/dev/shm/left; perl -e 'push @held, "x" x 1e6 while 1'; exit 0`);

    const record = await endOf(game);
    assert.deepEqual([record.outcome, record.exit.reason, record.trouble], ['crashed', 'oom', 'out_of_memory']);
    assert.equal((await serverOf('eater')).serverId, game.serverId);
    assert.equal(await game.run('ls /dev/shm | wc -l'), '0');
    await playsOn(neighbour);
    await dismiss(game);
  });

  await t.test('a game that crashes leaves its usage, its log and its core', async () => {
    await guest.sh('echo core >/proc/sys/kernel/core_pattern');
    const game = await play('crasher', { config: { keep: { core: true } } });
    await game.type('sleep 6; echo the last words; kill -SEGV $$');
    const { usage } = await eventually(async () => {
      const record = await endOf(game);
      assert.ok(record.kept.log?.uploaded && record.kept.core?.uploaded, JSON.stringify(record.kept));
      return record;
    });
    assert.ok(usage.peakMemoryMb > 0);
    assert.equal((await logOf(discovery, game.match)).at(-1), 'the last words');
    await dismiss(game);
  });

  await t.test("a server's copy is an overlay", async () => {
    assert.equal(await neighbour.run('stat --file-system --format %T .'), 'overlayfs');
  });

  await t.test('an image', async (t) => {
    const registry = await startRegistry(t, HOST);
    for (const [name, text] of Object.entries(registry.home)) await guest.write(`/root/${name}`, text, '600');

    await t.test('is held to its limits', async () => {
      const layers = [await programFiles(t, '/bin/bash', '/bin/sleep', '/bin/tail')];
      const image = await registry.push('shell:1', { layers, config: { Env: ['PATH=/bin'] } });
      const game = await play('boxed', { build: { image }, resources: { memoryMb: 100, processes: 20 } });
      await game.type('(for n in {1..40}; do sleep 1000 & done) &');
      await eventually(() => /fork: retry: Resource temporarily unavailable/.test(game.log()));
      // The game knows only the user that it is inside the image.
      const uid = await guest.sh("ps -o uid= -p $(pgrep --newest --full '^sleep 1000$')");
      assert.ok(Number(await guest.sh(`pgrep --count --uid ${uid}`)) <= 20);

      await game.type('exec tail /dev/zero');
      const record = await endOf(game);
      assert.deepEqual([record.outcome, record.exit.reason], ['crashed', 'oom']);
      await playsOn(neighbour);
      await dismiss(game);
    });

    await t.test('of Teeworlds runs by its own entrypoint, within its limits', async () => {
      const { scale, ...example } = JSON.parse(fs.readFileSync(`${ROOT}/examples/teeworlds/deployment.json`));
      for (const name of example.secrets) await guest.write(`/etc/fleet/secrets/${name}`, 'pw', '600');
      const server = await deploy('teeworlds', {
        ...example,
        build: { image: await registry.push('teeworlds:0.7.5', await teeworldsImage(t)) },
        command: null,
        env: { PORT: '{port}', ECON_PORT: '{port.console}' },
        resources: { memoryMb: 200 },
      });
      const limit = 'cat /sys/fs/cgroup$(cut -d: -f3 /proc/$(pgrep --exact teeworlds-serve)/cgroup)/memory.max';
      assert.equal(await guest.sh(limit), String(200 << 20));
      await dismiss(server);
    });
  });

  await t.test('a game that forks without end stops no launch, and all of it goes with its agent', async () => {
    const game = await play('forker', { resources: { processes: 50 } });
    await game.type(FORK_WITHOUT_END);
    await eventually(() => /^refused/m.test(game.log()));
    assert.ok(Number(await guest.sh(`pgrep --count --uid ${game.uid}`)) <= 50);

    await dismiss(await deploy('late'));
    await playsOn(neighbour);
    await remove('forker');
    await guest.sh(`kill -KILL ${game.agent}`);
    await eventually(async () => (await guest.try(`pgrep --uid ${game.uid}`)).status === 1);
  });

  await t.test("a game that spins on every core leaves a neighbour's match its tick", async () => {
    const game = await play('spinner', { resources: { cpu: 0.1 } });
    await game.run('for n in $(seq 40); do setsid perl -e "1 while 1" >/dev/null & done');

    // A loop that works and rests by turns. By the kernel's count of nanoseconds: how long it ran, and how long it was
    // kept waiting for a core. As one of 41 processes on two cores, it would wait 20 times as long as it ran.
    const ticks =
      'for (1..100) { $n++ for 1..20000; select undef, undef, undef, 0.02 } open S, "/proc/self/schedstat"; print <S>';
    const [ran, waited] = (await neighbour.run(`perl -e '${ticks}'`)).split(' ').map(Number);
    assert.ok(waited < 2 * ran, `it ran for ${ran}, and waited for ${waited}`);
    await playsOn(neighbour);
    await remove('spinner');
    await guest.sh(`systemctl kill --signal KILL ${unitOf(game)}`);
  });

  await t.test('a match outlives a reinstall of the package, and its removal', async () => {
    const mainPid = () => guest.sh('systemctl show --property MainPID --value fleet-node');
    const before = await mainPid();
    await guest.sh('dpkg -i /root/new.deb');
    assert.notEqual(await mainPid(), before);

    await guest.sh('dpkg -r fleet-agent');
    assert.equal(await mainPid(), '0');
    assert.doesNotMatch(await guest.sh('ls /etc/systemd/system/multi-user.target.wants'), /fleet/);
    await playsOn(neighbour);

    await guest.sh('dpkg -i /root/new.deb');
    await dismiss(await deploy('again'));
    await playsOn(neighbour);
  });

  await t.test('a reboot in a match runs the ladder, and the save reaches a second disk', async () => {
    await guest.sh(`mkfs.ext4 -q /dev/vdb; mkdir /srv/save-games
      echo '/dev/vdb /srv/save-games ext4 nofail 0 0' >>/etc/fstab
      systemctl daemon-reload; systemctl start /srv/save-games; chown 1500 /srv/save-games`);
    const shutdownCommand = 'sleep 5; echo saved >/srv/save-games/world; exit 0';
    const config = { counters: [{ name: 'sessions', capacity: 1 }], game: { uid: 1500 }, stop: { shutdownCommand } };
    const game = await play('saver', { config });
    const after = await guest.sh(`systemctl show --property After ${unitOf(game)}`);
    assert.match(after, /srv-save\\+x2dgames\.mount/);
    await guest.reboot();

    assert.equal((await endOf(game)).outcome, 'stopped');
    assert.equal((await endOf(neighbour)).outcome, 'stopped');
    assert.equal(await guest.sh('systemctl start /srv/save-games; cat /srv/save-games/world'), 'saved');
    assert.notEqual((await serverOf('saver')).serverId, game.serverId);
  });
});

// With TEST_OLD_PACKAGE, which names the .deb of release 0.1.0, the programs that it starts from are the old ones too.
test("an upgrade from release 0.1.0's unit and state ends no match", async (t) => {
  const { guest, discovery, play, guide, node, playsOn, remove } = await startHost(t);
  const old = process.env.TEST_OLD_PACKAGE;
  if (old) await guest.copy(old, '/root/old.deb');
  await guest.sh(`dpkg -i /root/${old ? 'old' : 'new'}.deb`);
  for (const [name, path] of [
    ['fleet-node.service', '/usr/lib/systemd/system/fleet-node.service'],
    ['fleet-node.sysusers', '/etc/sysusers.d/fleet-node.conf'],
  ]) {
    await guest.write(path, fs.readFileSync(`${ROOT}/tests/formats/0.1.0/${name}`));
  }
  await guest.sh('systemd-sysusers; systemctl daemon-reload');
  await guest.sh(guide.replace('FLEET_TOKEN', 'FLEET_SLOTS=4\nFLEET_TOKEN'));
  const game = await play('before');
  assert.equal(game.uid, Number(await guest.sh('id -u fleet-node')));
  await game.run('echo private >save');

  await guest.sh('dpkg -i /root/new.deb');
  await eventually(async () => (await node()).isolation === 'units');
  await playsOn(game);

  await t.test("a new server cannot read the old one's files", async () => {
    assert.match(await (await play('after')).run(`cat ${game.root}/save`), /Permission denied/);
  });

  await t.test('the old server still writes its files, and plays its next match', async () => {
    assert.equal(await game.run('echo more >>save; cat save'), 'private\nmore');
    await game.type('exit 0');
    const again = await eventually(() => discovery.allocate({ filters: { meta: { deployment: 'before' } } }));
    assert.equal(again.serverId, game.serverId);
  });

  await t.test("its slot's next server has a user of its own, and can write to the copy", async () => {
    await remove('before');
    await game.type('exit 0');
    await eventually(async () => (await node()).servers === 1);
    const next = await play('next');
    assert.deepEqual([next.root, next.uid > 65_535], [game.root, true]);
    assert.equal(await next.run('echo more >>asset; ls'), 'asset');
  });

  await t.test("a launch of the node's own game is held to its memory_mb", async () => {
    const launch = { command: ['sleep', '1000'], config: { health: { check: 'process' } } };
    await guest.write('/etc/fleet/node.json', JSON.stringify({ launch, memory_mb: 1024 }));
    await guest.sh('echo FLEET_CONFIG=/etc/fleet/node.json >>/etc/fleet/node.env; systemctl restart fleet-node');
    const [launchId, path] = [randomUUID(), `${APP}/nodes/guest`];
    await eventually(async () => (await discovery.ok('GET', path)).report.config.memory_mb === 1024);
    await eventually(() => discovery.ok('POST', `${path}/launches`, { launchId, launch: LAUNCH }));

    assert.equal(
      await guest.sh(`systemctl show --property MemoryMax --value fleet-server-${launchId}`),
      String(1 << 30),
    );
  });
});
