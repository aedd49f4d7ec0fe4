// Cutting files into chunks, and the manifest that lists them.

#include <gtest/gtest.h>
#include <set>

#include "base/ids.h"
#include "chunks/manifest.h"
#include "wire/blobs.h"

namespace fleet::chunks {

namespace {

using Kind = Entry::Kind;

std::string noise(Random& random, size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random.next());
  return bytes;
}

std::vector<Chunk> chunks_of(std::string_view bytes) {
  std::vector<Chunk> found;
  while (!bytes.empty()) {
    const std::string_view one = bytes.substr(0, cut(bytes));
    found.push_back({hash_of(one), static_cast<uint32_t>(one.size()), {.size = 1}});
    bytes.remove_prefix(one.size());
  }
  return found;
}

Manifest sample_manifest() {
  Random random(7);
  return {{{Kind::link, "latest", "maps/dust"},
           {Kind::folder, "maps"},
           {Kind::file, "maps.txt"},
           {Kind::file, "maps/dust", "", chunks_of(noise(random, 300'000))},
           {Kind::program, "run", "", chunks_of("#!/bin/sh")}}};
}

TEST(Chunks, StayWithinTheirBoundsWhateverTheContent) {
  Random random(1);
  for (const std::string& bytes : {noise(random, 2 << 20), std::string(2 << 20, '\0')}) {
    std::vector<Chunk> found = chunks_of(bytes);
    found.pop_back();
    for (const Chunk& chunk : found) {
      EXPECT_GE(chunk.size, kMinChunkBytes);
      EXPECT_LE(chunk.size, kMaxChunkBytes);
    }
  }
}

TEST(Chunks, AnEditChangesOnlyThoseAroundIt) {
  constexpr uint64_t kSeeds = 20;
  size_t changed_bytes = 0;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    Random random(seed);
    std::string bytes = noise(random, 1 << 20);
    std::set<Hash> before;
    for (const Chunk& chunk : chunks_of(bytes)) before.insert(chunk.hash);
    bytes.replace(random.between(0, 1 << 19), random.between(0, 1000), noise(random, random.between(1, 1000)));
    for (const Chunk& chunk : chunks_of(bytes)) changed_bytes += before.contains(chunk.hash) ? 0 : chunk.size;
  }
  EXPECT_LT(changed_bytes / kSeeds, size_t{120'000});
}

TEST(Chunks, AFrameWithAnyByteChangedGivesNoOtherBytes) {
  const std::string bytes = "a replay, a replay, and another replay";
  const Chunk chunk = chunks_of(bytes).front();
  std::string frame;
  compress_onto(frame, bytes);
  ASSERT_EQ(chunk.unpack(frame), bytes);
  for (size_t at = 0; at < frame.size(); ++at) {
    std::string damaged = frame;
    damaged[at] ^= 0x11;
    EXPECT_EQ(chunk.unpack(damaged).value_or(bytes), bytes);
    EXPECT_FALSE(chunk.unpack(frame.substr(0, at)));
  }
}

// A change to the cuts or to the encoding would give every studio's unchanged folder a new id.
TEST(Manifest, TheIdOfTheSameFilesNeverChanges) {
  EXPECT_EQ(sample_manifest().id(), "051e750803144895f62a46daceb8ad717090a47151641958f8b006ee889a03ab");
}

TEST(Manifest, ItsIdDoesNotDependOnWhereItsChunksAreStored) {
  Manifest moved = sample_manifest();
  moved.entries.back().chunks.front().place = {3, 100, 20};
  EXPECT_EQ(moved.id(), sample_manifest().id());
  EXPECT_EQ(*read_manifest(encode(moved)), moved);
}

TEST(Manifest, OneThatIsCutShortOrHasMoreIsRefused) {
  const std::string bytes = encode(sample_manifest());
  for (size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(read_manifest(bytes.substr(0, size))) << size;
  EXPECT_FALSE(read_manifest(bytes + '\0'));
}

TEST(Manifest, OneOfALaterFormatIsRefusedAndSoIsItsIndex) {
  std::string bytes = encode(sample_manifest());
  bytes[bytes.find('1')] = '2';
  EXPECT_EQ(read_manifest(bytes).error().message, "its manifest is not in format 1");
  EXPECT_EQ(wire::read_build_index(R"({"format": 2, "manifest": [], "packs": []})").error().message,
            "format is that of a later release");
}

TEST(Manifest, NoEntryLandsOutsideItsBuildOrBehindALink) {
  const std::vector<std::vector<Entry>> refused = {{{Kind::file, "../x"}},
                                                   {{Kind::file, "/etc/x"}},
                                                   {{Kind::folder, ".."}},
                                                   {{Kind::file, "a/x"}},
                                                   {{Kind::folder, "a"}, {Kind::file, "a//x"}},
                                                   {{Kind::link, "a", "/etc"}, {Kind::file, "a/x"}},
                                                   {{Kind::link, "a", "/etc/x"}, {Kind::file, "a"}},
                                                   {{Kind::file, std::string("a\0b", 3)}}};
  for (const std::vector<Entry>& entries : refused) {
    EXPECT_FALSE(read_manifest(encode({entries}))) << entries.back().path;
  }
}

}  // namespace

}  // namespace fleet::chunks
