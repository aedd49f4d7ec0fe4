#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>

#include "base/result.h"
#include "base/text.h"

namespace fleet::node {

inline constexpr int64_t kMaxBuildBytes = int64_t{200} << 30;  // As an archive, and unpacked.
inline constexpr int64_t kLeastFreeBytes = int64_t{1} << 30;

// What a thread that fetches a build shares with the loop.
struct Progress {
  std::atomic<bool> cancelled = false;
  std::atomic<int64_t> bytes_per_second = 0;  // The most that it may download; 0 is any.
  std::atomic<int64_t> bytes = 0;
  std::atomic<int64_t> total = 0;  // 0 while it is unknown.
  std::atomic<bool> unpacking = false;
};

inline Result<> check_disk(const std::string& path) {
  std::error_code unknown;
  const auto free = std::filesystem::space(path, unknown).available;
  if (unknown || free >= kLeastFreeBytes) return {};
  return Error{"the disk of the node's --state-dir has less than 1 GiB free"};
}

// Whether a fetch that has written `bytes` so far may write more.
inline Result<> may_go_on(const Progress& progress, const std::string& path, int64_t bytes) {
  if (progress.cancelled) return Error{"nothing needs the build any more"};
  if (bytes > kMaxBuildBytes) return Error{cat("it is over ", kMaxBuildBytes >> 30, " GiB")};
  return check_disk(path);
}

}  // namespace fleet::node
