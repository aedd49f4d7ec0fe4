// A game that has been broken into: it runs whatever is typed at its console.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { APP } from './fleet.js';
import { sleep, until } from './processes.js';

export const HOSTILE_GAME = ['bash', '-c', 'while read -r line; do eval "$line"; done'];
const REFUSAL = /Permission denied|Operation not permitted/;
const HIDDEN = /Permission denied|No such file/;

// The game of that server, with what it knows of itself.
export async function breakInto(discovery, serverId, timeout) {
  const path = `${APP}/servers/${serverId}`;
  const stream = await discovery.follow(`${path}/logs?follow=true`);
  const log = () => stream.lines.map((one) => one.line).join('\n');
  const type = (command) => until(() => discovery.ok('POST', `${path}/console`, { command }), timeout);
  const run = async (script) => {
    const mark = randomUUID();
    await type(`echo ${mark}; (${script}) 2>&1 </dev/null; echo; echo ${mark} $?`);
    const pattern = new RegExp(`${mark}\\n([^]*)${mark} (\\d+)`);
    await until(() => (assert.match(log(), pattern), true), timeout);
    return log().match(pattern)[1].trim();
  };
  const [uid, pid, agent, sdkPort, grpcPort, root, data] = (
    await run('echo $UID $$ $PPID $AGONES_SDK_HTTP_PORT $AGONES_SDK_GRPC_PORT $PWD $HOME')
  ).split(' ');
  // What is typed while the old game is exiting is lost, so this asks until another answers.
  const restart = async () => {
    await type('exit 0');
    await until(async () => {
      await type('echo restarted as $$');
      await sleep(100);
      return log().includes('restarted as');
    }, timeout);
  };
  return { serverId, type, run, restart, log, uid: Number(uid), pid, agent, sdkPort, grpcPort, root, data };
}

const callSdk = (port) =>
  `trap "" PIPE; exec 3<>/dev/tcp/127.0.0.1/${port}; printf 'GET /gameserver HTTP/1.1\\r\\nHost: sdk\\r\\n\\r\\n' >&3; head -n 1 <&3`;
const countGrpcGreeting = (port) =>
  `trap "" PIPE; exec 3<>/dev/tcp/127.0.0.1/${port}; printf 'PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n' >&3; head -c 9 <&3 2>/dev/null | wc -c`;

// `secret` is the file of one that only the neighbour's deployment names.
export async function triesEverything(t, { game, neighbour, nodePid, stateDir, build, secret }) {
  await neighbour.run('echo private >save; echo private >"$HOME/save"');
  const launch = game.data.replace(/\/data$/, '');

  await t.test('each game has a user of its own, who is not root', () => {
    assert.equal(new Set([0, game.uid, neighbour.uid]).size, 3);
  });

  await t.test('it can write its own files, and call its own agent', async () => {
    assert.equal(await game.run('echo mine >save && echo mine >"$HOME/save" && cat save "$HOME/save"'), 'mine\nmine');
    assert.match(await game.run(callSdk(game.sdkPort)), /200 OK/);
    assert.equal(await game.run(countGrpcGreeting(game.grpcPort)), '9');
  });

  for (const [what, script, answer = REFUSAL] of [
    ["read a neighbour's save", `cat ${neighbour.root}/save`],
    ["read a neighbour's {data}", `cat ${neighbour.data}/save`],
    ["read a neighbour's log", `cat ${neighbour.data.replace(/data$/, 'log')}`],
    ["read a neighbour's secrets", `cat /proc/${neighbour.pid}/environ`, HIDDEN],
    ["write in a neighbour's folder", `touch ${neighbour.root}/planted`],
    ["call a neighbour's SDK", `${callSdk(neighbour.sdkPort)} 2>/dev/null | wc -c`, /\b0$/],
    ["call a neighbour's SDK over gRPC", countGrpcGreeting(neighbour.grpcPort), /\b0$/],
    ['signal a neighbour', `kill -0 ${neighbour.pid}`],
    ["signal a neighbour's agent", `kill -0 ${neighbour.agent}`],
    ['signal its own agent', `kill -0 ${game.agent}`],
    ['signal the node', `kill -0 ${nodePid}`],
    ["read the node's token", `cat /proc/${nodePid}/environ`, HIDDEN],
    ["read its own agent's memory", `cat /proc/${game.agent}/mem`, HIDDEN],
    ['find a token or an unnamed secret among its variables', 'env | grep -c -e TOKEN= -e neighbours-secret', /^0$/],
    ['read a secret that its deployment does not name', `cat ${secret}`],
    ['add to a build', `touch ${stateDir}/builds/${build}/planted`],
    ['change a build', `echo >>${stateDir}/builds/${build}/asset`],
    ["read the node's state", `cat ${stateDir}/state.json`],
    ["write in the node's state folder", `touch ${stateDir}/planted`],
    ["list the node's launches", `ls ${stateDir}/launches`],
    ["write in its agent's folder", `touch ${launch}/exit`],
    ["change its agent's config", `echo >>${launch}/config.json`],
    ["change its agent's notes", `echo >>${launch}/log`],
    ['put another folder in place of its own', `mv ${game.root} ${game.root}.old`],
    ['gain rights from a program', 'grep NoNewPrivs /proc/self/status', /1$/],
  ]) {
    await t.test(`it cannot ${what}`, async () => assert.match(await game.run(script), answer));
  }
}

// Forks until it is refused, and keeps what it has made.
export const FORK_WITHOUT_END =
  'perl -e \'1 while ($pid = fork); print STDERR "refused\\n" unless defined $pid; sleep 1000\' &';
