// A server's log, and the commands that are typed into it.

import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { act, isBusy, Outcome } from './actions.js';
import { appPath, call } from './api.js';
import { plainLine, timeOf } from './format.js';
import { useStream } from './live.js';
import { html, inputValue } from './parts.js';
import { draft, hasAnyScope } from './session.js';

/** @typedef {import('./shapes.js').LogLine & {key: number | string}} Line */

const KEPT_LINES = 2000;
const KEPT_COMMANDS = 50;
const TIMEOUT_MS = 70_000; // Longer than any console.timeoutMs.

/** @type {Map<string, {at: number, command: string, output: string}[]>} What each server has taken from this tab. */
const commandHistory = new Map();

/** @type {WeakMap<Line, import('./parts.js').Content>} So that a new line costs no work for the old. */
const rowCache = new WeakMap();

/** @param {Line} line */
function rowOf(line) {
  if (!rowCache.has(line)) {
    rowCache.set(
      line,
      html`<div key=${line.key} class=${line.level ?? ''}><time>${timeOf(line.at)}</time> ${plainLine(line.line)}</div>`,
    );
  }
  return rowCache.get(line);
}

/** @param {{id: string, source: string}} props */
function Log({ id, source }) {
  /** @type {Line[]} */
  const lines = useStream(`${appPath('servers', id, 'logs')}?follow=true&source=${source}`, KEPT_LINES);
  const [filter, setFilter] = useState('');
  const box = useRef(/** @type {HTMLElement} */ (document.body));
  const isAtEnd = useRef(true);
  const rows = useMemo(() => {
    const typed = (commandHistory.get(id) ?? []).map(({ at, command, output }) => ({
      key: `at ${at}`,
      at,
      level: 'typed',
      line: `> ${command}\n${output}`.trim(),
    }));
    return [...typed, ...lines]
      .filter(({ line }) => line.toLowerCase().includes(filter.toLowerCase()))
      .sort((one, other) => one.at - other.at)
      .map(rowOf);
  }, [lines, filter, commandHistory.get(id)]);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current.scrollTop = box.current.scrollHeight;
  }, [rows]);
  const notePlace = () =>
    (isAtEnd.current = box.current.scrollTop + box.current.clientHeight >= box.current.scrollHeight - 20);
  return html`<input type="search" aria-label="Filter the log" placeholder="Filter" onInput=${(/** @type {Event} */ event) => setFilter(inputValue(event))} />
    <div class="log" role="log" aria-live="off" aria-label="Log" tabindex="0" ref=${box} onScroll=${notePlace}>${rows}</div>`;
}

/** @param {{id: string, about: string}} props */
function Prompt({ id, about }) {
  const key = `console ${id}`;
  const typed = draft(key, '');
  const recalled = useRef(0);
  const send = (/** @type {Event} */ event) => {
    event.preventDefault();
    const [command, at] = [typed.value, Date.now()];
    act(key, async () => {
      const { output } = await call('POST', appPath('servers', id, 'console'), {
        body: { command },
        timeoutMs: TIMEOUT_MS,
      });
      commandHistory.set(
        id,
        [...(commandHistory.get(id) ?? []), { at, command, output: output ?? '' }].slice(-KEPT_COMMANDS),
      );
      recalled.current = 0;
      if (typed.value === command) typed.value = '';
    });
  };
  const recall = (/** @type {KeyboardEvent} */ event) => {
    const earlier = commandHistory.get(id) ?? [];
    const back = recalled.current + (event.key === 'ArrowUp' ? 1 : event.key === 'ArrowDown' ? -1 : NaN);
    if (!(back >= 0 && back <= earlier.length)) return;
    event.preventDefault();
    recalled.current = back;
    typed.value = earlier[earlier.length - back]?.command ?? '';
  };
  return html`<form class="bar" onSubmit=${send}>
      <input aria-label="Console command" placeholder="Console command" autocomplete="off" required value=${typed.value}
        onInput=${(/** @type {Event} */ event) => (typed.value = inputValue(event))} onKeyDown=${recall} />
      <button class="primary" aria-disabled=${isBusy(key)}>Send</button>
    </form>
    <${Outcome} of=${key} about=${about} />`;
}

/** @param {{id: string, about: string}} props */
export function Console({ id, about }) {
  const [source, setSource] = useState('server');
  return html`<div class="bar">
      <select aria-label="Whose log" onChange=${(/** @type {Event} */ event) => setSource(inputValue(event))}>
        <option value="server">The game's log</option><option value="agent">The agent's log</option>
      </select>
      <${Log} id=${id} source=${source} />
    </div>
    ${hasAnyScope('manage') && html`<${Prompt} id=${id} about=${about} />`}`;
}
