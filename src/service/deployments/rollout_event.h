#pragma once

#include "service/answer.h"

namespace fleet::deployments {

// The `data` of each rollout.* event.
struct RolloutEvent {
  std::string deployment;
  int64_t revision = 0;
  std::string version;
  int64_t rolled_back_from = 0;
  std::string reason;

  static void fields(auto& self, auto& field) {
    field("deployment", self.deployment)("revision", self.revision)("version", self.version);
    field.or_null("rolledBackFrom", self.rolled_back_from).or_null("reason", self.reason);
  }
};

}  // namespace fleet::deployments
