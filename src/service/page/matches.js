// The history of matches, and its searches.

import { appPath, queryOf } from './api.js';
import { dateOf } from './format.js';
import { usePoll } from './live.js';
import { lengthOf, MatchPanel } from './match.js';
import { Badge, html, inputValue, LoadingOrError, OlderAndNewest, PanelLink, table } from './parts.js';
import { addressParams, replaceAddress } from './place.js';

/** @import {Match} from './shapes.js' */

const SEARCHES = {
  player: 'By roster',
  played: 'By who played',
  server: 'By server',
  deployment: 'By deployment',
  id: 'By id',
};
const OUTCOMES = ['running', 'completed', 'empty', 'stopped', 'crashed', 'lost'];

export function Matches() {
  const { by = 'player', search = '', outcome = '', trouble = '', cursor, open } = addressParams();
  const id = by === 'id' && search.trim();
  /** @type {{data?: {matches?: Match[], next?: ?string} & Match, refusal?: Error}} */
  const { data, refusal } = usePoll(
    id
      ? appPath('matches', id)
      : `${appPath('matches')}?${queryOf({ [by]: search.trim(), outcome, trouble, cursor, limit: 50 })}`,
    3000,
  );
  const set = (/** @type {string} */ name) => (/** @type {Event} */ event) =>
    replaceAddress({ [name]: inputValue(event), cursor: '' });
  return html`<div class="columns">
    <section class="card list" aria-label="Matches">
      <div class="bar">
        <select aria-label="Search by" value=${by} onChange=${set('by')}>${Object.entries(SEARCHES).map(([name, label]) => html`<option value=${name}>${label}</option>`)}</select>
        <input type="search" aria-label="Find a match" placeholder="A whole id or name" value=${search} onInput=${set('search')} />
        <select aria-label="Outcome" value=${outcome} onChange=${set('outcome')}>
          <option value="">Any outcome</option>${OUTCOMES.map((name) => html`<option>${name}</option>`)}
        </select>
        <select aria-label="Trouble" value=${trouble} onChange=${set('trouble')}>
          <option value="">With trouble or without</option><option value="any">With trouble</option>
        </select>
        <${OlderAndNewest} next=${data?.next} />
      </div>
      ${
        !data
          ? html`<${LoadingOrError} refusal=${refusal} />`
          : table(
              data.matches ?? [data],
              ({ allocationId }) => allocationId,
              {
                Started: ({ allocationId, startedAt }) =>
                  html`<${PanelLink} id=${allocationId} label=${dateOf(startedAt)} />`,
                Outcome: ({ outcome, trouble }) =>
                  html`<${Badge} state=${outcome} /> ${trouble && html`<${Badge} state=${trouble} tone="warn" />`}`,
                Server: ({ serverId }) => serverId,
                Version: ({ version }) => version ?? '–',
                Length: lengthOf,
              },
              'No match fits.',
            )
      }
    </section>
    ${open && html`<${MatchPanel} key=${open} id=${open} />`}
  </div>`;
}
