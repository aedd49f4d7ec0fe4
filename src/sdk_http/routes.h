#pragma once

#include "sdk/call.h"
#include "sdk_http/http.h"

namespace fleet::sdk_http {

// Answers one request to the SDK endpoint. `watchers` is touched only from inside `access`.
Response answer(const Request& request, const session::Access& access, sdk::Watchers& watchers);

}  // namespace fleet::sdk_http
