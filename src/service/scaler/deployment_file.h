#pragma once

#include "config/config.h"
#include "service/scaler/policy.h"
#include "wire/recipe.h"

namespace fleet::scaler {

// A deployment as a studio writes it.
struct DeploymentFile {
  std::string name;
  wire::Recipe recipe;
  Policy policy;
};

// Finds every mistake that can be found without a node, so that none of those costs a rollout.
DeploymentFile read_deployment_file(const Field& top);

config::Config config_of(const wire::Recipe& recipe);  // As far as it is the same for all of its servers.

}  // namespace fleet::scaler
