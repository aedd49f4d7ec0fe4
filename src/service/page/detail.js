// One server: its facts, plots, log and console.

import { call, follow, Refusal, serverPath } from './api.js';
import { byId, element, inputById, messageOf, pause, update } from './dom.js';
import { describeExit, markChosen, stateBadge } from './servers.js';

/**
 * @import {Exit, Server} from './api.js'
 * @typedef {{cpu: ?{average: number}, memory: ?{used: number, cap: number}}} Tick
 * @typedef {Server & {retiring: boolean, exits: Exit[], status: {sessions: {allocation_id: string}[]},
 *   artifacts: {name: string, state: string, error: ?string}[]}} Detail
 */

const KEPT_LINES = 2000;
const KEPT_TICKS = 100;
const COLOURS = /\x1b\[[\d;]*m/g;

let chosen = '';
let streams = new AbortController();
/** @type {?Detail} */
let shown = null;

/** @param {HTMLElement[]} lines */
function appendToLog(lines) {
  const log = byId('log');
  const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 20;
  log.append(...lines.slice(-KEPT_LINES));
  while (log.children.length > KEPT_LINES) log.firstElementChild?.remove();
  if (atEnd) log.scrollTop = log.scrollHeight;
}

/**
 * @param {{at: number, level: ?string, line: string}[]} lines
 * @param {boolean} first
 */
function takeLines(lines, first) {
  if (first) byId('log').replaceChildren();
  appendToLog(lines.map(({ at, level, line }) =>
    element('div', { className: level ?? '' },
      element('time', {}, new Date(at).toLocaleTimeString([], { hour12: false })), line.replace(COLOURS, ''))));
}

/** @param {Tick[]} ticks */
function plot(ticks) {
  /**
   * @param {string} id
   * @param {number[]} values
   * @param {number} top
   */
  const draw = (id, values, top) => {
    const step = 99 / Math.max(values.length - 1, 1);
    const points = values.map((value, index) => `${index * step},${97 - (94 * value) / top}`);
    byId(id).setAttribute('points', [points[0] ?? '', ...points].join(' '));
  };
  const cpu = ticks.flatMap((tick) => (tick.cpu ? [tick.cpu.average] : []));
  const memory = ticks.flatMap((tick) => (tick.memory ? [tick.memory.used] : []));
  draw('cpu-plot', cpu, 100);
  draw('memory-plot', memory, 1.25 * Math.max(1, ...memory));

  /** @param {number} bytes */
  const mebibytes = (bytes) => Math.round(bytes / 2 ** 20).toLocaleString();
  const last = ticks.at(-1);
  byId('cpu-now').textContent = last?.cpu ? `${last.cpu.average} %` : '';
  byId('memory-now').textContent = last?.memory ? `${mebibytes(last.memory.used)} of ${mebibytes(last.memory.cap)} MiB` : '';
}

/**
 * Follows a stream for as long as the server is chosen, across its reconnections and Discovery's.
 * @param {string} path
 * @param {(items: any[], first: boolean) => void} take
 */
async function keepFollowing(path, take) {
  for (const { signal } = streams; !signal.aborted; await pause(2000)) {
    await follow(path, signal, take).catch(() => {}); // The server's state already says when it is away.
  }
}

function restartStreams() {
  streams.abort();
  streams = new AbortController();
  takeLines([], true);
  plot([]);
  if (!chosen) return;
  /** @type {Tick[]} */
  let ticks = [];
  keepFollowing(`${serverPath(chosen)}/logs?follow=true&source=${inputById('source').value}`, takeLines);
  keepFollowing(`${serverPath(chosen)}/resources?follow=true`, (more, first) => {
    ticks = first ? [] : [...ticks, ...more].slice(-KEPT_TICKS);
    plot(ticks);
  });
}

/** @param {string} id Empty closes the panel. */
export function chooseServer(id) {
  chosen = id;
  shown = null;
  markChosen(id);
  byId('detail').hidden = true;
  byId('detail-error').textContent = '';
  restartStreams();
}

export async function refreshDetail() {
  const id = chosen;
  if (!id) return;
  /** @type {?Detail} */
  const server = await call('GET', serverPath(id)).catch((error) => {
    if (error instanceof Refusal && error.status === 404) return null;
    throw error;
  });
  if (id !== chosen) return;
  if (!server) return chooseServer('');

  /** @type {[string, Node | string][]} */
  const facts = [
    ['State', element('span', {}, stateBadge(server), ` ${server.detail ?? ''}`)],
    ['Address', server.port ? `${server.ip.includes(':') ? `[${server.ip}]` : server.ip}:${server.port}` : server.ip],
    ['Version', server.version ?? ''],
    ['Sessions', server.status.sessions.map((one) => one.allocation_id).join(', ')],
    ['Meta', Object.entries(server.meta).map(([key, value]) => `${key}=${value}`).join(', ')],
    ['Config error', server.configError ?? ''],
    ['Last exit', server.lastExit ? `${describeExit(server.lastExit)}${server.lastExit.detail ? `: ${server.lastExit.detail}` : ''}` : ''],
    ['Match files', server.artifacts.slice(0, 10).map((file) => `${file.name} (${file.error ?? file.state})`).join(', ')],
  ];
  update(byId('facts'), facts.flatMap(([name, value]) => (value ? [element('dt', {}, name), element('dd', {}, value)] : [])));
  byId('detail-name').textContent = server.serverId;
  byId('retire').textContent = server.retiring ? 'Return to rotation' : 'Retire';
  byId('detail').hidden = false;
  if (!shown) byId('log').scrollTop = byId('log').scrollHeight;
  shown = server;
}

/** @param {() => void} refresh */
export function setUpDetail(refresh) {
  /**
   * @param {string} method
   * @param {string} action
   * @param {object} [body]
   */
  const act = async (method, action, body) => {
    byId('detail-error').textContent = '';
    const answer = await call(method, `${serverPath(chosen)}/${action}`, body).catch((error) => {
      byId('detail-error').textContent = messageOf(error);
    });
    refresh();
    return answer;
  };
  byId('close').onclick = () => {
    chooseServer('');
    refresh();
  };
  byId('source').onchange = restartStreams;
  byId('retire').onclick = () => act(shown?.retiring ? 'DELETE' : 'POST', 'retire');
  byId('recycle').onclick = () => {
    const inUse = shown?.status.sessions.length || shown?.counters.players?.count;
    if (!inUse || confirm(`${chosen} is in use. Restart its game anyway?`)) act('POST', 'recycle');
  };
  byId('console').onsubmit = async (event) => {
    event.preventDefault();
    const command = inputById('command').value;
    inputById('command').value = '';
    appendToLog([element('div', { className: 'typed' }, `> ${command}`)]);
    const output = (await act('POST', 'console', { command }))?.output;
    if (output) appendToLog([element('div', { className: 'typed' }, output.replace(COLOURS, ''))]);
  };
}
