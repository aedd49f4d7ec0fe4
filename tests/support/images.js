// Container images, put together with no registry, in the format that `docker save` writes.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { sha256 } from './fleet.js';
import { folder, run } from './processes.js';

async function tar(t, from, to) {
  const done = await run(t, 'tar', ['-C', from, '-cf', to, '.']);
  assert.equal(done.status, 0, done.err);
  return fs.readFileSync(to);
}

// `images` gives each name its `files`, which may all be run, and its `config`.
export async function imageArchive(t, images) {
  const at = folder(t);
  const manifest = [];
  for (const [name, { files, config }] of Object.entries(images)) {
    const root = folder(t);
    for (const [path, content] of Object.entries(files)) root.write(path, content, 0o755);
    const layer = await tar(t, root(), at('layer.tar'));
    const id = sha256(layer);
    at.write(`archive/${id}/layer.tar`, layer);
    at.write(`archive/${manifest.length}.json`, {
      architecture: 'amd64',
      os: 'linux',
      config,
      rootfs: { type: 'layers', diff_ids: [`sha256:${id}`] },
    });
    manifest.push({ Config: `${manifest.length}.json`, RepoTags: [name], Layers: [`${id}/layer.tar`] });
  }
  at.write('archive/manifest.json', manifest);
  return tar(t, at('archive'), at('archive.tar'));
}
