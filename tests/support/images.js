// Container images, put together with no registry, in the format that `docker save` writes.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import { sha256 } from './fleet.js';
import { folder, run } from './processes.js';

async function tar(t, from, to) {
  const done = await run(t, 'tar', ['-C', from, '--mtime=@0', '--sort=name', '-cf', to, '.']);
  assert.equal(done.status, 0, done.err);
  return fs.readFileSync(to);
}

// `images` gives each name its `config`, and its `files` or several `layers` of them. They may all be run, and
// `{linkTo}` makes a link.
export async function imageArchive(t, images) {
  const at = folder(t);
  const manifest = [];
  for (const [name, { files, layers = [files], config, architecture = 'amd64' }] of Object.entries(images)) {
    const ids = [];
    for (const contents of layers) {
      const root = folder(t);
      for (const [path, content] of Object.entries(contents)) {
        root.write(path, content, 0o755);
        if (!content.linkTo) continue;
        fs.rmSync(root(path));
        fs.symlinkSync(content.linkTo, root(path));
      }
      const layer = await tar(t, root(), at('layer.tar'));
      ids.push(sha256(layer));
      at.write(`archive/${ids.at(-1)}/layer.tar`, layer);
    }
    at.write(`archive/${manifest.length}.json`, {
      architecture,
      os: 'linux',
      config,
      rootfs: { type: 'layers', diff_ids: ids.map((id) => `sha256:${id}`) },
    });
    manifest.push({ Config: `${manifest.length}.json`, RepoTags: [name], Layers: ids.map((id) => `${id}/layer.tar`) });
  }
  at.write('archive/manifest.json', manifest);
  return tar(t, at('archive'), at('archive.tar'));
}
