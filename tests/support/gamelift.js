// A game's end of GameLift's server SDK 5, with the habits of the C++ one that a host must allow for.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import WebSocket from 'ws';
import { seed, sleep, until } from './processes.js';

const NORMAL_CLOSES = [1000, 1001];

export class GameLiftSdk extends EventEmitter {
  pushes = [];
  dials = 0;
  #isReady = false;
  #waiting = new Map();

  constructor(env) {
    super();
    this.env = env;
  }

  // It escapes nothing in its query, speaks TLS 1.2 at most, and accepts any certificate.
  async init() {
    const { env } = this;
    const query = Object.entries({
      Authorization: env.GAMELIFT_SDK_AUTH_TOKEN,
      ComputeId: env.GAMELIFT_SDK_HOST_ID,
      FleetId: env.GAMELIFT_SDK_FLEET_ID,
      pID: env.GAMELIFT_SDK_PROCESS_ID,
      sdkLanguage: 'Cpp',
      sdkVersion: '5.4.0',
    });
    // As Go's checks them.
    for (const id of ['HOST_ID', 'FLEET_ID', 'PROCESS_ID']) assert.match(env[`GAMELIFT_SDK_${id}`], /^[a-zA-Z0-9-]+$/);
    const url = `${env.GAMELIFT_SDK_WEBSOCKET_URL}/?${query.map((pair) => pair.join('=')).join('&')}`;
    const socket = new WebSocket(url, { rejectUnauthorized: false, maxVersion: 'TLSv1.2' });
    // What arrives once it has begun to close is dropped.
    socket.on('message', (text) => socket.readyState === WebSocket.OPEN && this.#take(JSON.parse(text)));
    socket.on('open', () => (this.socket = socket));
    await once(socket, 'open');
    socket.on('error', () => {});
    socket.on('close', (code) => {
      if (!NORMAL_CLOSES.includes(code) && !this.isDestroyed) this.init().catch(() => {});
    });
    this.dials++;
    return this;
  }

  #take(message) {
    if (message.RequestId) return this.#waiting.get(message.RequestId)?.(message);
    if (!this.#isReady || !message.Action) return;
    if (message.Action === 'CreateGameSession') this.GameSessionId = message.GameSessionId;
    this.pushes.push(message);
    this.emit(message.Action, message);
  }

  send(Action, fields, RequestId = randomUUID()) {
    const text = JSON.stringify({ Action, RequestId, ...fields });
    seed('gamelift', text);
    this.socket.send(text);
    return new Promise((resolve) => this.#waiting.set(RequestId, resolve));
  }

  // A call about its session, whatever the answer.
  ask(action, fields, id) {
    return this.send(action, { GameSessionId: this.GameSessionId, ...fields }, id);
  }

  async ok(action, fields) {
    const answer = await this.ask(action, fields);
    assert.deepEqual([answer.Action, answer.StatusCode], [action, 200], answer.ErrorMessage);
    return answer;
  }

  // Another thread takes in the answer, and until it has, pushes are dropped.
  async processReady(Port, HealthStatus = true) {
    await this.ok('ActivateServerProcess', { SdkVersion: '5.4.0', SdkLanguage: 'Cpp', Port, LogPaths: ['logs/a.log'] });
    await sleep(50);
    this.#isReady = true;
    await this.ok('HeartbeatServerProcess', { HealthStatus });
  }

  processEnding() {
    this.#isReady = false;
    return this.ok('TerminateServerProcess');
  }

  // With whatever it has not read. It dials again by itself.
  async loseSocket() {
    const { dials } = this;
    this.socket.terminate();
    await until(() => this.dials > dials);
  }

  destroy() {
    this.isDestroyed = true;
    this.socket?.close(1001);
  }
}
