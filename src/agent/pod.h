#pragma once

#include "agent/settings.h"
#include "wire/pod_settings.h"

// What changes in a pod that Discovery made.
namespace fleet::agent {

Result<std::optional<wire::PodSettings>> read_pod(const Flags& flags);
Flags with_pod(Flags flags, const wire::PodSettings& pod);
void settle_in_pod(const wire::PodSettings& pod, Settings& settings);

}  // namespace fleet::agent
