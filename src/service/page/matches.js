// The history: who played where, how it ended, and what it left.

import { appPath, queryOf } from './api.js';
import { dateOf, describeExit, duration, size } from './format.js';
import { usePoll } from './live.js';
import { Badge, Facts, html, inputValue, LastLines, LoadingOrError, Panel, PanelLink, table } from './parts.js';
import { addressOf, addressParams, addressWith, replaceAddress } from './place.js';

/** @import {Match} from './shapes.js' */

const SEARCHES = ['player', 'server', 'deployment', 'id'];
const OUTCOMES = ['running', 'completed', 'empty', 'stopped', 'crashed', 'lost'];

/** @param {Match} match */
const lengthOf = ({ startedAt, endedAt }) => duration((endedAt ?? Date.now()) - startedAt);

/** @param {Match['files'][number]} file A URL is the agent's word, so only a web address becomes a link. */
const describeFile = ({ name, size: bytes, uploaded, url }) => html`<div>
  ${url && /^https?:\/\//.test(url) ? html`<a href=${url} rel="noreferrer">${name}</a>` : name}, ${size(bytes)}${!uploaded && ', not uploaded yet'}
  <div class="quiet">${url}</div></div>`;

/** @param {Match['roster'][number]} entry */
const describeParty = ({ playerId, playerIds, ticketId, team }) => html`<div>
  ${(playerIds ?? (playerId ? [playerId] : null))?.map((id) => html`<a href=${addressOf('matches', { by: 'player', search: id })}>${id}</a>${' '}`) ?? ticketId}
  ${typeof team === 'number' && html` <span class="quiet">team ${team}</span>`}</div>`;

/** @param {{id: string}} props */
function MatchPanel({ id }) {
  /** @type {{data?: Match, refusal?: Error}} */
  const { data: match, refusal } = usePoll(appPath('matches', id), 3000);
  return html`<${Panel} id=${id}>${
    !match
      ? html`<${LoadingOrError} refusal=${refusal} />`
      : html`
    <${Facts} rows=${{
      Outcome: html`<${Badge} state=${match.outcome} />`,
      Started: `${dateOf(match.startedAt)}, for ${lengthOf(match)}`,
      Server: html`<a href=${addressOf('servers', { open: match.serverId })}>${match.serverId}</a>`,
      Build: [match.deployment, match.version].filter(Boolean).join(' '),
      Location: match.location,
      Exit: match.exit && `${describeExit(match.exit)}${match.exit.detail ? `: ${match.exit.detail}` : ''}`,
      Roster: match.roster.map(describeParty),
      Files: match.files.map(describeFile),
    }} />
    ${match.result !== null && html`<h3>Result</h3><pre>${JSON.stringify(match.result, null, 2)}</pre>`}
    ${match.lastLines?.length ? html`<h3>The game's last lines</h3><${LastLines} lines=${match.lastLines} />` : null}`
  }
  <//>`;
}

export function Matches() {
  const { by = 'player', search = '', outcome = '', cursor, open } = addressParams();
  const id = by === 'id' && search.trim();
  /** @type {{data?: {matches?: Match[], next?: ?string} & Match, refusal?: Error}} */
  const { data, refusal } = usePoll(
    id
      ? appPath('matches', id)
      : `${appPath('matches')}?${queryOf({ [by]: search.trim(), outcome, cursor, limit: 50 })}`,
    3000,
  );
  const set = (/** @type {string} */ name) => (/** @type {Event} */ event) =>
    replaceAddress({ [name]: inputValue(event), cursor: '' });
  return html`<div class="columns">
    <section class="card list" aria-label="Matches">
      <div class="bar">
        <select aria-label="Search by" value=${by} onChange=${set('by')}>${SEARCHES.map((name) => html`<option value=${name}>By ${name}</option>`)}</select>
        <input type="search" aria-label="Find a match" placeholder="A whole id or name" value=${search} onInput=${set('search')} />
        <select aria-label="Outcome" value=${outcome} onChange=${set('outcome')}>
          <option value="">Any outcome</option>${OUTCOMES.map((name) => html`<option>${name}</option>`)}
        </select>
        ${cursor && html`<a class="button" href=${addressWith({ cursor: '' })}>Newest</a>`}
        ${data?.next && html`<a class="button" href=${addressWith({ cursor: data.next })}>Older</a>`}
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
                Outcome: (match) => html`<${Badge} state=${match.outcome} />`,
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
