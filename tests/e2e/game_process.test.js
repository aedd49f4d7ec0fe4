// Wrapping a game: its streams, its family, and how it is stopped.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { test } from 'node:test';
import { IDLE_GAME, spawnAgent, startAgent, startDiscovery, startMember } from '../support/fleet.js';
import { fakeDiscovery } from '../support/peers.js';
import { folder, isAlive, UNSHARE, until } from '../support/processes.js';

const CALL = 'curl -s --noproxy "*" -X POST 127.0.0.1:$AGONES_SDK_HTTP_PORT';

test("outside a fleet the agent ends with the game's status", async (t) => {
  const notExecutable = folder(t).write('game', '');
  for (const [game, status] of [
    ['exit 0', 0],
    ['exit 7', 7],
    ['kill -9 $$', 137],
    [['no-such-game'], 127],
    [['./no-such-game'], 127],
    [[notExecutable], 126],
  ]) {
    const agent = spawnAgent(t, { game });
    assert.equal(await agent.exit, status, agent.err);
    if (status === 126 || status === 127) assert.match(agent.err, /cannot start .*game: \w+/);
  }
});

test('output comes through byte for byte, and arguments go in as they are', async (t) => {
  const bytes = randomBytes(3_000_000);
  const agent = spawnAgent(t, {
    game: ['sh', '-c', 'cat "$0"; printf "%s|" "$@" >&2', folder(t).write('bytes', bytes), '[a,b]', '--', '--help', ''],
    keepsOutput: false,
  });
  const pieces = [];
  await once(
    agent.child.stdout.on('data', (piece) => pieces.push(piece)),
    'end',
  );
  assert.ok(Buffer.concat(pieces).equals(bytes));
  await agent.said(/\[a,b\]\|--\|--help\|\|/);
});

test('stdin is passed on, and stays open after ours has ended', async (t) => {
  const agent = spawnAgent(t, {
    game: 'while read line; do echo "got $line"; [ "$line" = bye ] && exit; done; echo ended',
    config: { stop: { shutdownCommand: 'bye' } },
  });
  agent.child.stdin.end('one\nhalf');
  await agent.said(/got one/);
  assert.equal(await agent.stop(), 0);
  assert.equal(agent.out, 'got one\ngot half\ngot bye\n');
});

test('a game that has started', async (t) => {
  const root = folder(t);
  const secrets = {
    FLEET_RCON_PASSWORD: 'secret-1',
    FLEET_ARTIFACTS_AUTHORIZATION: 'secret-2',
    FLEET_TOKEN: 'secret-3',
  };
  const agent = await startAgent(t, {
    game: IDLE_GAME,
    config: { game: { root: root() } },
    env: { ...secrets, KEPT: 'yes' },
    prefix: ['sh', '-c', 'trap "" TERM HUP; ulimit -Sn 1024; exec 7</dev/null; exec "$@"', 'sh'],
  });
  const pid = await agent.started(1);
  const read = (name) => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8');

  await t.test('has no descriptor of ours', async () => {
    await until(() => fs.readdirSync(`/proc/${pid}/fd`).join() === '0,1,2');
  });

  await t.test('runs in game.root', () => {
    assert.equal(fs.readlinkSync(`/proc/${pid}/cwd`), root());
  });

  await t.test('has default signals', () => {
    assert.match(read('status'), /SigBlk:\s0+\nSigIgn:\s0+\n/);
  });

  await t.test('has the limit of open files that the agent was given', () => {
    assert.match(read('limits'), /Max open files +1024 /);
  });

  await t.test('leads a group of its own', () => {
    assert.equal(Number(read('stat').split(' ')[4]), pid);
  });

  await t.test("gets the SDK's port and the agent's variables", () => {
    assert.ok(read('environ').includes(`AGONES_SDK_HTTP_PORT=${agent.port}\0`) && read('environ').includes('KEPT=yes'));
  });

  await t.test('gets no secret, and none is logged', () => {
    assert.doesNotMatch(read('environ') + agent.err, /secret-/);
  });

  await t.test('dies with its agent', async () => {
    agent.signal('SIGKILL');
    await until(() => !isAlive(pid));
  });
});

test('a game of another user, or of the same one, cannot read the agent', async (t) => {
  assert.equal(process.getuid(), 0, 'this test changes user, and so must run as root');
  const game = 'id -u; id -G; cat /proc/$PPID/environ; echo reopened > /dev/stdout';
  const other = spawnAgent(t, { game, config: { game: { uid: 1234, gid: 4321 } }, cwd: '/' });
  await other.exit;
  assert.equal(other.out, '1234\n4321\nreopened\n');
  const same = spawnAgent(t, {
    game: 'cat /proc/$PPID/environ',
    prefix: ['setpriv', '--bounding-set=-all', '--inh-caps=-all'],
  });
  await same.exit;
  assert.match(same.out + same.err, /environ: Permission denied/);
});

test('game.tty gives the game a terminal, and changes none of its bytes', async (t) => {
  const agent = spawnAgent(t, {
    game: '[ -t 0 ] && [ -t 1 ] && read line && printf "terminal\\n$line\\n"',
    config: { game: { tty: true } },
  });
  agent.child.stdin.write('typed\n');
  assert.equal(await agent.exit, 0);
  assert.equal(agent.out, 'terminal\ntyped\n');
});

test('agonesSdk false leaves no endpoint and no variable', async (t) => {
  const agent = spawnAgent(t, {
    game: 'echo "${AGONES_SDK_HTTP_PORT-unset}"',
    config: { integration: { agonesSdk: false } },
    env: { AGONES_SDK_HTTP_PORT: '9358' },
  });
  await agent.exit;
  assert.equal(agent.out, 'unset\n');
  assert.doesNotMatch(agent.err, /SDK endpoint on/);
});

