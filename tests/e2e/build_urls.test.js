// A build is known by its hash.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { startDiscovery } from '../support/fleet.js';
import { archive, operate, startNode } from '../support/nodes.js';

test('a new URL for the same build makes no revision, and later launches use it', async (t) => {
  const discovery = await startDiscovery(t);
  await startNode(t, discovery, { slots: 1 });
  const { deploy, has, status } = operate(t, discovery);
  const build = await archive(t, { run: '#!/bin/sh\nexec sleep 1000' });
  const file = { build, command: ['./run'], scale: { ready: 2 } };
  await deploy(file);
  const [first] = await has('1 ready');

  const renewed = { ...file, build: { ...build, url: `${build.url}.renewed` } };
  fs.renameSync(new URL(build.url), new URL(renewed.build.url));
  assert.equal((await deploy(renewed)).out, 'arena is updated, at revision 1 (1).\n');
  assert.equal((await deploy(renewed)).out, 'arena is unchanged, at revision 1 (1).\n');

  await startNode(t, discovery, { id: 'n2' });
  assert.ok((await has('1 ready', '1 ready')).some((one) => one.serverId === first.serverId));
  const { revisions, lastFailure } = await status();
  assert.deepEqual([revisions.length, lastFailure], [1, null]);
});
