#pragma once

#include "node/builds/progress.h"

namespace fleet::node {

inline constexpr int64_t kMaxBuildEntries = 1'000'000;

// Fills a new folder from a tar or zip archive, and blocks. There must be no symlink on the way to `folder`.
Result<> unpack(const std::string& archive_path, const std::string& folder, const Progress& progress);

}  // namespace fleet::node
