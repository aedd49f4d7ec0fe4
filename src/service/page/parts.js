// The pieces that every view is made of. Whatever goes into a template is only ever text.

import htm from 'htm';
import { h } from 'preact';
import { useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';
import { messageOf } from './api.js';
import { plainLine, underscoresToSpaces } from './format.js';
import { addressParams, addressWith } from './place.js';

/** @typedef {import('preact').ComponentChildren} Content */

export const html = htm.bind(h);

/** @param {{state: string, reason?: ?string, tone?: string}} props */
export const Badge = ({ state, reason, tone = state }) =>
  html`<span class="badge ${tone}">${underscoresToSpaces(state)}${reason && ` · ${reason}`}</span>`;

/** @param {{rows: Record<string, Content>}} props Those that are empty are left out. */
export const Facts = ({ rows }) =>
  html`<dl>${Object.entries(rows).map(([name, value]) =>
    (Array.isArray(value) ? value.length > 0 : value)
      ? html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`
      : null,
  )}</dl>`;

/** @param {{lines: string[]}} props */
export const LastLines = ({ lines }) =>
  html`<div class="log" tabindex="0" role="group" aria-label="Last lines"><div>${plainLine(lines.join('\n'))}</div></div>`;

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
  const lastPage = Math.floor(Math.max(total - 1, 0) / step) * step;
  /** @type {(label: string, sign: string, exists: boolean, to: number) => Content} */
  const link = (label, sign, exists, to) =>
    html`<a class="button" role="link" aria-label=${label} aria-disabled=${!exists} href=${exists ? addressWith({ offset: to }) : undefined}>${sign}</a>`;
  return html`<span class="range quiet">${offset < total && `${offset + 1}–${Math.min(offset + step, total)} of ${total.toLocaleString()}`}</span>
    ${link('Previous page', '‹', offset > 0, Math.min(Math.max(offset - step, 0), lastPage))}
    ${link('Next page', '›', offset + step < total, offset + step)}`;
}

/**
 * What stands in for the rows of a page that has none.
 * @type {(offset: number, total: number, ifNone: string) => string}
 */
export const ifPageIsEmpty = (offset, total, ifNone) =>
  offset > 0 && total > 0
    ? `This page has emptied. The ${total.toLocaleString()} that are left are on earlier ones.`
    : ifNone;

/** @param {{next?: ?string}} props For a list that is newest first. */
export const OlderAndNewest = ({ next }) =>
  html`${addressParams().cursor && html`<a class="button" href=${addressWith({ cursor: '' })}>Newest</a>`}
    ${next && html`<a class="button" href=${addressWith({ cursor: next })}>Older</a>`}`;

/** @param {{children: Content}} props A fault in drawing them stays here. */
export function Guarded({ children }) {
  const [error] = useErrorBoundary((fault) => reportError(fault));
  return error ? html`<p class="error" role="alert">The page cannot show this: ${messageOf(error)}</p>` : children;
}

/**
 * One item's details, beside its list. It takes the focus, and Escape, but for one in a field with text, gives that
 * back to the item's row.
 * @param {{id: string, title?: string, children: Content}} props
 */
export function Panel({ id, title = id, children }) {
  const heading = useRef(/** @type {?HTMLElement} */ (null));
  useLayoutEffect(() => {
    const leave = (/** @type {KeyboardEvent} */ event) => {
      const isForAnother =
        document.querySelector('dialog[open]') || (event.target instanceof HTMLInputElement && event.target.value);
      if (event.key === 'Escape' && !isForAnother) location.hash = addressWith({ open: '' });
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
        <${Guarded}>${children}<//>
  </section>`;
}

/** @param {{refusal?: Error}} props What stands in for data that has not come. */
export const LoadingOrError = ({ refusal }) =>
  refusal ? html`<p class="error" role="alert">${refusal.message}</p>` : html`<p class="quiet">Loading…</p>`;

/** @param {Event} event */
export const inputValue = (event) => /** @type {HTMLInputElement} */ (event.currentTarget).value;
