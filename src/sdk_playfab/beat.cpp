#include "sdk_playfab/beat.h"

#include <algorithm>

#include "sdk/flat_context.h"
#include "wire/player_sessions.h"

namespace fleet::sdk_playfab {

namespace {

constexpr std::array<std::string_view, 6> kStates = {"Invalid", "Initializing", "StandingBy",
                                                     "Active",  "Terminating",  "Terminated"};
constexpr std::array<std::string_view, 2> kHealths = {"Healthy", "Unhealthy"};
constexpr Millis kBeatPeriod = 1s;

// The SDKs keep these, the ports and a session's metadata in one map, where the last would win.
constexpr std::array<std::string_view, 12> kOwnSettings = {
    "sessionId", "gsmsBaseUrl", "instanceId", "logFolder", "sharedContentFolder", "certificateFolder",
    "titleId",   "buildId",     "region",     "vmId",      "publicIpV4Address",   "fullyQualifiedDomainName"};

// The SDKs disagree on the case of their keys.
Field in_any_case(const Field& object, std::string_view key) {
  const Json::Object& members = object.json().members();
  const auto found = std::ranges::find(members, lower(key), [](const Json::Member& one) { return lower(one.key); });
  return object[found == members.end() ? key : found->key];
}

Json describe_session(const session::View& view) {
  sdk::FlatContext context(*view.session_context, "sessionCookie");
  for (const std::string_view key : kOwnSettings) context.properties.erase(std::string(key));
  for (const wire::Port& port : view.identity.ports) context.properties.erase(port.name);
  return {{"sessionId", view.stage.session},
          {"sessionCookie", context.data},
          {"initialPlayers", wire::players_in(*view.session_context)},
          {"metadata", context.properties}};
}

}  // namespace

Result<Beat> read_beat(std::string_view body) {
  const auto document = Json::parse(body);
  if (!document) return Error{"the body is not valid JSON: " + document.error().message};
  return read_json(*document, [](const Field& top) {
    Beat beat{.state = in_any_case(top, "CurrentGameState").choice<Beat::State>(kStates)};
    if (const Field health = in_any_case(top, "CurrentGameHealth")) {
      beat.is_healthy = health.choice<size_t>(kHealths) == 0;
    }
    for (const Field& player : in_any_case(top, "CurrentPlayers").items(wire::kMaxSessionSize)) {
      beat.players.push_back(in_any_case(player, "PlayerId").text_or("", 0, wire::kMaxPlayerIdLength));
    }
    return beat;
  });
}

// A key is left out rather than null, which some of the SDKs cannot read.
Json describe_orders(const session::View& view, Beat::State state, Time now) {
  Json orders{{"operation", "Continue"}, {"nextHeartbeatIntervalMs", kBeatPeriod.count()}};
  if (view.stage.stop_asked_by != Time()) {
    orders.set("operation", "Terminate");
  } else if (state == Beat::State::standing_by && view.session_context) {
    orders.set("operation", "Active").add("sessionConfig", describe_session(view));
  }
  if (view.retirement && view.retirement->stops_at != kNever && view.retirement->stops_at > now) {
    orders.add("nextScheduledMaintenanceUtc", rfc3339(std::chrono::floor<Seconds>(view.retirement->stops_at)));
  }
  return orders;
}

}  // namespace fleet::sdk_playfab
