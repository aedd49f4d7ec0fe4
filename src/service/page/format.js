// Figures and users' text, as people read them.

/** @import {Exit} from './shapes.js' */

// A terminal's, Quake's and Minecraft's.
const COLOUR_CODES = /\x1b\[[\d;]*m|\^\d|§[0-9a-fk-or]/g;

/** @param {string} text */
export const plainName = (text) => text.replace(COLOUR_CODES, '');

/** @param {string} text */
export const plainLine = (text) => text.replace(/\x1b\[[\d;]*m/g, '');

/** @param {string} name */
export const underscoresToSpaces = (name) => name.replaceAll('_', ' ');

/** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
const keepDigits = (_, value, context) =>
  context && /^-?\d+$/.test(context.source) && !Number.isSafeInteger(value) ? BigInt(context.source) : value;

// So that it is written as the number that it was.
Object.assign(BigInt.prototype, {
  toJSON() {
    return JSON.rawJSON(`${this}`);
  },
});

/**
 * A whole number past 2^53, such as a Steam id, keeps its digits as a BigInt. That is slower, and rare.
 * @param {string} text
 */
export const parseExactly = (text) => JSON.parse(text, /[:,[\s]-?\d{16}|^-?\d{16}/.test(text) ? keepDigits : undefined);

/** @param {unknown} value Of any type, since a backend or a game chose it. */
export const asGiven = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

const DATE = new Intl.DateTimeFormat([], { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });
const TIME = new Intl.DateTimeFormat([], { timeStyle: 'medium', hourCycle: 'h23' });

/** @param {number} at */
export const dateOf = (at) => DATE.format(at);

/** @param {number} at */
export const timeOf = (at) => (new Date(at).toDateString() === new Date().toDateString() ? TIME : DATE).format(at);

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(Math.round(milliseconds / 1000), 0);
  return seconds < 120
    ? `${seconds} s`
    : seconds < 7200
      ? `${Math.round(seconds / 60)} min`
      : `${Math.round(seconds / 3600)} h`;
}

/** @param {number} bytes */
export const size = (bytes) =>
  bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KiB` : `${Math.round(bytes / 2 ** 20).toLocaleString()} MiB`;

/**
 * @param {number} count
 * @param {string} noun
 */
export const pluralize = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number} value */
export const rounded = (value) => value.toLocaleString([], { maximumSignificantDigits: 3 });

/** @param {Exit} exit */
export const describeExit = ({ reason, signal, exitCode, at }) =>
  `${underscoresToSpaces(reason)}${reason === 'crashed' ? ` (${signal ?? exitCode})` : ''}, ${dateOf(at)}`;

export const compareNaturally = new Intl.Collator([], { numeric: true }).compare;
