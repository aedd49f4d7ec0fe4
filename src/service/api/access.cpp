#include "service/api/access.h"

#include "base/text.h"
#include "io/process.h"
#include "service/players/tokens.h"

namespace fleet::api {

namespace {

bool refuse(const ApiCall& call, net::HttpResponse refusal) {
  call.respond(std::move(refusal));
  return false;
}

net::HttpResponse unknown_caller(const ApiCall& call) {
  const net::CertificateChain shown = call.exchange->peer_certificates();
  if (shown.empty() || !bearer_of(*call.exchange).empty()) return unknown_token();
  const auto known = call.discovery.apps().identify("", shown);
  return known ? unknown_token() : failure(401, {known.error().message});
}

bool admit_player(ApiCall& call) {
  const players::TokenSettings& settings = call.discovery.apps().players.at(call.app).tokens;
  const std::string bearer = bearer_of(*call.exchange);
  const auto player =
      players::check_token(bearer, call.app, settings, call.discovery.apps().player_secret, io::wall_clock());
  if (player) {
    call.principal.kind = Principal::Kind::player;
    call.principal.app = call.app;
    call.principal.name = *player;
    return call.spend("calls by " + *player, 5, 30);
  }
  const ErrorCode& reason = player.error().code;
  if (bearer.empty() || (reason == "malformed_token" && !settings.anonymous && !settings.takes_signed)) {
    return refuse(call, unknown_token());
  }
  if (reason.str().find("_tokens_") == std::string::npos) return refuse(call, failure(401, player.error()));
  call.answer(player.error());  // That kind of token is turned off, which has a status of its own.
  return false;
}

std::string in_words(const std::vector<Scope>& scopes) {
  std::string words;
  for (const Scope& scope : scopes) {
    if (!words.empty()) words += &scope == &scopes.back() ? " or " : ", ";
    words += name_of(scope, service::kScopes);
  }
  return words;
}

}  // namespace

bool Access::admits(const Principal& token) const {
  return scopes.empty() || std::ranges::any_of(scopes, [&](Scope scope) { return token.has(scope); });
}

bool Access::is_for_operators_changes() const {
  const auto changes = [](Scope scope) {
    return scope == Scope::manage || scope == Scope::deploy || scope == Scope::node;
  };
  return !is_routine && !scopes.empty() && std::ranges::all_of(scopes, changes);
}

std::string bearer_in(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  if (lower(authorization.substr(0, kScheme.size())) != kScheme) return "";
  return std::string(trim(authorization.substr(kScheme.size())));
}

// A browser cannot give a WebSocket a header, so it may offer its token as a subprotocol.
std::string bearer_of(const net::HttpExchange& exchange) {
  constexpr std::string_view kOffer = "bearer.";
  if (std::string bearer = bearer_in(exchange.header("Authorization")); !bearer.empty()) return bearer;
  for (const std::string_view offer : split(exchange.header("Sec-WebSocket-Protocol"), ',')) {
    if (trim(offer).starts_with(kOffer)) return percent_decode(trim(offer).substr(kOffer.size()));
  }
  return "";
}

bool authorize(const Access& access, bool names_app, ApiCall& call) {
  using enum Access::Others;
  const auto& apps = call.discovery.apps().players;
  const auto app = apps.find(call.app);
  if (names_app && app == apps.end() && access.is_for_the_public()) return refuse(call, unknown_app());
  const bool is_list = access.others == anyone_if_list_is_public;
  if (access.others == anyone || (is_list && app->second.has_public_list)) return true;

  if (call.principal.kind != Principal::Kind::token) {
    if (access.others == players) return admit_player(call);
    if (!is_list) return refuse(call, unknown_caller(call));
    return refuse(call, failure(401, {"this app's list needs a token, unless its config has \"publicList\": true"}));
  }
  if (!names_app) call.app = call.principal.app;
  if (call.app != call.principal.app) return refuse(call, unknown_app());
  if (access.admits(call.principal)) return true;
  const std::string_view shown = call.principal.has_certificate ? "certificate" : "token";
  return refuse(call, failure(403, {cat("this ", shown, " lacks the ", in_words(access.scopes), " scope"), "scope"}));
}

}  // namespace fleet::api
