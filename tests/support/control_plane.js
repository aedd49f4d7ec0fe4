// A real Kubernetes control plane, from scripts/setup.sh. Use it only after moveIntoOwnNetwork().

import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import fs from 'node:fs';
import https from 'node:https';
import path from 'node:path';
import readline from 'node:readline';
import { defer, folder, ROOT, run, sleep, start, until } from './processes.js';

export const HOST = '10.9.0.1';
export const API_PORT = 6443;
export const DISCOVERYS_ACCOUNT = 'system:serviceaccount:fleet:discovery';
const ADMIN = 'the-admin-token';

export function tool(name) {
  const file = path.join(ROOT, '.deps/kubernetes/bin', name);
  assert.ok(fs.existsSync(file), `${file} is missing: run scripts/setup.sh ci, which needs micromamba`);
  return file;
}

export async function shell(t, script, ...words) {
  const done = await run(t, 'sh', ['-ec', script, 'sh', ...words]);
  assert.equal(done.status, 0, done.err);
}

export async function startControlPlane(t) {
  const at = folder(t, {
    'tokens.csv': `${ADMIN},admin,admin,system:masters\n`,
    'accounts.pem': generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
      type: 'pkcs1',
      format: 'pem',
    }),
    'audit.json': {
      apiVersion: 'audit.k8s.io/v1',
      kind: 'Policy',
      rules: [{ level: 'Metadata', users: [DISCOVERYS_ACCOUNT] }],
    },
  });
  const ca = at('certs/apiserver.crt');
  const kubeconfig = at.write('kubeconfig', {
    clusters: [{ name: 'it', cluster: { server: `https://${HOST}:${API_PORT}`, 'certificate-authority': ca } }],
    users: [{ name: 'it', user: { token: ADMIN } }],
    contexts: [{ name: 'it', context: { cluster: 'it', user: 'it', namespace: 'games' } }],
    'current-context': 'it',
  });
  await shell(t, `ip addr add ${HOST}/32 dev lo`);
  const daemon = (name, ...flags) => {
    const running = start(t, tool(name), flags, { env: { KUBECONFIG: kubeconfig } });
    defer(t, () => running.stop('SIGKILL'));
    return running;
  };

  const agent = new https.Agent({ keepAlive: true, maxSockets: 32 });
  defer(t, () => agent.destroy());
  const open = (method, target, body) =>
    new Promise((resolve, reject) => {
      const headers = {
        Authorization: `Bearer ${ADMIN}`,
        'Content-Type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      };
      const text = JSON.stringify(body) ?? '';
      https
        .request(
          {
            host: HOST,
            port: API_PORT,
            path: target,
            method,
            headers: { ...headers, 'Content-Length': Buffer.byteLength(text) },
            agent,
            ca: fs.readFileSync(ca),
          },
          resolve,
        )
        .on('error', reject)
        .end(text);
    });
  const plane = { ca, kubeconfig, daemon };
  plane.call = async (...request) => {
    const answer = await open(...request);
    const text = Buffer.concat(await answer.toArray()).toString();
    return { status: answer.statusCode, text, body: text.startsWith('{') ? JSON.parse(text) : text };
  };
  plane.ok = async (...request) => {
    const answer = await plane.call(...request);
    assert.ok(answer.status < 300, `${request[0]} ${request[1]}: ${answer.text}`);
    return answer.body;
  };
  const kubectlFlags = ['--kubeconfig', kubeconfig, '--cache-dir', at('cache')];
  plane.startKubectl = (...words) => start(t, tool('kubectl'), [...kubectlFlags, ...words]);
  plane.kubectl = async (...words) => {
    const done = await run(t, tool('kubectl'), [...kubectlFlags, ...words]);
    assert.equal(done.status, 0, done.err);
    return done.out;
  };

  // A map by uid that is kept current, through restarts too.
  plane.mirror = (collection, changed = () => {}) => {
    const objects = new Map();
    let isOver = false;
    const take = (object, isGone) => {
      if (isGone) objects.delete(object.metadata.uid);
      else objects.set(object.metadata.uid, object);
      changed(object, isGone);
    };
    const follow = async () => {
      const { items, metadata } = await plane.ok('GET', collection);
      const listed = new Set(items.map((one) => one.metadata.uid));
      for (const [uid, object] of objects) if (!listed.has(uid)) take(object, true);
      items.forEach((one) => take(one, false));
      for await (const line of readline.createInterface(
        await open('GET', `${collection}?watch=1&resourceVersion=${metadata.resourceVersion}`),
      )) {
        const { type, object } = JSON.parse(line);
        if (type === 'ERROR' || isOver) return;
        take(object, type === 'DELETED');
      }
    };
    (async () => {
      for (; !isOver; await sleep(100)) await follow().catch(() => {});
    })();
    defer(t, () => (isOver = true));
    return objects;
  };

  // What Discovery has asked of it.
  plane.requests = () =>
    at
      .read('audit.log')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  plane.startups = []; // While an API server starts, it refuses whatever needs a role that it has yet to load.
  plane.startApiServer = async () => {
    plane.apiServer = daemon(
      'kube-apiserver',
      '--etcd-servers=http://127.0.0.1:2379',
      `--bind-address=${HOST}`,
      `--advertise-address=${HOST}`,
      `--secure-port=${API_PORT}`,
      `--cert-dir=${at('certs')}`,
      '--endpoint-reconciler-type=none',
      '--kubelet-preferred-address-types=InternalIP',
      '--service-cluster-ip-range=10.96.0.0/24',
      `--token-auth-file=${at('tokens.csv')}`,
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://cluster.test',
      `--service-account-key-file=${at('accounts.pem')}`,
      `--service-account-signing-key-file=${at('accounts.pem')}`,
      `--audit-policy-file=${at('audit.json')}`,
      `--audit-log-path=${at('audit.log')}`,
      '--disable-admission-plugins=TaintNodesByCondition',
    );
    const from = Date.now();
    await until(() => plane.ok('GET', '/readyz'), 120_000);
    plane.startups.push({ from, to: Date.now() });
  };

  daemon('etcd', '--data-dir', at('etcd'));
  await plane.startApiServer();
  const shared = [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0', '--kube-api-qps=200'];
  daemon('kube-scheduler', ...shared);
  // Our nodes send no heartbeats.
  daemon('kube-controller-manager', ...shared, `--root-ca-file=${ca}`, '--controllers=*,-node-lifecycle-controller');
  return plane;
}
