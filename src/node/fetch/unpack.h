#pragma once

#include "node/fetch/limits.h"

namespace fleet::node {

// Fills a new folder from a tar or zip archive, and blocks. There must be no symlink on the way to `folder`.
Result<> unpack(const std::string& archive_path, const std::string& folder);

}  // namespace fleet::node
