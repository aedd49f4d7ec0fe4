// Short names for Discovery's answers, whose types `make openapi` generates.

import type { components, operations } from '../../../docs/openapi/discovery.js';

type Schemas = components['schemas'];
type Answer<Id extends keyof operations> = operations[Id]['responses'] extends {
  200: { content: { 'application/json': infer Body } };
}
  ? Body
  : never;

export type Exit = Schemas['Exit'];
export type Server = Schemas['Server'];
export type FleetState = Answer<'getFleetState'>;
export type LogLine = Schemas['LogLine'];
export type Tick = Schemas['ResourceTick'];
export type Overview = Answer<'getOverview'>;
export type Trends = Answer<'getTrends'>;
export type Trend = Trends['total'];
export type Deployment = Schemas['Deployment'];
export type Pool = Deployment['locations'][number];
export type FleetNode = Schemas['Node'];
export type Queues = Answer<'inspectQueues'>;
export type Tickets = Answer<'inspectTickets'>;
export type Matchmade = Answer<'inspectMatches'>;
export type Match = Schemas['Match'];
export type Changes = Answer<'listChanges'>;
export type Change = Schemas['Change'];
export type MachineGroup = Schemas['MachineGroup'];
export type Spec = Answer<'getDeploymentSpec'>;

// Discovery passes on an agent's status and config as plain objects. The page reads inside them.
export type WholeServer = Answer<'getServer'> & { status: { sessions: { allocation_id: string }[]; holds: unknown[] } };
export type Config = Record<string, any>;
export type SavedConfig = Schemas['Fleet'] & Required<Pick<Schemas['Fleet'], 'servers'>>; // After a write.

// TypeScript's libraries do not have it yet.
declare global {
  interface JSON {
    rawJSON(text: string): object;
  }
}
