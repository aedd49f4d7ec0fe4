#pragma once

#include "service/planner/deployment_file.h"

namespace fleet::kubernetes {

// Finds the mistakes that a file can have only on Kubernetes.
void check_pod_file(const Field& top, const planner::DeploymentFile& file);

}  // namespace fleet::kubernetes
