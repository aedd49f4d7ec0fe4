// What the page reads of Discovery's answers. docs/openapi/discovery.json has them whole.

export type Exit = {
  reason: string;
  exitCode: number | null;
  signal: string | null;
  detail: string | null;
  at: number;
};

export type Server = {
  serverId: string;
  name: string;
  tier: string;
  state: string;
  reason: string | null;
  detail: string | null;
  ip: string;
  port: number | null;
  version: string | null;
  meta: Record<string, unknown>;
  players: number;
  maxPlayers: number;
  counters: Record<string, { count: number; capacity: number }> | null;
  deployment: string | null;
  node: string | null;
  configError: string | null;
  lastProbeError: string | null;
  lastExit: Exit | null;
  disconnectedAt: number | null;
};
export type WholeServer = Server & {
  retiring: boolean;
  exits: Exit[];
  artifacts: { name: string; state: string; error: string | null }[];
  status: { sessions: { allocation_id: string }[]; holds: unknown[] };
};
export type FleetState = { servers: Server[]; matching: number; counts: Record<string, number> };

export type LogLine = { at: number; level: string | null; line: string };
export type Tick = { at: number; cpu: { average: number } | null; memory: { used: number; cap: number } | null };

export type Overview = {
  ready: number;
  inUse: number;
  players: number;
  queuedTickets: number;
  attention: { kind: string; id: string; message: string }[];
};
export type Trend = { ready: number[]; inUse: number[]; waiting: number[] };
export type Trends = {
  times: number[];
  total: Trend;
  groups: (Trend & { deployment: string | null; location: string | null })[];
};

export type Pool = {
  location: string | null;
  wanted: number;
  waiting: number;
  missing: number;
  scale: { ready: number | string; min: number; max: number };
};
export type Deployment = {
  name: string;
  provider: string | null;
  revision: number;
  version: string;
  state: string;
  failure: string | null;
  waitingFor: string[];
  rolledBackFrom: { version: string | null; reason: string } | null;
  locations: Pool[];
  servers: {
    revision: number;
    starting: number;
    ready: number;
    inUse: number;
    outOfRotation: number;
    leaving: number;
  }[];
  revisions: { revision: number; version: string; createdAt: number; good: boolean }[];
  lastFailure: { serverId: string; node: string; at: number; reason: string; lastLines: string[] } | null;
};

export type FleetNode = {
  nodeId: string;
  connected: boolean;
  draining: boolean;
  location: string | null;
  address: string | null;
  version: string | null;
  slots: number;
  servers: number;
  inUse: number;
  unavailable: string | null;
  builds: Record<string, number>;
  downloads: Record<string, string>;
};

export type Queues = {
  queues: {
    queue: string;
    queuedTickets: number;
    oldestWaitSeconds: number;
    joinableSessions: number;
    openSeats: number;
  }[];
};
export type Tickets = {
  totalQueuedTickets: number;
  tickets: {
    ticketId: string;
    queue: string;
    partySize: number;
    sessionSize: number;
    waitSeconds: number;
    waitingFor: { message: string };
  }[];
};
export type Matchmade = {
  matches: {
    matchedAt: number;
    queue: string;
    players: number;
    backfill: boolean;
    allocationId: string;
    maxWaitSeconds: number;
  }[];
};

export type Match = {
  allocationId: string;
  serverId: string;
  deployment: string | null;
  version: string | null;
  location: string | null;
  outcome: string;
  startedAt: number;
  endedAt: number | null;
  roster: { playerId?: string; ticketId?: string; playerIds?: string[]; team?: number }[];
  result: unknown;
  exit: Exit | null;
  files: { id: string; name: string; size: number; uploaded: boolean; url: string | null }[];
  lastLines?: string[];
};

export type Config = Record<string, any>;
export type SavedConfig = {
  agentConfig: Config | null;
  revision: string;
  warnings?: string[];
  servers: { applied: number; refused: number; unanswered: number };
};
