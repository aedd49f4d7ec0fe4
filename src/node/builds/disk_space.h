#pragma once

#include <filesystem>

#include "base/result.h"
#include "base/text.h"

namespace fleet::node {

// With less than this free, the node refuses every start and fleet-fetch gives up on a build.
inline constexpr uintmax_t kLeastFreeGiB = 1;

// A disk whose space cannot be read passes.
inline Result<> check_disk_space(const std::string& path) {
  std::error_code unknown;
  const uintmax_t free_bytes = std::filesystem::space(path, unknown).available;
  if (unknown || free_bytes >= (kLeastFreeGiB << 30)) return {};
  return Error{cat("the disk of the node's --state-dir has less than ", kLeastFreeGiB, " GiB free")};
}

}  // namespace fleet::node
