// A game with a plugin for Ankor's plugin socket, from its description. Tests play it through its console.

import fs from 'node:fs';
import WebSocket from 'ws';
import { seed } from './processes.js';

const { env } = process;
const launch = JSON.parse(fs.readFileSync(env.FLEET_LAUNCH_FILE));
const { match } = launch;
const game = {
  phase: 'warmup',
  round: 0,
  scores: [0, 0],
  players: [],
  ready: true,
  configError: null,
  answers: true,
  connects: true,
  pause: null,
};
const backups = new Map();
const unacknowledged = [];
let [socket, nextSeq] = [null, 0];

function sendText(text) {
  seed('node', text);
  if (socket?.readyState === WebSocket.OPEN) socket.send(text);
}
const send = (frame) => sendText(JSON.stringify(frame));

function emitText(event) {
  const seq = nextSeq++;
  unacknowledged.push({ seq, text: `{"type":"event","seq":${seq},"event":${event}}` });
  sendText(unacknowledged.at(-1).text);
}
const emit = (type, fields) => emitText(JSON.stringify({ type, number: nextSeq, ...fields }));

function sendStatus(request_id = null) {
  const state = match && {
    match_id: match.match_id ?? null,
    phase: game.phase,
    team1_side: 'ct',
    team2_side: 't',
    team1_score: game.scores[0],
    team2_score: game.scores[1],
  };
  send({
    type: 'server_status',
    request_id,
    map_name: launch.map_name,
    ready: game.ready,
    config_error: game.configError,
    server_steam_id: game.ready ? '90071992547409921' : null,
    players: game.players,
    match: state ?? null,
  });
}

function enter(phase) {
  send({ type: 'phase_change', phase: (game.phase = phase) });
}

function beginRound(round, scores) {
  Object.assign(game, { round, scores });
  const backup = {
    type: 'round_backup',
    timestamp: 1,
    tick: 1,
    round,
    team1_side: 'ct',
    team1_score: scores[0],
    team2_score: scores[1],
    rules: { max_rounds: 24, overtime: true, overtime_max_rounds: 6, friendly_fire: true },
    file: `${round} ${scores.join(' ')} ${'é\t'.repeat(50_000)}`,
    roster: match.roster,
  };
  backups.set(round, scores);
  send({ type: 'score', team1_score: scores[0], team2_score: scores[1] });
  match.send_statistics ? emit('round_backup', backup) : send({ type: 'backup', backup });
}

const demoPath = (name = `20260101-120000_${match.match_id}_${launch.map_name}`) => `${env.FLEET_DEMO_DIR}/${name}.dem`;

const commands = {
  join: () =>
    (game.players = [
      ['76561198000000001', 'ct'],
      ['76561198000000002', 't'],
    ].map(([steam_id, side]) => ({ steam_id, side, name: 'A player' }))),
  leave: () => (game.players = []),
  win: (team) => {
    emit('round_end', { round: game.round });
    beginRound(
      game.round + 1,
      game.scores.map((score, index) => score + Number(index + 1 === Number(team))),
    );
  },
  end: () => {
    emit('map_end');
    enter('post_live');
    if (match.record_demo) commands.finish();
    send({ type: 'quitting' });
    setInterval(() => unacknowledged.length === 0 && process.exit(0), 10);
  },
  record: (name, bytes) => fs.appendFileSync(demoPath(name), Buffer.alloc(Number(bytes), 'demo')),
  finish: (name) => fs.writeFileSync(`${demoPath(name)}.ready`, ''),
  // After the command's result, since a node hangs up on a burst that its disk cannot keep up with.
  emit: (count, bytes = 0) =>
    setImmediate(() => Array.from({ length: count }, () => emit('player_hurt', { padding: 'x'.repeat(bytes) }))),
  // It ends without waiting for its last acknowledgements, as a crash would.
  chatter: (count, code) => setInterval(() => (nextSeq < count ? emit('player_hurt') : process.exit(Number(code))), 3),
  // After the command's result too, which on a slow machine would miss its 10 s behind them.
  flood: (count) =>
    setImmediate(() =>
      Array.from({ length: count }, (_, score) => send({ type: 'score', team1_score: score + 1, team2_score: 0 })),
    ),
  event: (...words) => emitText(words.join(' ')),
  frame: (...words) => sendText(words.join(' ')),
  pause: (why) => (game.pause = why),
  loading: () => (game.ready = false),
  loaded: () => [(game.ready = true), sendStatus()],
  reject: (...words) => (game.configError = words.join(' ')),
  mute: () => (game.answers = false),
  unplug: () => [(game.connects = false), setImmediate(() => socket.close())],
  exit: (code) => setImmediate(() => process.exit(Number(code))),
  say: (...words) => console.log(words.join(' ')),
};

// Each answers with its refusal, if it has one.
const requests = {
  exec: ({ command }) => {
    const [name, ...words] = command.split(' ');
    if (match && ['map', 'changelevel', 'mp_restartgame'].includes(name)) return 'command_blocked';
    if (name === 'refuse') return words[0];
    commands[name](...words);
  },
  start_match: () => {
    if (!match || game.phase !== 'warmup') return match ? 'not_in_warmup' : 'no_match';
    if (game.players.length < 2) return 'team_empty';
    enter('live');
    emit('going_live');
    if (match.record_demo) commands.record(undefined, 100_000);
    const [round, ...scores] = (match.restore?.file ?? '1 0 0').split(' ', 3).map(Number);
    beginRound(round, scores);
  },
  restore_round: ({ round }) => {
    if (!match || game.phase !== 'live') return match ? 'not_live' : 'no_match';
    if (game.pause || !backups.has(round)) return game.pause ?? 'no_backup';
    emit('match_restored', { round });
    beginRound(round, backups.get(round));
  },
};

function take(frame) {
  if (frame.type === 'ack') {
    while (unacknowledged[0]?.seq <= frame.to_seq) unacknowledged.shift();
    if (env.ACKS) fs.writeFileSync(`${env.ACKS}/${env.ANKOR_ALLOCATION_ID}`, String(frame.to_seq));
  } else if (game.answers) {
    if (frame.type === 'get_server_status') sendStatus(frame.request_id);
    else send({ type: 'command_result', request_id: frame.request_id, error: requests[frame.type](frame) ?? null });
  }
}

function connect() {
  socket = new WebSocket(env.ANKOR_WS_URL, { headers: { 'Ankor-Protocol': '0.10' } });
  socket.on('message', (text) => take(JSON.parse(text))).on('error', () => {});
  socket.on('open', () => [sendStatus(), unacknowledged.forEach(({ text }) => sendText(text))]);
  socket.on('close', (code) => {
    if (code !== 1006) console.log(`the node closed with ${code}`);
    if (game.connects) setTimeout(connect, 50);
  });
}

console.log(`dialling ${env.ANKOR_WS_URL}`);
launch.commands.forEach((command) => requests.exec({ command }));
connect();
setInterval(() => {}, 1 << 30);
