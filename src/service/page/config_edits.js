// An operator's edits to the fleet's agentConfig: what they make of it, and what that will do. It has no DOM.

import { parseExactly } from './format.js';

/**
 * @import {Config} from './shapes.js'
 * @typedef {{key: string, label: string, kind: 'text' | 'json' | 'lines', choices?: string[], ifEmpty?: string, isNew?: boolean}} Field
 *   The key is a path in the config, with spaces between its parts. Under `counters`, a name stands for that one's capacity.
 *   `ifEmpty` is another key's value, which holds without this one. A new counter's field `isNew` until it is saved.
 * @typedef {import('./typing.js').Typed & {field: Field}} Edit
 */

/** @type {(key: string, label: string, kind?: Field['kind'], choices?: string[]) => Field} */
const field = (key, label, kind = 'json', choices) => ({ key, label, kind, choices });
/** @type {(key: string, label: string) => Field} */
const toggle = (key, label) => field(key, label, 'json', ['true', 'false']);

const SECTIONS = {
  'The SDK': [
    field('integration profile', 'Profile', 'text', ['pingcore', 'agones', 'gamelift', 'playfab']),
    toggle('integration requireReady', 'Wait for Ready()'),
    toggle('integration readyEndsSessions', 'Ready() ends matches'),
    toggle('integration agonesSdk', 'Serve the SDK'),
    field('integration sdkPort', 'SDK port'),
    field('integration grpcPort', 'gRPC port'),
  ],
  'Counting players by the console': [
    field('integration rcon playerCountCommand', 'Command', 'text'),
    field('integration rcon playerCountPattern', 'Pattern', 'text'),
    field('integration rcon playerCountMode', 'Mode', 'text', ['capture', 'lines']),
    field('integration rcon answerPattern', 'Pattern of a whole answer', 'text'),
    field('integration rcon intervalMs', 'Interval in ms'),
  ],
  Recycling: [
    field('recycle policy', 'Policy', 'text', ['restart', 'reset-paths', 'reinstall']),
    field('recycle emptySeconds', 'Seconds that a match may be empty'),
    field('recycle paths', 'Folders to empty, one to a line', 'lines'),
  ],
};

/** @type {(name: string, under?: string) => Field} */
const capacityField = (name, under = 'capacities') => field(`${under} ${name}`, `Capacity of ${name}`);

/** @param {Config} config */
const declaredIn = (config) =>
  /** @type {string[]} */ ((config.counters ?? []).map((/** @type {Config} */ one) => one.name));

/**
 * The one whose value servers get: `capacities` beats `counters`.
 * @type {(config: Config, name: string) => Field}
 */
export function fieldOfCounter(config, name) {
  const declared = textOf(config, capacityField(name, 'counters'));
  if (declared && !textOf(config, capacityField(name))) return capacityField(name, 'counters');
  return { ...capacityField(name), ifEmpty: declared };
}

/** @type {(section: Config, path?: string[]) => string[]} */
const keysOf = (section, path = []) =>
  Object.entries(section).flatMap(([name, value]) =>
    value?.constructor === Object ? keysOf(value, [...path, name]) : value === null ? [] : [[...path, name].join(' ')],
  );

/**
 * Every key that is stored or being edited has a field, even one that this page has never heard of.
 * @param {Config} config
 * @param {Edit[]} edits
 * @returns {Record<string, Field[]>}
 */
export function sectionsFor(config, edits) {
  const declared = declaredIn(config);
  const set = Object.keys(config.capacities ?? {});
  /** @type {Record<string, Field[]>} */
  const sections = {
    Counters: [...new Set([...declared, 'players', 'sessions', ...set])].map((name) => fieldOfCounter(config, name)),
    ...SECTIONS,
  };
  const isUnlisted = (/** @type {Field} */ one) =>
    !Object.values(sections)
      .flat()
      .some(({ key }) => key === one.key);
  sections.Counters.push(
    ...edits.map((edit) => edit.field).filter((one) => one.key.startsWith('capacities ') && isUnlisted(one)),
  );
  const others = keysOf(config)
    .filter((key) => key !== 'counters' || declared.length === 0)
    .map((key) => field(key, key.replaceAll(' ', '.')))
    .filter(isUnlisted);
  return others.length > 0 ? { ...sections, 'Other keys, as JSON': others } : sections;
}

