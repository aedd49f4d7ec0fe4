#pragma once

#include "wire/pod_template.h"

// A sidecar sees its game exit, and kills what outlives SIGTERM. It gets the least that this takes, and nothing that
// the template forbids.
namespace fleet::kubernetes {

bool shares_processes(const wire::PodTemplate& pod);
bool has_own_hook(const Json& container);
Json sidecars_security_context(const wire::PodTemplate& pod, bool collects_files);
std::string why_sidecar_cannot_kill(const wire::PodTemplate& pod);  // Empty if it can, or if there is none.

}  // namespace fleet::kubernetes
