// Kubernetes's API server, played by hand, with a real Discovery that calls it.

import http from 'node:http';
import { sha256, startDiscovery, TOKEN } from './fleet.js';
import { operate } from './nodes.js';
import { folder, listen } from './processes.js';

export const APPS = [
  { publicId: 'dev', tokens: [{ sha256: sha256(TOKEN), scopes: ['allocate', 'manage', 'deploy'] }] },
];

// `secrets` is their list, or the status that refuses it.
export async function startFakeApi(t, { secrets = [] } = {}) {
  const api = { pods: new Map(), requests: [], watches: [], nodeWatches: [], isMute: false, refuse: () => undefined };
  const secretWatches = [];
  const line = (type, object) => `${JSON.stringify({ type, object })}\n`;
  api.asked = (verb) => api.requests.filter((one) => one.verb === verb);
  api.tell = (type, object) => {
    const { namespace = 'games' } = object.metadata ?? {};
    for (const watch of api.isMute ? [] : api.watches) {
      if (watch.namespace === namespace && !watch.writableEnded) watch.write(line(type, object));
    }
  };
  api.tellOfNode = (node) => api.nodeWatches.forEach((watch) => watch.write(line('MODIFIED', node)));
  api.tellOfSecret = (secret) => secretWatches.forEach((watch) => watch.write(line('MODIFIED', secret)));
  // As a deletion does, while a container of the pod runs.
  api.terminate = (pod, grace = pod.spec.terminationGracePeriodSeconds) => {
    pod.metadata.deletionTimestamp ??= new Date(Date.now() + grace * 1000).toISOString();
    pod.metadata.deletionGracePeriodSeconds ??= grace;
    api.tell('MODIFIED', pod);
  };

  const server = http.createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://api');
    const [, namespace, collection, name, part] = pathname.match(
      /^\/api\/v1(?:\/namespaces\/([^/]+))?\/(\w+)\/?([^/]*)\/?(.*)/,
    );
    const verb =
      part ||
      (searchParams.has('watch')
        ? 'watch'
        : { GET: 'list', POST: 'create', PATCH: 'patch', DELETE: 'delete' }[request.method]);
    const body = Buffer.concat(await request.toArray()).toString();
    const answer = (status, value, headers) => response.writeHead(status, headers).end(JSON.stringify(value));
    if (collection === 'secrets' && !Array.isArray(secrets))
      return answer(secrets, { message: 'secrets is forbidden' });
    if (collection === 'nodes' && verb === 'watch') api.nodeWatches.push(response);
    if (collection === 'secrets' && verb === 'watch') secretWatches.push(response);
    if (collection !== 'pods') {
      return verb === 'watch'
        ? response.flushHeaders()
        : answer(200, { items: collection === 'secrets' ? secrets : [] });
    }

    api.requests.push({
      verb,
      namespace,
      name,
      at: Date.now(),
      token: request.headers.authorization,
      version: searchParams.get('resourceVersion'),
      grace: searchParams.get('gracePeriodSeconds'),
    });
    const refusal = api.refuse(verb);
    if (refusal) return answer(...refusal);
    await api.holds?.(verb);
    if (verb === 'log') return api.serveLog(response, searchParams);
    if (verb === 'watch') return [api.watches.push(Object.assign(response, { namespace })), response.flushHeaders()];
    if (verb === 'list') {
      const from = Number(searchParams.get('continue'));
      const all = [...api.pods.values()].filter((one) => one.metadata.namespace === namespace);
      return answer(200, {
        items: all.slice(from, from + 1),
        metadata: { resourceVersion: '5', continue: from + 1 < all.length ? `${from + 1}` : '' },
      });
    }

    const pod = verb === 'create' ? JSON.parse(body) : api.pods.get(name);
    if (!pod || (pod.metadata.namespace ??= namespace) !== namespace) return answer(404, { reason: 'NotFound' });
    if (verb === 'create' && api.pods.has(pod.metadata.name)) {
      return answer(409, { reason: 'AlreadyExists', message: 'it exists' });
    }
    if (verb === 'patch') Object.assign(pod.metadata.labels, JSON.parse(body).metadata.labels);
    if (verb === 'create') api.admit?.(pod);
    if (verb === 'create') api.pods.set(pod.metadata.name, pod);
    if (verb === 'delete' && api.isSlowToStop) {
      api.terminate(pod, Number(searchParams.get('gracePeriodSeconds')) || undefined);
      return answer(200, pod);
    }
    if (verb === 'delete') api.pods.delete(name);
    if (api.losesAnswer?.()) return request.socket.destroy();
    api.tell({ create: 'ADDED', patch: 'MODIFIED', delete: 'DELETED' }[verb], pod);
    return answer(200, pod);
  });
  api.url = `http://127.0.0.1:${await listen(t, server)}`;
  return api;
}

export async function startWithFakeApi(t, { api, apps = APPS, more, store } = {}) {
  api ??= await startFakeApi(t);
  const at = folder(t, { token: 'first\n' });
  const kubernetes = {
    url: api.url,
    tokenFile: at('token'),
    namespace: 'games',
    agentImage: 'agent',
    discoveryUrl: 'http://discovery',
    ...more,
  };
  const discovery = await startDiscovery(t, { store, config: { apps, kubernetes } });
  await discovery.process.said(/watching the pods/);
  return { api, at, discovery, tell: api.tell, ...operate(t, discovery) };
}
