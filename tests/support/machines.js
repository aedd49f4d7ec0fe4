// Machines with a network and a disk of their own, for a test that has moved into its own network.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { makeNode } from './nodes.js';
import { folder, run, start } from './processes.js';

export const HUB = '10.77.0.1'; // The test's address, as every machine reaches it.
const DISK_MIB = 2048; // It takes memory only for what is written.

export async function startMachine(t, number, discovery, options) {
  const at = folder(t);
  const mount = `mount -t tmpfs -o size=${DISK_MIB}m disk "$0" && echo mounted && exec sleep 1000`;
  const holder = start(t, 'unshare', ['--net', '--mount', 'sh', '-c', mount, at()]);
  await holder.said(/mounted/);

  const prefix = ['nsenter', '--target', holder.pid, '--net', '--mount'];
  const must = async (command, ...words) => {
    const done = await run(t, command, words);
    assert.equal(done.status, 0, done.err);
  };
  const outside = (script) => must('sh', '-ec', script);
  const inside = (script) => must(...prefix, 'sh', '-ec', script, at());
  const [cable, net] = [`cable${number}`, `10.77.${number}`];
  await outside(`ip address replace ${HUB}/32 dev lo
                 ip link add ${cable} type veth peer name eth0 netns ${holder.pid}
                 ip address add ${net}.1/24 dev ${cable}
                 ip link set ${cable} up`);
  await inside(`ip link set lo up
                ip address add ${net}.2/24 dev eth0
                ip link set eth0 up
                ip route add default via ${net}.1`);

  const node = makeNode(t, `http://${HUB}:${discovery.port}`, { id: `n${number}`, prefix, stateDir: at(), ...options });
  await node.start().said(/connected to Discovery/);

  const disk = `/proc/${holder.pid}/root${at()}`;
  return Object.assign(node, {
    setSilent: (isSilent) => outside(`ip link set ${cable} ${isSilent ? 'down' : 'up'}`),
    // To the last byte, and whatever is deleted meanwhile is all the room that there is.
    fillDisk: () =>
      inside(`until mount -o remount,size=$(df -k --output=used "$0" | tail -n 1 | tr -d ' ')k "$0"; do :; done`),
    clearDisk: () => inside(`mount -o remount,size=${DISK_MIB}m "$0"`),
    files: () =>
      fs
        .readdirSync(disk, { recursive: true })
        .filter((path) => !fs.lstatSync(`${disk}/${path}`).isDirectory())
        .sort(),
  });
}
