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

bool admit_player(ApiCall& call) {
  const players::TokenSettings& settings = call.apps.players.at(call.app).tokens;
  const std::string bearer = bearer_of(*call.exchange);
  const auto player = players::check_token(bearer, call.app, settings, call.apps.player_secret, io::wall_clock());
  if (player) {
    call.principal.kind = Principal::Kind::player;
    call.principal.app = call.app;
    call.principal.name = *player;
    return call.spend("calls by " + *player, 5, 30);
  }
  const std::string& reason = player.error().code;
  if (bearer.empty() || (reason == "malformed_token" && !settings.anonymous && !settings.takes_signed)) {
    return refuse(call, unknown_token());
  }
  if (reason.find("_tokens_") == std::string::npos) return refuse(call, failure(401, player.error()));
  call.answer(player.error());  // That kind of token is turned off, which has a status of its own.
  return false;
}

}  // namespace

// A browser cannot give a WebSocket a header, so it may offer its token as a subprotocol.
std::string bearer_of(const net::HttpExchange& exchange) {
  constexpr std::string_view kScheme = "bearer ";
  constexpr std::string_view kOffer = "bearer.";
  const std::string_view header = exchange.header("Authorization");
  if (lower(header.substr(0, kScheme.size())) == kScheme) return std::string(trim(header.substr(kScheme.size())));
  for (const std::string_view offer : split(exchange.header("Sec-WebSocket-Protocol"), ',')) {
    if (trim(offer).starts_with(kOffer)) return percent_decode(trim(offer).substr(kOffer.size()));
  }
  return "";
}

bool authorize(const Route& route, ApiCall& call) {
  const bool names_app = route.pattern.find("{app}") != std::string_view::npos;
  const auto app = call.apps.players.find(call.app);
  if (names_app && app == call.apps.players.end() && is_for_the_public(route.needs)) return refuse(call, unknown_app());
  if (route.needs == Access::nothing || (route.needs == Access::list && app->second.has_public_list)) return true;

  if (call.principal.kind != Principal::Kind::token) {
    if (route.needs == Access::allocate_or_player) return admit_player(call);
    if (route.needs != Access::list) return refuse(call, unknown_token());
    return refuse(call, failure(401, {"this app's list needs a token, unless its config has \"publicList\": true"}));
  }
  if (!names_app) call.app = call.principal.app;
  if (call.app != call.principal.app) return refuse(call, unknown_app());
  return allows(call.principal, route.needs) ||
         refuse(call, failure(403, {cat("this token lacks the ", scopes_for(route.needs), " scope"), "scope"}));
}

}  // namespace fleet::api
