#pragma once

#include "net/http_server.h"
#include "node/core/node_link.h"

namespace fleet::node {

// Where the runs of the node's own game dial it, on loopback: each one's agent, and its plugin if it has one.
Result<std::unique_ptr<net::HttpServer>> open_plugin_listener(io::Loop& loop, uint16_t port, NodeLink& link);

inline net::HttpResponse plain_answer(int status, const std::string& text) {
  return {status, "text/plain", text + "\n"};
}

}  // namespace fleet::node
