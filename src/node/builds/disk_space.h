#pragma once

#include <filesystem>

#include "base/result.h"
#include "base/text.h"

namespace fleet::node {

// With less than this free, the node refuses every start.
inline constexpr int64_t kLeastFreeGiB = 1;
// Builds and their copies leave this much more, so that none of them brings the node to that.
inline constexpr int64_t kMarginBytes = 64 << 20;

// What builds and copies may still take, which can be less than nothing. A disk that cannot be read has room for any.
inline int64_t room_at(const std::string& path) {
  constexpr uintmax_t kPlenty = uintmax_t{1} << 60;
  std::error_code unknown;
  const uintmax_t free_bytes = std::filesystem::space(path, unknown).available;
  return static_cast<int64_t>(unknown ? kPlenty : std::min(free_bytes, kPlenty)) - (kLeastFreeGiB << 30) - kMarginBytes;
}

inline Result<> check_disk_space(const std::string& path) {
  if (room_at(path) + kMarginBytes >= 0) return {};
  return Error{cat("the disk of the node's --state-dir has less than ", kLeastFreeGiB, " GiB free")};
}

// What a file of that length takes on most disks.
constexpr int64_t in_whole_blocks(int64_t bytes) {
  constexpr int64_t kBlockBytes = 4096;
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

}  // namespace fleet::node
