// Discovery's API. Paths are relative, so the page also works under a proxy's prefix.

/**
 * @typedef {{reason: string, exitCode: ?number, signal: ?string, detail: ?string, at: number}} Exit
 * @typedef {{serverId: string, name: string, state: string, reason: ?string, detail: ?string, ip: string, port: ?number,
 *   version: ?string, meta: Record<string, string>, counters: Record<string, {count: number, capacity: number}>,
 *   configError: ?string, lastExit: ?Exit}} Server
 */

export const session = { token: '', app: '' };

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function send(path, options) {
  const response = await fetch(path, { ...options, headers: { ...options.headers, Authorization: `Bearer ${session.token}` } });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ message: `Discovery answered ${response.status}` }));
  throw new Refusal(response.status, refusal.message);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
export async function call(method, path, body, headers) {
  return (await send(path, { method, body: JSON.stringify(body), headers })).json();
}

/**
 * Reads NDJSON until it ends.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(items: any[], first: boolean) => void} take
 */
export async function follow(path, signal, take) {
  const reader = (await send(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  take([], true);
  for (let unread = '', piece; (piece = (await reader?.read())?.value) !== undefined; ) {
    const lines = (unread + piece).split('\n');
    unread = lines.pop() ?? '';
    take(lines.map((line) => JSON.parse(line)), false);
  }
}

export const appPath = () => `v1/apps/${encodeURIComponent(session.app)}`;
export const configPath = () => `api/fleets/${encodeURIComponent(session.app)}`;

/** @param {string} id */
export const serverPath = (id) => `${appPath()}/servers/${encodeURIComponent(id)}`;
