#pragma once

#include "sdk_http/connection.h"
#include "sdk_http/http.h"

namespace fleet::sdk_http {

// Serves HTTP and WebSocket on a connection until it ends. This keeps cpp-httplib, which is slow to compile, in one
// file.
using Protocol = std::function<void(Connection&)>;
Protocol make_protocol(Handler handler);

}  // namespace fleet::sdk_http