test('SIGHUP, SIGUSR1 and SIGUSR2 are forwarded; SIGINT and SIGQUIT stop as SIGTERM does', async (t) => {
  for (const last of ['SIGINT', 'SIGQUIT']) {
    const agent = spawnAgent(t, {
      game: 'for s in HUP USR1 USR2; do trap "echo got SIG$s" $s; done; echo up; while :; do sleep 0.05; done',
    });
    await agent.said(/^up/m);
    for (const signal of ['SIGHUP', 'SIGUSR1', 'SIGUSR2']) {
      agent.signal(signal);
      await agent.said(`got ${signal}`);
    }
    assert.equal(await agent.stop(last), 0);
  }
});

test('the ladder goes from the command to SIGTERM to SIGKILL, by its deadlines or by further signals', async (t) => {
  const game = 'trap "echo term" TERM; echo up; read line; echo "$line"; while :; do sleep 0.05; done';
  for (const seconds of [1, 600]) {
    const agent = spawnAgent(t, {
      game,
      config: { stop: { shutdownCommand: 'quit', shutdownTimeoutSeconds: seconds, termTimeoutSeconds: seconds } },
    });
    for (const sign of [/^up/m, /^quit/m, /^term/m]) {
      await agent.said(sign);
      if (seconds === 600 || sign.test('up')) agent.signal('SIGTERM');
    }
    assert.equal(await agent.exit, 0);
    assert.equal(agent.out, 'up\nquit\nterm\n');
    assert.match(agent.err, /ended by SIGKILL/);
  }
});

test('a game that never reads its full stdin is still stopped', async (t) => {
  const agent = await startAgent(t, {
    game: IDLE_GAME,
    config: { stop: { shutdownCommand: 'quit', shutdownTimeoutSeconds: 1 } },
  });
  agent.child.stdin.write(Buffer.alloc(2_000_000));
  await agent.view();
  assert.equal(await agent.stop(), 0);
});

test('what a launcher leaves behind is stopped, even in a session of its own', async (t) => {
  const at = folder(t);
  const agent = spawnAgent(t, {
    game: `setsid sh -c 'trap "" TERM; echo $$ > ${at('pid')}; exec sleep 1000' & while [ ! -s ${at('pid')} ]; do sleep 0.01; done`,
    config: { stop: { termTimeoutSeconds: 1 } },
  });
  assert.equal(await agent.exit, 0);
  assert.match(agent.err, /a launcher must stay in the foreground/);
  assert.ok(!isAlive(Number(at.read('pid'))));
});

test('as PID 1', async (t) => {
  const discovery = await fakeDiscovery(t);
  const starting = startAgent(t, {
    discovery,
    prefix: [...UNSHARE, '--pid', '--fork', '--mount-proc', '--kill-child'],
    config: { stop: { shutdownCommand: 'quit' } },
    game: `echo "parent $PPID"; for i in $(seq 50); do (true &); done
           while grep -qs "^State:.Z" /proc/[0-9]*/status; do sleep 0.05; done; echo "no zombies"
           read line; ${CALL}/health; echo "$line: curl says $?"`,
  });
  const link = await discovery.accept();
  const agent = await starting;

  await t.test('it leaves no zombie', async () => {
    await agent.said(/parent 1\nno zombies/);
  });

  await t.test("it stops in the contract's order", async () => {
    await agent.ok('POST', '/allocate');
    await agent.ok('POST', `/v1/sessions/${(await agent.sessions())[0].allocationId}/joinable`, { openSeats: 2 });
    await until(() => link.frames.at(-1).status?.joinable);
    const watch = await agent.watch();

    const seen = link.frames.length;
    process.kill(Number(fs.readFileSync(`/proc/${agent.pid}/task/${agent.pid}/children`, 'utf8')), 'SIGTERM');
    assert.equal(await agent.exit, 0);
    assert.deepEqual(await link.closed, [1000, 'SIGTERM']);
    const [drain, ...rest] = link.frames.slice(seen);
    assert.deepEqual(
      [drain.status.state, drain.status.reason, drain.status.joinable, drain.status.sessions.length],
      ['draining', 'shutdown', null, 1],
    );
    assert.deepEqual(
      rest.filter((frame) => !frame.status).map((frame) => frame.reason ?? frame.signal),
      ['requested', 'SIGTERM'],
    );
    assert.match(agent.out, /quit: curl says 7/, 'the endpoint refuses connections by then');
    assert.ok(watch.ended);
  });
});

test('waitForSessionsSeconds lets a match finish first', async (t) => {
  const discovery = await startDiscovery(t);
  const agent = await startMember(t, discovery, { config: { stop: { waitForSessionsSeconds: 600 } } });
  const { allocationId } = await discovery.allocate();
  agent.signal('SIGTERM');
  await discovery.sees('gs-1', 'draining/shutdown');
  await agent.said(/letting running matches finish/);
  assert.ok(isAlive(await agent.started(1)));
  await agent.ok('POST', `/v1/sessions/${allocationId}/ended`);
  assert.equal(await agent.exit, 0);
  await until(async () => (await discovery.state()).counts.total === 0);
});

test('a stalled reader costs output, which is reported, and freezes neither the game nor the agent', async (t) => {
  const agent = await startAgent(t, {
    game: 'head -c 20000000 /dev/zero; echo finished >&2; exec sleep 1000',
    keepsOutput: false,
  });
  await agent.view();
  await agent.said(/finished/);
  agent.child.stdout.resume();
  await agent.said(/\d+ bytes of the game's output were dropped/);
});

test('with nobody reading at all, the agent still stops', async (t) => {
  const agent = await startAgent(t, { game: ['yes'], keepsOutput: false });
  assert.equal(await agent.stop(), 0);
});
