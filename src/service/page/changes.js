// Who has changed what.

import { appPath, queryOf } from './api.js';
import { asGiven, dateOf, underscoresToSpaces } from './format.js';
import { usePoll } from './live.js';
import { html, LoadingOrError, OlderAndNewest, table } from './parts.js';
import { addressOf, addressParams, addressWith } from './place.js';

/** @import {Change, Changes as Page} from './shapes.js' */

const SHOWN_VALUES = 6;

/** @type {Record<string, string | undefined>} */
const VIEWS = { deployment: 'deployments', server: 'servers', node: 'nodes' };

/** @param {Change} change */
function describeTarget({ type, data: { action, target } }) {
  const subject = type.slice('change.'.length);
  const view = VIEWS[subject];
  return html`${underscoresToSpaces(action)}<div class="quiet">${subject} ${view && target ? html`<a href=${addressOf(view, { open: target })}>${target}</a>` : target}</div>`;
}

/** @param {Change} change */
function describeValues({ data: { before, after } }) {
  const lines = Object.keys({ ...before, ...after })
    .sort()
    .map((path) => {
      const [was, is] = [before[path] ?? null, after[path] ?? null];
      return html`<div><span class="quiet">${path}</span> ${was !== null && `${asGiven(was)} → `}<b>${is === null ? 'nothing' : asGiven(is)}</b></div>`;
    });
  return lines.length > SHOWN_VALUES
    ? html`<details><summary>${lines.length} values</summary>${lines}</details>`
    : lines;
}

/** @param {Change[]} changes */
const tableOf = (changes) =>
  table(
    changes,
    ({ cursor }) => cursor,
    {
      When: ({ timestamp }) => dateOf(Date.parse(timestamp)),
      Who: ({ data }) => data.actor,
      What: describeTarget,
      Difference: describeValues,
    },
    'The history has none.',
  );

/** @param {{deployment: string}} props */
export function LastChanges({ deployment }) {
  /** @type {{data?: Page, refusal?: Error}} */
  const { data, refusal } = usePoll(`${appPath('changes')}?${queryOf({ deployment })}`, 3000);
  return html`<h3>Its last changes</h3>
    ${data ? tableOf(data.changes.slice(0, 5)) : html`<${LoadingOrError} refusal=${refusal} />`}
    <p><a href=${addressOf('changes', { deployment })}>All of its changes</a></p>`;
}

export function Changes() {
  const { deployment, cursor } = addressParams();
  /** @type {{data?: Page, refusal?: Error}} */
  const { data, refusal } = usePoll(`${appPath('changes')}?${queryOf({ deployment, cursor })}`, 3000);
  return html`<section class="card">
    <div class="bar">
      <h2>Changes, newest first</h2>
      ${deployment && html`<a class="button" href=${addressWith({ deployment: '', cursor: '' })}>Only ${deployment} ×</a>`}
      <${OlderAndNewest} next=${data?.next} />
    </div>
    ${data ? tableOf(data.changes) : html`<${LoadingOrError} refusal=${refusal} />`}
  </section>`;
}
