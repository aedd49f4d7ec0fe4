// Builds as people pack them: each runs, or its error says what to do.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { test } from 'node:test';
import { sha256 } from '../support/fleet.js';
import { archive, controlledNode } from '../support/nodes.js';
import { folder } from '../support/processes.js';
import {
  archiveUtility,
  explorer,
  inCodePage,
  powerShell,
  sevenZipOnWindows,
  uploadArtifact,
  zip,
} from '../support/zips.js';

// The script starts the program, so the game speaks only if both may be run.
const FILES = {
  run: '#!/bin/sh\nbin/server it runs && exec sleep 1000',
  'bin/server': fs.readFileSync('/bin/echo'),
  'maps/dune.txt': 'sand',
  'maps/empty.txt': '',
};
const GAME = { ...FILES, 'saves/': '' };
const NO_BITS = 'mkdir saves && find . -type f -exec chmod 644 {} +';

// All that is in a folder, by name, with each file's hash. A byte that is not UTF-8 shows as U+FFFD.
function listing(path, prefix = '') {
  return fs.readdirSync(path, { encoding: 'buffer' }).flatMap((name) => {
    const full = Buffer.concat([Buffer.from(path), Buffer.from('/'), name]);
    const stat = fs.lstatSync(full);
    if (stat.isSymbolicLink()) return `${prefix}${name} -> ${fs.readlinkSync(full)}`;
    const mode = (stat.mode & 0o7777).toString(8);
    if (!stat.isDirectory()) return `${prefix}${name} ${mode} ${sha256(fs.readFileSync(full))}`;
    const inside = listing(full, `${prefix}${name}/`);
    return inside.length > 0 ? inside : `${prefix}${name}/ ${mode}`;
  });
}

const expectedListing = (files) =>
  Object.entries(files).map(([name, content]) => {
    if (content.target) return `${name} -> ${content.target}`;
    if (name.endsWith('/')) return `${name} 755`;
    return `${name} ${/(^|\/)(run|server)$/.test(name) ? 755 : 644} ${sha256(content)}`;
  });

async function startBench(t) {
  const node = await controlledNode(t, { slots: 16 });
  const buildOf = (bytes) => ({ url: `file://${folder(t).write('build', bytes)}`, sha256: sha256(bytes) });
  return {
    node,
    // The bytes that a real tool makes of the game, with no execute bits.
    packed: async (name, command, more = {}) =>
      fs.readFileSync(
        new URL((await archive(t, { ...FILES, ...more }, { name, pack: `${NO_BITS} && ${command}` })).url),
      ),
    async runs(bytes, files, command = ['./run']) {
      const build = buildOf(bytes);
      const reply = await node.launch({ build, command });
      assert.ok(reply.ok, reply.error?.detail);
      await node.said(reply.data.allocation_id, /^it runs$/m);
      assert.deepEqual(listing(`${node.stateDir}/builds/${build.sha256}`).sort(), expectedListing(files).sort());
      await node.stop(reply.data.allocation_id);
      await node.exitOf(reply.data.allocation_id);
    },
    async fails(bytes, cause) {
      const id = randomUUID();
      assert.equal((await node.launch({ build: buildOf(bytes) }, id)).error?.code, 'failed', String(cause));
      assert.match((await node.exitOf(id)).detail, cause);
      assert.ok(!node.builds().includes(sha256(bytes)));
    },
  };
}

