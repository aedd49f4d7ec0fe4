#pragma once

#include "base/route.h"
#include "service/fleet/listing.h"

namespace fleet::api {

// From the server list's query string. Parameters that we do not know are ignored.
Result<service::ListQuery> read_list_query(const Query& query);

// From a quick-join's body.
service::Selection read_selection(const Field& body);

}  // namespace fleet::api
