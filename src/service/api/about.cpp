// What this instance says of itself and of its config.

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

// In the shape that PingCore's has.
void get_health(const ApiCall& call) {
  const Time configured_at = call.discovery.reloaded_at();
  const store::Store& store = call.service.context.store;
  const service::AgentGateway& gateway = call.service.gateway;
  const bool is_up = store.available();
  const auto by_state = [&](std::string_view up, std::string_view loading, std::string_view down) {
    if (is_up) return up;
    return store.is_loading() ? loading : down;
  };
  // PingCore's registry is its list of apps and tokens, which it copies from elsewhere. Ours is the config, without
  // which Discovery does not start.
  const Json registry{{"loaded", true},
                      {"warmStarted", false},
                      {"apps", call.discovery.apps().agent_configs.size()},
                      {"tokens", call.discovery.apps().tokens.size()},
                      {"lastSyncAt", rfc3339(configured_at)},
                      {"syncAgeMs", (call.service.context.now() - configured_at).count()},
                      {"syncStale", call.discovery.apps().is_stale}};
  // Requests reach another instance's agents through the store.
  const Json agent_push{{"healthy", is_up},
                        {"preflight", by_state("ok", "pending", "failed")},
                        {"preflightAt", nullptr},
                        {"subscribed", gateway.accepted()},
                        {"subscribeFailed", call.discovery.traffic.sockets_refused},
                        {"publishFailed", gateway.unanswered()},
                        {"lastFailure", nullptr}};
  const Json health{
      {"status", by_state("ok", "loading", "degraded")},
      {"degraded", is_up ? Json::array() : Json::array().push("store")},
      {"redis", is_up},
      {"registry", registry},
      {"probes", {{"pending", call.discovery.probes.pending()}}},
      {"agentPush", agent_push},
      {"agent", {{"connections", gateway.sockets()}}},
      {"playerAuth",
       {{"anonymousAvailable", !call.discovery.apps().player_secret.empty()}, {"signedAvailable", true}}}};
  call.respond(is_up ? success(health) : failure(503, store::unavailable(), health));
}

void list_fleets(const ApiCall& call) {
  const Json scopes =
      Json::array_of(call.principal.scopes, [](Scope scope) { return Json(name_of(scope, service::kScopes)); });
  call.answer(Json{{"fleets", Json::array().push({{"publicId", call.app}})}, {"scopes", scopes}});
}

void list_locations(const ApiCall& call) {
  const Json& locations = call.discovery.apps().locations;
  call.answer(Json{{"locations", locations}, {"returned", locations.items().size()}});
}

}  // namespace fleet::api