test('a zip from Windows', async (t) => {
  const { runs, fails } = await startBench(t);
  const accented = { ...GAME, 'cafés/straße/dün e.txt': 'sand', 'dünen/': '' };

  await t.test('by Explorer runs, with its names out of the code page, read-only or not', async () => {
    await runs(zip(explorer(accented)), accented);
    await runs(zip(explorer(accented, { readOnly: true })), accented);
    await runs(zip(explorer(accented), { zip64: true }), accented);
  });

  await t.test('by PowerShell runs, with folders for its backslashes', () => runs(zip(powerShell(accented)), accented));

  await t.test('runs with backslashes in a code page, or beside slashes', async () => {
    const entries = powerShell(accented).map(({ name, content }) => ({ name: inCodePage(name), content }));
    await runs(zip([...entries, { name: 'maps/new\\oasis.txt', content: 'water' }, { name: 'maps/old\\' }]), {
      ...accented,
      'maps/new/oasis.txt': 'water',
      'maps/old/': '',
    });
  });

  await t.test('by 7-Zip runs, with its Unicode names whatever the code page', async () => {
    const files = { ...GAME, 'мир/мир.txt': 'world' };
    await runs(zip(sevenZipOnWindows(files)), files);
  });

  await t.test('keeps a name that is UTF-8 and does not say so', () =>
    runs(zip([...explorer(GAME), { name: 'мир.txt', content: 'world' }]), { ...GAME, 'мир.txt': 'world' }),
  );

  await t.test('runs with a stub before it', () =>
    runs(Buffer.concat([Buffer.from('MZ'), Buffer.alloc(70_000), zip(explorer(accented))]), accented),
  );

  await t.test('is refused if two spellings give one name, unless both are folders', async () => {
    const taken = /its entry \S+: another entry has the same name, as Windows reads them; remove or rename one/;
    await fails(zip([...explorer({ 'dün.txt': 'one' }), ...powerShell({ 'dün.txt': 'two' })]), taken);
    await fails(zip([...explorer({ 'a/b/c': 'one' }), { name: 'a/b\\c', content: 'two' }]), taken);
    await fails(zip([...explorer({ dün: 'one' }), ...powerShell({ 'dün/': '' })]), taken);
    await fails(zip([...explorer({ dün: 'one' }), ...powerShell({ 'dün/e': 'two' })]), taken);
    await fails(zip([...powerShell({ 'dün/e': 'two' }), ...explorer({ dün: 'one' })]), taken);
    await runs(zip([...explorer(accented), ...powerShell({ 'dünen/': '' })]), accented);
  });

  await t.test('is refused if an entry would land outside the build', async () => {
    const outside = folder(t);
    const backslashed = outside('new').replaceAll('/', '\\');
    for (const name of [
      `${'..\\'.repeat(12)}${backslashed}`,
      `maps/${'..\\'.repeat(12)}${backslashed}`,
      inCodePage(`${'..\\'.repeat(12)}${backslashed}ü`),
      inCodePage(`${backslashed}ü`),
      'C:\\game\\run',
      '\\\\server\\share\\run',
    ]) {
      await fails(zip([{ name, content: 'x' }]), /would land outside the build; pack the build from inside its folder/);
    }
    assert.deepEqual(fs.readdirSync(outside()), []);
  });
});

test('a zip from macOS runs, with its links and decomposed accents, and without __MACOSX', async (t) => {
  const { runs, fails } = await startBench(t);
  const files = { ...GAME, 'maps/café.txt': 'beans', 'maps/latest': { target: 'dune.txt' }, '._run': 'notes' };
  const inFolder = Object.fromEntries(
    Object.entries(files).map(([name, one]) => [`game/${name}`.normalize('NFD'), one]),
  );
  const notes = { '__MACOSX/': '', '__MACOSX/game/': '', '__MACOSX/game/._run': '\0\x05\x16\x07' };
  await runs(zip(archiveUtility({ ...inFolder, ...notes })), inFolder, ['sh', '-c', 'cd game; exec ./run']);
  await fails(zip(archiveUtility(notes)), /it is empty/);
});

test("a zip from a CI's artifact step", async (t) => {
  const { runs, fails, packed } = await startBench(t);

  await t.test('runs, in zip64 too', async () => {
    const files = { ...GAME, 'maps/dün e.txt': 'sand' };
    await runs(zip(uploadArtifact(files)), files);
    await runs(zip(uploadArtifact(files), { zip64: true }), files);
  });

  await t.test('that holds only an archive runs what is in that, and keeps it', async () => {
    for (const inner of [
      { 'game.tar.gz': await packed('game.tar.gz', 'tar -caf "$0" .') },
      { 'game.tar': await packed('game.tar', 'tar -cf "$0" .', { 'game.tar': 'a part of itself' }) },
      { 'Game.ZIP': zip(powerShell(GAME)) },
    ]) {
      await runs(zip(uploadArtifact(inner)), { ...GAME, ...inner });
    }
  });

  await t.test('leaves an archive packed that is a part of the game', async () => {
    const data = zip(explorer({ 'inside.txt': 'x' }));
    for (const files of [{ ...GAME, 'data.zip': data }, { 'server.jar': data }, { 'data.zip': 'only named so' }]) {
      await runs(zip(uploadArtifact(files)), files, ['sh', '-c', 'echo it runs; exec sleep 1000']);
    }
  });

  await t.test('holds the archive inside it to the same rules', () =>
    fails(
      zip(uploadArtifact({ 'game.zip': zip([{ name: '..\\new', content: 'x' }]) })),
      /it holds only game.zip: its entry ..\/new: it would land outside the build/,
    ),
  );
});

