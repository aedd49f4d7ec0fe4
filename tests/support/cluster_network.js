// Stands in for a cluster's network: a namespace for each pod, host ports, services and their names.

import { execFile, spawn } from 'node:child_process';
import dgram from 'node:dgram';
import { once } from 'node:events';
import net from 'node:net';
import { promisify } from 'node:util';
import { HOST, shell } from './control_plane.js';
import { defer } from './processes.js';

// Each caller gets a socket of its own towards the pod, as with NAT.
function forwardUdp(from, to) {
  const sockets = new Map([['front', dgram.createSocket('udp4').bind(from.port, from.host)]]);
  sockets.get('front').on('message', (bytes, caller) => {
    const key = `${caller.address}:${caller.port}`;
    if (!sockets.has(key)) {
      sockets.set(
        key,
        dgram
          .createSocket('udp4')
          .on('message', (reply) => sockets.get('front').send(reply, caller.port, caller.address)),
      );
    }
    sockets.get(key).send(bytes, to.port, to.host);
  });
  return () => sockets.forEach((socket) => socket.close());
}

function forwardTcp(from, pick) {
  const open = new Set();
  const server = net
    .createServer({ noDelay: true }, (caller) => {
      const to = pick();
      if (!to) return caller.resetAndDestroy();
      const ends = [caller, net.connect({ ...to, noDelay: true })];
      for (const [one, other] of [ends, ends.toReversed()]) {
        open.add(one.on('error', () => other.destroy()).on('close', () => open.delete(one)));
        one.pipe(other);
      }
    })
    .listen(from);
  return () => [server.close(), open.forEach((socket) => socket.destroy())];
}

export async function startNetwork(t, plane) {
  await shell(t, 'for range in 10.96.0.0/24 10.1.0.0/24 192.0.2.0/24; do ip route add local $range dev lo; done');
  const slices = plane.mirror('/apis/discovery.k8s.io/v1/endpointslices');
  const served = new Map();
  let turn = 0;
  const services = plane.mirror('/api/v1/services', ({ metadata, spec }) => {
    if (served.has(metadata.uid) || !spec.selector) return;
    served.set(
      metadata.uid,
      forwardTcp({ host: spec.clusterIP, port: spec.ports[0].port }, () => {
        const ready = [...slices.values()]
          .filter((one) => one.metadata.labels['kubernetes.io/service-name'] === metadata.name)
          .flatMap((slice) =>
            (slice.endpoints ?? [])
              .filter((one) => one.conditions.ready)
              .map((one) => ({ host: one.addresses[0], port: slice.ports[0].port })),
          );
        return ready[turn++ % ready.length];
      }),
    );
  });
  defer(t, () => served.forEach((close) => close()));

  let count = 1;
  return {
    services,
    hosts: (namespace) =>
      [
        '127.0.0.1 localhost',
        ...[...services.values()].map(
          ({ metadata, spec }) =>
            `${spec.clusterIP} ${metadata.name}.${metadata.namespace} ${metadata.namespace === namespace ? metadata.name : ''}`,
        ),
        '',
      ].join('\n'),

    // `enter` goes before each of its containers' commands.
    async attach(pod, hostIp) {
      if (pod.spec.hostNetwork) return { ip: hostIp, enter: [], close() {} };
      const number = ++count;
      const ip = `10.244.${number >> 8}.${number & 255}`;
      const holder = spawn('unshare', ['--net', 'sh', '-c', 'echo && exec cat']);
      await once(holder.stdout, 'data');
      await promisify(execFile)('sh', [
        '-ec',
        `ip link add pod${number} type veth peer name eth0 netns ${holder.pid}
        ip addr add ${HOST} peer ${ip} dev pod${number} && ip link set pod${number} up
        nsenter -t ${holder.pid} --net sh -ec 'ip link set lo up; ip addr add ${ip} peer ${HOST} dev eth0; ip link set eth0 up; ip route add default via ${HOST}'`,
      ]);
      const closers = pod.spec.containers
        .flatMap((one) => one.ports ?? [])
        .filter((port) => port.hostPort)
        .map((port) => {
          const [from, to] = [
            { host: hostIp, port: port.hostPort },
            { host: ip, port: port.containerPort },
          ];
          return port.protocol === 'UDP' ? forwardUdp(from, to) : forwardTcp(from, () => to);
        });
      return {
        ip,
        enter: ['nsenter', '-t', String(holder.pid), '--net'],
        close: () => [closers.splice(0).forEach((close) => close()), holder.kill('SIGKILL')],
      };
    },
  };
}
