// The commands that are typed into a server, under its log.

import { useRef, useState } from 'preact/hooks';
import { act, isBusy, Outcome } from './actions.js';
import { appPath, call, messageOf } from './api.js';
import { Log } from './log.js';
import { html, inputValue } from './parts.js';
import { draft, hasAnyScope } from './session.js';

const KEPT_COMMANDS = 50;
const TIMEOUT_MS = 70_000; // Longer than any console.timeoutMs.

// What this tab has typed into one server. Commands go one at a time, in order.
class Commands {
  /** @type {string[]} */
  entered = [];
  /** @type {string[]} */
  waiting = [];
  /** @type {import('./log.js').Line[]} */
  answered = [];

  /** @param {string} id */
  constructor(id) {
    this.id = id;
    this.key = `console ${id}`;
    this.typed = draft(this.key, '');
  }

  enter() {
    this.entered = [...this.entered, this.typed.value].slice(-KEPT_COMMANDS);
    this.waiting.push(this.typed.value);
    this.typed.value = '';
    this.#send();
  }

  async #send() {
    while (this.waiting.length > 0 && !isBusy(this.key)) await act(this.key, () => this.#run(this.waiting[0]));
  }

  /** @param {string} command */
  async #run(command) {
    const at = Date.now();
    const { output } = await call('POST', appPath('servers', this.id, 'console'), {
      body: { command },
      timeoutMs: TIMEOUT_MS,
    }).catch((error) => {
      // Those behind it may have counted on it. None is put back in the box, where it would join what is typed next.
      const unsent = this.waiting.splice(0).slice(1);

      const words = [`"${command}" failed: ${messageOf(error)}`, ...unsent.map((one) => `"${one}" was not sent.`)].join(
        '\n',
      );
      this.#log(at, 'error', words);
      throw new Error(words);
    });
    this.waiting.shift();
    this.#log(at, 'typed', `> ${command}\n${output ?? ''}`.trim());
  }

  /** @type {(at: number, level: string, line: string) => void} */
  #log(at, level, line) {
    this.answered = [...this.answered, { key: `at ${at}`, at, level, line }].slice(-KEPT_COMMANDS);
  }
}

/** @type {Map<string, Commands>} By server. */
const commandsTo = new Map();

/** @param {{commands: Commands, hasFault: boolean}} props */
function Prompt({ commands, hasFault }) {
  const { key, typed, entered } = commands;
  const recalled = useRef({ back: 0, unsent: '' });
  const send = (/** @type {Event} */ event) => {
    event.preventDefault();
    recalled.current.back = 0;
    commands.enter();
  };
  const recall = (/** @type {KeyboardEvent} */ event) => {
    const back = recalled.current.back + ({ ArrowUp: 1, ArrowDown: -1 }[event.key] ?? NaN);
    if (!(back >= 0 && back <= entered.length)) return;
    event.preventDefault();
    recalled.current = { back, unsent: recalled.current.back === 0 ? typed.value : recalled.current.unsent };
    typed.value = entered[entered.length - back] ?? recalled.current.unsent;
  };
  return html`<form class="bar" onSubmit=${send}>
      <input aria-label="Console command" placeholder="Console command" autocomplete="off" required value=${typed.value}
        onInput=${(/** @type {Event} */ event) => (typed.value = inputValue(event))} onKeyDown=${recall} />
      <button class="primary">Send</button>
    </form>
    <${Outcome} of=${key} hasFault=${hasFault} />`;
}

/** @param {{id: string, hasFault: boolean}} props */
export function Console({ id, hasFault }) {
  const [source, setSource] = useState('server');
  const commands = commandsTo.get(id) ?? new Commands(id);
  commandsTo.set(id, commands);
  return html`<div class="bar">
      <select aria-label="Whose log" onChange=${(/** @type {Event} */ event) => setSource(inputValue(event))}>
        <option value="server">The game's log</option><option value="agent">The agent's log</option>
      </select>
      <${Log} key=${source} id=${id} source=${source} typed=${commands.answered} />
    </div>
    ${hasAnyScope('manage') && html`<${Prompt} commands=${commands} hasFault=${hasFault} />`}`;
}
