#pragma once

#include <algorithm>
#include <span>

#include "chunks/manifest.h"

namespace fleet::chunks {

// Chunks of a manifest, found by its hash. The same bytes may be in many files.
class ChunkTable {
 public:
  struct Use {
    Chunk* chunk;
    const Entry* entry;
    int64_t offset;  // In that file.
  };

  ChunkTable(Manifest& manifest, bool (*is_listed)(const Chunk&)) {
    size_t count = 0;
    for (const Entry& entry : manifest.entries) count += entry.chunks.size();
    uses_.reserve(count);
    for (Entry& entry : manifest.entries) {
      int64_t offset = 0;
      for (Chunk& chunk : entry.chunks) {
        if (is_listed(chunk)) uses_.push_back({&chunk, &entry, offset});
        offset += chunk.size;
      }
    }
    std::ranges::stable_sort(uses_, {}, hash_in);
  }

  // In the order of the manifest.
  std::span<const Use> find(const Hash& hash) const { return std::ranges::equal_range(uses_, hash, {}, hash_in); }

  // The first use of each distinct chunk that `is_wanted`, in the order of the manifest.
  std::vector<const Use*> firsts(bool (*is_wanted)(const Chunk&)) const {
    std::vector<const Use*> found;
    const Use* before = nullptr;
    for (const Use& use : uses_) {
      if ((before == nullptr || hash_in(*before) != hash_in(use)) && is_wanted(*use.chunk)) found.push_back(&use);
      before = &use;
    }
    std::ranges::sort(found, {}, [](const Use* use) { return std::pair(use->entry, use->offset); });
    return found;
  }

 private:
  static const Hash& hash_in(const Use& use) { return use.chunk->hash; }

  std::vector<Use> uses_;
};

}  // namespace fleet::chunks
