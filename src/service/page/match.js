// One match: who played, how it ended, whether its server was the trouble, and what it left.

import { Action, Outcome } from './actions.js';
import { appPath, download } from './api.js';
import { asGiven, dateOf, describeExit, duration, pluralize, rounded, size, timeOf } from './format.js';
import { usePoll } from './live.js';
import { Badge, Facts, html, LastLines, LoadingOrError, Panel } from './parts.js';
import { addressOf } from './place.js';
import { Plot } from './plot.js';

/** @import {Match} from './shapes.js' */

/** @typedef {Exclude<keyof NonNullable<Match['samples']>, 'seconds'>} Figure */

/** @type {[title: string, unit: string, lines: [Figure, label: string, tone: string][]][]} */
const PLOTS = [
  [
    'CPU',
    ' %',
    [
      ['cpuPercent', 'All', 'accent'],
      ['threadPercent', 'Busiest thread', 'ready'],
      ['waitPercent', 'Its wait', 'warn'],
    ],
  ],
  ['Memory', ' MB', [['memoryMb', '', 'accent']]],
  ['Players', '', [['players', '', 'accent']]],
  ['Dropped packets', '', [['droppedPackets', '', 'accent']]],
];

/** @param {Match} match */
export const lengthOf = ({ startedAt, endedAt }) => duration((endedAt ?? Date.now()) - startedAt);

/** @type {(by: string, id: unknown) => import('./parts.js').Content} */
const playerLink = (by, id) =>
  html`<a href=${addressOf('matches', { by, search: asGiven(id) })}>${asGiven(id)}</a>${' '}`;

/** @param {Match['roster'][number]} entry A backend's own may hold anything. */
function describeParty(entry) {
  const ids = [entry.playerIds ?? entry.playerId ?? []].flat();
  return html`<div>
    ${ids.length > 0 ? ids.map((id) => playerLink('player', id)) : asGiven(entry.ticketId ?? entry)}
    ${(entry.team ?? null) !== null && html` <span class="quiet">team ${asGiven(entry.team)}</span>`}</div>`;
}

/** @param {Match['played'][number]} stay */
const describeStay = ({ playerId, joinedAt, leftAt }) => html`<div>
  ${playerLink('played', playerId)}<span class="quiet">from ${timeOf(joinedAt)}${leftAt && ` to ${timeOf(leftAt)}`}</span></div>`;

/** @param {NonNullable<Match['usage']>} usage */
const describeUsage = ({ seconds, cpuSeconds, peakMemoryMb, droppedPackets, shared }) =>
  [
    cpuSeconds !== null && seconds > 0 && `${rounded((100 * cpuSeconds) / seconds)} % of a core`,
    peakMemoryMb !== null && `up to ${peakMemoryMb.toLocaleString()} MB`,
    droppedPackets !== null && `${pluralize(droppedPackets, 'packet')} dropped`,
    shared && 'together with other matches on its server',
  ]
    .filter(Boolean)
    .join(', ');

/** @param {Match['files'][number]} file A URL is the agent's word, so only a web address becomes a link. */
const describeFile = ({ name, size: bytes, uploaded, url }) => html`<div>
  ${url && /^https?:\/\//.test(url) ? html`<a href=${url} rel="noreferrer">${name}</a>` : name}, ${size(bytes)}${!uploaded && ', not uploaded yet'}
  <div class="quiet">${url}</div></div>`;

/** @type {(kept: Match['kept']['log'], how: import('./parts.js').Content) => import('./parts.js').Content} */
const describeKept = (kept, how) =>
  kept &&
  (kept.uploaded ? html`${size(kept.size)} ${how}` : `Not here: ${kept.problem ?? 'its agent has yet to deliver it'}`);

/** @param {{match: Match}} props */
function Samples({ match: { samples, startedAt } }) {
  if (!samples?.seconds.length) return null;
  const times = samples.seconds.map((seconds) => startedAt + 1000 * seconds);
  return html`<h3>What its server used</h3><div class="plots">${PLOTS.map(([title, unit, figures]) => {
    const lines = figures.flatMap(([figure, label, tone]) =>
      samples[figure] ? [{ label, tone, values: samples[figure] }] : [],
    );
    return (
      lines.length > 0 &&
      html`<${Plot} key=${title} title=${title} unit=${unit} times=${times} lines=${lines} isPast />`
    );
  })}</div>`;
}

/** @param {{match: Match}} props */
function Details({ match }) {
  const { allocationId: id, kept, exit } = match;
  return html`<${Facts} rows=${{
    Outcome: html`<${Badge} state=${match.outcome} />`,
    Verdict: match.verdict && html`<span class=${match.trouble ? 'warn' : ''}>${match.verdict}</span>`,
    Started: `${dateOf(match.startedAt)}, for ${lengthOf(match)}`,
    Server: html`<a href=${addressOf('servers', { open: match.serverId })}>${match.serverId}</a>${match.node && ` on ${match.node}`}`,
    Build: [match.deployment, match.version, match.revision && `(revision ${match.revision})`]
      .filter(Boolean)
      .join(' '),
    Location: match.location,
    Exit: exit && `${describeExit(exit)}${exit.detail ? `: ${exit.detail}` : ''}`,
    Usage: match.usage && describeUsage(match.usage),
    Roster: match.roster.map(describeParty),
    Played: match.played.map(describeStay),
    Files: match.files.map(describeFile),
    Log: describeKept(
      kept.log,
      html`<${Action} of="log ${id}" label="Download" work=${() => download(appPath('matches', id, 'log'), `${id}.log`)} /><${Outcome} of="log ${id}" />`,
    ),
    // A tab would have to hold all of it, which can be many gigabytes.
    Core: describeKept(kept.core, html`<div class="quiet">"fleetctl matches ${id} --save DIR" fetches it.</div>`),
  }} />
    <${Samples} match=${match} />
    ${match.result !== null && html`<h3>Result</h3><pre>${JSON.stringify(match.result, null, 2)}</pre>`}
    ${match.lastLines?.length ? html`<h3>The game's last lines</h3><${LastLines} lines=${match.lastLines} />` : null}`;
}

/** @param {{id: string}} props */
export function MatchPanel({ id }) {
  /** @type {{data?: Match, refusal?: Error}} */
  const { data, refusal } = usePoll(appPath('matches', id), 3000);
  return html`<${Panel} id=${id}>${data ? html`<${Details} match=${data} />` : html`<${LoadingOrError} refusal=${refusal} />`}<//>`;
}
