#include "service/api/api.h"

#include "base/text.h"
#include "net/address.h"
#include "net/sha256.h"
#include "service/api/access.h"
#include "service/api/documents.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

constexpr double kPublicBurstSeconds = 5;
constexpr std::string_view kForwardedFor = "X-Forwarded-For";
// No file lists a launch's token, so its credential is this and its node's id.
constexpr std::string_view kLaunchCredential = "launch on ";

// It answers with the refusal itself.
bool speaks_with(const ApiCall& call, std::string_view header, std::string_view version) {
  if (wire::speaks(call.exchange->header(header), version)) return true;
  call.respond(failure(426, {cat("this Discovery speaks ", header, ": ", version.substr(0, version.find('.')), ".x")}));
  return false;
}

// A write must not go ahead without something that its caller asked for, such as a dry run.
Result<> check_nothing_is_ignored(const Route& route, const ApiCall& call) {
  if (route.method == "GET" || route.keys == UnknownKeys::foreign) return {};
  for (const auto& [name, value] : call.query()) {
    if (name == route.parameter) continue;
    if (route.parameter.empty()) return Error{"this route takes no parameters in its query"};
    return Error{cat("the only parameter is ", route.parameter)};
  }
  if (route.keys == UnknownKeys::ours || call.body.is_null() || call.body == Json::object()) return {};
  if (call.body.members().empty()) return Error{"this route takes no body"};
  return Error{
      cat(call.body.members().front().key.substr(0, kMaxIdLength), " is not a known key; this route takes none")};
}

}  // namespace

Api::Api(io::Loop& loop, service::Service& service, service::ControlPlane& control,
         history::WebhookDispatcher& webhooks, Apps apps, Settings settings)
    : service_(service),
      control_(control),
      webhooks_(webhooks),
      settings_(std::move(settings)),
      streams_(service, settings_.limits.streams),
      probes_(loop, service.context, service.instances, heartbeats_) {
  service.demand.limit_waiters(settings_.limits.waiters);
  service.tickets.limit_waiters(settings_.limits.waiters);
  reload(std::move(apps));
}

void Api::stop_waiting() {
  webhooks_.finish();
  const auto all = [](const auto&, const auto&) { return true; };
  streams_.end_where(all);
  events_.end_where(all);
  service_.demand.turn_waiters_away();
  service_.tickets.limit_waiters(0);
}

void Api::reload(Apps apps) {
  apps_ = std::move(apps);
  ++reloads_;
  reloaded_at_ = service_.context.now();
  for (const auto& [app, agent_config] : apps_.agent_configs) {
    service_.context.fleets[app];  // So that an app with no server is looked after too.
    const Json before = service_.app_settings.agent_config(app);
    service_.app_settings.set_initial_config(app, agent_config);
    if (service_.app_settings.agent_config(app) != before) service_.gateway.push_config(app);
  }
  service_.gateway.close_where(
      [this](const auto& app, const auto& hash) { return !may_still(app, hash, Access::agent); }, "resync",
      MessageSocket::policy);
  control_.nodes.close_where([this](const auto& app, const auto& hash) { return !may_still(app, hash, Access::node); },
                             "resync", MessageSocket::policy);
  streams_.end_where([this](const auto& app, const auto& hash) { return !may_still(app, hash, Access::read); });
  events_.end_where(
      [this](const auto& app, const auto& hash) { return !may_still(app, hash, Access::allocate_or_read); });
  webhooks_.configure(apps_.webhooks);
  std::map<std::string, players::HeartbeatSettings> by_app;
  for (const auto& [app, settings] : apps_.players) by_app[app] = settings.heartbeat;
  heartbeats_.configure(by_app);
  probes_.review_all();
  rate_limiters_.clear();
}

