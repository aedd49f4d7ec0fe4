// What this instance says of itself and of its config.

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

// PingCore's registry is its list of apps and tokens, which it copies from elsewhere. Ours is the config, without which
// Discovery does not start.
struct RegistryHealth {
  const Apps& config = kBlank<Apps>;
  Time read_at;
  Time now;

  static void fields(auto& self, auto& field) {
    field("loaded", true)("warmStarted", false)("apps", self.config.agent_configs.size());
    field("tokens", self.config.tokens.size());
    field(about("lastSyncAt", "When the config was last read"), rfc3339(self.read_at));
    field("syncAgeMs", Millis(self.now - self.read_at).count())("syncStale", self.config.is_stale);
  }
};

// Requests reach another instance's agents through the store, so this follows the store's health.
struct PushHealth {
  static constexpr std::array<std::string_view, 3> kPreflights = {"ok", "pending", "failed"};

  bool is_healthy = false;
  std::string_view preflight;
  uint64_t accepted = 0;
  uint64_t refused = 0;
  uint64_t unanswered = 0;

  static void fields(auto& self, auto& field) {
    field("healthy", self.is_healthy)(one_of("preflight", kPreflights), self.preflight)("preflightAt", nullptr);
    field(about("subscribed", "Agents' sockets accepted since the start"), self.accepted);
    field(about("subscribeFailed", "Sockets refused for want of the store or of room"), self.refused);
    field(about("publishFailed", "Requests that an agent never answered"), self.unanswered)("lastFailure", nullptr);
  }
};

// In the shape that PingCore's has.
struct Health {
  struct PlayerAuth {
    bool has_secret = false;
    static void fields(auto& self, auto& field) {
      field("anonymousAvailable", self.has_secret)("signedAvailable", true);
    }
  };

  std::string_view status;
  std::vector<std::string> degraded;
  bool is_store_up = false;
  RegistryHealth registry;
  Only<"pending", size_t> probes;
  PushHealth agent_push;
  Only<"connections", size_t> agents;
  PlayerAuth player_auth;

  static void fields(auto& self, auto& field) {
    field("status", self.status)("degraded", self.degraded);
    field(about("redis", "Whether the store is available, be it Redis or SQLite"), self.is_store_up);
    field("registry", self.registry)("probes", self.probes)("agentPush", self.agent_push)("agent", self.agents);
    field("playerAuth", self.player_auth);
  }
};

struct FleetList {
  std::vector<Only<"publicId", std::string>> fleets;
  std::vector<std::string_view> scopes;

  static void fields(auto& self, auto& field) { field("fleets", self.fleets)("scopes", self.scopes); }
};

struct LocationList {
  std::vector<LatencyZone> locations;

  static void fields(auto& self, auto& field) { field("locations", self.locations)("returned", self.locations.size()); }
};

void get_health(const ApiCall& call) {
  const store::Store& store = call.service.context.store;
  const service::AgentGateway& gateway = call.service.gateway;
  const bool is_up = store.available();
  const auto by_state = [&](std::string_view up, std::string_view loading, std::string_view down) {
    if (is_up) return up;
    return store.is_loading() ? loading : down;
  };
  const Health health{.status = by_state("ok", "loading", "degraded"),
                      .degraded = is_up ? std::vector<std::string>() : std::vector<std::string>{"store"},
                      .is_store_up = is_up,
                      .registry = {call.discovery.apps(), call.discovery.reloaded_at(), call.service.context.now()},
                      .probes = {call.discovery.probes.pending()},
                      .agent_push = {.is_healthy = is_up,
                                     .preflight = by_state("ok", "pending", "failed"),
                                     .accepted = gateway.accepted(),
                                     .refused = call.discovery.traffic.sockets_refused,
                                     .unanswered = gateway.unanswered()},
                      .agents = {gateway.sockets()},
                      .player_auth = {!call.discovery.apps().player_secret.empty()}};
  call.respond(is_up ? success(encode(health)) : failure(503, store::unavailable(), encode(health)));
}

void list_fleets(const ApiCall& call) {
  FleetList answer{.fleets = {{call.app}}};
  for (const Scope scope : call.principal.scopes) answer.scopes.push_back(name_of(scope, service::kScopes));
  call.answer(answer);
}

void list_locations(const ApiCall& call) { call.answer(LocationList{call.discovery.apps().locations}); }

}  // namespace

void add_instance_routes(RouteTable& table) {
  using namespace shape;
  table.add("getHealth", "GET", "/health", may::kAnyone, get_health)
      .does("Whether this instance can serve")
      .takes(Body::unread)
      .answers(shape_of<Health>().plus({{"status", constant("ok"), required}}))
      .responds({503, "With a `status` of `loading` while it reads its store, and otherwise `degraded`",
                 refusal().merged(shape_of<Health>())});
  table.add("listFleets", "GET", "/api/fleets", may::kAnyToken, list_fleets)
      .does("The token's app")
      .takes(Body::unread)
      .answers<FleetList>();
  table.add("listLocations", "GET", "/v1/locations", may::kAnyone, list_locations)
      .does("The latency zones")
      .takes(Body::unread)
      .answers<LocationList>();
}

}  // namespace fleet::api
