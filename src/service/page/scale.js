// A deployment's scale in one location. A save sends only what was edited, and overwrites nobody unseen.

import { act, isBusy, Outcome } from './actions.js';
import { appPath, call } from './api.js';
import { Facts, html } from './parts.js';
import { draft, hasAnyScope } from './session.js';
import { clashError, clashes, useTyping } from './typing.js';

/**
 * @import {Deployment, Pool} from './shapes.js'
 * @import {Typed} from './typing.js'
 * @typedef {'ready' | 'min' | 'max'} Key
 * @typedef {{value: Partial<Record<Key, Typed>>}} Edits
 */

const LABELS = { ready: 'Ready', min: 'Least', max: 'Most' };
const KEYS = /** @type {Key[]} */ (Object.keys(LABELS));

/** @type {(edits: Edits, key: Key, typed: Typed, stored: ?string) => void} During a save, what is stored is not known. */
const note = (edits, key, typed, stored) =>
  (edits.value = { ...edits.value, [key]: typed.text === stored ? undefined : typed });

/** @type {(edits: Edits) => [Key, Typed][]} */
const entriesOf = ({ value }) => KEYS.flatMap((key) => (value[key] ? [[key, value[key]]] : []));

/** @type {(name: string, location: ?string, edits: Edits) => Promise<string | import('./actions.js').Said>} */
async function save(name, location, edits) {
  const sent = entriesOf(edits);
  if (sent.length === 0) return 'Nothing has been changed.';
  /** @type {Deployment} */
  const { locations } = await call('GET', appPath('deployments', name));
  const stored = (/** @type {Key} */ key) =>
    `${locations.find((pool) => pool.location === location)?.scale[key] ?? ''}`;
  const clashing = sent.filter(([key, typed]) => clashes(typed, stored(key)));
  if (clashing.length > 0) {
    for (const [key, { text }] of entriesOf(edits)) note(edits, key, { text, before: stored(key) }, stored(key));
    throw clashError(clashing.map(([key]) => [LABELS[key], stored(key)]));
  }
  // A share, "auto" or a mistake goes as it was typed.
  const changes = sent.map(([key, { text }]) => [key, /^\s*\d+\s*$/.test(text) ? Number(text) : text.trim()]);
  const { before } = await call('PATCH', appPath('deployments', name, 'scale'), {
    body: { ...Object.fromEntries(changes), location: location ?? undefined },
  });
  // What was typed meanwhile is still to be saved.
  for (const [key, { text }] of sent) note(edits, key, { text: edits.value[key]?.text ?? text, before: text }, text);
  if (!Object.keys(before).some((path) => path.includes('.schedule.'))) return 'Scaled.';
  return {
    text: "Scaled. That holds at all times, in place of its schedule's values, until a file brings another scale.",
    tone: 'warn',
  };
}

/** @param {{of: Key, stored: string, edits: Edits, isSaving: boolean}} props */
function Input({ of, stored, edits, isSaving }) {
  const unsaved = edits.value[of];
  const { attributes, remark } = useTyping(stored, unsaved, (typed) =>
    note(edits, of, typed, isSaving ? null : stored),
  );
  return html`<label class=${unsaved ? 'edited' : ''}>${LABELS[of]}${remark}<input ...${attributes} /></label>`;
}

/** @param {{name: string, pool: Pool}} props */
function Form({ name, pool: { location, scale } }) {
  const key = `scale ${name} ${location}`;
  /** @type {Edits} */
  const edits = draft(`${key} edits`, {});
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    act(key, () => save(name, location, edits));
  };
  return html`<form class="bar scale" onSubmit=${submit}>
      ${KEYS.map((one) => html`<${Input} of=${one} stored=${`${scale[one]}`} edits=${edits} isSaving=${isBusy(key)} />`)}
      <button aria-disabled=${isBusy(key)}>Scale</button>
      ${entriesOf(edits).length > 0 && html`<button type="button" onClick=${() => (edits.value = {})}>Discard edits</button>`}
    </form>
    <${Outcome} of=${key} about=${JSON.stringify(edits.value)} />`;
}

/** @param {{name: string, pool: Pool}} props */
export function Scale({ name, pool }) {
  const { location, scale, wanted, waiting, missing, buffer, bufferReason, scheduleEntry } = pool;
  return html`<h3>Scale${location && ` in ${location}`}</h3>
    <p class="quiet">${wanted} wanted${missing > 0 && `, of which ${missing} cannot start`}; matches waiting: ${waiting}</p>
    ${bufferReason && html`<p class="quiet">It keeps ${buffer} ready: ${bufferReason}.</p>`}
    ${scheduleEntry !== null && html`<p class="quiet">Entry ${scheduleEntry} of its schedule holds now.</p>`}
    ${
      hasAnyScope('deploy', 'manage')
        ? html`<${Form} name=${name} pool=${pool} />`
        : html`<${Facts} rows=${Object.fromEntries(KEYS.map((key) => [LABELS[key], `${scale[key]}`]))} />`
    }`;
}
