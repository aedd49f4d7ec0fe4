// What Ankor's protocol allows a node to send, from its description. A shape takes a value and throws if it is wrong.

import assert from 'node:assert/strict';

const rule = (holds, what) => (value, at) =>
  assert.ok(holds(value), `${at} must be ${what}, and is ${JSON.stringify(value)}`);
const all =
  (...shapes) =>
  (value, at) =>
    shapes.forEach((shape) => shape(value, at));
const orNull = (shape) => (value, at) => value === null || shape(value, at);
const oneOf = (...values) => rule((value) => values.includes(value), values.join(' or '));
const matching = (pattern) => rule((value) => typeof value === 'string' && pattern.test(value), pattern);
const text = (least, most) =>
  rule(
    (value) => typeof value === 'string' && value.length >= least && value.length <= most && !/\p{Cs}/u.test(value),
    `${least} to ${most} characters`,
  );
const integer = (least = -Infinity, most = Infinity) =>
  rule((value) => Number.isInteger(value) && value >= least && value <= most, `from ${least} to ${most}`);
const list = (shape, most = Infinity, least = 0) =>
  all(
    rule(
      (value) => Array.isArray(value) && value.length <= most && value.length >= least,
      `a list of ${least} to ${most}`,
    ),
    (items, at) => items.forEach((item, index) => shape(item, `${at}[${index}]`)),
  );
// Every field is sent, even as null. Other keys do no harm.
const object = (fields, ...rules) =>
  all(
    rule((value) => value?.constructor === Object, 'an object'),
    (value, at) => Object.entries(fields).forEach(([key, shape]) => shape(value[key], `${at}.${key}`)),
    ...rules,
  );

