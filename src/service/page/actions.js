// What an operator does. Each action runs once at a time, and its outcome stays with its own control.

import { useLayoutEffect, useRef } from 'preact/hooks';
import { messageOf } from './api.js';
import { refresh } from './live.js';
import { html } from './parts.js';
import { redraw } from './session.js';

/** @type {Map<string, {isBusy?: boolean, text?: string, isError?: boolean, about?: string}>} */
const outcomes = new Map();

/** @type {?{text: string, verb: string, answer: (isSure: boolean) => void}} */
let question = null;

/**
 * @param {string} text
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export const confirmed = (text, verb) =>
  new Promise((resolve) => {
    question?.answer(false);
    question = { text, verb, answer: resolve };
    redraw();
  });

export function Question() {
  const dialog = useRef(/** @type {?HTMLDialogElement} */ (null));
  useLayoutEffect(() => {
    if (question && !dialog.current?.open) dialog.current?.showModal();
  });
  const answer = (/** @type {boolean} */ isSure) => {
    question?.answer(isSure);
    question = null;
    dialog.current?.close();
  };
  return html`<dialog ref=${dialog} class="card" aria-labelledby="question" onCancel=${() => answer(false)}>
    <p id="question">${question?.text}</p>
    <div class="bar"><button onClick=${() => answer(false)}>Cancel</button><button class="danger" onClick=${() => answer(true)}>${question?.verb}</button></div>
  </dialog>`;
}

/** @param {string} key */
export const isBusy = (key) => Boolean(outcomes.get(key)?.isBusy);

/**
 * @param {string} key Names the control and what it acts on.
 * @param {() => Promise<string | void>} work Gives what to say afterwards.
 */
export async function act(key, work) {
  if (isBusy(key)) return;
  outcomes.set(key, { isBusy: true });
  redraw();
  const outcome = await work().then(
    (text) => ({ text: text ?? '', isError: false }),
    (error) => ({ text: messageOf(error), isError: true }),
  );
  // Or the control would offer the same again, from data that is older than the action.
  if (!outcome.isError) await refresh();
  outcomes.set(key, outcome);
  redraw();
}

/** @param {{of: string, about?: string}} props It is shown until `about` changes, so that it does not outlive its cause. */
export function Outcome({ of, about = '' }) {
  const outcome = outcomes.get(of);
  if (outcome && !outcome.isBusy && (outcome.about ??= about) !== about) outcomes.delete(of);
  const { text, isError } = outcomes.get(of) ?? {};
  return html`<p class="outcome ${isError ? 'error' : 'quiet'}" role="status">${isBusy(of) ? 'Working…' : text}</p>`;
}

/**
 * It is never disabled, which would drop the focus. The second click of two may find it changed into its opposite.
 * @param {{of: string, label: string, work: () => Promise<string | void>}} props
 */
export const Action = ({ of, label, work }) =>
  html`<button type="button" aria-disabled=${isBusy(of)} onClick=${(/** @type {MouseEvent} */ event) => event.detail > 1 || act(of, work)}>${label}</button>`;
