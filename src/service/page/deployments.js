// Deployments: their revisions, their rollouts and their files.

import { useState } from 'preact/hooks';
import { Action, confirmed, Outcome, useQuestionsAbout } from './actions.js';
import { appPath, call } from './api.js';
import { LastChanges } from './changes.js';
import { asGiven, dateOf, rounded } from './format.js';
import { usePoll } from './live.js';
import { Badge, Facts, html, LastLines, LoadingOrError, Panel, PanelLink, table } from './parts.js';
import { addressOf, addressParams } from './place.js';
import { Scale } from './scale.js';
import { hasAnyScope } from './session.js';

/** @import {Deployment} from './shapes.js' */

const CONDITIONS = /** @type {const} */ ([
  ['starting', 'starting'],
  ['ready', 'ready'],
  ['inUse', 'in use'],
  ['outOfRotation', 'out of rotation'],
  ['leaving', 'leaving'],
]);

/**
 * @param {Deployment['servers']} servers
 * @param {(typeof CONDITIONS)[number][0][]} conditions
 */
const sum = (servers, conditions = CONDITIONS.map(([key]) => key)) =>
  servers.flatMap((row) => conditions.map((key) => row[key])).reduce((all, one) => all + one, 0);

/** @param {Deployment['servers']} servers */
const describeServers = (servers) =>
  CONDITIONS.flatMap(([key, words]) => (sum(servers, [key]) ? [`${sum(servers, [key])} ${words}`] : [])).join(', ') ||
  'none';

/** @param {Deployment} deployment */
function progressOf({ servers, revision, version }) {
  const [done, all] = [
    sum(
      servers.filter((row) => row.revision === revision),
      ['ready', 'inUse'],
    ),
    sum(servers),
  ];
  return html`<progress aria-label="Rollout" max=${all || 1} value=${done} /><div class="quiet">${done} of ${all} are up on version ${version}</div>`;
}

/** @param {Deployment} deployment What its state alone would hide. */
function stateOf({ state, rolledBackFrom, locations, stalled }) {
  const waiting = locations.reduce((all, pool) => all + (pool.atMax ? pool.waiting : 0), 0);
  const wasTakenBack = rolledBackFrom && !rolledBackFrom.requested;
  return html`${wasTakenBack && state === 'complete' ? null : html`<${Badge} state=${state} />`}${' '}
    ${wasTakenBack && html`<${Badge} state="rolled back" tone="warn" />`}${' '}${stalled && html`<${Badge} state="stalled" tone="warn" />`}
    ${waiting > 0 && html`<div class="warn">At its max, and ${waiting === 1 ? '1 match waits' : `${waiting} matches wait`}</div>`}`;
}

/** @param {Deployment['revisions'][number]} revision */
function describeUsage({ usage }) {
  if (!usage) return '–';
  const change = (/** @type {?number} */ percent) =>
    percent !== null &&
    html` <span class="quiet">(${percent > 0 ? '+' : ''}${rounded(percent)} % on revision ${usage.comparedWith})</span>`;
  return html`<div>${rounded(100 * usage.cpuPerPlayer)} % of a core a player${change(usage.cpuChangePercent)}</div>
    <div>${usage.peakMemoryMb.toLocaleString()} MB${change(usage.memoryChangePercent)}</div>
    <div class="quiet">in ${usage.matches.toLocaleString()} ${usage.matches === 1 ? 'match' : 'matches'}</div>`;
}

/** @param {{children: import('./parts.js').Content}} props A question is called off as a canary ends, not as it begins. */
function DuringCanary({ children }) {
  useQuestionsAbout([]);
  return children;
}

