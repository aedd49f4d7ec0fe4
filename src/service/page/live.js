// Keeping what is shown up to date, and knowing when it is not.

import { useEffect, useRef, useState } from 'preact/hooks';
import { openStream, Refusal, request, whyNoStream } from './api.js';
import { redraw } from './session.js';

// A read is repeated no sooner than this many times the work that it cost Discovery, whatever the fleet's size.
const COOLDOWN_FACTOR = 100;
const REOPEN_MS = 2000;
const GATHER_MS = 250; // A busy stream is drawn no more often.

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
  // It outlasts a change of path, so that typing a search does not hide an outage.
  const own = useRef(/** @type {Poll} */ ({ answeredAt: 0, problem: '', poll: async () => {} })).current;
  useEffect(() => {
    let timer = 0;
    let turn = 0;
    own.poll = poll;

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
 * The last items of a stream, across its reconnections. Each has a `key` of its own, and they rise.
 * @param {string} path
 * @param {number} kept
 * @returns {{items: any[], problem: string}}
 */
export function useStream(path, kept) {
  const [items, setItems] = useState(/** @type {object[]} */ ([]));
  const [problem, setProblem] = useState('');
  useEffect(() => {
    let [reopening, gathering, count] = [0, 0, 0];
    /** @type {object[]} */
    let latest = [];
    /** @type {?WebSocket} */
    let socket;
    const open = () => {
      let [isReplay, hasOpened] = [true, false];
      const own = (socket = openStream(path));
      own.onopen = () => {
        hasOpened = true;
        setProblem('');
      };
      own.onmessage = ({ data }) => {
        if (isReplay) latest = [];
        for (const line of String(data).split('\n')) {
          if (line.trim()) latest.push({ ...JSON.parse(line), key: ++count });
        }
        gathering ||= setTimeout(show, isReplay ? 0 : GATHER_MS);
        isReplay = false;
      };
      own.onclose = async () => {
        const why = hasOpened ? '' : await whyNoStream(path);
        if (socket !== own) return;
        setProblem(why);
        reopening = setTimeout(open, REOPEN_MS);
      };
    };
    const show = () => {
      gathering = 0;
      latest = latest.slice(-kept);
      setItems([...latest]);
    };
    setItems([]);
    setProblem('');
    open();
    return () => {
      [reopening, gathering].forEach(clearTimeout);
      if (socket) Object.assign(socket, { onclose: null, onmessage: null }).close();
      socket = null;
    };
  }, [path]);
  return { items, problem };
}
