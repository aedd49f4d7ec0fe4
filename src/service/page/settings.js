// The fleet's agentConfig. A save writes only what was edited, and overwrites nobody unseen.

import { act, Action, confirmed, isBusy, Outcome } from './actions.js';
import { call, configPath, messageOf } from './api.js';
import { dangersOf, describeEdit, edited, fieldOfCounter, sectionsFor, textOf } from './config_edits.js';
import { pluralize } from './format.js';
import { usePoll } from './live.js';
import { Facts, html, inputValue, LoadingOrError } from './parts.js';
import { draft, hasAnyScope } from './session.js';
import { clashError, clashes, useTyping } from './typing.js';

/**
 * @import {Config, SavedConfig} from './shapes.js'
 * @import {Edit, Field} from './config_edits.js'
 */

const edits = draft('settings', /** @type {Edit[]} */ ([]));
const newCounter = draft('counter', { name: '', capacity: '' });

/** Discovery's errors begin with a field's path, so each is shown beside its field. */
let lastError = '';

export const hasUnsavedSettings = () =>
  edits.value.length > 0 || Boolean(newCounter.value.name || newCounter.value.capacity);

/**
 * @param {Config} config
 * @param {Edit} edit It keeps its place, since a new counter's field stands where its edit does.
 */
function note(config, edit) {
  const isOwn = (/** @type {Edit} */ one) => one.field.key === edit.field.key;
  const isKept = edit.text !== textOf(config, edit.field) || edit.field.isNew || isBusy('settings');
  const all = edits.value.some(isOwn) ? edits.value : [...edits.value, edit];
  lastError = '';
  edits.value = all.flatMap((one) => (!isOwn(one) ? [one] : isKept ? [edit] : []));
}

/** @param {Config} config */
function addCounter(config) {
  const [name, capacity] = [newCounter.value.name.trim(), newCounter.value.capacity.trim()];
  if (!/^[\w.-]{1,50}$/.test(name)) {
    throw new Error('A new counter needs a name, of up to 50 letters, digits, dots, dashes and underscores.');
  }
  if (!capacity) throw new Error(`The new counter ${name} needs a capacity.`);
  const field = fieldOfCounter(config, name);
  const isNew = !sectionsFor(config, []).Counters.some(({ key }) => key === field.key);
  note(config, { field: { ...field, isNew }, text: capacity, before: textOf(config, field) });
  newCounter.value = { name: '', capacity: '' };
}

/**
 * @param {Config} config
 * @param {string} revision
 * @param {string} done
 * @returns {Promise<import('./actions.js').Said>}
 */
async function store(config, revision, done) {
  const body = { agentConfig: Object.keys(config).length > 0 ? config : null };
  /** @type {SavedConfig} */
  const saved = await call('PATCH', configPath(), { body, headers: { 'If-Match': `"${revision}"` } });
  const { applied, refused, unanswered } = saved.servers;
  const report = [
    done,

    `${applied} of ${pluralize(applied + refused + unanswered, 'server')} applied it.`,
    ...(saved.warnings ?? []).map((warning) => `${warning}.`),
  ];
  if (unanswered > 0) {
    report.push(`${pluralize(unanswered, 'server')} did not answer, and will be sent it on connecting again.`);
  }
  return { text: report.join(' '), tone: refused + unanswered > 0 ? 'warn' : 'quiet' };
}

/** @param {Config} shown */
async function save(shown) {
  if (newCounter.value.name || newCounter.value.capacity) addCounter(shown);
  const sent = edits.value;
  if (sent.length === 0) return 'Nothing has been changed.';
  const unfinished = sent.find(({ field, text }) => field.isNew && !text.trim());
  if (unfinished) throw new Error(`The new counter ${unfinished.field.key.split(' ')[1]} needs a capacity.`);
  /** @type {SavedConfig} */
  const { agentConfig, revision } = await call('GET', configPath());
  const current = agentConfig ?? {};
  // Someone may have set a counter under the key that beats ours.
  const inForce = (/** @type {Field} */ field) => {
    const [section, name] = field.key.split(' ');
    return section === 'counters' && name ? fieldOfCounter(current, name) : field;
  };
  const clashing = sent.filter(
    (edit) => inForce(edit.field).key !== edit.field.key || clashes(edit, textOf(current, edit.field)),
  );
  if (clashing.length > 0) {
    edits.value = edits.value.map((edit) => ({
      ...edit,
      field: inForce(edit.field),
      before: textOf(current, inForce(edit.field)),
    }));
    throw clashError(clashing.map(({ field }) => [field.label, textOf(current, inForce(field))]));
  }
  const config = edited(current, sent);
  const dangers = dangersOf(current, config);
  if (dangers.length > 0 && !(await confirmed(dangers.join(' '), 'Save anyway'))) return;
  const report = await store(config, revision, 'Saved.').catch((error) => {
    lastError = messageOf(error);
    throw error;
  });
  // What was typed meanwhile is still to be saved.
  edits.value = edits.value
    .filter(({ field, text }) => !sent.some((one) => one.field.key === field.key && one.text === text))
    .map((edit) => ({ ...edit, before: textOf(config, edit.field) }));
  return report;
}

