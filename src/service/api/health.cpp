// GET /health, in the shape that PingCore's has.

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

void get_health(const ApiCall& call, const TrafficCounters& traffic, size_t pending_probes, Time configured_at) {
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
                      {"apps", call.apps.agent_configs.size()},
                      {"tokens", call.apps.tokens.size()},
                      {"lastSyncAt", rfc3339(configured_at)},
                      {"syncAgeMs", (call.service.context.now() - configured_at).count()},
                      {"syncStale", call.apps.is_stale}};
  // Requests reach another instance's agents through the store.
  const Json agent_push{{"healthy", is_up},
                        {"preflight", by_state("ok", "pending", "failed")},
                        {"preflightAt", nullptr},
                        {"subscribed", gateway.accepted()},
                        {"subscribeFailed", traffic.sockets_refused},
                        {"publishFailed", gateway.unanswered()},
                        {"lastFailure", nullptr}};
  const Json health{
      {"status", by_state("ok", "loading", "degraded")},
      {"degraded", is_up ? Json::array() : Json::array().push("store")},
      {"redis", is_up},
      {"registry", registry},
      {"probes", {{"pending", pending_probes}}},
      {"agentPush", agent_push},
      {"agent", {{"connections", gateway.sockets()}}},
      {"playerAuth", {{"anonymousAvailable", !call.apps.player_secret.empty()}, {"signedAvailable", true}}}};
  call.respond(is_up ? success(health) : failure(503, service::store_unavailable(), health));
}

}  // namespace fleet::api
