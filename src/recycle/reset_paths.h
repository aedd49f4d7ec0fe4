#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/result.h"

namespace fleet::recycle {

// Empties the folders and keeps them. A path that is missing, or has a symlink anywhere in it, is skipped.
Result<> reset_paths(const std::string& root, const std::vector<std::string>& paths, const std::stop_token& stop = {});

}  // namespace fleet::recycle