/** @param {{deployment: Deployment}} props */
function Controls({ deployment: { name, version, state, revision, fallback } }) {
  useQuestionsAbout([revision, fallback?.revision]);
  const [current, earlier] = [{ version, revision }, fallback].map(
    (one) => `${one?.version} (revision ${one?.revision})`,
  );
  /** @type {(action: string, verb: string, question: string) => import('./parts.js').Content} */
  const control = (action, verb, question) =>
    html`<${Action} key=${action} of="release ${name}" label=${verb} work=${async () => {
      if (!(await confirmed(`${question} Running matches finish first.`, verb))) return;
      // Discovery refuses it if the revision has changed since the page last looked.
      const released = await call('POST', appPath('deployments', name, action), { body: { revision } });
      return `It now releases ${released.version}.`;
    }} />`;
  const promotion = `All of ${name} will move ${fallback ? `from ${earlier} ` : ''}to ${current}.`;
  return html`<div class="bar">
      ${state === 'canary' && html`<${DuringCanary}>${control('promote', 'Promote', promotion)}<//>`}
      ${fallback && control('rollback', 'Roll back', `${name} will go back from ${current} to ${earlier}.`)}
    </div>
    <${Outcome} of="release ${name}" about=${`${revision}`} />`;
}

/** @param {{name: string}} props */
function Spec({ name }) {
  /** @type {{data?: import('./shapes.js').Spec, refusal?: Error}} */
  const { data, refusal } = usePoll(appPath('deployments', name, 'spec'), 3000);
  return data ? html`<pre>${JSON.stringify(data.spec, null, 2)}</pre>` : html`<${LoadingOrError} refusal=${refusal} />`;
}

/** @param {{name: string}} props It may hold secrets, so it is read only when it is asked for. */
function File({ name }) {
  const [isOpen, setOpen] = useState(false);
  return html`<details onToggle=${(/** @type {ToggleEvent} */ event) => setOpen(event.newState === 'open')}>
    <summary>Its file, with any secrets that are in it</summary>${isOpen && html`<${Spec} name=${name} />`}
  </details>`;
}

/** @param {{deployment: Deployment}} props */
function Details({ deployment }) {
  const { name, lastFailure, previous, rolledBackFrom, servers } = deployment;
  const where = deployment.provider && `, on ${deployment.provider}`;
  return html`${hasAnyScope('deploy') && html`<${Controls} deployment=${deployment} />`}
    <${Facts} rows=${{
      State: html`${stateOf(deployment)} ${deployment.failure}`,
      Rollout: progressOf(deployment),
      'Waiting for': deployment.waitingFor.map((holdup) => html`<div>${holdup}</div>`),
      'Rolled back': rolledBackFrom && `From ${rolledBackFrom.version}: ${rolledBackFrom.reason}`,
      'Scaled by hand': Object.entries(deployment.manualScale ?? {}).map(
        ([path, value]) => html`<div>${path}: ${value === null ? 'nothing' : asGiven(value)}</div>`,
      ),
      Previous: previous && `${previous.version}, kept until ${dateOf(previous.until)}`,
      Servers: html`<a href=${addressOf('servers', { deployment: name })}>${describeServers(servers)}</a>${where}`,
    }} />
    ${deployment.locations.map((pool) => html`<${Scale} key=${pool.location} name=${name} pool=${pool} />`)}
    <h3>Revisions</h3>
    ${table(
      deployment.revisions.toSorted((one, other) => other.revision - one.revision),
      (one) => `revision ${one.revision}`,
      {
        Revision: ({ revision, good }) =>
          `${revision}${revision === deployment.revision ? ', current' : good ? ', good' : ''}`,
        Version: ({ version, createdAt }) => html`${version}<div class="quiet">${dateOf(createdAt)}</div>`,
        Servers: ({ revision }) => describeServers(servers.filter((row) => row.revision === revision)),
        Usage: describeUsage,
      },
      '',
    )}
    ${
      lastFailure &&
      html`<h3>The last failure</h3>
      <p>${lastFailure.serverId} on ${lastFailure.node}, ${dateOf(lastFailure.at)}: ${lastFailure.reason}</p><${LastLines} lines=${lastFailure.lastLines} />`
    }
    <${LastChanges} deployment=${name} />
    ${hasAnyScope('deploy') && html`<${File} name=${name} />`}`;
}

export function Deployments() {
  /** @type {{data?: {deployments: Deployment[]}, refusal?: Error}} */
  const { data, refusal } = usePoll(appPath('deployments'));
  if (!data) return html`<${LoadingOrError} refusal=${refusal} />`;
  const { open } = addressParams();
  const chosen = data.deployments.find(({ name }) => name === open);
  return html`<div class="columns">
    <section class="card list" aria-label="Deployments">${table(
      data.deployments,
      ({ name }) => name,
      {
        Deployment: ({ name }) => html`<${PanelLink} id=${name} />`,
        State: (one) => html`${stateOf(one)}<div class="quiet">${one.waitingFor[0]}</div>`,
        Rollout: progressOf,
        Servers: ({ servers }) => describeServers(servers),
      },
      'There is no deployment. "fleetctl deploy" makes one.',
    )}</section>
    ${open && html`<${Panel} key=${open} id=${open}>${chosen ? html`<${Details} deployment=${chosen} />` : html`<p class="quiet">There is no such deployment.</p>`}<//>`}
  </div>`;
}
