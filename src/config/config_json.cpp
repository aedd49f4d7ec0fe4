#include "base/field.h"
#include "config/agent_config.h"
#include "config/config_file.h"

namespace fleet::config {
namespace {

Json without_unset(const Json& section) {
  Json kept = Json::object();
  for (const auto& [key, value] : section.members()) {
    if (value.is_null() || value == "" || value == Json::array()) continue;
    kept.add(key, value.as<Json::Object>() != nullptr ? without_unset(value) : value);
  }
  return kept;
}

Json describe_list(const wire::Lists::value_type& list) {
  return {{"name", list.first}, {"capacity", list.second.capacity}, {"values", list.second.values}};
}

Json describe(const OnRetire& on_retire) {
  return {{"console", on_retire.console}, {"labels", on_retire.labels}, {"annotations", on_retire.annotations}};
}

}  // namespace

Json to_json(const Config& config) {
  const auto& [counters, lists, integration, recycle, game, stop, health, console, player_count, artifacts, keep,
               max_players, has_port] = config;
  // Written out, an assumed capacity would limit players who are counted in another way.
  const bool has_other_seats = config.is_agones() || lists.contains(kPlayers);
  // Written out, the check would end the wait for the port, and the timeout would begin to apply to that wait.
  const bool awaits_port = config.awaits_port();
  return without_unset({
      {"counters", to_json(has_other_seats ? counters : config.effective_counters())},
      {"lists", Json::array_of(lists, describe_list)},
      {"integration",
       {{"profile", name_of(integration.profile, kProfiles)},
        {"agonesSdk", integration.agones_sdk},
        {"sdkPort", integration.sdk_port},
        {"grpcPort", integration.grpc_port},
        {"requireReady", config.requires_ready()},
        {"readyEndsSessions", config.ready_ends_sessions()},
        {"requireLoaded", config.requires_loaded()},
        {"loadTimeoutSeconds", integration.load_timeout.count()},
        {"gamelift", config.is_gamelift()
                         ? Json{{"tls", integration.gamelift.tls}, {"teams", integration.gamelift.teams}}
                         : Json()},
        {"rcon",
         {{"playerCountCommand", integration.rcon.command},
          {"playerCountPattern", integration.rcon.pattern},
          {"answerPattern", integration.rcon.answer_pattern},
          {"playerCountMode", name_of(integration.rcon.mode, kCountModes)},
          {"intervalMs", integration.rcon.interval.count()}}}}},
      {"recycle",
       {{"policy", name_of(recycle.policy, kPolicies)},
        {"paths", recycle.paths},
        {"emptySeconds", recycle.empty.count()},
        {"maxSessionSeconds", recycle.max_session.count()}}},
      {"game",
       {{"root", game.root},
        {"imageDir", game.image_dir},
        {"onExit", game.on_exit ? name_of(*game.on_exit, kOnExits) : ""},
        {"uid", game.uid},
        {"gid", game.gid},
        {"tty", game.tty},
        {"onSession", game.on_session.is_set()
                          ? Json{{"console", game.on_session.console}, {"exec", game.on_session.exec}}
                          : Json()},
        {"onRetire", game.on_retire.is_set() ? describe(game.on_retire) : Json()}}},
      {"stop",
       {{"shutdownCommand", stop.commands.size() == 1 ? Json(stop.commands.front()) : Json(stop.commands)},
        {"signal", name_of(stop.signal, kStopSignals)},
        {"shutdownGraceMs", config.shutdown_grace().count()},
        {"shutdownVia", name_of(stop.via, kShutdownVias)},
        {"shutdownTimeoutSeconds", stop.command_timeout.count()},
        {"termTimeoutSeconds", stop.term_timeout.count()},
        {"waitForSessionsSeconds", stop.wait_for_sessions.count()}}},
      {"health",
       {{"check", awaits_port ? "" : name_of(config.health_check(), kChecks)},
        {"logPattern", health.log_pattern},
        {"command", health.command},
        {"intervalSeconds", config.health_interval().count()},
        {"failures", health.failures},
        {"initialDelaySeconds", health.initial_delay.count()},
        {"startTimeoutSeconds", awaits_port && !health.start_timeout ? Json() : Json(config.start_timeout().count())},
        {"sessionGraceSeconds", health.session_grace.count()}}},
      {"console",
       {{"preset", console.preset},
        {"protocol", console.declared || console.preset.empty() ? name_of(console.protocol, kProtocols) : ""},
        {"host", console.host},
        {"port", console.port},
        {"external", console.external},
        {"timeoutMs", console.timeout.count()}}},
      {"playerCount", !player_count.is_set() ? Json()
                                             : Json{{"command", player_count.command},
                                                    {"pattern", player_count.pattern},
                                                    {"intervalMs", player_count.interval.count()},
                                                    {"joinPattern", player_count.join_pattern},
                                                    {"leavePattern", player_count.leave_pattern}}},
      {"keep", {{"log", name_of(keep.log, kKeepLogs)}, {"core", keep.core}, {"coreMb", keep.core_mb}}},
      {"artifacts",
       {{"paths", artifacts.paths},
        {"url", artifacts.url.substr(0, artifacts.url.find('?'))},  // A query may hold a signature.
        {"spoolDir", artifacts.paths.empty() ? "" : artifacts.spool_dir},
        {"endpoint", artifacts.endpoint},
        {"region", artifacts.region},
        {"partMb", artifacts.is_bucket() ? Json(artifacts.part_mb) : Json()},
        {"limitMbit", artifacts.limit_mbit},
        {"maxSpoolMb", artifacts.max_spool_mb}}},
  });
}

}  // namespace fleet::config