bool Api::may_still(const std::string& app, const std::string& credential, Access needs) const {
  if (credential.starts_with(kLaunchCredential)) {
    // Whoever had a node's token was sent launches' tokens, so those are good only while the node's latest one is.
    const planner::Node* node =
        control_.cache[app].find_node(wire::NodeId(credential.substr(kLaunchCredential.size())));
    if (node == nullptr || node->record.credential.empty()) return apps_.agent_configs.contains(app);
    return may_still(app, node->record.credential, Access::node);
  }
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

bool Api::admit_public(ApiCall& call) {
  if (settings_.public_rate == 0) return true;

  const double burst = settings_.public_rate * kPublicBurstSeconds;
  std::string address = net::household_of(client_address(*call.exchange));
  TokenBucket& budget = by_address_.of(address, settings_.public_rate, burst);
  const Millis wait = budget.take(service_.context.now());

  net::Headers headers = {{"RateLimit-Limit", cat(burst)},
                          {"RateLimit-Remaining", cat(static_cast<int64_t>(budget.left()))},
                          {"RateLimit-Reset", cat(whole_seconds(budget.until_full()))},
                          {"RateLimit-Policy", cat(burst, ";w=", kPublicBurstSeconds)}};
  call.respond = [respond = std::move(call.respond), headers = std::move(headers)](net::HttpResponse response) {
    response.headers.insert(response.headers.end(), headers.begin(), headers.end());
    respond(std::move(response));
  };
  call.charge = [this, address = std::move(address), burst](double requests) {
    TokenBucket& own = by_address_.of(address, settings_.public_rate, burst);
    if (own.take(service_.context.now(), 0) > 0ms) return false;
    own.charge(requests);
    return true;
  };
  return wait == 0ms;
}

ApiCall Api::make_call(const std::shared_ptr<net::HttpExchange>& exchange) {
  const std::string bearer = bearer_of(*exchange);
  const auto token = bearer.empty() ? apps_.tokens.end() : apps_.tokens.find(net::sha256_hex(bearer));
  const bool is_listed = token != apps_.tokens.end();
  // Tokens never come from cookies, so another site's page gains nothing by reading an answer. A studio's token is not
  // for a page at all.
  const auto respond = [this, exchange, any_page_may_read = !is_listed](net::HttpResponse response) {
    ++traffic_.responses[response.status];
    if (any_page_may_read) {
      response.headers.emplace_back("Access-Control-Allow-Origin", "*");
      if (response.status >= 400) response.headers.emplace_back("Access-Control-Expose-Headers", "Retry-After, *");
    }
    exchange->respond(std::move(response));
  };
  return {exchange,
          service_,
          control_,
          streams_,
          events_,
          trends_,
          apps_,
          heartbeats_,
          rate_limiters_,
          respond,
          is_listed ? token->second : Principal()};
}

// A match's backup is in these two, and only those who may send them get the memory for it.
size_t Api::body_limit(const net::HttpExchange& exchange) const {
  const bool has_events = match_route(wire::kNodeEventsPath, exchange.target()).has_value();
  if (!has_events && !match_route(kLaunchesOfNode, exchange.target())) return net::HttpServer::kMaxBodyBytes;
  const auto token = apps_.tokens.find(net::sha256_hex(bearer_of(exchange)));
  const bool may = token != apps_.tokens.end() && allows(token->second, has_events ? Access::node : Access::manage);
  return may ? wire::kMaxPostBytes : net::HttpServer::kMaxBodyBytes;
}

size_t Api::room_for_links() const {
  const size_t most = settings_.limits.agents;
  return most - std::min(most, service_.gateway.sockets() + control_.nodes.sockets());
}

void Api::handle(const std::shared_ptr<net::HttpExchange>& exchange) {
  ApiCall call = make_call(exchange);
  const Principal& token = call.principal;
  if (token.kind == Principal::Kind::nobody) {
    const std::string bearer = bearer_of(*exchange);
    if (match_route(wire::kSocketPath, exchange->target()) && deployments::LaunchTokens::looks_like_one(bearer)) {
      return admit_launch(std::move(call));
    }
    if (exchange->target() == "/health") return route(std::move(call), std::nullopt);
    return handle_public(std::move(call), bearer.empty() ? Lane::visitors : Lane::players);
  }
  ++traffic_.requests[token.app][token.name];
  const bool only_beats = std::ranges::all_of(token.scopes, [](Scope scope) { return scope == Scope::heartbeat; });
  if (only_beats || exchange->target().starts_with("/v1/heartbeat")) {
    return handle_public(std::move(call), Lane::heartbeats);
  }
  admission_queue_.yield_to_studio();
  route(std::move(call), std::nullopt);
}

void Api::handle_public(ApiCall call, Lane lane) {
  call.principal.address = client_address(*call.exchange);
  call.respond = [this, respond = std::move(call.respond)](net::HttpResponse response) {
    if (response.status != 429) return respond(std::move(response));
    admission_queue_.refuse([respond, refusal = std::move(response)] { respond(refusal); });
  };
  if (!call.principal.is_trusted && !admit_public(call)) {
    return call.answer(Error{"too many requests from this address", "rate_limited"});
  }
  if (!admission_queue_.has_room(lane)) {
    return call.answer(Error{"too many requests from the public wait at this instance", "rate_limited"});
  }
  admission_queue_.enter(lane, [this, call = std::move(call), lane, reloads = reloads_] {
    // What was decided about its token at the door holds only under the same config.
    reloads == reloads_ ? route(call, lane) : handle(call.exchange);
  });
}

void Api::route(ApiCall call, std::optional<Lane> lane) {
  const net::HttpExchange& exchange = *call.exchange;
  const std::string_view method = exchange.method() == "HEAD" ? "GET" : exchange.method();
  for (const Route& route : routes()) {
    const bool preflight = method == "OPTIONS" && is_for_the_public(route.needs);
    auto names = route.method == method || preflight ? match_route(route.pattern, exchange.target()) : std::nullopt;
    if (!names) continue;
    if (preflight) {
      return call.respond({.headers = {{"Access-Control-Allow-Methods", "GET, POST, DELETE"},
                                       {"Access-Control-Allow-Headers", "Authorization, *"},
                                       {"Access-Control-Max-Age", "7200"}}});
    }
    auto name = names->begin();
    if (route.pattern.find("{app}") != std::string_view::npos) call.app = *name++;
    if (name != names->end()) call.id = *name++;
    call.parts.assign(name, names->end());
    call.keys = route.keys;
    if (authorize(route, call)) dispatch(route, std::move(call), lane);
    return;
  }
  if (auto document = method == "GET" ? find_document(exchange.target()) : std::nullopt) {
    return call.respond(std::move(*document));
  }
  call.answer(service::not_found("route"));
}

void Api::dispatch(const Route& route, ApiCall call, std::optional<Lane> lane) {
  if (route.needs == Access::manage || route.needs == Access::deploy || route.needs == Access::deploy_or_manage) {
    log::info(route.method, " ", split(call.exchange->target(), '?').front(), " by token ", call.principal.name);
  }
  if (call.principal.address.empty() && (route.needs == Access::heartbeat || route.special == Special::player_token ||
                                         route.special == Special::beacon)) {
    call.principal.address = client_address(*call.exchange);
  }
  if (route.special != Special::none) return serve(route.special, call);

  if (const std::string& text = call.exchange->body(); !trim(text).empty()) {
    auto body = route.needs == Access::heartbeat ? Json::parse(text, Json::kMaxDepth, {"meta"})
                                                 : Json::parse(text, Json::kMaxDepth, {"context"});
    if (!body) return call.refuse_input({"the body is not valid JSON: " + body.error().message});
    call.body = std::move(*body);
  }
  if (const Result<> checked = check_nothing_is_ignored(route, call); !checked)
    return call.refuse_input(checked.error());
  service_.context.store.sync([this, call = std::move(call), handler = route.handle, lane](bool available) {
    if (!available) return call.answer(service::store_unavailable());
    if (!lane) return handler(call);
    // The config may be read again while it waits.
    admission_queue_.enter(*lane, [call, handler] {
      if (!call.apps.players.contains(call.app)) return call.respond(unknown_app());
      handler(call);
    });
  });
}

void Api::serve(Special special, const ApiCall& call) {
  switch (special) {
    case Special::agones: return allocate_as_agones(call);
    case Special::events:
      if (speaks_with(call, wire::kNodeProtocolHeader, wire::kNodeProtocolVersion)) take_events(call);
      return;
    case Special::node_socket: return accept_node(call);
    case Special::agent_socket: return accept_agent(call);
    case Special::beacon:
      return call.exchange->wants_websocket() ? beacon_.accept(*call.exchange, call.principal.address)
                                              : call.refuse_input({"this is a WebSocket"});
    case Special::health: return get_health(call, traffic_, probes_.pending(), reloaded_at_);
    case Special::metrics: return get_metrics(call, traffic_, webhooks_);
    case Special::fleets: {
      const Json scopes =
          Json::array_of(call.principal.scopes, [](Scope scope) { return Json(name_of(scope, service::kScopes)); });
      return call.answer(Json{{"fleets", Json::array().push({{"publicId", call.app}})}, {"scopes", scopes}});
    }
    case Special::locations:
      return call.answer(Json{{"locations", apps_.locations}, {"returned", apps_.locations.items().size()}});
    case Special::player_token: return issue_player_token(call);
    case Special::none: return;
  }
}

// Another instance may have made the launch a moment ago, so a token is unknown only once our copy has caught up.
void Api::admit_launch(ApiCall call) {
  if (!control_.tokens.holder_of(bearer_of(*call.exchange)) && !admit_public(call)) {
    return call.answer(Error{"too many requests from this address", "rate_limited"});
  }
  service_.context.store.sync([this, call](bool available) mutable {
    if (!available) return call.answer(service::store_unavailable());
    const auto holder = control_.tokens.holder_of(bearer_of(*call.exchange));
    if (!holder || !apps_.agent_configs.contains(holder->app)) return call.respond(unknown_token());
    call.app = holder->app;
    const planner::Launch& launch = control_.cache[holder->app].find(holder->server)->launch;
    call.principal = {.kind = Principal::Kind::launch,
                      .app = holder->app,
                      .name = "(its launch's)",
                      .credential = cat(kLaunchCredential, launch.node)};
    // Not 401, at which its agent would leave: the node may only be changing to a new token.
    if (!may_still(call.app, call.principal.credential, Access::agent)) {
      return call.respond(failure(503, {"the token of this launch's node has been revoked"}));
    }
    const auto address = control_.cache.address_of(*holder);
    if (!address) return call.respond(failure(503, address.error()));
    accept_agent(call, holder->server, *address, launch.role.deployment);
  });
}

std::optional<service::Origin> Api::admit_socket(const ApiCall& call, std::string_view header,
                                                 std::string_view version) {
  net::HttpExchange& exchange = *call.exchange;
  if (!speaks_with(call, header, version)) return std::nullopt;
  if (!exchange.wants_websocket()) {
    // Not 426, which would stop an agent for good: a proxy that drops upgrades can be mended.
    call.refuse_input({"this is a WebSocket"});
  } else if (!service_.context.store.available()) {
    ++traffic_.sockets_refused;
    call.answer(service::store_unavailable());
  } else if (room_for_links() == 0) {
    ++traffic_.sockets_refused;
    full_.warn(service_.context.now(), "refusing agents: all ", settings_.limits.agents,
               " sockets are taken; see ulimit -n");
    call.answer(Error{"this instance is full", "rate_limited"});
  } else {
    const bool is_untrusted_proxy =
        !exchange.header(kForwardedFor).empty() && !settings_.proxies.trusts(exchange.peer_address());
    return service::Origin{client_address(exchange), is_untrusted_proxy, call.principal.credential,
                           call.principal.name};
  }
  return std::nullopt;
}

void Api::accept_agent(const ApiCall& call, const ServerId& only_server, const std::string& address,
                       const std::string& deployment) {
  auto origin = admit_socket(call, wire::kProtocolHeader, wire::kProtocolVersion);
  if (!origin) return;
  origin->only_server = only_server;
  origin->players_address = address;
  origin->deployment = deployment;
  service_.gateway.accept(call.app, call.exchange->upgrade(wire::kMaxFrameToDiscovery), std::move(*origin));
}

void Api::accept_node(const ApiCall& call) {
  if (auto origin = admit_socket(call, wire::kNodeProtocolHeader, wire::kNodeProtocolVersion)) {
    control_.nodes.accept(call.app, call.exchange->upgrade(wire::kMaxFrameToDiscovery), std::move(*origin));
  }
}

}  // namespace fleet::api
