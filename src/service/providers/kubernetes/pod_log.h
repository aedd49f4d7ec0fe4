#pragma once

#include "service/deployments/provider.h"
#include "service/providers/kubernetes/api_connection.h"

namespace fleet::kubernetes {

// Reads one container's output from the API server, for as long as what this answers is kept.
std::shared_ptr<void> read_pod_log(io::Loop& loop, const Settings& settings, const std::string& pod_path,
                                   const std::string& container, deployments::LogReading reading);

}  // namespace fleet::kubernetes
