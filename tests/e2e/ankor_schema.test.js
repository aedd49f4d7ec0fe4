// A node takes what the schema of Ankor's protocol allows, and refuses what it does not.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import http from 'node:http';
import { describe, test } from 'node:test';
import { ankorNode, LAUNCH, matchLaunch, withPlugin } from '../support/ankor_controller.js';
import { folder, listen, until } from '../support/processes.js';

const IDLE = { launch: { command: ['sleep', '1000'] } };
const RULES = { max_rounds: 24, overtime: true, overtime_max_rounds: 6, friendly_fire: true };

describe("Ankor's schema", { concurrency: 3 }, () => {
  test('set_config refuses an address that the next hello could not report', async (t) => {
    const node = await ankorNode(t, IDLE);
    for (const config of [
      ...['/%zz', '/a%2', '/%'].map((path) => ({ controller: { events_path: path } })),
      { controller: { socket_path: '/%zz' } },
      ...['a:b:80', '[name]', '[::1', '300.1.1.1'].map((host) => ({ controller: { host } })),
      ...['http://a^b/', `http://127.0.0.1/${'🎮'.repeat(200)}`].map((url) => ({ demo_upload: { url } })),
    ]) {
      assert.equal(await node.refusal('set_config', { config }), 'invalid_request', JSON.stringify(config));
    }
  });

  test('a path that release 0.1.0 saved with a stray % is escaped', async (t) => {
    const node = await ankorNode(t, IDLE);
    await node.ok('set_config', { config: { memory_mb: 2048 } });
    const { hello } = await node.restart('SIGTERM', () => {
      const saved = JSON.parse(fs.readFileSync(`${node.stateDir}/settings.json`));
      saved.edited.controller.events_path = '/%zz/%41';
      fs.writeFileSync(`${node.stateDir}/settings.json`, JSON.stringify(saved));
    });
    assert.deepEqual([hello.config.controller.events_path, hello.config.memory_mb], ['/%25zz/%41', 2048]);
  });

  test('a console command may have no control character but tabs and newlines', async (t) => {
    const node = await ankorNode(t, { launch: await withPlugin() });
    const server = await node.play();
    for (const command of ['say a\u0085b', 'say \u009b2J', 'say \u007f']) {
      assert.equal(await node.refusal('console_command', { ...server.named, command }), 'invalid_request');
    }
    await server.type('say é…\tone\nsay two');
  });

  test('a match that does not fit is refused by its field', async (t) => {
    const node = await ankorNode(t, IDLE);
    const { roster } = matchLaunch().match;
    const withTeam = (more) => matchLaunch({ roster: { ...roster, team2: { ...roster.team2, ...more } } });
    const restore = { team1_side: 't', rules: RULES, file: 'round 3' };
    for (const [launch, field] of [
      [{ ...LAUNCH, match: {} }, 'match.roster'],
      [{ ...LAUNCH, match: [] }, 'match'],
      [withTeam({ name: ' ' }), 'match.roster.team2.name'],
      [withTeam({ players: [] }), 'match.roster.team2.players'],
      [withTeam({ players: ['ann'] }), 'match.roster.team2.players[0]'],
      [withTeam({ players: roster.team1.players }), 'match.roster.team2.players[0]'],
      [matchLaunch({}, { max_players: 1 }), 'max_players'],
      [matchLaunch({}, { game_mode: 'deathmatch' }), 'game_mode'],
      [matchLaunch({ sides: undefined }), 'match.sides'],
      [matchLaunch({ record_demo: undefined }), 'match.record_demo'],
      [matchLaunch({ knife_decision_seconds: 4 }), 'match.knife_decision_seconds'],
      [matchLaunch({ ready_mode: 'external', ready_timeout_seconds: 60 }), 'match.ready_timeout_seconds'],
      [matchLaunch({ rules: { max_rounds: 241 } }), 'match.rules.max_rounds'],
      [matchLaunch({ restore: { ...restore, rules: {} } }), 'match.restore.rules.max_rounds'],
      [matchLaunch({ restore: { ...restore, file: '\u0085' } }), 'match.restore.file'],
    ]) {
      const { error } = await node.link.ask('start_server', { allocation_id: randomUUID(), launch });
      assert.deepEqual([error?.code, error?.detail.split(' ')[0]], ['invalid_request', `launch.${field}`]);
    }
  });

  test('the game gets its launch with every default filled in, and with the keys of a later version', async (t) => {
    const out = folder(t);
    const script = `cp "$FLEET_LAUNCH_FILE" ${out('launch')}; echo copied; exec sleep 1000`;
    const node = await ankorNode(t, { launch: { command: ['sh', '-c', script] } });
    const launch = matchLaunch({ rules: { max_rounds: 30 }, later: [1] }, { chat_tag: { text: 'Cup' } });
    await (await node.play(launch)).said(/copied/);
    assert.deepEqual(JSON.parse(out.read('launch')), {
      ...launch,
      hostname: null,
      steam_web_api_key: null,
      game_password: null,
      workshop_id: null,
      gotv: null,
      game_mode: 'competitive',
      chat_tag: { text: 'Cup', color: 'blue' },
      match: {
        ...launch.match,
        send_statistics: false,
        knife_decision_seconds: 60,
        ready_mode: 'auto',
        restore: null,
        spectators_ready_up: false,
        allow_force_ready: false,
        ready_timeout_seconds: null,
        rules: { ...RULES, max_rounds: 30 },
      },
    });
  });

  test('the nil UUID names a launch and a match, also after a restart', async (t) => {
    const nil = '00000000-0000-0000-0000-000000000000';
    const node = await ankorNode(t, IDLE);
    await node.launch(matchLaunch({ match_id: nil }), nil);
    const {
      slots: { s1 },
    } = await node.restart('SIGTERM');
    assert.deepEqual([s1.allocation_id, s1.match_id], [nil, nil]);
  });

  test('a demo goes to a URL with a scheme in capitals and letters that are not ASCII', async (t) => {
    const targets = [];
    const port = await listen(
      t,
      http.createServer((request, response) => {
        targets.push(request.url);
        request.resume().on('end', () => response.end());
      }),
    );
    const url = `HTTP://127.0.0.1:${port}/Démos?cup=été%21`;
    const node = await ankorNode(t, { launch: await withPlugin() });
    assert.equal((await node.ok('set_config', { config: { demo_upload: { url } } })).demo_upload.url, url);
    await node.play({ commands: ['record kept 10', 'finish kept'] });
    assert.equal(await until(() => targets[0]), '/D%C3%A9mos?cup=%C3%A9t%C3%A9%21');
  });
});
