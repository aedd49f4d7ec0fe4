#pragma once

#include "sdk_http/http.h"
#include "session/server.h"

namespace fleet::sdk_http {

// Answers one request to the SDK endpoint. `watchers` is touched only from inside `access`.
Response answer(const Request& request, const session::Access& access, Watchers& watchers);

}  // namespace fleet::sdk_http
