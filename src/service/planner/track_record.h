#pragma once

#include "service/planner/launch.h"

namespace fleet::planner {

// What a revision's launches have shown. It is stored with the revision, since their own records soon run out.
struct TrackRecord {
  // Since the revision last became the target.
  wire::MatchTally matches;
  int64_t failed_games = 0;
  Time first_launch_at = kNever;

  std::optional<Launch> last_failure;

  void count(const Launch& launch);
  void keep_if_last_failure(const Launch& ended);
};

Json to_json(const TrackRecord& record);
TrackRecord read_track_record(const Field& field);  // Release 0.1.0 stored none.

}  // namespace fleet::planner
