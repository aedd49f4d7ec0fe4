#pragma once

#include "config/config.h"
#include "service/planner/policy.h"
#include "wire/server_template.h"

namespace fleet::planner {

// A deployment as a studio writes it.
struct DeploymentFile {
  std::string name;
  wire::ServerTemplate server_template;
  Policy policy;
};

// Finds every mistake that can be found without its provider, so that none of those costs a rollout.
DeploymentFile read_deployment_file(const Field& top);

// As far as it is the same for all of its servers.
config::Config config_of(const wire::ServerTemplate& server_template);

}  // namespace fleet::planner