/**
 * @param {Config} config
 * @param {Field} field
 */
export function textOf(config, { key, kind }) {
  const path = key.split(' ');
  const value =
    path[0] === 'counters' && path[1]
      ? config.counters?.[declaredIn(config).indexOf(path[1])]?.capacity
      : path.reduce((section, name) => (Object.hasOwn(section ?? {}, name) ? section[name] : undefined), config);
  return value === undefined || value === null
    ? ''
    : kind === 'lines'
      ? value.join('\n')
      : kind === 'text'
        ? `${value}`
        : JSON.stringify(value);
}

/**
 * What is not JSON goes as it was typed, for Discovery to say what is wrong with it.
 * @param {Edit} edit
 */
function valueOf({ field: { kind }, text }) {
  if (text.trim() === '') return undefined;
  if (kind === 'lines') {
    return text
      .split('\n')
      .map((line) => line.trim())
      .filter(Boolean);
  }
  try {
    return kind === 'json' ? parseExactly(text) : text;
  } catch {
    return text;
  }
}

/**
 * Undefined removes the key, and any section that this leaves empty.
 * @type {(section: Config | undefined, path: string[], value: unknown) => Config | undefined}
 */
function withKey(section, [name, ...rest], value) {
  const entries = Object.entries({
    ...section,
    [name]: rest.length > 0 ? withKey(section?.[name], rest, value) : value,
  }).filter(([, one]) => one !== undefined && one !== null);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/**
 * @param {Config} config
 * @param {Edit[]} edits
 * @returns {Config}
 */
export const edited = (config, edits) =>
  edits.reduce((made, edit) => {
    const [path, value] = [edit.field.key.split(' '), valueOf(edit)];
    if (path[0] !== 'counters' || !path[1]) return withKey(made, path, value) ?? {};
    const counters = (made.counters ?? []).flatMap((/** @type {Config} */ one) =>
      one.name !== path[1] ? [one] : value === undefined ? [] : [{ ...one, capacity: value }],
    );
    return withKey(made, ['counters'], counters.length > 0 ? counters : undefined) ?? {};
  }, config);

/** @param {Edit} edit */
export function describeEdit({ field: { key, label, ifEmpty, isNew }, text, before }) {
  if (text.trim() !== '') {
    return `${label} becomes ${text.replaceAll('\n', ', ')}${before && `, from ${before.replaceAll('\n', ', ')}`}, on every server.`;
  }
  if (isNew) return `${label} is still to be given.`;
  if (ifEmpty) return `${label} returns to ${ifEmpty}, with which it was declared.`;
  return key.startsWith('counters ')
    ? `The counter ${key.split(' ')[1]} is removed from the fleet's set.`
    : `${label} returns to each server's own file.`;
}

/**
 * What an operator should be sure of.
 * @param {Config} before
 * @param {Config} after
 */
export function dangersOf(before, after) {
  const hostsNothing = (/** @type {Config} */ config) =>
    (config.capacities?.sessions ??
      (config.counters ? Number(textOf(config, capacityField('sessions', 'counters'))) : 1)) === 0;
  const deletes = ['reset-paths', 'reinstall'].includes(after.recycle?.policy);
  const wipeOf = (/** @type {Config} */ config) => JSON.stringify([config.recycle?.policy, config.recycle?.paths]);
  return [
    hostsNothing(after) &&
      !hostsNothing(before) &&
      'No server will have room in its sessions counter, so allocations and the matchmaker will stop.',
    deletes &&
      wipeOf(before) !== wipeOf(after) &&
      'Files will be deleted on every server, each time that its game restarts.',
  ].filter((danger) => danger !== false);
}
