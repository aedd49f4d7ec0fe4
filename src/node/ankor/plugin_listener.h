#pragma once

#include "net/http_server.h"
#include "node/ankor/core/extension.h"

namespace fleet::node::ankor {

// Where the runs of the node's own game dial it, on loopback: each one's agent, and its plugin if it has one.
Result<std::unique_ptr<net::HttpServer>> open_plugin_listener(io::Loop& loop, uint16_t port, const Slots& slots,
                                                              Extension& extension);

}  // namespace fleet::node::ankor
