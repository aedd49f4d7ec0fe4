#pragma once

#include <atomic>

#include "sdk_http/http.h"
#include "session/server.h"

namespace fleet::agent {

// What the agent's parts count, beside the server's own status.
struct Metrics {
  std::atomic<bool> linked = false;
  std::atomic<uint64_t> link_connections = 0;
  std::atomic<uint64_t> sdk_requests = 0;
  std::atomic<uint64_t> dropped_output_bytes = 0;
  std::atomic<uint64_t> spool_bytes = 0;
  std::array<std::atomic<uint64_t>, wire::kExitReasons.size()> exits{};
};

// /healthz, /readyz and /metrics.
sdk_http::Response answer_status(const sdk_http::Request& request, const session::Access& access,
                                 const Metrics& metrics);

}  // namespace fleet::agent
