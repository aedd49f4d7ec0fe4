// Typing over a stored value, which somebody else may change meanwhile.

import { useRef } from 'preact/hooks';
import { inputValue } from './parts.js';
import { redraw } from './session.js';

/** @typedef {{text: string, before: string}} Typed `before` is what was stored when the typing began. */

/**
 * While a field has the focus, only its user changes its text, until that has been saved.
 * @param {string} stored
 * @param {Typed | undefined} unsaved
 * @param {(typed: Typed) => void} onTyped
 * @returns Its attributes, and a remark for its label if it does not show what is stored.
 */
export function useTyping(stored, unsaved, onTyped) {
  const held = useRef(/** @type {?Typed} */ (null));
  const wasUnsaved = useRef(false);
  if (!unsaved && held.current?.text === stored) held.current.before = stored;
  else if (!unsaved && wasUnsaved.current) held.current = null;
  wasUnsaved.current = Boolean(unsaved);

  const { text, before } = unsaved ?? held.current ?? { text: stored, before: stored };
  const attributes = {
    value: text,
    onFocus: () => (held.current = { text, before }),
    onBlur: () => {
      held.current = null;
      redraw();
    },
    onInput: (/** @type {Event} */ event) => {
      const typed = { text: inputValue(event), before };
      if (document.activeElement === event.currentTarget) held.current = { ...typed };
      onTyped(typed);
    },
  };
  return { attributes, remark: before !== stored && text !== stored && ` (now ${stored || 'empty'})` };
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
    `Someone else has changed ${fields.map(([label, stored]) => `"${label}" to ${stored || 'nothing'}`).join(' and ')}. Nothing was saved. Do it again to replace that.`,
  );
