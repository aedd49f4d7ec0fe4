// Typing over a stored value, which somebody else may change meanwhile.

import { useRef } from 'preact/hooks';
import { inputValue } from './parts.js';
import { redraw } from './session.js';

/** @typedef {{text: string, before: string}} Typed `before` is what was stored when the typing began. */

/**
 * A field's attributes. While it has the focus, only its user changes its text.
 * @param {string} stored
 * @param {Typed | undefined} unsaved
 * @param {(typed: Typed) => void} onTyped
 */
export function useTyping(stored, unsaved, onTyped) {
  const held = useRef(/** @type {?Typed} */ (null));
  if (!unsaved && held.current?.text === stored) held.current.before = stored;
  const shown = unsaved ?? held.current ?? { text: stored, before: stored };
  return {
    value: shown.text,
    onFocus: () => (held.current = { text: shown.text, before: shown.before }),
    onBlur: () => {
      held.current = null;
      redraw();
    },
    onInput: (/** @type {Event} */ event) => {
      const typed = { text: inputValue(event), before: shown.before };
      held.current &&= { ...typed };
      onTyped(typed);
    },
  };
}

/**
 * Whether saving it would undo what its user has not seen.
 * @param {Typed} typed
 * @param {string} stored
 */
export const clashes = ({ text, before }, stored) => ![before, text].includes(stored);

/** @param {[label: string, stored: string][]} fields */
export const clashError = (fields) =>
  new Error(
    `Someone else has changed ${fields.map(([label, stored]) => `"${label}" to ${stored || 'nothing'}`).join(' and ')}. Nothing was saved. Save again to replace it.`,
  );
