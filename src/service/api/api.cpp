#include "service/api/api.h"

#include "base/text.h"
#include "net/sha256.h"
#include "service/api/documents.h"
#include "service/api/handlers.h"

namespace fleet::api {

enum class Needs : uint8_t {
  nothing,
  any_token,
  agent,
  allocate,
  manage,
  read,
  allocate_or_read,
  node,
  deploy,
  deploy_or_manage,
  deploy_or_read
};

namespace {

constexpr double kPublicBurstSeconds = 5;
constexpr std::string_view kLaunchesOfNode = "/v1/apps/{app}/nodes/{id}/launches";
constexpr std::string_view kForwardedFor = "X-Forwarded-For";
constexpr std::array<std::string_view, 11> kNeeds = {"",
                                                     "",
                                                     "agent",
                                                     "allocate",
                                                     "manage",
                                                     "read or manage",
                                                     "allocate, read or manage",
                                                     "node",
                                                     "deploy",
                                                     "deploy or manage",
                                                     "deploy, read or manage"};
constexpr std::string_view kLaunchCredential = "launch";  // No file lists those tokens, so no reload takes one away.

bool allows(const Token& token, Needs needs) {
  switch (needs) {
    case Needs::agent: return token.has(Scope::agent);
    case Needs::allocate: return token.has(Scope::allocate);
    case Needs::manage: return token.has(Scope::manage);
    case Needs::read: return token.has(Scope::read) || token.has(Scope::manage);
    case Needs::allocate_or_read: return token.has(Scope::allocate) || allows(token, Needs::read);
    case Needs::node: return token.has(Scope::node);
    case Needs::deploy: return token.has(Scope::deploy);
    case Needs::deploy_or_manage: return token.has(Scope::deploy) || token.has(Scope::manage);
    case Needs::deploy_or_read: return token.has(Scope::deploy) || allows(token, Needs::read);
    default: return true;
  }
}

std::string_view token_of(const net::HttpExchange& exchange) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view header = exchange.header("Authorization");
  return lower(header.substr(0, kScheme.size())) == kScheme ? trim(header.substr(kScheme.size())) : "";
}

// It answers with the refusal itself.
bool speaks_with(const Call& call, std::string_view header, std::string_view version) {
  if (wire::speaks(call.exchange->header(header), version)) return true;
  call.respond(failure(426, {cat("this Discovery speaks ", header, ": ", version.substr(0, version.find('.')), ".x")}));
  return false;
}

net::HttpResponse unknown_token() { return failure(401, {"send a known token as \"Authorization: Bearer TOKEN\""}); }

}  // namespace

struct Api::Route {
  std::string_view method;
  std::string_view pattern;
  Needs needs;
  void (*plain)(const Call&) = nullptr;          // Runs once our copy of the store is up to date.
  void (*special)(Api&, const Call&) = nullptr;  // Runs at once.
};

