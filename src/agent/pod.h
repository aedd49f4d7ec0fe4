#pragma once

#include "agent/settings.h"
#include "wire/pod_settings.h"

// What changes in a pod that Discovery made.
namespace fleet::agent {

Result<std::optional<wire::PodSettings>> read_pod(const Flags& flags);
void overlay_pod(const wire::PodSettings& pod, Flags& flags);
void settle_in_pod(const wire::PodSettings& pod, Settings& settings);

}  // namespace fleet::agent
