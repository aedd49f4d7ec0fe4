// What an operator does. Each action runs once at a time, and its outcome stays with its own control.

import { useLayoutEffect, useRef } from 'preact/hooks';
import { messageOf, Refusal } from './api.js';
import { refresh } from './live.js';
import { html } from './parts.js';
import { redraw } from './session.js';

/**
 * @typedef {{text: string, tone: 'quiet' | 'warn' | 'error'}} Said
 * @typedef {() => Promise<string | Said | void>} Work Gives what to say afterwards.
 */

const DOUBLE_PRESS_MS = 1000;

/** @type {Map<string, Partial<Said> & {isBusy?: boolean, about?: string, hasSeenFault?: boolean}>} */
const outcomes = new Map();

/** @type {?{text: string, verb: string, answer: (isSure: boolean) => void, fail: (error: Error) => void}} */
let question = null;

/**
 * @param {string} text
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export const confirmed = (text, verb) =>
  new Promise((answer, fail) => {
    question?.answer(false);
    question = { text, verb, answer, fail };
    redraw();
  });

/**
 * An open question is closed, unanswered, once what it was about has changed.
 * @param {unknown[]} facts
 */
export const useQuestionsAbout = (facts) =>
  useLayoutEffect(
    () => () => {
      question?.fail(new Error('That changed while you were being asked, so nothing was done.'));
      question = null;
      redraw();
    },
    facts,
  );

export function Question() {
  const dialog = useRef(/** @type {?HTMLDialogElement} */ (null));
  useLayoutEffect(() => {
    if (!question) dialog.current?.close();
    else if (!dialog.current?.open) dialog.current?.showModal();
  });
  const answer = (/** @type {boolean} */ isSure) => {
    question?.answer(isSure);
    question = null;
    redraw();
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
 * @param {Work} work
 */
export async function act(key, work) {
  if (isBusy(key)) return;
  outcomes.set(key, { isBusy: true });
  redraw();
  let isConflict = false;
  /** @type {Said} */
  const outcome = await work().then(
    (said) => (typeof said === 'object' ? said : { text: said ?? '', tone: 'quiet' }),
    (error) => {
      isConflict = error instanceof Refusal && error.status === 409;
      return { text: messageOf(error), tone: 'error' };
    },
  );
  // Or the control would offer the same again, and the outcome be tied to data that is older than the action.
  if (outcome.tone !== 'error' || isConflict) await refresh();
  outcomes.set(key, outcome);
  redraw();
}

/**
 * It does not outlive its cause, so it goes when `about` changes. But where a fault could explain an error, that
 * stays until a fault has been seen and is over: the page may hear of the error first.
 * @param {{of: string, about?: string, hasFault?: boolean}} props
 */
export function Outcome({ of, about = '', hasFault }) {
  const outcome = outcomes.get(of);
  if (outcome?.tone === 'error' && hasFault !== undefined) {
    if ((outcome.hasSeenFault ||= hasFault) && !hasFault) outcomes.delete(of);
  } else if (outcome && !outcome.isBusy && (outcome.about ??= about) !== about) {
    outcomes.delete(of);
  }
  const { text, tone = 'quiet' } = outcomes.get(of) ?? {};
  return html`<p class="outcome ${tone}" role="status">${isBusy(of) ? !question && 'Working…' : text}</p>`;
}

/**
 * It is never disabled, which would drop the focus. The second of two clicks or keys may find it changed into its
 * opposite, so that does nothing.
 * @param {{of: string, label: string, work: Work}} props
 */
export function Action({ of, label, work }) {
  const last = useRef({ label, at: 0 });
  const press = (/** @type {MouseEvent} */ { detail: clicks }) => {
    const at = Date.now();
    const isSecondKey = clicks === 0 && label !== last.current.label && at < last.current.at + DOUBLE_PRESS_MS;
    if (clicks > 1 || isSecondKey) return;
    last.current = { label, at };
    act(of, work);
  };
  return html`<button type="button" aria-disabled=${isBusy(of)} onClick=${press}>${label}</button>`;
}
