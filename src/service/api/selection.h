#pragma once

#include "base/route.h"
#include "service/index/listing.h"

namespace fleet::api {

// From the server list's query string. What we cannot use is ignored, with a warning, unless it is past a limit.
Result<service::ListQuery> read_list_query(const Query& query, Warnings& warnings);

// From a quick-join's body.
service::Selection read_selection(const Field& body, Warnings& warnings);

}  // namespace fleet::api
