#pragma once

#include "service/providers/kubernetes/cluster_view.h"

namespace fleet::kubernetes {

// Without settings it refuses every file, and the deployments that are stored say why they start nothing.
std::unique_ptr<deployments::Provider> make_provider(io::Loop& loop, const std::optional<Settings>& settings,
                                                     service::Context& context, deployments::DeploymentCache& cache,
                                                     ClusterView::IsOurs is_ours);

}  // namespace fleet::kubernetes
