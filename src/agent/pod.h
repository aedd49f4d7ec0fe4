#pragma once

#include "agent/settings.h"
#include "wire/pod_brief.h"

// What changes in a pod that Discovery made.
namespace fleet::agent {

Result<std::optional<wire::PodBrief>> read_pod(const Flags& flags);
Flags with_pod(Flags flags, const wire::PodBrief& pod);
void settle_in_pod(const wire::PodBrief& pod, Settings& settings);

}  // namespace fleet::agent
