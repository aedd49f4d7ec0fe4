// Folders to push, and what Discovery and its nodes make of them.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { sha256 } from './fleet.js';
import { folder, seed, until } from './processes.js';

export const MB = 1_000_000;
export const RUN = '#!/bin/sh\necho "version $(cat VERSION)"; exec sleep 1000\n';

// Its `run` has no execute bit, as after a CI's artifact step.
export const gameFolder = (t, bytes = 100_000, more = {}) =>
  folder(t, { run: RUN, VERSION: '1', 'content/game.pak': randomBytes(bytes), ...more });

export function insertInto(file, offset, bytes) {
  const before = fs.readFileSync(file);
  fs.writeFileSync(file, Buffer.concat([before.subarray(0, offset), bytes, before.subarray(offset)]));
}

// All that is under a folder: each file's hash, and each link's target.
export function treeOf(root) {
  const describe = (entry, whole) =>
    entry.isSymbolicLink()
      ? `-> ${fs.readlinkSync(whole)}`
      : entry.isFile()
        ? sha256(fs.readFileSync(whole))
        : 'folder';
  const walk = (prefix) =>
    fs.readdirSync(path.join(root, prefix), { withFileTypes: true }).flatMap((entry) => {
      const name = path.join(prefix, entry.name);
      return [[name, describe(entry, path.join(root, name))], ...(entry.isDirectory() ? walk(name) : [])];
    });
  return Object.fromEntries(walk(''));
}

export async function push(discovery, at) {
  const done = await discovery.ctl('--json', 'push', at());
  assert.equal(done.status, 0, done.err);
  return JSON.parse(done.out);
}

// The paths of all that is stored under a folder of Discovery's files, the largest first.
export function blobsIn(root) {
  if (!fs.existsSync(root)) return [];
  const paths = fs.readdirSync(root, { recursive: true }).filter((name) => /\d+-[0-9a-f]{64}/.test(name));
  const sizeOf = (name) => fs.statSync(path.join(root, name), { throwIfNoEntry: false })?.size ?? 0;
  return paths.sort((one, other) => sizeOf(other) - sizeOf(one)).map((name) => path.join(root, name));
}

// Waits until the node has that build, and gives its tree.
export async function filesOn(node, id) {
  const build = `${node.stateDir}/builds/${id}`;
  await until(() => (assert.ok(fs.existsSync(build), node.process.err), true));
  seed('manifest', fs.readFileSync(`${build}/manifest`));
  return treeOf(`${build}/files`);
}

// The fleet-fetch that a node runs now, if any.
export function fetcherOf(node) {
  const { pid } = node.process;
  const children = fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
  const isFetcher = (child) => {
    try {
      return fs.readFileSync(`/proc/${child}/comm`, 'utf8').startsWith('fleet-fetch');
    } catch {
      return false;
    }
  };
  return Number(children.find(isFetcher)) || undefined;
}
