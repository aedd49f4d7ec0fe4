#pragma once

#include "sdk/call.h"
#include "sdk_http/http.h"

namespace fleet::sdk_http {

// Answers one request to the SDK endpoint.
Response answer(const Request& request, const sdk::Call& call);

}  // namespace fleet::sdk_http
