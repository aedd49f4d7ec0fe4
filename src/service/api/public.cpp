// What players' clients and self-hosted servers call, beside seats and tickets.

#include "io/process.h"
#include "net/address.h"
#include "service/api/handlers.h"
#include "service/players/admission.h"
#include "service/players/tokens.h"

namespace fleet::api {

namespace {

constexpr double kMinute = 60;

players::Sender sender_of(const Call& call) { return {call.sender, call.is_trusted}; }

// A live server has a budget of its own, so that no flood of new ones can cost it its place.
bool may_beat(const Call& call, const ServerId& id) {
  const players::HeartbeatSettings& settings = call.heartbeats.settings_of(call.app);
  const auto each_minute = [&](const std::string& budget, size_t servers) {
    const double calls = std::max(60.0, 3.0 * static_cast<double>(servers));
    return call.spend(budget, calls / kMinute, calls);
  };
  const std::string household = net::household_of(call.sender);
  if (!call.is_trusted && !each_minute("heartbeats from " + household, settings.max_from_one_address)) return false;
  if (call.externals().find(id) == nullptr) return each_minute("new servers for this app", settings.max_servers);
  return call.spend(cat("heartbeats of ", id, " from ", household), 0.5, 30);
}

}  // namespace

void issue_player_token(const Call& call) {
  if (!call.apps.players.at(call.app).tokens.anonymous) {
    return call.answer(Error{"this app takes no anonymous tokens", "anonymous_tokens_disabled"});
  }
  if (call.apps.player_secret.empty()) {
    return call.answer(Error{"this Discovery has no FLEET_PLAYER_SECRET", "anonymous_tokens_unavailable"});
  }
  if (!call.spend("tokens for " + net::household_of(call.sender), 10 / kMinute, 10) ||
      !call.spend("tokens for this app", 200, 2000)) {
    return;
  }
  const std::string player = "anon:" + Random(io::random_seed()).uuid();
  const Time now = std::chrono::floor<Seconds>(io::wall_clock());
  call.answer(Json{{"token", players::issue_token(call.app, player, call.apps.player_secret, now)},
                   {"tokenType", "anonymous"},
                   {"playerId", player},
                   {"expiresAt", now + players::kAnonymousLifetime},
                   {"expiresIn", players::kAnonymousLifetime.count()}});
}

void take_heartbeat(const Call& call) {
  const auto server =
      call.read([&](const Field& body) { return call.heartbeats.read_beat(body, call.app, sender_of(call)); });
  if (!server || !may_beat(call, server->identity.id)) return;
  call.heartbeats.beat(call.app, *server, [call](const Result<Json>& outcome) {
    const players::HeartbeatSettings& settings = call.heartbeats.settings_of(call.app);
    const std::string code = outcome ? "" : outcome.error().code;
    if (code != "self_hosted_cap" && code != "ip_cap") return call.answer(outcome);
    call.respond(failure(409, outcome.error(),
                         {{"limit", code == "ip_cap" ? settings.max_from_one_address : settings.max_servers}}));
  });
}

void end_heartbeats(const Call& call) {
  call.heartbeats.remove(call.app, ServerId(call.id), sender_of(call), call.answerer());
}

void verify_reservation(const Call& call) {
  const players::Arrival arrival{call.parameter("serverId"), call.parameter("playerId")};
  const Result<Json> hold = call.service.allocator.find_hold(call.app, ReservationId(call.id));
  const bool is_live =
      hold && (*hold)["expiresIn"].integer() > 0 && count_characters(arrival.player) <= wire::kMaxPlayerIdLength;
  if (is_live && !call.is_trusted) {
    return players::admit(call.service.context, call.app, *hold, arrival, call.answerer());
  }
  net::HttpResponse response =
      success(is_live ? players::verify_for_the_trusted(*hold, arrival) : Json{{"valid", false}});
  if (call.is_trusted && arrival.server.empty()) response.headers.emplace_back("Deprecation", "@1790640000");
  call.respond(std::move(response));
}

}  // namespace fleet::api
