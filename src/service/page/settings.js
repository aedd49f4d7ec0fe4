// The Agent Settings and Recycle forms. A field's data-key is its path in agentConfig, and Discovery's errors begin
// with that path, so each is shown beside its field.

import { call, configPath } from './api.js';
import { byId, element, messageOf } from './dom.js';

/** @typedef {Record<string, any>} Config */

/** @param {HTMLElement} form */
const fieldsOf = (form) => /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll('label > [data-key]')]);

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

function readCounters() {
  const rows = [...byId('counters').querySelectorAll('.bar')].map((row) => [...row.querySelectorAll('input')]);
  // The list is the whole set, so one that is untouched, with no capacities, is no list at all.
  if (rows.every(([, capacity]) => capacity.value === '')) return undefined;
  // Every server has `players`, so leaving it out keeps each one's own capacity.
  return rows.filter(([name, capacity]) => name.value !== 'players' || capacity.value !== '').map(([name, capacity], index) => {
    name.dataset.key = `counters[${index}].name`;
    capacity.dataset.key = `counters[${index}].capacity`;
    if (name.value === 'sessions' && capacity.value === '') capacity.value = '1';
    return { name: name.value, capacity: parseLeniently(capacity.value) };
  });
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
    // Read afresh, so that keys which this form does not show are kept as they are now.
    const config = (await call('GET', configPath())).agentConfig ?? {};
    for (const field of fieldsOf(form)) put(config, field.dataset.key?.split('.') ?? [], valueOf(field));
    if (form.id === 'agent-form') put(config, ['counters'], readCounters());
    await call('PATCH', configPath(), { agentConfig: Object.keys(config).length > 0 ? config : null });
    form.querySelector('output')?.append('Saved, and sent to every server.');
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
    for (const field of fieldsOf(form)) {
      const value = field.dataset.key?.split('.').reduce((section, key) => section?.[key], config);
      field.value = Array.isArray(value) ? value.join('\n') : `${value ?? ''}`;
    }
  }
  byId('counters').replaceChildren();
  for (const { name, capacity } of config.counters ?? [{ name: 'players' }, { name: 'sessions' }]) addCounter(name, `${capacity ?? ''}`);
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
