// Discovery's API. Paths are relative, so the page also works under a proxy's prefix.

import { parseExactly } from './format.js';
import { session, tokenRefused } from './session.js';

const READ_TIMEOUT_MS = 5000;
const ACTION_TIMEOUT_MS = 12_000;
const DOWNLOAD_TIMEOUT_MS = 300_000;

// With the status 0, Discovery has not answered.
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{message: string, reason?: string}} body
   */
  constructor(status, { message, reason }) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

/** @param {Response} response */
const readJson = async (response) => parseExactly(await response.text());

/**
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, headers?: Record<string, string>, timeoutMs?: number, token?: string, read?: (response: Response) => Promise<unknown>}} options
 *   A refusal is JSON, whatever `read` makes of a success.
 * @returns {Promise<{answer: any, workMs: number}>} With how long Discovery says that it worked.
 */
export async function request(
  method,
  path,
  {
    body,
    headers,
    read = readJson,
    token = session.token,
    timeoutMs = method === 'GET' ? READ_TIMEOUT_MS : ACTION_TIMEOUT_MS,
  } = {},
) {
  const signal = AbortSignal.timeout(timeoutMs);
  const doubt = method === 'GET' ? '' : ' It may or may not have been done.';
  let response, answer;
  try {
    response = await fetch(path, {
      method,
      signal,
      cache: 'no-store',
      body: JSON.stringify(body),
      headers: { ...headers, Authorization: `Bearer ${token}` },
    });
    answer = await (response.ok ? read : readJson)(response);
  } catch {
    const why = signal.aborted
      ? `did not answer in ${timeoutMs / 1000} s`
      : `cannot be reached${response ? ` (${response.status})` : ''}`;
    throw new Refusal(0, { message: `Discovery at ${location.host} ${why}.${doubt}` });
  }
  if (response.status === 401) tokenRefused(token);
  if (!response.ok) throw new Refusal(response.status, answer);
  return { answer, workMs: Number(response.headers.get('Server-Timing')?.match(/work;dur=(\d+)/)?.[1] ?? 0) };
}

/** @type {(...given: Parameters<typeof request>) => Promise<any>} */
export const call = async (...given) => (await request(...given)).answer;

/**
 * A stream, over a WebSocket: all tabs together have only six HTTP connections.
 * @param {string} path
 */
export function openStream(path) {
  const offer = encodeURIComponent(session.token).replaceAll('(', '%28').replaceAll(')', '%29');
  return new WebSocket(new URL(path, location.href).href.replace(/^http/, 'ws'), ['fleet', `bearer.${offer}`]);
}

/**
 * A browser does not say why a WebSocket has failed, so the same is asked for without one. It is not followed, since a
 * proxy may hold back the start of an answer until its end.
 * @param {string} path
 */
export const whyNoStream = (path) =>
  call('GET', path.replace('follow=true', 'follow=false'), { read: async (response) => response.body?.cancel() }).then(
    () => 'Discovery answers, but not over a WebSocket. A proxy in front of it must pass those.',
    messageOf,
  );

/**
 * A plain link would carry no token.
 * @param {string} path
 * @param {string} name
 */
export async function download(path, name) {
  const href = URL.createObjectURL(
    await call('GET', path, { read: (response) => response.blob(), timeoutMs: DOWNLOAD_TIMEOUT_MS }),
  );
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_TIMEOUT_MS);
}

/** @param {string[]} parts */
export const appPath = (...parts) => ['v1', 'apps', session.app, ...parts].map(encodeURIComponent).join('/');

export const configPath = () => `api/fleets/${encodeURIComponent(session.app)}`;

/**
 * Without what is empty.
 * @param {Record<string, string | number | undefined>} values
 */
export const queryOf = (values) =>
  `${new URLSearchParams(Object.entries(values).flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])))}`;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