const std::vector<Api::Route>& Api::routes() {
  using enum Needs;
  static const std::vector<Route> table = {
      {"POST", "/v1/apps/{app}/allocations", allocate, api::allocate},
      {"GET", "/v1/apps/{app}/allocations/{id}", allocate, get_allocation},
      {"DELETE", "/v1/apps/{app}/allocations/{id}", allocate, delete_allocation},
      {"POST", "/v1/apps/{app}/tickets", allocate, create_ticket},
      {"GET", "/v1/apps/{app}/tickets/{id}", allocate, get_ticket},
      {"DELETE", "/v1/apps/{app}/tickets/{id}", allocate, cancel_ticket},
      {"POST", "/v1/apps/{app}/quick-join", allocate, quick_join},
      {"POST", "/v1/apps/{app}/servers/{id}/reservations", allocate, reserve},
      {"GET", "/v1/apps/{app}/reservations/{id}", allocate, get_reservation},
      {"DELETE", "/v1/apps/{app}/reservations/{id}", allocate, delete_reservation},
      {"POST", "/v1/apps/{app}/servers/{id}/joinable-session", allocate, publish_joinable},
      {"GET", "/v1/apps/{app}/servers/{id}/joinable-session", allocate, get_joinable},
      {"DELETE", "/v1/apps/{app}/servers/{id}/joinable-session", allocate, withdraw_joinable},
      {"PUT", "/v1/apps/{app}/desired-capacity", allocate, set_desired_capacity},
      {"GET", "/v1/apps/{app}/fleet-state", allocate_or_read, get_fleet_state},
      {"GET", "/v1/apps/{app}/servers", nothing, list_servers},
      {"GET", "/v1/apps/{app}/matches", allocate_or_read, list_matches},
      {"GET", "/v1/apps/{app}/matches/{id}", allocate_or_read, get_match},
      {"GET", "/v1/apps/{app}/events", allocate_or_read, stream_events},
      {"POST", "/gameserverallocation", allocate, nullptr, [](Api&, const Call& call) { allocate_as_agones(call); }},

      {"GET", "/api/fleets/{app}", read, get_config},
      {"PATCH", "/api/fleets/{app}", manage, set_config},
      {"GET", "/v1/apps/{app}/servers/{id}", read, get_server},
      {"DELETE", "/v1/apps/{app}/servers/{id}", manage, forget_server},
      {"POST", "/v1/apps/{app}/servers/{id}/retire", manage, retire},
      {"DELETE", "/v1/apps/{app}/servers/{id}/retire", manage, end_retirement},
      {"POST", "/v1/apps/{app}/servers/{id}/recycle", manage, recycle},
      {"POST", "/v1/apps/{app}/servers/{id}/console", manage, run_command},
      {"GET", "/v1/apps/{app}/servers/{id}/logs", read, stream_logs},
      {"GET", "/v1/apps/{app}/servers/{id}/resources", read, stream_resources},
      {"DELETE", "/v1/apps/{app}/servers/{id}/artifacts/{file}", manage, delete_artifact},

      {"GET", "/v1/apps/{app}/deployments", deploy_or_read, list_deployments},
      {"GET", "/v1/apps/{app}/deployments/{id}", deploy_or_read, get_deployment},
      {"PUT", "/v1/apps/{app}/deployments/{id}", deploy, put_deployment},
      {"DELETE", "/v1/apps/{app}/deployments/{id}", deploy, delete_deployment},
      {"POST", "/v1/apps/{app}/deployments/{id}/rollback", deploy, roll_back},
      {"POST", "/v1/apps/{app}/deployments/{id}/promote", deploy, promote},
      {"PATCH", "/v1/apps/{app}/deployments/{id}/scale", deploy_or_manage, set_scale},
      {"GET", "/v1/apps/{app}/nodes", deploy_or_read, list_nodes},
      {"POST", "/v1/apps/{app}/nodes/{id}/drain", manage, drain_node},
      {"DELETE", "/v1/apps/{app}/nodes/{id}/drain", manage, undrain_node},

      {"GET", "/v1/apps/{app}/nodes/{id}", deploy_or_read, get_node},
      {"PATCH", "/v1/apps/{app}/nodes/{id}/config", deploy, set_node_config},
      {"POST", "/v1/apps/{app}/nodes/{id}/update", deploy, update_install},
      {"POST", "/v1/apps/{app}/nodes/{id}/check-build", deploy, check_build},
      {"POST", "/v1/apps/{app}/nodes/{id}/image", deploy, switch_image},
      {"POST", "/v1/apps/{app}/nodes/{id}/self-update", deploy, update_node},
      {"POST", "/v1/apps/{app}/nodes/{id}/slots/{slot}/reserve", deploy_or_manage, reserve_slot},
      {"DELETE", "/v1/apps/{app}/nodes/{id}/slots/{slot}/demos/{file}", manage, delete_demo},
      {"GET", "/v1/apps/{app}/nodes/{id}/logs", read, stream_node_logs},
      {"GET", "/v1/apps/{app}/nodes/{id}/resources", read, stream_node_resources},

      {"POST", kLaunchesOfNode, manage, start_launch},
      {"GET", "/v1/apps/{app}/launches", read, list_launches},
      {"GET", "/v1/apps/{app}/launches/{id}", read, get_launch},
      {"DELETE", "/v1/apps/{app}/launches/{id}", manage, stop_launch},
      {"GET", "/v1/apps/{app}/launches/{id}/status", read, get_launch_status},
      {"POST", "/v1/apps/{app}/launches/{id}/console", manage, command_launch},
      {"POST", "/v1/apps/{app}/launches/{id}/start-match", manage, start_match},
      {"POST", "/v1/apps/{app}/launches/{id}/restore-round", manage, restore_round},
      {"GET", "/v1/apps/{app}/launches/{id}/backup", read, get_backup},
      {"POST", wire::kNodeEventsPath, node, nullptr,
       [](Api&, const Call& call) {
         if (speaks_with(call, wire::kNodeProtocolHeader, wire::kNodeProtocolVersion)) take_events(call);
       }},

      {"GET", wire::kNodeSocketPath, node, nullptr, [](Api& self, const Call& call) { self.accept_node(call); }},
      {"GET", wire::kSocketPath, agent, nullptr, [](Api& self, const Call& call) { self.accept_agent(call); }},
      {"GET", "/health", nothing, nullptr, [](Api& self, const Call& call) { self.report_health(call); }},
      {"GET", "/metrics", read, nullptr,
       [](Api& self, const Call& call) { get_metrics(call, self.traffic_, self.webhooks_); }},
      {"GET", "/api/fleets", any_token, nullptr,
       [](Api&, const Call& call) { call.answer(Json{{"fleets", Json::array().push({{"publicId", call.app}})}}); }},
      {"GET", "/v1/locations", nothing, nullptr,
       [](Api& self, const Call& call) {
         call.answer(Json{{"locations", self.apps_.locations}, {"returned", self.apps_.locations.items().size()}});
       }},
  };
  return table;
}

