// Sets the seats of every server of the fleet, without overwriting anybody else's change to its config. The token
// needs the manage scope.
//
//   node configure.js 16

import createClient from 'openapi-fetch';

/** @import {paths} from '../../docs/openapi/discovery.js' */

const { FLEET_DISCOVERY = 'http://127.0.0.1:9350', FLEET_APP = 'dev', FLEET_TOKEN = '' } = process.env;
/** @type {import('openapi-fetch').Client<paths>} */
const discovery = createClient({ baseUrl: FLEET_DISCOVERY, headers: { Authorization: `Bearer ${FLEET_TOKEN}` } });
const path = { publicId: FLEET_APP };

const read = await discovery.GET('/api/fleets/{publicId}', { params: { path } });
if (read.error) throw new Error(read.error.message);

const saved = await discovery.PATCH('/api/fleets/{publicId}', {
  params: { path, header: { 'If-Match': read.data.revision } },
  body: { agentConfig: { ...read.data.agentConfig, capacities: { players: Number(process.argv[2]) } } },
});
if (saved.error) throw new Error(saved.error.message);
console.log(`applied by ${saved.data.servers?.applied} servers`);
