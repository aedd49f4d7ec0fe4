// Stands in for the kubelets of a cluster that has no container runtime. A container is a local process, in its pod's
// network and under a root of its own, and is PID 1 unless its pod shares its processes. As the real one does, it runs
// preStop hooks before SIGTERM, stops all containers side by side, reports nothing of them until all have stopped, and
// keeps to the first grace that it is given. tests/hosts/kubelet.test.js has a real one.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { startNetwork } from './cluster_network.js';
import { API_PORT, HOST } from './control_plane.js';
import { BIN, defer, folder, ROOT, sleep, until } from './processes.js';

const SHARED = [
  '/usr',
  '/bin',
  '/sbin',
  '/lib',
  '/lib64',
  '/dev',
  '/sys',
  '/etc/alternatives',
  ROOT,
  BIN,
  path.dirname(process.execPath),
].filter(fs.existsSync);
const DIES_WITH_PARENT = ['setpriv', '--pdeathsig', 'KILL'];
// Only a child is in the new PID namespace. The shell's own words about its end are no part of the log.
const FORK = 'exec 4>&2 2>/dev/null; (exec "$@" 2>&4 4>&-); exit';
// It first tells us its pid, as we see it.
const ENTER_ROOT = `read -r pid rest </proc/self/stat; echo "$pid" >&3; exec 3>&-
  root=$1; mount --bind "$2" "$root/termination-log"; shift 2; mount -t proc proc "$root/proc"
  while [ "$1" != -- ]; do mount --rbind "$1" "$root$1"; shift; done; shift; exec chroot "$root" "$@"`;

const expand = (text, env) => text.replace(/\$\$|\$\((\w+)\)/g, (whole, name) => (name ? (env[name] ?? whole) : '$'));
const pathOf = (pod) => `/api/v1/namespaces/${pod.metadata.namespace}/pods/${pod.metadata.name}`;
const portOf = (container, port) => container.ports?.find((one) => one.name === port)?.containerPort ?? port;
const get = (host, port, target) =>
  new Promise((resolve) => {
    http
      .get({ host, port, path: target, agent: false }, (answer) => resolve(answer.resume().statusCode < 400))
      .on('error', () => resolve(false));
  });

class Pod {
  constructor(object, { plane, network, images, at, hostIp }) {
    Object.assign(this, { object, plane, network, images, at, hostIp, name: object.metadata.name });
    this.containers = object.spec.containers.map((spec) => ({
      spec,
      log: '',
      state: { waiting: { reason: 'ContainerCreating' } },
    }));
    this.started = this.start();
  }

  container(name) {
    return this.containers.find((one) => one.spec.name === name);
  }

  // Until the API server has answered.
  ask(...request) {
    return until(async () => {
      if (this.isAbandoned) return {};
      const answer = await this.plane.call(...request);
      return [200, 201, 404, 409, 422].includes(answer.status) && answer.body;
    }, 600_000);
  }

  async start() {
    this.link = await this.network.attach(this.object, this.hostIp);
    if (this.object.spec.shareProcessNamespace) {
      this.pause = spawn('unshare', ['--pid', '--fork', 'env', '--ignore-signal=CHLD', 'cat']);
      this.pause.stdin.write('\n');
      await once(this.pause.stdout, 'data');
    }
    for (const container of this.containers) {
      const { image } = container.spec;
      if (this.images[image]) {
        await this.run(container);
      } else {
        container.state = {
          waiting: { reason: 'ErrImagePull', message: `failed to pull image "${image}": not found` },
        };
      }
    }
    this.report();
  }

  async environmentOf({ env = [] }) {
    const values = { PATH: process.env.PATH, KUBERNETES_SERVICE_HOST: HOST, KUBERNETES_SERVICE_PORT: API_PORT };
    for (const { name, value = '', valueFrom: { fieldRef, secretKeyRef } = {} } of env) {
      const secret =
        secretKeyRef &&
        (await this.ask('GET', `/api/v1/namespaces/${this.object.metadata.namespace}/secrets/${secretKeyRef.name}`));
      values[name] = secret
        ? atob(secret.data[secretKeyRef.key])
        : fieldRef
          ? { 'status.podIP': this.link.ip }[fieldRef.fieldPath]
          : expand(value, values);
    }
    return values;
  }

