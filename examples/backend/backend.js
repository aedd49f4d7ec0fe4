// A studio's backend in small: it queues parties, and hears the rest by webhook.
//
//   node backend.js ann+bob:1400 cy:1300 di:1500      (each party, and its skill)

import http from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';

/** @typedef {{type: 'ticket.matched', data: {playerIds: string[], team: number, ip: string, port: number}}} Matched */
/** @typedef {{type: 'ticket.expired', data: {playerIds: string[]}}} Expired */
/** @typedef {{type: 'match.ended', data: {allocationId: string, outcome: string, result: unknown}}} Ended */
/** @typedef {(Matched | Expired | Ended) & {cursor: string}} Event */

const {
  FLEET_DISCOVERY = 'http://127.0.0.1:9350',
  FLEET_APP = 'dev',
  FLEET_TOKEN = '',
  WEBHOOK_SECRET = '',
  PORT = '8080',
} = process.env;
const webhook = new Webhook(WEBHOOK_SECRET);

/** @param {string} party */
async function queue(party) {
  const [names, skill = '1000'] = party.split(':');
  const ticket = {
    playerIds: names.split('+'),
    sessionSize: 4,
    teams: 2,
    balanceBy: 'skill',
    attributes: { skill: Number(skill) },
  };
  const response = await fetch(`${FLEET_DISCOVERY}/v1/apps/${FLEET_APP}/tickets`, {
    method: 'POST',
    headers: { Authorization: `Bearer ${FLEET_TOKEN}` },
    body: JSON.stringify(ticket),
  });
  console.log(response.ok ? `queued ${names}` : `cannot queue ${names}: ${await response.text()}`);
}

/** @param {Event} event */
function hear({ type, data }) {
  if (type === 'ticket.matched') {
    console.log(`${data.playerIds.join('+')}: team ${data.team} at ${data.ip}:${data.port}`);
  }
  if (type === 'ticket.expired') console.log(`${data.playerIds.join('+')}: no match was found`);
  if (type === 'match.ended') console.log(`match ${data.allocationId} ${data.outcome}: ${JSON.stringify(data.result)}`);
}

/**
 * @param {http.IncomingMessage} request
 * @returns {Promise<Event | undefined>} Nothing, unless Discovery has signed it.
 */
async function verified(request) {
  try {
    return /** @type {Event} */ (
      webhook.verify(await text(request), /** @type {Record<string, string>} */ (request.headers))
    );
  } catch {
    return undefined;
  }
}

// An event may come twice. A real backend keeps these in its database, with what it did about each.
/** @type {Set<string>} */
const heard = new Set();

const server = http.createServer(async (request, response) => {
  const event = await verified(request);
  if (event && !heard.has(event.cursor)) {
    hear(event);
    heard.add(event.cursor);
  }
  response.writeHead(event ? 204 : 401).end();
});

server.listen(Number(PORT), '127.0.0.1', async () => {
  for (const party of process.argv.slice(2)) await queue(party);
});
