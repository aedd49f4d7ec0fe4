#pragma once

#include "service/planner/launch.h"
#include "service/providers/kubernetes/host_ports.h"
#include "service/providers/kubernetes/settings.h"

namespace fleet::kubernetes {

// What we write on our pods.
inline constexpr std::string_view kManagerLabel = "app.kubernetes.io/managed-by";
inline constexpr std::string_view kManager = "fleet-discovery";
inline constexpr std::string_view kDeploymentLabel = "fleet-discovery/deployment";
inline constexpr std::string_view kRevisionLabel = "fleet-discovery/revision";
inline constexpr std::string_view kLaunchLabel = "fleet-discovery/launch";
inline constexpr std::string_view kInUseLabel = "fleet-discovery/in-use";  // Our disruption budget selects it.

inline constexpr std::string_view kAppAnnotation = "fleet-discovery/app";  // Not every app's id can be a label.
inline constexpr std::string_view kGameAnnotation = "fleet-discovery/game-container";
inline constexpr std::string_view kEvictableAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict";

// The pod for a launch, but for its owner. It takes the host ports that it needs.
Result<Json> make_pod(const Settings& settings, const std::string& app, const planner::Launch& launch,
                      const wire::StartRequest& start_request, HostPorts& ports);

Json use_marks(bool in_use);  // A pod's metadata, to merge.

}  // namespace fleet::kubernetes
