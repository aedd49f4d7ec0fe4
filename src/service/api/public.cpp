// What players' clients and self-hosted servers call, beside seats and tickets.

#include "io/process.h"
#include "net/address.h"
#include "service/api/handlers.h"
#include "service/players/admission.h"
#include "service/players/answers.h"
#include "service/players/tokens.h"

namespace fleet::api {

namespace {

constexpr double kMinute = 60;

struct PlayerToken {
  std::string token;
  std::string player;
  Time expires_at;

  static void fields(auto& self, auto& field) {
    field("token", self.token)(always("tokenType", "anonymous"), std::string_view("anonymous"));
    field("playerId", self.player)("expiresAt", self.expires_at)("expiresIn", players::kAnonymousLifetime.count());
  }
};

// A live server has a budget of its own, so that no flood of new ones can cost it its place.
bool may_beat(const ApiCall& call, const ServerId& id) {
  const players::HeartbeatSettings& settings = call.discovery.heartbeats.settings_of(call.app);
  const auto each_minute = [&](const std::string& budget, size_t servers) {
    const double calls = std::max(60.0, 3.0 * static_cast<double>(servers));
    return call.spend(budget, calls / kMinute, calls);
  };
  const std::string household = net::household_of(call.principal.address);
  if (!call.principal.is_trusted && !each_minute("heartbeats from " + household, settings.max_from_one_address)) {
    return false;
  }
  if (call.externals().find(id) == nullptr) return each_minute("new servers for this app", settings.max_servers);
  return call.spend(cat("heartbeats of ", id, " from ", household), 0.5, 30);
}

// A value that is given twice names nobody, as an empty one does.
std::optional<std::string> sole_parameter(const ApiCall& call, std::string_view name) {
  const auto times = std::ranges::count(call.query(), name, &Query::value_type::first);
  if (times == 0) return std::nullopt;
  return times == 1 ? call.parameter(name) : "";
}

const service::Server* find_any_server(const ApiCall& call, const ServerId& id) {
  const service::Server* server = call.fleet().find(id);
  return server != nullptr ? server : call.externals().find(id);
}

// Holds on different servers may share an id, so the server that asks is looked at first.
Result<service::Hold> find_hold_to_verify(const ApiCall& call, const players::Arrival& arrival) {
  const ReservationId id(call.id);
  if (const service::Server* server = find_any_server(call, ServerId(arrival.server.value_or("")))) {
    if (auto hold = call.service.allocator.find_hold_on(call.app, *server, id)) return hold;
  }
  return call.service.allocator.find_hold(call.principal, id);
}

void issue_player_token(const ApiCall& call) {
  if (!call.discovery.apps().players.at(call.app).tokens.anonymous) {
    return call.answer(Error{"this app takes no anonymous tokens", "anonymous_tokens_disabled"});
  }
  if (call.discovery.apps().player_secret.empty()) {
    return call.answer(Error{"this Discovery has no FLEET_PLAYER_SECRET", "anonymous_tokens_unavailable"});
  }
  if (!call.spend("tokens for " + net::household_of(call.discovery.client_address(*call.exchange)), 10 / kMinute, 10) ||
      !call.spend("tokens for this app", 200, 2000)) {
    return;
  }
  const std::string player = "anon:" + io::secure_random().uuid();
  const Time now = std::chrono::floor<Seconds>(io::wall_clock());
  call.answer(PlayerToken{.token = players::issue_token(call.app, player, call.discovery.apps().player_secret, now),
                          .player = player,
                          .expires_at = now + players::kAnonymousLifetime});
}

Shape heartbeat_request_shape() {
  using namespace shape;
  return object({{"name", text(), required},
                 {"port", integer(), required},
                 {"players", integer(), required},
                 {"maxPlayers", integer(), required},
                 {"ip", text().about("Default: the sender's")},
                 {"serverId", text().about("Default: ip:port")},
                 {"queryPort", integer().about("Where it is probed; default: port")},
                 {"version", text()},
                 {"meta", any_object().about("2,048 bytes at most")}})
      .closed();
}

void take_heartbeat(const ApiCall& call) {
  const auto server = call.read(
      [&](const Field& body) { return call.discovery.heartbeats.read_beat(body, call.principal, call.warnings); });
  if (!server || !may_beat(call, server->identity.id)) return;
  call.discovery.heartbeats.beat(call.principal, *server, [call](const Result<Json>& outcome) {
    const players::HeartbeatSettings& settings = call.discovery.heartbeats.settings_of(call.app);
    const ErrorCode code = outcome ? ErrorCode() : outcome.error().code;
    if (code != "self_hosted_cap" && code != "ip_cap") return call.answer(outcome);
    call.refuse(409, outcome.error(),
                {.limit = code == "ip_cap" ? settings.max_from_one_address : settings.max_servers});
  });
}

void end_heartbeats(const ApiCall& call) {
  call.discovery.heartbeats.remove(call.principal, ServerId(call.id), call.answerer());
}

void verify_reservation(const ApiCall& call) {
  const Principal& host = call.principal;
  const players::Arrival arrival{sole_parameter(call, "serverId"), sole_parameter(call, "playerId")};
  const Result<service::Hold> hold = find_hold_to_verify(call, arrival);
  Json verdict = encode(players::SeatVerdict());
  if (hold && count_characters(arrival.player.value_or("")) <= wire::kMaxPlayerIdLength) {
    const std::string& held_on = hold->endpoint.server.str();
    const bool is_theirs = players::is_listed_by(*find_any_server(call, ServerId(held_on)), host);
    if (is_theirs && !host.is_trusted) {
      return players::admit(call.service.context, call.app, *hold, arrival, call.answerer());
    }
    // Of another host's hold, a host learns only that its player has come to the wrong place.
    if (host.is_trusted && (is_theirs || arrival.server.value_or(held_on) != held_on)) {
      verdict = players::verify_for_the_trusted(*hold, arrival);
    }
  }
  net::HttpResponse response = success(verdict);
  if (host.is_trusted && !arrival.server) response.headers.emplace_back("Deprecation", "@1790640000");
  call.respond(std::move(response));
}

}  // namespace

void add_public_routes(RouteTable& table) {
  table.add("issuePlayerToken", "POST", "player-tokens", may::kAnyone, issue_player_token)
      .does("A token for a new anonymous player")
      .takes(Body::unread)
      .answers<PlayerToken>()
      .refuses(403, "`anonymous_tokens_disabled`")
      .refuses(503, "`anonymous_tokens_unavailable`");
  table.add("sendHeartbeat", "POST", "/v1/heartbeat", may::kHeartbeat, take_heartbeat)
      .does("List a server that has no agent, for 90 s")
      .takes(Body::heartbeat, heartbeat_request_shape())
      .answers<players::HeartbeatAnswer>()
      .refuses(409, "`self_hosted_cap` or `ip_cap`, with `limit`; or `server_id_taken`");
  table.add("endHeartbeats", "DELETE", "/v1/servers/{serverId}", may::kHeartbeat, end_heartbeats)
      .does("Unlist a server that has no agent")
      .takes(Body::foreign)
      .answers<players::UnlistedServer>();
  table.add("verifyReservation", "GET", "/v1/reservations/verify/{reservationId}", may::kHeartbeat, verify_reservation)
      .does("Whether a player may take a held seat. An open app's token is told only `valid`.")
      .query("serverId", shape::text())
      .query("playerId", shape::text())
      .answers(shape_of<players::VerifiedHold>().all_optional().merged(shape_of<players::SeatVerdict>()));
}

}  // namespace fleet::api
