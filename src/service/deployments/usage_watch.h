#pragma once

#include "service/deployments/deployments.h"
#include "service/planner/release_usage.h"

namespace fleet::deployments {

// Adds matches that have ended to their deployment's usage, and rolls back a release that is found to need too much.
class UsageWatch {
 public:
  static constexpr Millis kGathering = 1s;

  UsageWatch(service::Context& context, DeploymentCache& cache, Deployments& deployments)
      : context_(context), cache_(cache), deployments_(deployments) {}

  void count(const std::string& app, const Json& ended);  // The data of a match.ended event.
  planner::ReleaseUsage of(const std::string& app, const std::string& deployment) const;

 private:
  void store(const Key& key, const std::vector<planner::MatchCost>& matches);
  void roll_back(const Key& key, int64_t revision, const std::string& reason);

  service::Context& context_;
  DeploymentCache& cache_;
  Deployments& deployments_;
  std::map<Key, std::vector<planner::MatchCost>> gathered_;
  Timer timer_{context_.scheduler};
};

}  // namespace fleet::deployments