// A launch is answered only once its game has lasted a while, so these wait side by side.
test('an archive from a real tool', { concurrency: 8 }, async (t) => {
  const { runs, fails, packed } = await startBench(t);
  const cases = [];
  const check = (title, body) => cases.push(t.test(title, body));
  const more = { 'maps/dün e.txt': 'sand '.repeat(1000) };

  for (const [name, command] of [
    ['build.tar.gz', 'tar -caf "$0" .'],
    ['build.tar.xz', 'tar -caf "$0" .'],
    ['build.tar.bz2', 'tar -caf "$0" .'],
    ['build.zip', 'zip -r "$0" .'],
    ['build.zip', 'zip -r -fz "$0" .'],
    ['build.zip', 'zip -r - . | cat >"$0"'],
    ['build.zip', 'zip -r ../plain.zip . && cat /bin/true ../plain.zip >"$0" && zip -A "$0"'],
    ...['Deflate', 'LZMA', 'BZip2', 'PPMd'].map((method) => ['build.zip', `7zz a -mm=${method} "$0" .`]),
    ...['', '-mx=9', '-mf=BCJ', '-mf=BCJ2', '-m0=PPMd'].map((flag) => ['build.7z', `7zz a ${flag} "$0" .`]),
  ]) {
    check(`runs: ${name} by ${command}`, async () =>
      runs(await packed(name, `export LC_ALL=C.UTF-8 && ${command}`, more), { ...GAME, ...more }),
    );
  }

  const password = /it is encrypted; pack the build without a password/;
  const again = /; pack the build again, as a tar or as a zip with Deflate$/;
  for (const [name, command, cause] of [
    [
      'build.zip',
      '7zz a -mm=Deflate64 "$0" .',
      /bin\/server: it is compressed with Deflate64, .* 7-Zip's default method/,
    ],
    ['build.zip', 'zip -r -P word "$0" .', password],
    ['build.zip', '7zz a -pword -mem=AES256 "$0" .', password],
    ['build.7z', '7zz a -pword "$0" .', password],
    ['build.7z', '7zz a -pword -mhe "$0" .', password],
    ['build.7z', '7zz a -m0=Deflate64 "$0" .', again],
    ['build.7z', '7zz a -v4k ../parts.7z . && mv ../parts.7z.001 "$0"', again],
    ['build.zip', 'zip -r - . | head -c 5000 >"$0"', again],
  ]) {
    check(`says what to do: ${name} by ${command}`, async () => fails(await packed(name, command), cause));
  }

  check('keeps the execute bits that it has, and a hard link shares those that a program gets', async () => {
    const build = await packed(
      'build.tar',
      'ln bin/server server && mkdir x && echo x >x/run && chmod 700 x/run && tar -cf "$0" .',
    );
    await runs(build, { ...GAME, server: FILES['bin/server'], 'x/run': 'x\n' });
  });
  await Promise.all(cases);
});

test('names from Unix stay as release 0.1.0 gave them', async (t) => {
  const { runs, packed } = await startBench(t);
  const odd = { 'maps/a\\b.txt': 'x', 'C:/drive.txt': 'x', 'maps/__MACOSX/kept.txt': 'x' };
  const latin1 = 'printf x >"$(printf "caf\\351")"';
  const files = { ...GAME, ...odd, 'caf\uFFFD': 'x' };
  await runs(await packed('build.tar', `${latin1} && tar -cf "$0" .`, { ...odd, 'a\\b': 'x' }), {
    ...files,
    'a\\b': 'x',
  });
  await runs(await packed('build.zip', `${latin1} && zip -r "$0" .`, odd), files);
  // As when a file is dragged into it in Explorer.
  await runs(zip([...explorer({ 'new.txt': 'x' }), ...uploadArtifact({ ...GAME, ...odd })]), {
    ...GAME,
    ...odd,
    'new.txt': 'x',
  });
  // libarchive has always split a zip's name that has no slash, wherever it was made, and let the later of two win.
  await runs(zip(uploadArtifact({ ...GAME, 'maps\\dune.txt': 'newer' })), { ...GAME, 'maps/dune.txt': 'newer' });
  await runs(zip([...explorer(GAME), ...powerShell({ 'maps/dune.txt': 'newer' })]), {
    ...GAME,
    'maps/dune.txt': 'newer',
  });
});

test("an entry's name is only text in an error", async (t) => {
  const { fails } = await startBench(t);
  await fails(zip([{ name: `..\\\x1b[2Ja\nb${'c'.repeat(3000)}` }]), /its entry \.\.\/a ?bc+: it would land outside/);
});
