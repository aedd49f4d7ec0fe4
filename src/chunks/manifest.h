#pragma once

#include <vector>

#include "chunks/chunk.h"

namespace fleet::chunks {

struct Entry {
  enum class Kind : uint8_t { folder, file, program, link };

  Kind kind = Kind::file;
  std::string path;
  std::string target;  // Of a link.
  std::vector<Chunk> chunks;

  bool has_content() const { return kind == Kind::file || kind == Kind::program; }
  int64_t size() const;
  bool operator==(const Entry&) const = default;
};

// All that a pushed folder holds. It has no times and no owners, so that the same files always make the same build.
struct Manifest {
  static constexpr size_t kMaxBytes = 512 << 20;
  static constexpr size_t kPartBytes = 2 << 20;  // It is stored in parts of this size, each compressed.
  static constexpr size_t kMaxPathBytes = 3000;  // With a state folder before it, that fits in PATH_MAX.
  static constexpr int kMaxDepth = 200;

  std::vector<Entry> entries;  // By path, so a folder comes before what is in it.

  std::string id() const;  // It does not depend on where the chunks are stored.
  int64_t size() const;
  bool operator==(const Manifest&) const = default;
};

std::string encode(const Manifest& manifest);
// In one that it gives, each entry lands inside the build by way of its own folders, and never through a link.
Result<Manifest> read_manifest(std::string_view bytes);

}  // namespace fleet::chunks