Api::Api(service::Service& service, providers::ControlPlane& control, history::Deliveries& webhooks, Apps apps,
         Settings settings)
    : service_(service),
      control_(control),
      webhooks_(webhooks),
      settings_(std::move(settings)),
      streams_(service, settings_.limits.streams) {
  service.demand.limit_waiters(settings_.limits.waiters);
  service.tickets.limit_waiters(settings_.limits.waiters);
  reload(std::move(apps));
}

void Api::stop_waiting() {
  const auto all = [](const auto&, const auto&) { return true; };
  streams_.end_where(all);
  events_.end_where(all);
  service_.demand.turn_waiters_away();
  service_.tickets.limit_waiters(0);
}

void Api::reload(Apps apps) {
  apps_ = std::move(apps);
  for (const auto& [app, agent_config] : apps_.agent_configs) {
    const Json before = service_.directives.agent_config(app);
    service_.directives.set_initial_config(app, agent_config);
    if (service_.directives.agent_config(app) != before) service_.gateway.push_config(app);
  }
  service_.gateway.close_where(
      [this](const auto& app, const auto& hash) { return !may_still(app, hash, Needs::agent); }, "resync",
      MessageSocket::policy);
  control_.nodes.close_where([this](const auto& app, const auto& hash) { return !may_still(app, hash, Needs::node); },
                             "resync", MessageSocket::policy);
  streams_.end_where([this](const auto& app, const auto& hash) { return !may_still(app, hash, Needs::read); });
  events_.end_where(
      [this](const auto& app, const auto& hash) { return !may_still(app, hash, Needs::allocate_or_read); });
  webhooks_.configure(apps_.webhooks);
}

bool Api::may_still(const std::string& app, const std::string& credential, Needs needs) const {
  if (credential == kLaunchCredential) return apps_.agent_configs.contains(app);
  const auto token = apps_.tokens.find(credential);
  return token != apps_.tokens.end() && token->second.app == app && allows(token->second, needs);
}

std::string Api::client_address(net::HttpExchange& exchange) {
  const std::string peer = exchange.peer_address();
  const std::string forwarded_for = exchange.list_header(kForwardedFor);
  if (!forwarded_for.empty() && !settings_.proxies.trusts(peer) && !std::exchange(has_warned_of_proxy_, true)) {
    log::warn(peer, " sends ", kForwardedFor,
              ", which is not believed, so all behind it share its rate limit, and players are "
              "sent to it for any agent that has no --address. If it is your proxy, name it with --trusted-proxy.");
  }
  return settings_.proxies.client_of(peer, forwarded_for);
}

