// A real kubelet and containerd in the guest, as the one node of a control plane that is outside it.

import fs from 'node:fs';
import { GUEST, PATIENCE_MS } from './guest.js';
import { imageArchive } from './images.js';
import { sleep, until } from './processes.js';

export const NODE = 'guest';

const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "docker.io/library/pause:1"
  cni.bin_dir = "/usr/lib/cni"
  containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
  containerd.runtimes.runc.options.SystemdCgroup = true
`;

const NETWORK = {
  cniVersion: '0.4.0',
  name: 'pods',
  plugins: [
    {
      type: 'bridge',
      bridge: 'pods',
      isDefaultGateway: true,
      ipMasq: true,
      ipam: { type: 'host-local', subnet: '10.244.0.0/24' },
    },
    { type: 'portmap', capabilities: { portMappings: true } },
  ],
};

const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  cgroupDriver: 'systemd',
  resolvConf: '',
  // Only the test's own network reaches it.
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
};

// `makeImages` is given a static busybox, and answers what imageArchive() takes.
export async function startKubelet(t, guest, plane, makeImages) {
  const busybox = Buffer.from(await guest.sh('base64 /bin/busybox'), 'base64');
  const pause = {
    files: { busybox },
    config: {
      User: '65535:65535',
      Entrypoint: ['/busybox', 'sh', '-c', 'while :; do /busybox sleep 9999 & wait; done'],
    },
  };
  await guest.write('/etc/containerd/config.toml', CONTAINERD);
  await guest.write('/etc/cni/net.d/pods.conflist', JSON.stringify(NETWORK));
  await guest.write('/etc/kubelet/config.json', JSON.stringify(KUBELET));
  await guest.write('/etc/kubelet/kubeconfig', fs.readFileSync(plane.kubeconfig));
  await guest.write(plane.ca, fs.readFileSync(plane.ca));
  await guest.sh(`systemctl start containerd
    systemd-run --unit kubelet kubelet --config /etc/kubelet/config.json --kubeconfig /etc/kubelet/kubeconfig --node-ip ${GUEST}`);
  await guest.sh(
    'ctr --namespace k8s.io images import -',
    await imageArchive(t, { 'pause:1': pause, ...makeImages(busybox) }),
  );
  await until(async () => {
    await sleep(500);
    const { status } = await plane.ok('GET', `/api/v1/nodes/${NODE}`);
    return status.conditions.some((one) => one.type === 'Ready' && one.status === 'True');
  }, PATIENCE_MS);
}
