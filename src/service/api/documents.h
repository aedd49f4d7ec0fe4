#pragma once

#include <optional>

#include "net/http_server.h"

namespace fleet::api {

// The fleet page and the OpenAPI document, which are compiled in.
std::optional<net::HttpResponse> find_document(std::string_view target);

}  // namespace fleet::api
