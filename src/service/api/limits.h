#pragma once

#include <algorithm>

#include "net/beacon.h"
#include "net/http_server.h"
#include "service/allocation/demand.h"
#include "service/registry/agent_gateway.h"

namespace fleet::api {

// How the descriptors that the process may open are shared out, so that agents cannot take those that /health needs.
struct Limits {
  static constexpr size_t kKeptForFiles = 64;
  static constexpr size_t kMaxStreams = 512;

  constexpr explicit Limits(size_t open_files, size_t most_connections = net::HttpServer::kMaxConnections) {
    const size_t sockets = open_files - std::min(kKeptForFiles, open_files / 2);
    connections = std::min(most_connections, sockets / 4);
    streams = std::min(kMaxStreams, connections / 2);
    waiters = std::min(service::Demand::kMaxWaiters, connections / 4);
    public_calls = connections / 8;
    beacons = std::min(net::Beacon::kMaxSockets, connections / 16);
    agents = std::min(service::AgentGateway::kMaxSockets, sockets - connections);
  }

  size_t connections = 0;
  size_t streams = 0;       // These three are among the connections.
  size_t waiters = 0;       // For servers, and as many for tickets.
  size_t public_calls = 0;  // That wait for their turn, and as many for their refusal.
  size_t beacons = 0;
  size_t agents = 0;  // And nodes.
};

}  // namespace fleet::api
