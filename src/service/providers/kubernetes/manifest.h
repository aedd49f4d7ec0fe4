#pragma once

#include "service/planner/launch.h"
#include "service/providers/kubernetes/host_ports.h"
#include "service/providers/kubernetes/settings.h"

namespace fleet::kubernetes {

inline constexpr Seconds kUsualGrace = 1h;  // For a match on a pod that was evicted before it was marked.

// The pod for a launch, but for its owner. It takes the host ports that it needs.
Result<Json> make_pod(const Settings& settings, const std::string& app, const planner::Launch& launch,
                      const wire::StartRequest& start_request, HostPorts& ports);

Json use_marks(bool in_use);  // A pod's metadata, to merge.

}  // namespace fleet::kubernetes
