// Zips in the layouts of tools that Debian does not have. The layouts follow those tools' sources, and the listings of
// their zips in public bug reports. None of the tools is run.

import { deflateRawSync, gzipSync } from 'node:zlib';

const DESCRIPTOR = 0x8;
const UTF8 = 0x800;
const DEFLATE = 8;
const IN_ZIP64 = 0xffffffff;
const TIME = 0x5a216000; // Noon on 1 January 2025, as DOS counts.

const little = (width) => (number) => Buffer.from(BigUint64Array.of(BigInt(number)).buffer).subarray(0, width);
const [u8, u16, u32, u64] = [1, 2, 4, 8].map(little);
const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const crc = (data) => gzipSync(data).subarray(-8, -4);
const field = (id, ...parts) => bytes(u16(id), u16(bytes(...parts).length), ...parts);
const isAscii = (name) => Buffer.byteLength(name) === name.length;
const isFolder = (name) => /[/\\]$/.test(name);
const unixMode = (mode) => mode * 0x10000;

// Only the letters that the tests use: those of code page 437, and the Cyrillic of 866.
const OEM = { ü: 0x81, é: 0x82, ß: 0xe1, м: 0xac, и: 0xa8, р: 0xe0 };
export const inCodePage = (name) => Buffer.from([...name].map((letter) => OEM[letter] ?? letter.charCodeAt(0)));

// An entry's `system` is 0 for Windows and 3 for Unix. With `zip64`, sizes are written as those over 4 GiB are.
export function zip(entries, { zip64 = false } = {}) {
  let body = bytes();
  let directory = bytes();
  for (const { name, content = '', system = 0, flags = 0, attributes = 0, extra = '', ...entry } of entries) {
    const method = entry.method ?? (content.length > 0 ? DEFLATE : 0);
    const packed = method === 0 ? bytes(content) : deflateRawSync(content);
    const lengths = [packed.length, bytes(content).length];
    const sums = bytes(crc(content), ...lengths.map(zip64 ? u64 : u32));
    const stated = zip64 ? bytes(crc(content), u32(IN_ZIP64), u32(IN_ZIP64)) : sums;
    const allExtra = zip64 ? bytes(field(1, u64(lengths[1]), u64(lengths[0])), extra) : extra;
    const version = zip64 ? 45 : 20;
    const header = (sums, extra) =>
      bytes(u16(version), u16(flags), u16(method), u32(TIME), sums, u16(bytes(name).length), u16(extra.length));
    const place = bytes(u16(0), u16(0), u16(0), u32(attributes), u32(body.length));
    directory = bytes(
      directory,
      'PK\x01\x02',
      u8(version),
      u8(system),
      header(stated, allExtra),
      place,
      name,
      allExtra,
    );
    body =
      flags & DESCRIPTOR
        ? bytes(body, 'PK\x03\x04', header(Buffer.alloc(12), extra), name, extra, packed, 'PK\x07\x08', sums)
        : bytes(body, 'PK\x03\x04', header(stated, allExtra), name, allExtra, packed);
  }
  const count = entries.length;
  const end = (count, size, offset) =>
    bytes('PK\x05\x06', u32(0), u16(count), u16(count), u32(size), u32(offset), u16(0));
  if (!zip64) return bytes(body, directory, end(count, directory.length, body.length));
  return bytes(
    body,
    directory,
    bytes('PK\x06\x06', u64(44), u16(45), u16(45), u64(0), ...[count, count, directory.length, body.length].map(u64)),
    bytes('PK\x06\x07', u32(0), u64(body.length + directory.length), u32(1)),
    end(0xffff, IN_ZIP64, IN_ZIP64),
  );
}

// Each tool below turns files, by name, into entries. A folder's name ends in a slash.
const tool = (layout) => (files, options) =>
  Object.entries(files).map(([name, content]) => ({ content, ...layout(name, content, options) }));

// The DOS attributes are 0x10 for a folder, 0x20 for a file, and 1 more if it is read-only.
export const explorer = tool((name, content, { readOnly = false } = {}) => ({
  name: inCodePage(name),
  attributes: (isFolder(name) ? 0x10 : 0x20) + Number(readOnly),
}));

// Windows PowerShell 5's Compress-Archive, and .NET before 4.6.1. They write no attributes, even for a folder.
export const powerShell = tool((name) => ({ name: name.replaceAll('/', '\\'), flags: isAscii(name) ? 0 : UTF8 }));

// A name that the machine's code page has is written in it, and again in a Unicode Path field.
export const sevenZipOnWindows = tool((name) => ({
  name: inCodePage(name),
  attributes: isFolder(name) ? 0x10 : 0x20,
  extra: isAscii(name) ? '' : field(0x7075, u8(1), crc(inCodePage(name)), name),
}));

// macOS's Archive Utility. A content of `{ target }` is a symlink.
export const archiveUtility = tool((name, content) => ({
  name: name.normalize('NFD'),
  system: 3,
  extra: field(0x5855, u32(1_735_732_800), u32(1_735_732_800)),
  ...(content.target
    ? { content: content.target, method: 0, attributes: unixMode(0o120755) + 0x4000 }
    : {
        flags: content.length > 0 ? DESCRIPTOR : 0,
        attributes: unixMode(isFolder(name) ? 0o40755 : 0o100644) + 0x4000,
      }),
}));

// GitHub's upload-artifact, which streams each file through the npm package archiver.
export const uploadArtifact = tool((name) => ({
  name,
  system: 3,
  ...(isFolder(name)
    ? { flags: isAscii(name) ? 0 : UTF8, attributes: unixMode(0o40755) + 0x10 }
    : { flags: DESCRIPTOR | (isAscii(name) ? 0 : UTF8), method: DEFLATE, attributes: unixMode(0o100644) + 0x20 }),
}));
