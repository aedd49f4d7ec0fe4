#pragma once

#include "service/api/routes.h"

// Who may call what.
namespace fleet::api {

std::string bearer_of(const net::HttpExchange& exchange);

// Whether the call may go to that route. If not, it has been answered. A call that has no listed token may turn out to
// be a player's, and one to a route that names no app is to its token's.
bool authorize(const Route& route, ApiCall& call);

}  // namespace fleet::api
