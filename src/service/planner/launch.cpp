#include "service/planner/launch.h"

#include "base/text.h"

namespace fleet::planner {

constexpr size_t kDigitsInAName = 8;

ServerId server_id_for(std::string_view deployment, const wire::LaunchId& launch) {
  return ServerId(cat(deployment, "-", launch.str().substr(0, kDigitsInAName)));
}

bool is_name_of_a_launch(const wire::Role& role) {
  const std::string prefix = role.deployment + "-";
  const std::string& name = role.server.str();
  return wire::is_plain_name(role.deployment) && name.starts_with(prefix) &&
         name.size() == prefix.size() + kDigitsInAName &&
         name.find_first_not_of("0123456789abcdef", prefix.size()) == std::string::npos;
}

void Launch::end(const wire::LaunchExit& exit, Time now) {
  ended_at = now;
  const bool was_meant =
      was_asked_to_leave() || exit.reason == wire::LaunchEnd::requested || exit.reason == wire::LaunchEnd::lost;
  if (!has_started_well() && !was_meant) {
    game_failed = exit.reason == wire::LaunchEnd::clean_exit || exit.reason == wire::LaunchEnd::crashed;
    failure = !exit.detail.empty() ? exit.detail
                                   : cat("it exited", exit.code ? cat(" with status ", *exit.code) : "",
                                         has_worked ? " soon after it was ready" : " before it was ready");
  }
  if (!failure.empty()) last_lines = exit.last_lines;
}

void Launch::excuse() {
  is_excused = !failure.empty();
  game_failed = false;
  timed_out = false;
}

Json to_json(const Launch& launch) {
  return {{"role", to_json(launch.role)},
          {"id", launch.id},
          {"node", launch.node},
          {"location", launch.location},
          {"created_at", launch.created_at},
          {"attempt", launch.attempt},
          {"bad_machine", launch.bad_machine},
          {"had_way_made", launch.had_way_made},
          {"has_worked", launch.has_worked},
          {"up_since", launch.up_since},
          {"start_ms", launch.start_time.count()},
          {"on_probation", launch.is_on_probation},
          {"withdrawn", launch.withdrawn},
          {"out_of_reach", launch.is_out_of_reach},
          {"adopted", launch.is_adopted},
          {"dismissed_at", launch.dismissed_at},
          {"finished", launch.matches.finished},
          {"crashed", launch.matches.crashed},
          {"excused_crashes", launch.excused_crashes},
          {"ended_at", launch.ended_at == kNever ? Json() : Json(launch.ended_at)},
          {"failure", launch.failure},
          {"failed_at", launch.failed_at == kNever ? Json() : Json(launch.failed_at)},
          {"game_failed", launch.game_failed},
          {"timed_out", launch.timed_out},
          {"excused", launch.is_excused},
          {"last_lines", launch.last_lines},
          {"counted", launch.is_counted}};
}

Launch read_launch(const Field& record) {
  const Json& json = record.json();
  Launch launch{.role = wire::read_role(record["role"]),
                .id = record["id"].id<wire::LaunchId>(),
                .node = wire::NodeId(json["node"].text()),
                .location = json["location"].text(),
                .created_at = record["created_at"].time(),
                .attempt = json["attempt"].integer(),
                .bad_machine = json["bad_machine"].text(),
                .had_way_made = json["had_way_made"].is_true(),
                .has_worked = json["has_worked"].is_true(),
                .up_since = record["up_since"] ? record["up_since"].time() : Time(),
                .start_time = Millis(json["start_ms"].integer()),
                .is_on_probation = json["on_probation"].is_true(),
                .withdrawn = json["withdrawn"].is_true(),
                .is_out_of_reach = json["out_of_reach"].is_true(),
                .is_adopted = json["adopted"].is_true(),
                .dismissed_at = record["dismissed_at"].time(),
                .matches = {json["finished"].integer(), json["crashed"].integer()},
                .excused_crashes = json["excused_crashes"].integer(),
                .ended_at = record["ended_at"] ? record["ended_at"].time() : kNever,
                .failure = json["failure"].text(),
                .failed_at = record["failed_at"] ? record["failed_at"].time() : kNever,
                .game_failed = json["game_failed"].is_true(),
                .timed_out = json["timed_out"].is_true(),
                .is_excused = json["excused"].is_true(),
                .is_counted = json["counted"].is_true()};
  // Release 0.1.0 stored it beside the role.
  if (launch.role.token_hash.empty()) launch.role.token_hash = json["token_sha256"].text();
  for (const Json& line : json["last_lines"].items()) launch.last_lines.push_back(line.text());
  return launch;
}

}  // namespace fleet::planner
