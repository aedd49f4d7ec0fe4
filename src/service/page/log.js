// A server's log. It draws only its last lines while it follows, and stands still while it is read further up.

import { useMemo, useRef, useState } from 'preact/hooks';
import { appPath } from './api.js';
import { plainLine, pluralize, timeOf } from './format.js';
import { useStream } from './live.js';
import { html, inputValue } from './parts.js';

/** @typedef {Omit<import('./shapes.js').LogLine, 'level'> & {key: number | string, level?: ?string}} Line */

const KEPT_LINES = 2000;
const FOLLOWED_LINES = 60; // More than fit in its box.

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

/** @param {{id: string, source: string, typed: Line[]}} props `typed` are this tab's commands, with their answers. */
export function Log({ id, source, typed }) {
  /** @type {{items: (Line & {key: number})[], problem: string}} */
  const { items, problem } = useStream(`${appPath('servers', id, 'logs')}?follow=true&source=${source}`, KEPT_LINES);
  const [filter, setFilter] = useState('');
  const [held, setHeld] = useState(/** @type {?typeof items} */ (null));
  const box = useRef(/** @type {HTMLElement} */ (document.body));
  const shown = held ?? items;
  const rows = useMemo(
    () =>
      [...typed, ...shown]
        .filter(({ line }) => !filter || plainLine(line).toLowerCase().includes(filter))
        .sort((one, other) => one.at - other.at)
        .slice(held ? 0 : -FOLLOWED_LINES)
        .map(rowOf),
    [shown, held, filter, typed],
  );
  // The box is laid out from its end, which is at 0.
  const notePlace = () => setHeld(box.current.scrollTop > -20 ? null : shown);
  const follow = () => {
    box.current.scrollTop = 0;
    box.current.focus();
  };
  const missed = (items.at(-1)?.key ?? 0) - (shown.at(-1)?.key ?? 0);
  return html`<input type="search" aria-label="Filter the log" placeholder="Filter" onInput=${(/** @type {Event} */ event) => setFilter(inputValue(event).toLowerCase())} />
    <div class="following">
      <div class="log" role="log" aria-live="off" aria-label="Log" tabindex="0" ref=${box} onScroll=${notePlace}><div>${rows}</div></div>
      ${held && html`<button class="primary" onClick=${follow}>To the end${missed > 0 && `, past ${pluralize(missed, 'new line')}`}</button>`}
      ${problem && html`<p class="error" role="status">The log is not updated. ${problem}</p>`}
    </div>`;
}
