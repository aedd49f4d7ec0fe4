// The pieces that every view is made of. Whatever goes into a template is only ever text.

import htm from 'htm';
import { h } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { plainLine, underscoresToSpaces } from './format.js';
import { addressParams, addressWith } from './place.js';

/** @typedef {import('preact').ComponentChildren} Content */

export const html = htm.bind(h);

/** @param {{state: string, reason?: ?string}} props */
export const Badge = ({ state, reason }) =>
  html`<span class="badge ${state}">${underscoresToSpaces(state)}${reason && ` · ${reason}`}</span>`;

/** @param {{rows: Record<string, Content>}} props Those that are empty are left out. */
export const Facts = ({ rows }) =>
  html`<dl>${Object.entries(rows).map(([name, value]) =>
    (Array.isArray(value) ? value.length > 0 : value)
      ? html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`
      : null,
  )}</dl>`;

/** @param {{lines: string[]}} props */
export const LastLines = ({ lines }) =>
  html`<pre class="log" tabindex="0" role="group" aria-label="Last lines">${plainLine(lines.join('\n'))}</pre>`;

/** @param {{label: string, value: number, href: string, tone?: string, isCurrent?: boolean}} props */
export const Tile = ({ label, value, href, tone, isCurrent }) =>
  html`<a class="tile ${tone}" href=${href} aria-current=${isCurrent}><b>${value.toLocaleString()}</b> ${label}</a>`;

/** @param {{id: string, label?: string}} props A link that opens this view's panel. */
export const PanelLink = ({ id, label = id }) =>
  html`<a class="opener" data-id=${id} href=${addressWith({ open: id })}>${label}</a>`;

/**
 * On a narrow screen each row becomes a card, whose cells carry their column's name.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {Record<string, (row: Row) => Content>} columns
 * @param {string} ifNone
 */
export function table(rows, keyOf, columns, ifNone) {
  if (rows.length === 0) return html`<p class="quiet">${ifNone}</p>`;
  const { open } = addressParams();
  return html`<table>
    <thead><tr>${Object.keys(columns).map((name) => html`<th>${name}</th>`)}</tr></thead>
    <tbody>${rows.map(
      (row) => html`<tr key=${keyOf(row)} class=${keyOf(row) === open ? 'chosen' : ''}>
      ${Object.entries(columns).map(([name, cell]) => html`<td data-label=${name}><div>${cell(row)}</div></td>`)}
    </tr>`,
    )}</tbody>
  </table>`;
}

/** @param {{offset: number, step: number, total: number}} props */
export function Pager({ offset, step, total }) {
  /** @type {(label: string, sign: string, to: number) => Content} */
  const link = (label, sign, to) =>
    html`<a class="button" role="link" aria-label=${label} aria-disabled=${to <= -step || to >= total} href=${to > -step && to < total ? addressWith({ offset: Math.max(to, 0) }) : undefined}>${sign}</a>`;
  return html`<span class="range quiet">${offset < total && `${offset + 1}–${Math.min(offset + step, total)} of ${total.toLocaleString()}`}</span>
    ${link('Previous page', '‹', offset - step)} ${link('Next page', '›', offset + step)}`;
}

/**
 * One item's details, beside its list. It takes the focus, and Escape gives that back to the item's row.
 * @param {{id: string, title?: string, children: Content}} props
 */
export function Panel({ id, title = id, children }) {
  const heading = useRef(/** @type {?HTMLElement} */ (null));
  useLayoutEffect(() => {
    const leave = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === 'Escape' && !document.querySelector('dialog[open]')) location.hash = addressWith({ open: '' });
    };
    heading.current?.focus();
    addEventListener('keydown', leave);
    return () => {
      removeEventListener('keydown', leave);
      queueMicrotask(() => {
        const row = [...document.querySelectorAll('a')].find((link) => link.dataset.id === id);
        if (!addressParams().open) (row ?? document.querySelector('main'))?.focus();
      });
    };
  }, []);
  return html`<section class="card panel" aria-label="Details">
    <div class="bar"><h2 ref=${heading} tabindex="-1">${title}</h2><a class="button" aria-label="Close" href=${addressWith({ open: '' })}>×</a></div>
    ${children}
  </section>`;
}

/** @param {{refusal?: Error}} props What stands in for data that has not come. */
export const LoadingOrError = ({ refusal }) =>
  refusal ? html`<p class="error" role="alert">${refusal.message}</p>` : html`<p class="quiet">Loading…</p>`;

/** @param {Event} event */
export const inputValue = (event) => /** @type {HTMLInputElement} */ (event.currentTarget).value;
