// Keeping what is shown up to date, and knowing when it is not.

import { useEffect, useRef, useState } from 'preact/hooks';
import { openStream, Refusal, request } from './api.js';
import { redraw } from './session.js';

// A read is repeated no sooner than this many times the work that it cost Discovery, whatever the fleet's size.
const COOLDOWN_FACTOR = 100;
const REOPEN_MS = 2000;

/** @typedef {{answeredAt: number, problem: string, poll: () => Promise<void>}} Poll */

/** @type {Set<Poll>} */
const polls = new Set();

export const failingPoll = () => [...polls].find((one) => one.problem);

export const refresh = () => Promise.all([...polls].map((one) => one.poll()));

/**
 * While a new path is being read, `data` is still that of the last. An optional read's failure is no outage.
 * @param {string} path
 * @returns {{data?: any, refusal?: Refusal}}
 */
export function usePoll(path, periodMs = 1000, { isOptional = false } = {}) {
  const [state, setState] = useState({});
  const lastAskedAt = useRef(0);
  useEffect(() => {
    let timer = 0;
    let turn = 0;
    /** @type {Poll} */
    const own = { answeredAt: 0, problem: '', poll };

    async function poll() {
      clearTimeout(timer);
      const mine = ++turn;
      lastAskedAt.current = Date.now();
      const outcome = await request('GET', path).catch((/** @type {Refusal} */ refusal) => refusal);
      if (mine !== turn) return;
      const isRefused = outcome instanceof Refusal;
      timer = setTimeout(pollIfSeen, Math.max(periodMs, isRefused ? 0 : COOLDOWN_FACTOR * outcome.workMs));
      const isAway = isRefused && (outcome.status === 0 || outcome.status === 429 || outcome.status >= 500);
      own.problem = !isAway
        ? ''
        : outcome.status === 0
          ? outcome.message
          : `Discovery at ${location.host} says: ${outcome.message}.`;
      if (!isAway) {
        own.answeredAt = Date.now();
        setState(isRefused ? { refusal: outcome } : { data: outcome.answer });
      }
      redraw();
    }
    const pollIfSeen = () => document.hidden || poll();

    if (!isOptional) polls.add(own);
    document.addEventListener('visibilitychange', pollIfSeen);
    // A search is not sent for every letter.
    timer = setTimeout(poll, Date.now() - lastAskedAt.current < 150 ? 150 : 0);
    return () => {
      ++turn;
      clearTimeout(timer);
      polls.delete(own);
      document.removeEventListener('visibilitychange', pollIfSeen);
    };
  }, [path]);
  return state;
}

/**
 * The last items of a stream, across its reconnections. Each has a `key` of its own.
 * @param {string} path
 * @param {number} kept
 * @returns {any[]}
 */
export function useStream(path, kept) {
  const [items, setItems] = useState(/** @type {object[]} */ ([]));
  useEffect(() => {
    let timer = 0;
    let count = 0;
    /** @type {WebSocket} */
    let socket;
    const open = () => {
      let isReplay = true;
      socket = openStream(path);
      socket.onmessage = ({ data }) => {
        const more = String(data)
          .split('\n')
          .filter((line) => line.trim())
          .map((line) => ({ ...JSON.parse(line), key: ++count }));
        setItems(isReplay ? more : (earlier) => [...earlier, ...more].slice(-kept));
        isReplay = false;
      };
      socket.onclose = () => (timer = setTimeout(open, REOPEN_MS));
    };
    setItems([]);
    open();
    return () => {
      clearTimeout(timer);
      socket.onclose = null;
      socket.close();
    };
  }, [path]);
  return items;
}