bool Api::admit_public(Call& call) {
  if (settings_.public_rate == 0) return true;
  if (public_budgets_.size() >= kMaxTrackedAddresses) public_budgets_.clear();
  const double burst = settings_.public_rate * kPublicBurstSeconds;
  std::string address = client_address(*call.exchange);
  TokenBucket& budget = public_budgets_.try_emplace(address, settings_.public_rate, burst).first->second;
  const Millis wait = budget.take(service_.context.now());

  net::Headers headers = {{"RateLimit-Limit", cat(burst)},
                          {"RateLimit-Remaining", cat(static_cast<int64_t>(budget.left()))},
                          {"RateLimit-Reset", cat(whole_seconds(budget.until_full()))},
                          {"RateLimit-Policy", cat(burst, ";w=", kPublicBurstSeconds)}};
  call.respond = [respond = std::move(call.respond), headers = std::move(headers)](net::HttpResponse response) {
    response.headers.insert(response.headers.end(), headers.begin(), headers.end());
    respond(std::move(response));
  };
  call.charge = [this, address = std::move(address)](double requests) {
    if (const auto found = public_budgets_.find(address); found != public_budgets_.end()) {
      found->second.charge(requests);
    }
  };
  return wait == 0ms;
}

Call Api::make_call(const std::shared_ptr<net::HttpExchange>& exchange) {
  return {exchange,
          service_,
          control_,
          streams_,
          events_,
          apps_,
          [this, exchange](net::HttpResponse response) {
            ++traffic_.responses[response.status];
            // Tokens never come from cookies, so another site's page gains nothing by reading an answer.
            if (exchange->header("Authorization").empty()) {
              response.headers.emplace_back("Access-Control-Allow-Origin", "*");
            }
            exchange->respond(std::move(response));
          },
          token_of(*exchange).empty() ? "" : net::sha256_hex(token_of(*exchange))};
}

// A match's backup is in these two, and only those who may send them get the memory for it.
size_t Api::body_limit(const net::HttpExchange& exchange) const {
  const bool has_events = match_route(wire::kNodeEventsPath, exchange.target()).has_value();
  if (!has_events && !match_route(kLaunchesOfNode, exchange.target())) return net::HttpServer::kMaxBodyBytes;
  const auto token = apps_.tokens.find(net::sha256_hex(token_of(exchange)));
  const bool may = token != apps_.tokens.end() && allows(token->second, has_events ? Needs::node : Needs::manage);
  return may ? wire::kMaxPostBytes : net::HttpServer::kMaxBodyBytes;
}

void Api::handle(const std::shared_ptr<net::HttpExchange>& exchange) {
  Call call = make_call(exchange);
  const auto found = apps_.tokens.find(call.credential);
  const Token* token = found == apps_.tokens.end() ? nullptr : &found->second;
  const std::string_view method = exchange->method() == "HEAD" ? "GET" : exchange->method();
  if (token != nullptr) {
    call.token_name = token->name;
    ++traffic_.requests[token->app][token->name];
  } else if (method == "GET" && match_route(wire::kSocketPath, exchange->target()) &&
             providers::LaunchTokens::looks_like_one(token_of(*exchange))) {
    return admit_launch(std::move(call));
  } else if (exchange->target() != "/health" && !admit_public(call)) {
    return call.answer(Error{"too many requests from this address", "rate_limited"});
  }

  for (const Route& route : routes()) {
    const bool preflight = method == "OPTIONS" && route.needs == Needs::nothing;
    auto names = route.method == method || preflight ? match_route(route.pattern, exchange->target()) : std::nullopt;
    if (!names) continue;
    if (preflight) {
      return call.respond(
          {.headers = {{"Access-Control-Allow-Methods", "GET"}, {"Access-Control-Allow-Headers", "*"}}});
    }
    return dispatch(route, std::move(*names), std::move(call), token);
  }
  if (auto document = method == "GET" ? find_document(exchange->target()) : std::nullopt) {
    return call.respond(std::move(*document));
  }
  call.answer(service::not_found("route"));
}