/** @param {string} revision */
async function clear(revision) {
  if (!(await confirmed('Every key is removed, and each server returns to its own file.', 'Clear'))) return;
  const report = await store({}, revision, 'Cleared.');
  edits.value = [];
  return report;
}

/** @param {{config: Config, field: Field}} props */
function Input({ config, field }) {
  const edit = edits.value.find((one) => one.field.key === field.key);
  const path = `agentConfig.${field.key.replaceAll(' ', '.')}`;
  const isAtFault = lastError.startsWith(`${path} `) || lastError.startsWith(`${path}[`);
  const { attributes, remark } = useTyping(textOf(config, field), edit, (typed) => note(config, { field, ...typed }));
  const common = { ...attributes, 'aria-invalid': isAtFault };
  return html`<div class="field ${edit && 'edited'}">
    <label>${field.label}${remark}
      ${
        field.choices
          ? html`<select ...${common}><option value="">As in the file</option>${field.choices.map((choice) => html`<option>${choice}</option>`)}</select>`
          : html`<${field.kind === 'lines' ? 'textarea' : 'input'} placeholder=${field.ifEmpty || 'As in the file'} ...${common} />`
      }
    </label>
    ${edit && html`<small>Not saved</small>`}${isAtFault && html`<p class="error">${lastError.replace(/^\S+/, 'This')}</p>`}
  </div>`;
}

/** @param {{config: Config}} props */
function NewCounter({ config }) {
  /** @type {(part: 'name' | 'capacity', label: string) => import('./parts.js').Content} */
  const input = (part, label) => html`<input aria-label=${label} placeholder=${label} value=${newCounter.value[part]}
    onInput=${(/** @type {Event} */ event) => (newCounter.value = { ...newCounter.value, [part]: inputValue(event) })} />`;
  const addOnEnter = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== 'Enter' || !(event.target instanceof HTMLInputElement)) return;
    event.preventDefault();
    act('counter', async () => addCounter(config));
  };
  return html`<div class="whole" onKeyDown=${addOnEnter}>
    <div class="bar">${input('name', 'New counter')}${input('capacity', 'Its capacity')}<${Action} of="counter" label="Add" work=${async () => addCounter(config)} /></div>
    <${Outcome} of="counter" about=${JSON.stringify(newCounter.value)} />
  </div>`;
}

/** @param {{config: Config, revision: string}} props */
function Form({ config, revision }) {
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    act('settings', () => save(config));
  };
  return html`<form class="settings" onSubmit=${submit}>
    <div class="card">${Object.entries(sectionsFor(config, edits.value)).map(
      ([title, fields]) => html`<fieldset key=${title}>
      <legend>${title}</legend>
      ${fields.map((field) => html`<${Input} key=${field.key} config=${config} field=${field} />`)}
      ${title === 'Counters' && html`<${NewCounter} config=${config} />`}
    </fieldset>`,
    )}</div>
    <section class="card plan">
      <h2>${edits.value.length > 0 ? 'What saving will do' : "The fleet's settings"}</h2>
      ${
        edits.value.length === 0
          ? html`<p class="quiet">They are laid over each server's own file. The SDK's ports wait for an agent's next start.</p>`
          : html`<ul>
        ${edits.value.map((edit) => html`<li>${describeEdit(edit)}</li>`)}
        ${dangersOf(config, edited(config, edits.value)).map((danger) => html`<li class="error">${danger}</li>`)}
      </ul>`
      }
      <div class="bar">
        <button class="primary" aria-disabled=${isBusy('settings')} onClick=${(/** @type {MouseEvent} */ event) => event.detail > 1 && event.preventDefault()}>Save</button>
        ${edits.value.length > 0 && html`<button type="button" onClick=${() => (edits.value = [])}>Discard edits</button>`}
        ${Object.keys(config).length > 0 && html`<${Action} of="settings" label="Clear" work=${() => clear(revision)} />`}
      </div>
      <${Outcome} of="settings" about=${JSON.stringify(edits.value)} />
    </section>
  </form>`;
}

export function Settings() {
  /** @type {{data?: SavedConfig, refusal?: Error}} */
  const { data, refusal } = usePoll(configPath(), 3000);
  if (!data) return html`<${LoadingOrError} refusal=${refusal} />`;
  const config = data.agentConfig ?? {};
  if (hasAnyScope('manage')) return html`<${Form} config=${config} revision=${data.revision} />`;
  const fields = Object.values(sectionsFor(config, [])).flat();
  return html`<section class="card">
    <h2>The fleet's settings</h2>
    <p class="quiet">${data.agentConfig ? "They are laid over each server's own file." : 'There are none, so each server goes by its own file.'}</p>
    <${Facts} rows=${Object.fromEntries(fields.map((field) => [field.label, textOf(config, field)]))} />
  </section>`;
}
