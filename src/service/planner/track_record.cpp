#include "service/planner/track_record.h"

namespace fleet::planner {

void TrackRecord::count(const Launch& launch) {
  matches.finished += launch.matches.finished;
  matches.crashed += launch.matches.crashed - launch.excused_crashes;
  if (launch.game_failed && launch.has_ended()) ++failed_games;
  first_launch_at = std::min(first_launch_at, launch.created_at);
}

void TrackRecord::keep_if_last_failure(const Launch& ended) {
  if (!ended.failure.empty() && (!last_failure || last_failure->ended_at < ended.ended_at)) last_failure = ended;
}

Json to_json(const TrackRecord& record) {
  return {{"finished", record.matches.finished},
          {"crashed", record.matches.crashed},
          {"failed_games", record.failed_games},
          {"first_launch_at", record.first_launch_at == kNever ? Json() : Json(record.first_launch_at)},
          {"last_failure", record.last_failure ? to_json(*record.last_failure) : Json()}};
}

TrackRecord read_track_record(const Field& field) {
  const Json& json = field.json();
  TrackRecord record{.matches = {json["finished"].integer(), json["crashed"].integer()},
                     .failed_games = json["failed_games"].integer(),
                     .first_launch_at = field["first_launch_at"] ? field["first_launch_at"].time() : kNever};
  if (field["last_failure"]) record.last_failure = read_launch(field["last_failure"]);
  return record;
}

}  // namespace fleet::planner