void Api::dispatch(const Route& route, std::vector<std::string> names, Call call, const Token* token) {
  const bool is_public = route.needs == Needs::nothing;
  if (!is_public && token == nullptr) return call.respond(unknown_token());
  call.app = !names.empty() ? names[0] : is_public ? "" : token->app;
  if (is_public ? !names.empty() && !apps_.agent_configs.contains(call.app) : call.app != token->app) {
    return call.answer(service::not_found("app"));
  }
  if (!is_public && !allows(*token, route.needs)) {
    return call.respond(failure(403, {cat("this token lacks the ", name_of(route.needs, kNeeds), " scope")}));
  }
  if (names.size() > 1) call.id = names[1];
  if (names.size() > 2) call.parts.assign(names.begin() + 2, names.end());
  if (route.needs == Needs::manage || route.needs == Needs::deploy || route.needs == Needs::deploy_or_manage) {
    log::info(route.method, " ", split(call.exchange->target(), '?').front(), " by token ", call.token_name);
  }
  if (route.special != nullptr) return route.special(*this, call);

  if (const std::string& text = call.exchange->body(); !trim(text).empty()) {
    auto body = Json::parse(text, Json::kMaxDepth, {"context"});
    if (!body) return call.refuse_input({"the body is not valid JSON: " + body.error().message});
    call.body = std::move(*body);
  }
  service_.context.store.sync([call = std::move(call), handler = route.plain](bool available) {
    available ? handler(call) : call.answer(service::store_unavailable());
  });
}

// Another instance may have made the launch a moment ago, so a token is unknown only once our copy has caught up.
void Api::admit_launch(Call call) {
  if (!control_.tokens.holder_of(token_of(*call.exchange)) && !admit_public(call)) {
    return call.answer(Error{"too many requests from this address", "rate_limited"});
  }
  service_.context.store.sync([this, call](bool available) mutable {
    if (!available) return call.answer(service::store_unavailable());
    const auto holder = control_.tokens.holder_of(token_of(*call.exchange));
    if (!holder || !apps_.agent_configs.contains(holder->app)) return call.respond(unknown_token());
    call.app = holder->app;
    call.credential = kLaunchCredential;
    call.token_name = "(its launch's)";
    const auto address = control_.census.address_of(*holder);
    const std::string& deployment = control_.census[holder->app].find(holder->server)->launch.role.deployment;
    address ? accept_agent(call, holder->server, *address, deployment) : call.respond(failure(503, address.error()));
  });
}

std::optional<service::Origin> Api::admit_socket(const Call& call, std::string_view header, std::string_view version) {
  net::HttpExchange& exchange = *call.exchange;
  if (!speaks_with(call, header, version)) return std::nullopt;
  if (!exchange.wants_websocket()) {
    // Not 426, which would stop an agent for good: a proxy that drops upgrades can be mended.
    call.refuse_input({"this is a WebSocket"});
  } else if (!service_.context.store.available()) {
    call.answer(service::store_unavailable());
  } else if (service_.gateway.sockets() + control_.nodes.sockets() >= settings_.limits.agents) {
    full_.warn(service_.context.now(), "refusing agents: all ", settings_.limits.agents,
               " sockets are taken; see ulimit -n");
    call.answer(Error{"this instance is full", "rate_limited"});
  } else {
    const bool is_untrusted_proxy =
        !exchange.header(kForwardedFor).empty() && !settings_.proxies.trusts(exchange.peer_address());
    return service::Origin{client_address(exchange), is_untrusted_proxy, call.credential, call.token_name};
  }
  return std::nullopt;
}

void Api::accept_agent(const Call& call, const ServerId& only_server, const std::string& address,
                       const std::string& deployment) {
  auto origin = admit_socket(call, wire::kProtocolHeader, wire::kProtocolVersion);
  if (!origin) return;
  origin->only_server = only_server;
  origin->players_address = address;
  origin->deployment = deployment;
  service_.gateway.accept(call.app, call.exchange->upgrade(wire::kMaxFrameToDiscovery), std::move(*origin));
}

void Api::accept_node(const Call& call) {
  if (auto origin = admit_socket(call, wire::kNodeProtocolHeader, wire::kNodeProtocolVersion)) {
    control_.nodes.accept(call.app, call.exchange->upgrade(wire::kMaxFrameToDiscovery), std::move(*origin));
  }
}

void Api::report_health(const Call& call) const {
  const bool is_up = service_.context.store.available();
  const Json health{{"status", is_up ? "ok" : "degraded"},
                    {"degraded", is_up ? Json::array() : Json::array().push("store")},
                    {"redis", is_up},
                    {"registry", is_up},
                    {"probes", {{"pending", 0}}},
                    {"agentPush", is_up},
                    {"agent", {{"connections", service_.gateway.sockets()}}},
                    {"playerAuth", {{"anonymousAvailable", false}, {"signedAvailable", false}}}};
  call.respond(is_up ? success(health) : failure(503, service::store_unavailable(), health));
}

}  // namespace fleet::api
