#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "config/config.h"

namespace fleet::recycle {

// Refuses a policy that could delete the wrong thing. `keep` are files and folders that must outlive every recycle.
Result<> check(const config::Config& config, const std::vector<std::string>& keep);

}  // namespace fleet::recycle
