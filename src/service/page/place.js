// Where the operator is, which the address holds: #servers?search=eu&open=gs-1.

import { queryOf } from './api.js';
import { redraw } from './session.js';

/** @typedef {Record<string, string | number | undefined>} Details */

export const currentView = () => location.hash.slice(1).split('?')[0];

/** @returns {Record<string, string | undefined>} */
export const addressParams = () => Object.fromEntries(new URLSearchParams(location.hash.split('?').slice(1).join('?')));

/**
 * @param {string} view
 * @param {Details} more
 */
export const addressOf = (view, more = {}) => `#${view}?${queryOf(more)}`.replace(/\?$/, '');

/** @param {Details} changes */
export const addressWith = (changes) => addressOf(currentView(), { ...addressParams(), ...changes });

/**
 * For typing, where Back should not undo each letter.
 * @param {Details} changes
 */
export function replaceAddress(changes) {
  history.replaceState(null, '', addressWith(changes));
  redraw();
}
