// A whole game on GameLift's or PlayFab's SDK, whichever its variables are for. It plays until it is asked to stop.

import { GameLiftSdk } from './gamelift.js';
import { PlayFabSdk } from './playfab.js';
import { until } from './processes.js';

process.on('SIGTERM', () => process.exit(1));

// As both do, it keeps trying a host that is not there yet.
const start = (Sdk) => until(() => new Sdk(process.env).init());

if (process.env.GSDK_CONFIG_FILE) {
  const sdk = await start(PlayFabSdk);
  sdk.on('Active', () => console.log('playing', sdk.session.sessionCookie));
  sdk.on('Terminate', () => [console.log('asked to stop'), process.exit(0)]);
  sdk.readyForPlayers();
} else {
  const sdk = await start(GameLiftSdk);
  sdk.on('CreateGameSession', (session) => [
    console.log('playing', session.GameSessionData),
    sdk.ok('ActivateGameSession'),
  ]);
  sdk.on('TerminateProcess', async () => [console.log('asked to stop'), await sdk.processEnding(), process.exit(0)]);
  await sdk.processReady(0);
}
