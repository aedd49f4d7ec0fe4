// The Agent Settings and Recycle forms. A field's data-key is its path in agentConfig, and Discovery's errors begin
// with that path, so each is shown beside its field.

import { call, configPath } from './api.js';
import { byId, element, messageOf } from './dom.js';

/** @typedef {Record<string, any>} Config */

/** @param {HTMLElement} form */
const fieldsOf = (form) => /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll('label > [data-key]')]);

/** @type {Config} What the forms were filled from. A save writes only what the operator has changed since. */
let shown = {};

/**
 * @param {Config} config
 * @param {string[]} path
 * @returns {any}
 */
const get = (config, path) => path.reduce((section, key) => section?.[key], config);

/**
 * @param {unknown} one
 * @param {unknown} other
 */
const same = (one, other) => JSON.stringify(one ?? undefined) === JSON.stringify(other ?? undefined);

/**
 * A config as the forms see it: each counter's capacity in one place, whichever key gives it.
 * @param {Config} config
 * @returns {Config}
 */
function flatten(config) {
  const declared = Object.fromEntries((config.counters ?? []).map((/** @type {Config} */ one) => [one.name, one.capacity]));
  return { ...config, capacities: { ...declared, ...config.capacities } };
}

/**
 * What is no number is sent as it was typed, for Discovery to say what is wrong with it.
 * @param {string} text
 */
function parseLeniently(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** @param {HTMLInputElement} field */
function valueOf({ value, dataset }) {
  if (value.trim() === '') return undefined;
  if (dataset.type === 'lines') return value.split('\n').map((line) => line.trim()).filter(Boolean);
  return dataset.type === 'json' ? parseLeniently(value) : value;
}

/**
 * Undefined removes the key, and any section that this leaves empty.
 * @param {Config} section
 * @param {string[]} path
 * @param {unknown} value
 */
function put(section, [key, ...rest], value) {
  if (rest.length > 0) put((section[key] ??= {}), rest, value);
  else section[key] = value;
  if (section[key] === undefined || (rest.length > 0 && Object.keys(section[key]).length === 0)) delete section[key];
}

function addCounter(name = '', capacity = '') {
  const remove = element('button', { type: 'button', ariaLabel: 'Remove this counter' }, '×');
  const row = element('div', { className: 'bar' },
    element('input', { value: name, placeholder: 'name', ariaLabel: 'Counter name' }),
    element('input', { value: capacity, placeholder: 'capacity', ariaLabel: `Capacity of ${name || 'the new counter'}`, inputMode: 'numeric' }),
    remove);
  remove.onclick = () => row.remove();
  byId('counters').append(row);
}

/** @returns {[string[], unknown][]} Each capacity that is on the form or was, with its path. */
function readCapacities() {
  const capacities = new Map(Object.keys(shown.capacities).map((name) => [name, undefined]));
  for (const row of byId('counters').querySelectorAll('.bar')) {
    const [name, capacity] = row.querySelectorAll('input');
    capacity.dataset.key = `capacities.${name.value} `;
    if (capacity.value.trim() !== '') capacities.set(name.value, parseLeniently(capacity.value));
  }
  return [...capacities].map(([name, capacity]) => [['capacities', name], capacity]);
}

/** @param {HTMLInputElement} field */
const pathOf = (field) => field.dataset.key?.split('.') ?? [];

/** @param {HTMLElement} form */
function changesIn(form) {
  /** @type {[string[], unknown][]} */
  const values = fieldsOf(form).filter((field) => field.value !== field.dataset.shown).map((field) => [pathOf(field), valueOf(field)]);
  if (form.id === 'agent-form') values.push(...readCapacities());
  return values.filter(([path, value]) => !same(value, get(shown, path)));
}

/**
 * @param {Config} config
 * @param {[string[], unknown]} change
 */
function apply(config, [path, value]) {
  if (!same(get(flatten(config), path), get(shown, path))) {
    throw new Error(`Someone else has changed ${path.join('.')} since this form was filled. Nothing was saved: open Settings again to see it.`);
  }
  put(config, path, value);
  if (path[0] === 'capacities' && value === undefined && config.counters) {
    config.counters = config.counters.filter((/** @type {Config} */ one) => one.name !== path[1]);
  }
}

/**
 * @param {HTMLElement} form
 * @param {Config} config
 */
function fill(form, config) {
  const flat = flatten(config);
  for (const field of fieldsOf(form)) {
    const value = get(flat, pathOf(field));
    field.value = Array.isArray(value) ? value.join('\n') : `${value ?? ''}`;
    field.dataset.shown = field.value;
    put(shown, pathOf(field), value);
  }
  if (form.id !== 'agent-form') return;
  shown.capacities = flat.capacities;
  byId('counters').replaceChildren();
  for (const [name, capacity] of Object.entries({ players: '', sessions: '', ...flat.capacities })) addCounter(name, `${capacity ?? ''}`);
}

/** @param {HTMLElement} form */
function clearMessages(form) {
  for (const error of form.querySelectorAll('p.error')) error.remove();
  for (const field of form.querySelectorAll('[aria-invalid]')) field.removeAttribute('aria-invalid');
  form.querySelector('output')?.replaceChildren();
}

/**
 * @param {HTMLElement} form
 * @param {string} message
 */
function showError(form, message) {
  const text = message.replace(/^agentConfig\./, '');
  const keyed = /** @type {HTMLElement[]} */ ([...form.querySelectorAll('[data-key]')]);
  const field = keyed.findLast(({ dataset }) => text.startsWith(dataset.key ?? ''));
  field?.setAttribute('aria-invalid', 'true');
  field?.focus();
  const place = field?.closest('label, .bar, fieldset') ?? form.querySelector('output')?.parentElement;
  place?.after(element('p', { className: 'error', role: 'alert' }, field ? text.replace(/^\S+/, 'This') : text));
}

/** @param {HTMLElement} form */
async function save(form) {
  clearMessages(form);
  try {
    const { agentConfig, revision } = await call('GET', configPath());
    const config = agentConfig ?? {};
    for (const change of changesIn(form)) apply(config, change);
    const saved = await call('PATCH', configPath(), { agentConfig: Object.keys(config).length > 0 ? config : null }, { 'If-Match': `"${revision}"` });
    fill(form, saved.agentConfig ?? {});
    form.querySelector('output')?.append(`Saved, and applied by ${saved.servers.applied} of ${saved.servers.applied + saved.servers.refused + saved.servers.unanswered} servers.`);
    for (const warning of saved.warnings ?? []) showError(form, warning);
  } catch (error) {
    showError(form, messageOf(error));
  }
}

const forms = () => [byId('agent-form'), byId('recycle-form')];

export async function loadSettings() {
  /** @type {Config} */
  const config = (await call('GET', configPath())).agentConfig ?? {};
  for (const form of forms()) {
    clearMessages(form);
    fill(form, config);
  }
}

export function setUpSettings() {
  byId('add-counter').onclick = () => addCounter();
  for (const form of forms()) {
    form.onsubmit = (event) => {
      event.preventDefault();
      save(form);
    };
  }
}
