// Discovery's document. Its routes describe themselves, beside their handlers.

#include "openapi/document.h"

namespace fleet::api {

namespace {

// Any one of them will do.
Json security_of(const Access& access) {
  Json ways = Json::array();
  if (access.others == Access::Others::anyone) return ways;
  if (access.others == Access::Others::anyone_if_list_is_public) ways.push(Json::object());
  if (access.scopes.empty()) ways.push({{"token", Json::array()}});
  for (const Scope scope : access.scopes) ways.push({{"token", Json::array().push(name_of(scope, service::kScopes))}});
  if (access.others == Access::Others::players) ways.push({{"player", Json::array()}});
  return ways;
}

Json describe_callers(const Access& access) {
  Json described;
  if (access.others == Access::Others::anyone_if_list_is_public) {
    described.add("description", "It needs no token if the app has publicList.");
  }
  return described.add("security", security_of(access));
}

}  // namespace

Document discovery_document() {
  RouteTable table = declare_routes();
  // It is served with the page's files, and so has no handler.
  table.add("getOpenApi", "GET", "/openapi.json", may::kAnyone, nullptr)
      .does("This document")
      .responds({200, "Done", shape::any_object()});
  constexpr std::string_view kErrors =
      "400 bad input, 401 unknown token, 403 wrong scope, 404 unknown, 413 body over 64 KB, 429 over a limit, 503 "
      "store or agent away";
  const Json token{{"type", "http"}, {"scheme", "bearer"}};
  const Json player =
      Json(token)
          .add("bearerFormat", "JWT")
          .add("description", "A player's token, which reaches only that player's own holds and tickets");
  return {.title = "fleet-discovery",
          .description = "Allocations, seats, tickets and the server list for studios, and the operator routes.",
          .url = "http://127.0.0.1:9350",
          .operations = std::move(table.operations),
          .error = {.description = kErrors, .shape = shape::refusal()},
          .security_schemes = {{"token", token}, {"player", player}},
          .describe_access = describe_callers};
}

}  // namespace fleet::api
