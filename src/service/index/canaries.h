#pragma once

#include <algorithm>

#include "service/index/server_index.h"

namespace fleet::service {

// Gives each canary its share of the matches that name no version. It counts, where chance would be off for hours.
class Canaries {
 public:
  // The server that should have a match that `chosen` would have had: itself, or one like it on the other side, which
  // `find` looks for. If that side is full, a match is not turned away for the sake of a share.
  template <typename Find>
  const Server* steer(const std::string& app, const Server* chosen, const Find& find) {
    const DeploymentInfo& deployment_info = chosen->deployment_info;
    if (deployment_info.canary_percent == 0) return chosen;
    int64_t& owed = owed_[{app, deployment_info.deployment}];
    owed += deployment_info.canary_percent;
    const bool is_due = owed >= kMatch;
    const ServerIndex::Test is_like_it = [&](const Server& other) {
      return other.deployment_info.deployment == deployment_info.deployment && other.location() == chosen->location() &&
             other.deployment_info.is_canary == is_due;
    };
    const Server* other = deployment_info.is_canary == is_due ? nullptr : find(is_like_it);
    const Server* given = other != nullptr ? other : chosen;
    owed = std::clamp(owed - (given->deployment_info.is_canary ? kMatch : 0), -kMostCarried, kMostCarried);
    return given;
  }

 private:
  static constexpr int64_t kMatch = 100;
  static constexpr int64_t kMostCarried = 5 * kMatch;

  std::map<std::pair<std::string, std::string>, int64_t> owed_;  // In hundredths of a match, by app and deployment.
};

}  // namespace fleet::service