  async filesOf({ configMap, projected, downwardAPI }) {
    const { namespace } = this.object.metadata;
    if (configMap) return (await this.ask('GET', `/api/v1/namespaces/${namespace}/configmaps/${configMap.name}`)).data;
    const annotation = ({ fieldPath }) =>
      this.object.metadata.annotations[fieldPath.match(/^metadata.annotations\['(.*)'\]$/)[1]];
    if (downwardAPI) return Object.fromEntries(downwardAPI.items.map((one) => [one.path, annotation(one.fieldRef)]));
    if (!projected) return {};
    const request = await this.ask(
      'POST',
      `/api/v1/namespaces/${namespace}/serviceaccounts/${this.object.spec.serviceAccountName}/token`,
      { spec: {} },
    );
    return { token: request.status.token, 'ca.crt': fs.readFileSync(this.plane.ca), namespace };
  }

  async run(container) {
    const { spec } = container;
    const image = this.images[spec.image];
    const root = `${this.object.metadata.uid}/${spec.name}`;
    container.root = this.at(root);
    for (const shared of [...SHARED, '/tmp', '/proc']) fs.mkdirSync(this.at(root, shared), { recursive: true });
    this.at.write(`${root}/termination-log`, '');
    const messageFile = this.at.write(`pods/${this.object.metadata.uid}/containers/${spec.name}/0`, '');
    this.at.write(`${root}/etc/hosts`, this.network.hosts(this.object.metadata.namespace));
    for (const [name, target] of Object.entries(image.files ?? {})) {
      if (!container.pid) fs.symlinkSync(target, this.at(root, name));
    }
    for (const mount of spec.volumeMounts ?? []) {
      const files = await this.filesOf(this.object.spec.volumes.find((one) => one.name === mount.name));
      for (const [name, content] of Object.entries(files)) this.at.write(`${root}${mount.mountPath}/${name}`, content);
    }
    const env = { ...image.env, ...(await this.environmentOf(spec)) };
    const words = [
      ...(spec.command ?? image.entrypoint),
      ...(spec.args ?? (spec.command ? [] : (image.cmd ?? []))),
    ].map((word) => expand(word, env));
    const [command, ...rest] = [
      ...this.link.enter,
      ...(this.pause
        ? ['nsenter', '--no-fork', `--pid=/proc/${this.pause.pid}/ns/pid_for_children`, 'unshare', '--mount']
        : ['unshare', '--mount', '--pid']),
      ...[...DIES_WITH_PARENT, 'sh', '-c', FORK, 'sh'],
      ...[...DIES_WITH_PARENT, 'sh', '-ec', ENTER_ROOT, 'sh'],
      container.root,
      messageFile,
      ...SHARED,
      '--',
      ...words,
    ];
    const child = spawn(command, rest, { env, detached: true, stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (container.log += text));
    const closed = once(child, 'close');
    child.on('exit', () => spawn('kill', ['-KILL', '--', `-${child.pid}`], { stdio: 'ignore' }));
    const pid = Number(await once(child.stdio[3], 'data'));
    Object.assign(container, { pid, state: { running: {} }, ready: !spec.readinessProbe });
    container.signal = (name) => {
      try {
        return child.exitCode === null && process.kill(pid, name);
      } catch {
        return false;
      }
    };
    container.exit = closed.then(([code, signal]) =>
      this.exited(container, code ?? 128 + os.constants.signals[signal]),
    );
    if (spec.readinessProbe) this.probe(container);
  }

  exited(container, exitCode) {
    const message =
      exitCode !== 0 && container.spec.terminationMessagePolicy === 'FallbackToLogsOnError'
        ? container.log.slice(-2048)
        : undefined;
    const finishedAt = new Date().toISOString().replace(/\.\d+/, '');
    Object.assign(container, {
      ready: false,
      state: { terminated: { exitCode, message, finishedAt, reason: exitCode === 0 ? 'Completed' : 'Error' } },
    });
    if (this.stopped) return;
    this.report();
    if (this.object.spec.restartPolicy === 'Always') {
      this.started = this.started.then(() => sleep(500)).then(() => this.stopped || this.run(container));
    }
  }

  async probe(container) {
    const { httpGet, tcpSocket } = container.spec.readinessProbe;
    const port = portOf(container.spec, (httpGet ?? tcpSocket).port);
    const connects = () =>
      new Promise((resolve) =>
        net
          .connect(port, this.link.ip, function () {
            resolve(this.end() && true);
          })
          .on('error', () => resolve(false))
          .resume(),
      );
    for (; container.state.running && !container.ready; await sleep(100)) {
      container.ready = await (httpGet ? get(this.link.ip, port, httpGet.path) : connects());
    }
    if (!this.stopped) this.report();
  }

  report() {
    const states = this.containers.map((one) => one.state);
    const hasEnded =
      states.every((one) => one.terminated) && (this.stopped || this.object.spec.restartPolicy === 'Never');
    const ending = states.some((one) => one.terminated?.exitCode) ? 'Failed' : 'Succeeded';
    const status = {
      phase: hasEnded ? ending : states.some((one) => one.waiting) ? 'Pending' : 'Running',
      podIP: this.link.ip,
      podIPs: [{ ip: this.link.ip }],
      conditions: [
        { type: 'PodScheduled', status: 'True' },
        { type: 'Ready', status: this.containers.every((one) => one.ready) ? 'True' : 'False' },
      ],
      containerStatuses: this.containers.map(({ spec, state, ready = false }) => ({
        name: spec.name,
        image: spec.image,
        imageID: '',
        restartCount: 0,
        state,
        ready,
      })),
    };
    return (this.reported = Promise.resolve(this.reported).then(() =>
      this.ask('PATCH', `${pathOf(this.object)}/status`, { status }),
    ));
  }

  async stopContainer(container) {
    if (!container.state.running) return;
    const { httpGet, sleep: pause } = container.spec.lifecycle?.preStop ?? {};
    if (pause) await Promise.race([sleep(pause.seconds * 1000), container.exit]);
    // The runtime gives no address for a pod on the host's network, so there a hook with no host fails.
    const host = httpGet?.host ?? (this.object.spec.hostNetwork ? undefined : this.link.ip);
    if (httpGet && host) await get(host, httpGet.port, httpGet.path);
    container.signal('SIGTERM');
    await container.exit;
  }

  kill() {
    this.containers.forEach((one) => one.signal?.('SIGKILL'));
  }

  terminate(graceSeconds) {
    return (this.stopped ??= (async () => {
      await this.started;
      const deadline = setTimeout(() => this.kill(), graceSeconds * 1000);
      await Promise.all(this.containers.map((one) => this.stopContainer(one)));
      clearTimeout(deadline);
      this.link.close();
      this.pause?.stdin.end();
      await this.report();
      await this.ask('DELETE', pathOf(this.object), {
        gracePeriodSeconds: 0,
        preconditions: { uid: this.object.metadata.uid },
      });
    })());
  }

  async abandon() {
    this.isAbandoned = true;
    this.terminate(0);
    await this.started;
    this.kill();
    await this.stopped;
  }
}

// `images` gives each name its entrypoint, and perhaps a cmd, env, and files that link to ours.
export async function startKubelets(t, plane, images) {
  const at = folder(t);
  const network = await startNetwork(t, plane);
  const addresses = new Map();
  const pods = new Map();
  let isOver = false;
  const objects = plane.mirror('/api/v1/pods', (object, isGone) => {
    const { uid, deletionGracePeriodSeconds } = object.metadata;
    if (!addresses.has(object.spec.nodeName) || isOver) return;
    if (!pods.has(uid)) {
      pods.set(uid, new Pod(object, { plane, network, images, at, hostIp: addresses.get(object.spec.nodeName) }));
    }
    if (isGone || deletionGracePeriodSeconds !== undefined) {
      pods.get(uid).terminate(isGone ? 0 : deletionGracePeriodSeconds);
    }
  });
  defer(t, async () => {
    isOver = true;
    await Promise.all([...pods.values()].map((pod) => pod.abandon()));
    for (const pod of pods.values()) {
      for (const { log } of pod.containers) assert.doesNotMatch(log, /Sanitizer|runtime error:/);
    }
  });

  return {
    network,
    objects,
    all: () => [...pods.values()],
    pod: (name) => [...pods.values()].findLast((one) => one.name === name),
    async addNode(name, { labels = {}, cpu = '4', taints } = {}) {
      const number = addresses.size + 1;
      addresses.set(name, `192.0.2.${number}`);
      const room = { cpu, memory: '16Gi', pods: '110' };
      await plane.ok('POST', '/api/v1/nodes', {
        metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } },
        spec: { taints },
        status: {
          capacity: room,
          allocatable: room,
          conditions: [{ type: 'Ready', status: 'True' }],
          addresses: [
            { type: 'InternalIP', address: `10.1.0.${number}` },
            { type: 'ExternalIP', address: addresses.get(name) },
          ],
        },
      });
      return addresses.get(name);
    },
  };
}
