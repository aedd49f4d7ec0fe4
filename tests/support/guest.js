// A real Debian 12 machine under QEMU, from scripts/guest.sh. Use it only after moveIntoOwnNetwork().

import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { BIN, defer, folder, ROOT, run, sleep, start, until } from './processes.js';

export const HOST = '10.99.0.1'; // The test's address, as the guest reaches it.
export const GUEST = '10.99.0.2';
export const PATIENCE_MS = 300_000; // Its processor is emulated.

async function must(t, command, ...words) {
  const done = await run(t, command, words);
  assert.equal(done.status, 0, done.out + done.err);
}

// The first block of shell commands that follows these words in a page of the manual.
export function commandsAfter(page, words) {
  const [, after] = fs.readFileSync(`${ROOT}/docs/${page}.md`, 'utf8').split(words);
  return after.match(/```sh\n([^]*?)```/)[1];
}

// The .deb of the programs under test.
export async function makePackage(t) {
  const at = folder(t);
  await must(t, 'cpack', '--config', `${BIN}/../CPackConfig.cmake`, '-G', 'DEB', '-B', at());
  return at(fs.readdirSync(at()).find((name) => name.endsWith('.deb')));
}

// It has an empty second disk, /dev/vdb. What it writes to either is gone after the test.
export async function startGuest(t, { kind = 'systemd', memoryMb = 2048 } = {}) {
  const image = (name) => path.join(ROOT, `.deps/guest-${kind}`, name);
  assert.ok(fs.existsSync(image('recipe')), `the guest is missing: run scripts/guest.sh ${kind}`);
  const at = folder(t);
  await must(t, 'qemu-img', 'create', '-f', 'qcow2', '-F', 'raw', '-b', image('disk'), at('disk'));
  await must(t, 'qemu-img', 'create', '-f', 'qcow2', at('second'), '256M');
  await must(t, 'sh', '-ec', `ip tuntap add tap0 mode tap; ip address add ${HOST}/24 dev tap0; ip link set tap0 up`);
  defer(t, () => must(t, 'ip', 'link', 'delete', 'tap0'));

  // Not KVM, which a machine that is itself a guest may offer and not deliver.
  const qemu = start(t, 'qemu-system-x86_64', [
    ...['-accel', 'tcg,thread=multi', '-cpu', 'qemu64', '-M', 'q35', '-smp', 2, '-m', memoryMb],
    ...['-nodefaults', '-display', 'none', '-serial', 'stdio', '-device', 'virtio-rng-pci'],
    ...['-kernel', image('kernel'), '-initrd', image('initrd')],
    ...['-append', 'root=/dev/vda rw console=ttyS0 quiet mitigations=off no_timer_check fsck.mode=skip'],
    ...['disk', 'second'].flatMap((name) => ['-drive', `file=${at(name)},if=virtio,cache=unsafe`]),
    ...[
      '-netdev',
      'tap,id=cable,ifname=tap0,script=no,downscript=no',
      '-device',
      'virtio-net-pci,netdev=cable,romfile=',
    ],
  ]);

  const options = Object.entries({
    IdentityFile: image('key'),
    BatchMode: 'yes',
    StrictHostKeyChecking: 'no',
    UserKnownHostsFile: '/dev/null',
    LogLevel: 'ERROR',
    ConnectTimeout: 30,
    ControlPath: at('ssh'),
  }).flatMap(([name, value]) => ['-o', `${name}=${value}`]);
  const ssh = ['-F', '/dev/null', ...options, `root@${GUEST}`];

  const guest = {};
  let master;
  // Every command shares one connection, since a handshake takes seconds.
  const connect = () =>
    until(async () => {
      assert.ok(!qemu.ended, `QEMU has ended:\n${qemu.err}`);
      master = start(t, 'ssh', ['-M', '-N', ...ssh]);
      while (!master.ended && !at.has('ssh')) await sleep(100);
      if (master.ended) await sleep(1000);
      assert.ok(!master.ended, `the guest does not answer: ${master.err}\n${qemu.out.slice(-3000)}`);
      return true;
    }, PATIENCE_MS);

  guest.try = (script, input) => run(t, 'ssh', [...ssh, `set -e\n${script}`], { input });
  guest.sh = async (script, input) => {
    const done = await guest.try(script, input);
    assert.equal(done.status, 0, `${script}\n${done.out}${done.err}`);
    return done.out.trim();
  };
  guest.write = (name, content, mode = '644') => guest.sh(`install -D -m ${mode} /dev/stdin '${name}'`, content);
  guest.copy = (file, name) => guest.write(name, fs.readFileSync(file), '755');
  guest.reboot = async () => {
    const before = await guest.sh('cat /proc/sys/kernel/random/boot_id');
    await guest.try('systemctl reboot');
    await master.exit;
    await connect();
    assert.notEqual(await guest.sh('cat /proc/sys/kernel/random/boot_id'), before);
  };

  await connect();
  await guest.sh(`date --set=@${Math.round(Date.now() / 1000)}`);
  return guest;
}
