#pragma once

#include "base/json.h"

// The messages of Agones's allocation.proto, from and to the JSON that its REST route has for them.
namespace fleet::api {

Result<Json> read_allocation_request(std::string_view message);
std::string write_allocation_response(const Json& answer);

}  // namespace fleet::api
