// A studio's backend in small: it queues parties, and hears the rest by webhook.
//
//   FLEET_TOKEN=… WEBHOOK_SECRET=… node backend.js ann+bob:1400 cy:1300 di:1500      (each party, and its skill)

import http from 'node:http';
import { text } from 'node:stream/consumers';
import createClient from 'openapi-fetch';
import { Webhook } from 'standardwebhooks';

// openapi-typescript makes these types from Discovery's /openapi.json.
/** @import {components, paths} from '../../docs/openapi/discovery.js' */
/** @typedef {components['schemas']['Event']} Event */

const {
  FLEET_DISCOVERY = 'http://127.0.0.1:9350',
  FLEET_APP = 'dev',
  FLEET_TOKEN = '',
  WEBHOOK_SECRET = '',
  PORT = '8080',
} = process.env;
const webhook = new Webhook(WEBHOOK_SECRET);
/** @type {import('openapi-fetch').Client<paths>} */
const discovery = createClient({ baseUrl: FLEET_DISCOVERY, headers: { Authorization: `Bearer ${FLEET_TOKEN}` } });

/** @param {string} party */
async function queue(party) {
  const [names, skill = '1000'] = party.split(':');
  const { error } = await discovery.POST('/v1/apps/{publicId}/tickets', {
    params: { path: { publicId: FLEET_APP } },
    body: {
      playerIds: names.split('+'),
      sessionSize: 4,
      teams: 2,
      balanceBy: 'skill',
      attributes: { skill: Number(skill) },
      context: { party: names }, // For the game.
    },
  });
  console.log(error ? `cannot queue ${names}: ${error.message}` : `queued ${names}`);
}

/** @param {Event} event */
function hear(event) {
  if (event.type === 'ticket.matched') {
    const { playerIds, team, ip, port } = event.data;
    console.log(`${playerIds?.join('+')}: team ${team} at ${ip}:${port}`);
  }
  if (event.type === 'ticket.expired') console.log(`${event.data.playerIds?.join('+')}: no match was found`);
  if (event.type === 'match.ended') {
    const { allocationId, roster, outcome, result } = event.data;
    const parties = roster.map((party) => party.playerIds?.join('+'));
    console.log(`match ${allocationId} of ${parties.join(', ')} ${outcome}: ${JSON.stringify(result)}`);
  }
}

/**
 * @param {http.IncomingMessage} request
 * @returns {Promise<Event | undefined>} Nothing, unless Discovery has signed it.
 */
async function verified(request) {
  try {
    const body = await text(request);
    const headers = Object.entries(request.headers).map(([name, value]) => [name, String(value)]);
    webhook.verify(body, Object.fromEntries(headers));
    return JSON.parse(body);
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
