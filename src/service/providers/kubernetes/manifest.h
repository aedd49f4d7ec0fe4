#pragma once

#include "service/planner/launch.h"
#include "service/providers/kubernetes/host_ports.h"
#include "service/providers/kubernetes/settings.h"

namespace fleet::kubernetes {

// The pod for a launch, but for its owner. It takes the host ports that it needs.
Result<Json> make_pod(const Settings& settings, const std::string& app, const planner::Launch& launch,
                      const wire::StartRequest& start_request, HostPorts& ports);

Json use_marks(bool in_use);  // A pod's metadata, to merge.

}  // namespace fleet::kubernetes
