#pragma once

#include "base/text.h"
#include "node/builds/disk_space.h"

namespace fleet::node {

inline constexpr int64_t kMaxBuildBytes = int64_t{200} << 30;  // As an archive, and unpacked.
inline constexpr int64_t kMaxBuildEntries = 1'000'000;

// Whether a fetch may come to `bytes` at `path`.
inline Result<> may_grow_to(const std::string& path, int64_t bytes) {
  return bytes > kMaxBuildBytes ? Error{cat("it is over ", kMaxBuildBytes >> 30, " GiB")} : check_disk_space(path);
}

}  // namespace fleet::node
