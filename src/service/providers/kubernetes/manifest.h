#pragma once

#include "service/planner/launch.h"
#include "service/providers/kubernetes/host_ports.h"
#include "service/providers/kubernetes/settings.h"

namespace fleet::kubernetes {

inline constexpr uint16_t kHookPort = 9359;  // A sidecar's, unless its pod is on the host's network.

// What a pod depends on that only a running Discovery knows.
struct Surroundings {
  std::string store_id;
  bool has_key = false;                       // Its namespace has the secret that ends its token.
  std::vector<std::string> leaving_machines;  // Of which the scheduler does not know that.
};

// The pod for a launch, but for its owner. It takes the host ports that it needs.
Result<Json> make_pod(const Settings& settings, const std::string& app, const planner::Launch& launch,
                      const wire::StartRequest& start_request, HostPorts& ports, const Surroundings& surroundings = {});

Json use_marks(bool in_use);  // A pod's metadata, to merge.

}  // namespace fleet::kubernetes
