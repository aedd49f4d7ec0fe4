// Deployments: their revisions, their rollouts and their scale.

import { act, Action, confirmed, isBusy, Outcome } from './actions.js';
import { appPath, call } from './api.js';
import { dateOf } from './format.js';
import { usePoll } from './live.js';
import { Badge, Facts, html, inputValue, LastLines, LoadingOrError, Panel, PanelLink, table } from './parts.js';
import { addressOf, addressParams } from './place.js';
import { draft, hasAnyScope } from './session.js';

/** @import {Deployment, Pool} from './shapes.js' */

const CONDITIONS = /** @type {const} */ ([
  ['starting', 'starting'],
  ['ready', 'ready'],
  ['inUse', 'in use'],
  ['outOfRotation', 'out of rotation'],
  ['leaving', 'leaving'],
]);
const SCALE = /** @type {const} */ ([
  ['ready', 'Ready'],
  ['min', 'Least'],
  ['max', 'Most'],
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
  return html`<progress aria-label="Rollout" max=${all || 1} value=${done} /><div class="quiet">${done} of ${all} serve version ${version}</div>`;
}

/** @param {{name: string, pool: Pool}} props */
function Scale({ name, pool: { location, scale, wanted, waiting, missing, buffer, bufferReason } }) {
  const key = `scale ${name} ${location}`;
  const edits = draft(key, /** @type {Record<string, string>} */ ({}));
  const save = (/** @type {Event} */ event) => {
    event.preventDefault();
    const sent = edits.value;
    // A percentage, or a mistake, goes as it was typed.
    const changes = Object.entries(sent).map(([field, text]) => [
      field,
      /^\s*\d+\s*$/.test(text) ? Number(text) : text,
    ]);
    act(key, async () => {
      await call('PATCH', appPath('deployments', name, 'scale'), {
        body: { ...Object.fromEntries(changes), location: location ?? undefined },
      });
      edits.value = Object.fromEntries(Object.entries(edits.value).filter(([field, text]) => text !== sent[field]));
      return 'Scaled.';
    });
  };
  return html`<h3>Scale${location && ` in ${location}`}</h3>
    <p class="quiet">${wanted} wanted${missing > 0 && `, of which ${missing} cannot start`}; matches waiting: ${waiting}</p>
    ${bufferReason && html`<p class="quiet">It keeps ${buffer} ready: ${bufferReason}.</p>`}
    ${
      !hasAnyScope('deploy', 'manage')
        ? html`<${Facts} rows=${Object.fromEntries(SCALE.map(([field, label]) => [label, `${scale[field]}`]))} />`
        : html`
      <form class="bar scale" onSubmit=${save}>
        ${SCALE.map(
          ([field, label]) => html`<label class=${field in edits.value ? 'edited' : ''}>${label}
          <input value=${edits.value[field] ?? scale[field]} onInput=${(/** @type {Event} */ event) => (edits.value = { ...edits.value, [field]: inputValue(event) })} /></label>`,
        )}
        <button aria-disabled=${isBusy(key)}>Scale</button>
      </form>
      <${Outcome} of=${key} />`
    }`;
}

/** @param {{deployment: Deployment}} props */
function Controls({ deployment: { name, version, state, revision, revisions } }) {
  /** @type {(action: string, verb: string, question: string) => import('./parts.js').Content} */
  const control = (action, verb, question) =>
    html`<${Action} key=${action} of="release ${name}" label=${verb} work=${async () => {
      if (!(await confirmed(question, verb))) return;
      // This is the revision that the question was about, whatever has been deployed while it was open.
      const released = await call('POST', appPath('deployments', name, action), { body: { revision } });
      return `It now releases ${released.version}.`;
    }} />`;
  return html`<div class="bar">
      ${state === 'canary' && control('promote', 'Promote', `All of ${name} will move to ${version}. Running matches finish first.`)}
      ${
        revisions.some((one) => one.good && one.revision !== revision) &&
        control(
          'rollback',
          'Roll back',
          `${name} will leave ${version} for its last good revision. Running matches finish first.`,
        )
      }
    </div>
    <${Outcome} of="release ${name}" about=${`${revision}`} />`;
}

/** @param {{deployment: Deployment}} props */
function Details({ deployment }) {
  const { name, lastFailure, previous, rolledBackFrom, servers } = deployment;
  const where = deployment.provider && `, on ${deployment.provider}`;
  return html`${hasAnyScope('deploy') && html`<${Controls} deployment=${deployment} />`}
    <${Facts} rows=${{
      State: html`<${Badge} state=${deployment.state} /> ${deployment.failure}`,
      Rollout: progressOf(deployment),
      'Waiting for': deployment.waitingFor.map((holdup) => html`<div>${holdup}</div>`),
      'Rolled back': rolledBackFrom && `From ${rolledBackFrom.version}: ${rolledBackFrom.reason}`,
      Previous: previous && `${previous.version}, kept until ${dateOf(previous.until)}`,
      Servers: html`<a href=${addressOf('servers', { search: name })}>${describeServers(servers)}</a>${where}`,
    }} />
    ${deployment.locations.map((pool) => html`<${Scale} key=${pool.location} name=${name} pool=${pool} />`)}
    <h3>Revisions</h3>
    ${table(
      deployment.revisions.toSorted((one, other) => other.revision - one.revision),
      (one) => `revision ${one.revision}`,
      {
        Revision: ({ revision, good }) =>
          `${revision}${revision === deployment.revision ? ', current' : good ? ', good' : ''}`,
        Version: ({ version }) => version,
        Made: ({ createdAt }) => dateOf(createdAt),
        Servers: ({ revision }) => describeServers(servers.filter((row) => row.revision === revision)),
      },
      '',
    )}
    ${
      lastFailure &&
      html`<h3>The last failure</h3>
      <p>${lastFailure.serverId} on ${lastFailure.node}, ${dateOf(lastFailure.at)}: ${lastFailure.reason}</p><${LastLines} lines=${lastFailure.lastLines} />`
    }`;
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
        State: ({ state, waitingFor }) => html`<${Badge} state=${state} /><div class="quiet">${waitingFor[0]}</div>`,
        Rollout: progressOf,
        Servers: ({ servers }) => describeServers(servers),
      },
      'There is no deployment. "fleetctl deploy" makes one.',
    )}</section>
    ${open && html`<${Panel} key=${open} id=${open}>${chosen ? html`<${Details} deployment=${chosen} />` : html`<p class="quiet">There is no such deployment.</p>`}<//>`}
  </div>`;
}
