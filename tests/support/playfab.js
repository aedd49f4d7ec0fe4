// A game's end of PlayFab's GSDK, with the habits of the C++ one that a host must allow for.

import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import fs from 'node:fs';
import { seed, sleep } from './processes.js';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export class PlayFabSdk extends EventEmitter {
  state = 'Initializing';
  isHealthy = true;
  players = [];
  operations = [];
  #rest = new AbortController();

  constructor(env) {
    super();
    this.config = JSON.parse(fs.readFileSync(env.GSDK_CONFIG_FILE));
    this.url = `http://${this.config.heartbeatEndpoint}/v1`;
    this.path = `/sessionHosts/${this.config.sessionHostId}`;
  }

  async send(method, path, body) {
    const text = typeof body === 'string' ? body : JSON.stringify(body, null, '\t');
    seed('playfab', text);
    const answer = await fetch(this.url + path, { method, body: text });
    return { status: answer.status, body: await answer.json() };
  }

  async init() {
    const info = await this.send('POST', `/metrics/${this.config.sessionHostId}/gsdkinfo`, { Flavor: 'C++' });
    assert.equal(info.status, 200);
    this.beating = this.#keepBeating();
    return this;
  }

  // It rests for a second before each beat, the first too, unless its state changes.
  async #keepBeating() {
    for (let rest = 1000; !this.isDestroyed;) {
      await sleep(rest, undefined, { signal: this.#rest.signal }).catch(() => (this.#rest = new AbortController()));
      if (this.isDestroyed) return;
      const answer = await this.send('PATCH', this.path, {
        CurrentGameHealth: this.isHealthy ? 'Healthy' : 'Unhealthy',
        CurrentGameState: this.state,
        CurrentPlayers: this.players.length > 0 ? this.players.map((PlayerId) => ({ PlayerId })) : null,
      }).catch(() => ({}));
      if (answer.status === 200) rest = this.#obey(answer.body);
    }
  }

  #obey(orders) {
    assert.doesNotMatch(JSON.stringify(orders), /[^\\]":null/);
    this.operations.push(orders.operation);
    this.maintenance = orders.nextScheduledMaintenanceUtc ?? this.maintenance;
    if (orders.sessionConfig) assert.match(orders.sessionConfig.sessionId, UUID);
    this.session = orders.sessionConfig ?? this.session;
    const next = { Active: 'Active', Terminate: 'Terminating' }[orders.operation];
    if (next && next !== this.state && !this.isStuck) {
      this.#enter(next);
      this.emit(orders.operation);
    }
    return Math.max(orders.nextHeartbeatIntervalMs, 1000);
  }

  #enter(state) {
    this.state = state;
    this.#rest.abort();
  }

  readyForPlayers() {
    this.#enter('StandingBy');
  }

  destroy() {
    this.isDestroyed = true;
    this.#rest.abort();
  }
}
