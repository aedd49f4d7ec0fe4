#include "service/api/api.h"

#include "base/text.h"
#include "net/address.h"
#include "service/api/handlers.h"
#include "wire/evidence.h"

namespace fleet::api {

namespace {

constexpr double kPublicBurstSeconds = 5;

bool is_for_agents(std::string_view target) {
  return match_route(wire::kSocketPath, target) || match_route(wire::kEvidenceRoute, target);
}

// Once it is known how the call has gone. Its query is left out, since a caller may put anything there.
void log_on_answer(const Route& route, ApiCall& call) {
  call.respond = [respond = std::move(call.respond), is_dry_run = call.parameter("dryRun") == "true",
                  words = cat(route.method, " ", split(call.exchange->target(), '?').front(), " by token ",
                              call.principal.name)](net::HttpResponse response) {
    log::info(words, is_dry_run ? ", as a dry run" : "",
              response.status < 400 ? "" : cat(", answered ", response.status));
    respond(std::move(response));
  };
}

// A write must not go ahead without something that its caller asked for, such as a dry run.
Result<> check_nothing_is_ignored(const Route& route, const ApiCall& call) {
  if (route.method == "GET" || call.ignores_unknown_keys) return {};
  for (const auto& [name, value] : call.query()) {
    if (name == route.parameter) continue;
    if (route.parameter.empty()) return Error{"this route takes no parameters in its query"};
    return Error{cat("the only parameter is ", route.parameter)};
  }
  if (route.body == Body::ours || call.body.is_null() || call.body == Json::object()) return {};
  if (call.body.members().empty()) return Error{"this route takes no body"};
  return Error{
      cat(call.body.members().front().key.substr(0, kMaxIdLength), " is not a known key; this route takes none")};
}

}  // namespace

bool Api::admit_public(ApiCall& call) {
  if (discovery_.settings.public_rate == 0) return true;

  const double burst = discovery_.settings.public_rate * kPublicBurstSeconds;
  std::string address = net::household_of(discovery_.client_address(*call.exchange));
  TokenBucket& budget = by_address_.of(address, discovery_.settings.public_rate, burst);
  const Millis wait = budget.take(discovery_.service.context.now());

  net::Headers headers = {{"RateLimit-Limit", cat(burst)},
                          {"RateLimit-Remaining", cat(static_cast<int64_t>(budget.left()))},
                          {"RateLimit-Reset", cat(whole_seconds(budget.until_full()))},
                          {"RateLimit-Policy", cat(burst, ";w=", kPublicBurstSeconds)}};
  call.respond = [respond = std::move(call.respond), headers = std::move(headers)](net::HttpResponse response) {
    response.headers.insert(response.headers.end(), headers.begin(), headers.end());
    respond(std::move(response));
  };
  call.charge = [this, address = std::move(address), burst](double requests) {
    TokenBucket& own = by_address_.of(address, discovery_.settings.public_rate, burst);
    if (own.take(discovery_.service.context.now(), 0) > 0ms) return false;
    own.charge(requests);
    return true;
  };
  return wait == 0ms;
}

const Principal* Api::listed_token(const net::HttpExchange& exchange) const {
  const auto token = discovery_.apps().identify(bearer_of(exchange), exchange.peer_certificates());
  return token ? *token : nullptr;
}

void Api::count_studios_call(const Principal& token) {
  ++discovery_.traffic.requests[token.app][token.name];
  admission_queue_.yield_to_studio();
}

ApiCall Api::make_call(const std::shared_ptr<net::HttpExchange>& exchange) {
  const Principal* token = listed_token(*exchange);
  // Tokens never come from cookies, so another site's page gains nothing by reading an answer. A studio's token is not
  // for a page at all.
  const auto respond = [this, exchange, any_page_may_read = token == nullptr](net::HttpResponse response) {
    ++discovery_.traffic.responses[response.status];
    if (any_page_may_read) {
      response.headers.emplace_back("Access-Control-Allow-Origin", "*");
      if (response.status >= 400) response.headers.emplace_back("Access-Control-Expose-Headers", "Retry-After, *");
    }
    exchange->respond(std::move(response));
  };
  return {.exchange = exchange,
          .discovery = discovery_,
          .respond = respond,
          .principal = token != nullptr ? *token : Principal()};
}

size_t Api::body_limit(const net::HttpExchange& exchange) const {
  constexpr size_t kUsual = net::HttpServer::kMaxBodyBytes;
  for (const Route& route : routes_) {
    if (route.max_body_bytes == kUsual || !match_route(route.pattern, exchange.target())) continue;
    const Principal* token = listed_token(exchange);
    if (token != nullptr && route.access.admits(*token)) return route.max_body_bytes;
    const bool is_a_launchs = &route.access == &may::kAgent && discovery_.control.tokens.holder_of(bearer_of(exchange));
    if (is_a_launchs) return route.max_body_bytes;
  }
  return kUsual;
}

void Api::handle(const std::shared_ptr<net::HttpExchange>& exchange) {
  ApiCall call = make_call(exchange);
  const Principal& token = call.principal;
  if (token.kind == Principal::Kind::nobody) {
    const std::string bearer = bearer_of(*exchange);
    if (deployments::LaunchTokens::looks_like_one(bearer) && is_for_agents(exchange->target())) {
      return admit_launch(std::move(call));
    }
    if (wire::MachineToken::parse(wire::MachineToken::kOwn, bearer)) return admit_machine(std::move(call));
    if (exchange->target() == "/health") return route(std::move(call), std::nullopt);
    return handle_public(std::move(call), bearer.empty() ? Lane::visitors : Lane::players);
  }
  ++discovery_.traffic.requests[token.app][token.name];
  const bool only_beats = std::ranges::all_of(token.scopes, [](Scope scope) { return scope == Scope::heartbeat; });
  if (only_beats || exchange->target().starts_with("/v1/heartbeat")) {
    return handle_public(std::move(call), Lane::heartbeats);
  }
  admission_queue_.yield_to_studio();
  route(std::move(call), std::nullopt);
}

void Api::handle_public(ApiCall call, Lane lane) {
  call.principal.address = discovery_.client_address(*call.exchange);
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
  admission_queue_.enter(lane, [this, call = std::move(call), lane, reloads = discovery_.reloads()] {
    // What was decided about its token holds only under the same config.
    if (reloads != discovery_.reloads()) return handle(call.exchange);
    route(call, lane);
  });
}

void Api::route(ApiCall call, std::optional<Lane> lane) {
  const net::HttpExchange& exchange = *call.exchange;
  const std::string_view method = exchange.method() == "HEAD" ? "GET" : exchange.method();
  for (const Route& route : routes_) {
    const bool preflight = method == "OPTIONS" && route.access.is_for_the_public();
    auto names = route.method == method || preflight ? match_route(route.pattern, exchange.target()) : std::nullopt;
    if (!names) continue;
    if (preflight) {
      return call.respond({.headers = {{"Access-Control-Allow-Methods", "GET, POST, DELETE"},
                                       {"Access-Control-Allow-Headers", "Authorization, *"},
                                       {"Access-Control-Max-Age", "7200"}}});
    }
    auto name = names->begin();
    const bool names_app = route.pattern.find("{publicId}") != std::string_view::npos;
    if (names_app) call.app = *name++;
    if (name != names->end()) call.id = *name++;
    call.parts.assign(name, names->end());
    call.ignores_unknown_keys = route.body != Body::none && route.body != Body::ours;
    if (authorize(route.access, names_app, call)) dispatch(route, std::move(call), lane);
    return;
  }
  if (auto document = method == "GET" ? find_document(exchange.target()) : std::nullopt) {
    return call.respond(std::move(*document));
  }
  call.answer(service::not_found("route"));
}

void Api::dispatch(const Route& route, ApiCall call, std::optional<Lane> lane) {
  if (route.access.is_for_operators_changes()) log_on_answer(route, call);
  if (call.principal.address.empty() && &route.access == &may::kHeartbeat) {
    call.principal.address = discovery_.client_address(*call.exchange);
  }
  if (route.body == Body::unread) return route.handle(call);

  if (const std::string& text = call.exchange->body(); !trim(text).empty()) {
    auto body = Json::parse(text, Json::kMaxDepth, {route.body == Body::heartbeat ? "meta" : "context"});
    if (!body) return call.refuse_input({"the body is not valid JSON: " + body.error().message});
    call.body = std::move(*body);
  }
  if (const Result<> checked = check_nothing_is_ignored(route, call); !checked) {
    return call.refuse_input(checked.error());
  }
  discovery_.service.context.store.sync([this, call = std::move(call), handler = route.handle, lane](bool available) {
    if (!available) return call.answer(store::unavailable());
    if (!lane) return handler(call);
    // The config may be read again while it waits.
    admission_queue_.enter(*lane, [call, handler] {
      if (!call.app.empty() && !call.discovery.apps().players.contains(call.app)) return call.respond(unknown_app());
      handler(call);
    });
  });
}

// Another instance may have made the launch a moment ago, so a token is unknown only once our copy has caught up.
void Api::admit_launch(ApiCall call) {
  if (!discovery_.control.tokens.holder_of(bearer_of(*call.exchange)) && !admit_public(call)) {
    return call.answer(Error{"too many requests from this address", "rate_limited"});
  }
  call.service.context.store.sync([this, call](bool available) {
    if (!available) return call.answer(store::unavailable());
    call.control.scaling.adopt_caller(bearer_of(*call.exchange), [this, call] { route_launch(call); });
  });
}

void Api::route_launch(ApiCall call) {
  const auto holder = call.control.tokens.holder_of(bearer_of(*call.exchange));
  if (!holder || !discovery_.apps().agent_configs.contains(holder->address.app)) return call.respond(unknown_token());
  call.app = holder->address.app;
  call.principal = {.kind = Principal::Kind::token,
                    .app = call.app,
                    .name = "(its launch's)",
                    .credential = cat(Discovery::kLaunchCredential, holder->address.server),
                    .scopes = {Scope::agent},
                    .is_trusted = true,
                    .server = holder->address.server.str()};
  // Not 401, at which its agent would leave: the node may only be changing to a new token.
  if (!discovery_.is_still_good(call.app, call.principal.credential, may::kAgent)) {
    return call.respond(failure(503, {"the token of this launch's node has been revoked"}));
  }
  if (match_route(wire::kSocketPath, call.exchange->target())) return accept_launched_agent(call, *holder);
  route(std::move(call), std::nullopt);
}

// Likewise.
void Api::admit_machine(ApiCall call) {
  if (!discovery_.control.machine_tokens.holder_of(bearer_of(*call.exchange)) && !admit_public(call)) {
    return call.answer(Error{"too many requests from this address", "rate_limited"});
  }
  call.service.context.store.sync([this, call](bool available) mutable {
    if (!available) return call.answer(store::unavailable());
    const auto holder = call.control.machine_tokens.holder_of(bearer_of(*call.exchange));
    // Not 401, after which its node would be slow to dial again.
    if (!holder && holder.error().code == "not_found") return call.respond(failure(503, {holder.error().message}));
    if (!holder || !discovery_.apps().agent_configs.contains(holder->app)) return call.respond(unknown_token());
    // By dialling, a node shows that its machine was wrongly taken to have gone.
    if (holder->is_gone && !match_route(wire::kNodeSocketPath, call.exchange->target())) {
      return call.respond(unknown_token());
    }
    call.principal = {.kind = Principal::Kind::token,
                      .app = holder->app,
                      .name = "(its machine's)",
                      .credential = cat(Discovery::kMachineCredential, holder->machine),
                      .scopes = {Scope::node},
                      .is_trusted = true,
                      .machine = holder->machine.str()};
    route(std::move(call), std::nullopt);
  });
}

}  // namespace fleet::api
