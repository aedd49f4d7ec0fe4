// What `make package` makes, unpacked away from the checkout.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { startDev } from '../support/dev.js';
import { BIN, folder, ROOT, run, start } from '../support/processes.js';

test('from the .deb and from the .tar.gz, fleetctl dev plays a match and runs a deployment', async (t) => {
  const at = folder(t);
  const must = async (...words) => {
    const done = await run(t, words[0], words.slice(1), { cwd: at() });
    assert.equal(done.status, 0, done.out + done.err);
  };
  await must('cpack', '--config', `${BIN}/../CPackConfig.cmake`, '-B', at());
  const made = (ending) => fs.readdirSync(at()).find((name) => name.endsWith(ending));
  await must('dpkg-deb', '--extract', made('.deb'), 'deb');
  await must('tar', '-xf', made('.tar.gz'), '--one-top-level=tar', '--strip-components=1');

  for (const prefix of ['deb/usr', 'tar']) {
    for (const file of [
      'bin/fleet-fetch',
      'share/man/man1/fleetctl.1',
      'share/man/man1/fleet-node.1',
      'lib/systemd/system/fleet-discovery.service',
      'share/doc/fleet-agent/copyright',
      'share/doc/fleet-agent/NOTICE.md',
      'share/fleet-agent/prometheus-rules.yml',
      'share/fleet-agent/grafana-dashboard.json',
    ]) {
      assert.ok(at.has(`${prefix}/${file}`), file);
    }
    assert.match(at.read(`${prefix}/lib/systemd/system/fleet-node.service`), /^KillMode=process$/m);
    assert.equal(fs.readdirSync(at(prefix, 'share/doc/fleet-agent/licenses')).length, 22);
    for (const name of ['fleet-agent', 'fleet-discovery', 'fleet-node']) {
      assert.match((await run(t, 'readelf', ['--dynamic', at(prefix, 'bin', name)])).out, /no dynamic section/);
    }

    const dev = await startDev(t, ['--', at(prefix, 'lib/fleet-agent/example-game')], at(prefix, 'bin/fleetctl'));
    await dev.said(/listening on UDP/);
    await dev.shows(/ready/);
    const match = JSON.parse(await dev.ok('ticket', '--size', 1, '--player', 'ann', '--wait', '--json'));
    const ann = start(t, at(prefix, 'lib/fleet-agent/example-player'), [match.ip, match.port, 'ann']);
    ann.child.stdin.write('\n');
    await dev.said(/ann joins[^]*the match is over[^]*state: ready/);

    const file = {
      name: 'arena',
      version: '1',
      build: { path: at(prefix, 'lib/fleet-agent') },
      command: ['./example-game'],
    };
    await (
      await startDev(t, ['--deploy', at.write('arena.json', file)], at(prefix, 'bin/fleetctl'))
    ).said(/is rolled out/);
  }
});

test('the systemd units go on trying after any end but a mistake in the config', () => {
  for (const name of ['fleet-discovery', 'fleet-node']) {
    const [unit, service] = fs.readFileSync(`${ROOT}/deploy/${name}.service`, 'utf8').split('[Service]');
    assert.match(unit, /^StartLimitIntervalSec=0$/m);
    for (const line of ['Restart=always', 'RestartSec=2', 'RestartPreventExitStatus=2']) {
      assert.ok(service.split('\n').includes(line), `${name}: ${line}`);
    }
  }
});