const boolean = oneOf(true, false);
const count = integer(0);
const detail = orNull(text(1, 512));
const uuid = matching(
  /^([0-9a-f]{8}-[0-9a-f]{4}-[1-8][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}|0{8}(-0{4}){3}-0{12})$/,
);
const slotId = matching(/^[\w-]{1,32}$/);
const fileName = matching(/^[\w.-]{1,156}\.dem$/);
const image = matching(/^[A-Za-z0-9][\w.\-/:@]{0,254}$/);
const imageId = matching(/^sha256:[0-9a-f]{64}$/);
const build = orNull(matching(/^\d{1,20}$/));
const steamId = matching(/^\d{17}$/);
const ipv4 = orNull(matching(/^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/));
const port = all(
  integer(1, 65535),
  rule((value) => value !== 4500, 'another port'),
);
const path = all(text(1, 255), matching(/^\/([\w\-.~!$&'()*+,;=:@/]|%[0-9A-Fa-f]{2})*$/));
const phase = oneOf('loading', 'warmup', 'pending_restore', 'knife', 'side_choice', 'live', 'post_live');
const usage = object({ cap: count, used: count });
const isUnique = (values) => new Set(values).size === values.length;

const config = object({
  slots: all(
    list(
      object({ id: slotId, port, tv_port: port, gslt_hint: matching(/^[A-Za-z0-9]{10}$/), gslt: oneOf(undefined) }),
      64,
    ),
    rule(
      (slots) => isUnique(slots.map((slot) => slot.id)) && isUnique(slots.flatMap((slot) => [slot.port, slot.tv_port])),
      'of distinct ids and ports',
    ),
  ),
  pinned_ip: ipv4,
  controller: object({ host: matching(/^[^\s/\\?#]+$/), tls: boolean, socket_path: path, events_path: path }),
  auto_update: boolean,
  memory_mb: orNull(integer(1024, 65536)),
  demo_upload: orNull(
    object({
      url: text(1, 255),
      header: orNull(
        object({
          name: matching(/^[A-Za-z0-9-]{1,64}$/),
          value_sha256: matching(/^[0-9a-f]{64}$/),
          value: oneOf(undefined),
        }),
      ),
      limit_mbit: orNull(integer(1, 10000)),
    }),
  ),
});

const slotStatus = object(
  {
    slot_id: slotId,
    state: oneOf('idle', 'starting', 'running', 'stopping'),
    allocation_id: orNull(uuid),
    match_id: orNull(uuid),
    plugin_online: boolean,
    reserved: boolean,
    gslt_state: oneOf('ok', 'invalid', 'unchecked'),
    server_steam_id: orNull(steamId),
  },
  rule(
    (slot) =>
      slot.state === 'idle'
        ? !slot.allocation_id && !slot.match_id && !slot.server_steam_id
        : slot.allocation_id && !slot.reserved,
    'as its state allows',
  ),
);

export const EXIT_REASONS = [
  'requested',
  'clean_exit',
  'crashed',
  'launch_failed',
  'lost',
  'idle_empty',
  'config_rejected',
  'slot_removed',
  'start_timeout',
  'quit_timeout',
];
const exit = object(
  { slot_id: slotId, allocation_id: uuid, reason: oneOf(...EXIT_REASONS), exit_code: orNull(integer()), detail },
  rule((one) => one.detail === null || ['launch_failed', 'config_rejected'].includes(one.reason), 'without a detail'),
);

const imageSwitch = (...outcomes) =>
  orNull(
    object(
      {
        image,
        step: oneOf(null, 'pulling', 'switching'),
        outcome: oneOf(null, 'completed', 'pull_failed', 'failed', ...outcomes),
        detail,
      },
      rule((one) => (one.step === null) !== (one.outcome === null), 'either running or ended'),
    ),
  );

const nodeStatus = object({
  cs2: object({
    build_id: build,
    latest_build_id: build,
    image,
    image_id: orNull(imageId),
    image_update: imageSwitch('overlay_failed'),
    update: orNull(
      object({
        id: uuid,
        mode: oneOf('update', 'verify', 'reinstall'),
        automatic: boolean,
        detail,
        outcome: oneOf(null, 'completed', 'pull_failed', 'overlay_failed', 'failed', 'unobserved'),
      }),
    ),
  }),
  agent_update: imageSwitch('unchanged'),
  unavailable: orNull(
    object(
      {
        code: oneOf('disk_space', 'event_storage', 'maintenance'),
        detail: text(1, 512),
        operation: oneOf(null, 'cs2_update', 'agent_update', 'cs2_image_update', 'image_cleanup'),
      },
      rule(
        (why) => (why.code === 'maintenance') === (why.operation !== null),
        'with an operation only for maintenance',
      ),
    ),
  ),
});

const demo = object({
  slot_id: slotId,
  file_name: fileName,
  size_bytes: count,
  modified_at: count,
  recording: boolean,
  uploading: boolean,
  upload_error: detail,
});

const backlog = object(
  {
    servers: list(object({ allocation_id: uuid, pending: integer(1) }), 100),
    server_count: count,
    event_count: count,
    reason: detail,
  },
  rule(
    (one) =>
      one.servers.length === Math.min(one.server_count, 100) &&
      (one.reason === null) === (one.server_count === 0) &&
      one.event_count >= one.servers.reduce((sum, server) => sum + server.pending, 0),
    'consistent',
  ),
);

const source = (value, at) =>
  ({ agent: object({}), server: object({ allocation_id: uuid }), cs2_update: object({ update_id: uuid }) })[value.kind](
    value,
    at,
  );
const logLine = all(
  text(0, 2000),
  rule((line) => !/[^\t\P{Cc}]/u.test(line.replace(/\x1b\[[\d;]*(m|$)/g, '')), 'free of controls'),
);
const server = object({ allocation_id: uuid });

const ofGame = ['unknown_allocation', 'plugin_offline', 'plugin_status_timeout'];
const ofImage = ['maintenance_running', 'image_missing', 'image_not_allowed'];

// Each request's data, and its own refusals.
export const REQUESTS = {
  start_server: [
    object({ allocation_id: uuid, slot_id: slotId }),
    'no_free_slot',
    'maintenance_running',
    'node_unavailable',
    'cs2_not_installed',
    'cs2_outdated',
    'allocation_in_use',
    'allocation_reused',
  ],
  stop_server: [server, 'unknown_allocation'],
  set_config: [config, 'slot_held', 'slots_held', 'slot_token_required', 'demo_header_value_required'],
  reserve_slot: [object({ slot_id: slotId }), 'slot_held', 'unknown_slot'],
  console_command: [server, ...ofGame, 'command_blocked'],
  get_server_status: [
    object({
      allocation_id: uuid,
      map_name: text(0, 64),
      ready: boolean,
      config_error: orNull(text(0, 512)),
      server_steam_id: orNull(steamId),
      players: list(object({ steam_id: steamId, name: text(0, 64), side: oneOf('t', 'ct', 'spec') }), 64),
      match: orNull(
        object({
          match_id: orNull(uuid),
          phase,
          team1_side: oneOf('t', 'ct'),
          team2_side: oneOf('t', 'ct'),
          team1_score: count,
          team2_score: count,
        }),
      ),
    }),
    ...ofGame,
  ],
  start_match: [server, ...ofGame, 'no_match', 'not_in_warmup', 'team_empty'],
  restore_round: [
    object({ allocation_id: uuid, round: integer(1, 1000) }),
    ...ofGame,
    'no_backup',
    'no_match',
    'not_live',
    'at_halftime',
    'between_rounds',
  ],
  update_cs2: [object({ update_id: uuid }), 'slots_held', 'maintenance_running'],
  update_cs2_image: [object({ image, step: oneOf('pulling', 'switching') }), ...ofImage],
  update_agent: [object({ image, step: oneOf('pulling', 'switching', 'unchanged') }), ...ofImage],
  delete_demo: [
    object({ slot_id: slotId, file_name: fileName }),
    'unknown_slot',
    'unknown_demo',
    'demo_recording',
    'demo_uploading',
  ],
};
export const COMMON_ERRORS = ['invalid_request', 'shutting_down', 'failed', 'unsupported_request'];

export const FRAMES = {
  hello: all(
    nodeStatus,
    object(
      {
        agent: object({ version: text(1, 64), image, image_id: imageId }),
        host: object({ cpu_count: integer(1), os_name: orNull(text(1, 256)), kernel: text(1, 256) }),
        public_ip: ipv4,
        country: orNull(matching(/^[A-Z]{2}$/)),
        config,
        slot_status: list(slotStatus, 64),
        demos: list(demo, 50),
        server_exits: list(exit, 64),
        event_backlog: backlog,
      },
      (hello) =>
        assert.deepEqual(
          hello.slot_status.map((slot) => slot.slot_id).sort(),
          hello.config.slots.map((slot) => slot.id).sort(),
        ),
    ),
  ),
  reply: object({ reply_to: text(1, 64), request: oneOf(null, ...Object.keys(REQUESTS)), ok: boolean }, (reply, at) => {
    const [data, ...errors] = REQUESTS[reply.request] ?? [];
    if (reply.ok) data(reply.data, `${at}.data`);
    else object({ code: oneOf(...errors, ...COMMON_ERRORS), detail: text(0, 512) })(reply.error, `${at}.error`);
  }),
  node_status: nodeStatus,
  slot_status: slotStatus,
  server_exited: exit,
  event_backlog: backlog,
  demo,
  demo_progress: object({ slot_id: slotId, file_name: fileName, sent_bytes: count, bytes_per_second: count }),
  demo_removed: object({ slot_id: slotId, file_name: fileName, reason: oneOf('uploaded', 'deleted') }),
  cs2_update_progress: object({
    update_id: uuid,
    percent: orNull(rule((value) => value >= 0 && value <= 100, 'a percentage')),
    message: text(0, 512),
  }),
  log_batch: object({
    source,
    replay_id: orNull(text(1, 64)),
    reset: boolean,
    lines: list(object({ at: count, level: oneOf(null, 'info', 'warn', 'error'), line: logLine })),
  }),
  log_index: object({
    sources: list(object({ source, line_count: count, last_line_at: orNull(count), ended: boolean }), 77),
  }),
  resource_batch: object({
    reset: boolean,
    ticks: list(
      object({
        at: count,
        disk: orNull(usage),
        memory: usage,
        cpu: orNull(object({ max: integer(0, 100), average: integer(0, 100) })),
      }),
      100,
      1,
    ),
  }),
  phase_change: object({ allocation_id: uuid, phase }),
  score: object({ allocation_id: uuid, team1_score: count, team2_score: count }),
  backup: object({ allocation_id: uuid, backup: object({ type: oneOf('round_backup') }) }),
  shutdown: object({ signal: oneOf('SIGTERM', 'SIGINT', 'SIGQUIT') }),
};

export const EVENT_POST = object(
  { allocation_id: uuid, frames: list(object({ seq: count }), 128, 1) },
  rule(({ frames }) => frames.every((frame, index) => frame.seq === frames[0].seq + index), 'of consecutive frames'),
);
