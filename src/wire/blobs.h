#pragma once

#include "base/field.h"

// What Discovery's store of files holds. docs/builds.md has the format.
namespace fleet::wire {

inline constexpr size_t kMaxBlobBytes = 8 << 20;
inline constexpr size_t kMaxBlobsInABuild = 100'000;

// A blob never changes. Its name is the generation of the store in which it was written, a dash, and its SHA-256.
std::string blob_name(int64_t generation, std::string_view sha256);
std::optional<int64_t> generation_of_blob(std::string_view name);  // Nothing if that is no blob's name.
inline std::string_view sha256_of_blob(std::string_view name) { return name.substr(name.find('-') + 1); }

// The blob that names all others of a pushed build. It is all that Discovery reads of one.
struct BuildIndex {
  static constexpr int kFormat = 1;

  std::vector<std::string> manifest;  // Its parts, in order.
  std::vector<std::string> packs;     // In the order by which the manifest refers to them.
};

Json to_json(const BuildIndex& index);
Result<BuildIndex> read_build_index(std::string_view text);

}  // namespace fleet::wire
