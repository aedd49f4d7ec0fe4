#pragma once

#include "service/planner/place.h"

namespace fleet::planner {

// One server of a deployment. It is in the store before its provider hears of it, and until that says that it has gone.
// ReplicaState has its states.
struct Launch {
  wire::Role role;
  wire::LaunchId id;
  wire::NodeId node;  // The id of its Place.
  std::string location;

  Time created_at;
  int64_t attempt = 1;  // One more than that of the last failure in its place.

  // In an elastic place.
  std::string bad_machine;    // Where it has failed; until then, where the attempt before it did.
  bool had_way_made = false;  // It lacked room, and an old server has left for it.

  bool has_worked = false;  // It has been in rotation for a while, or in use.
  Time up_since;            // When that began.
  Millis start_time{};      // From when it began to run until then. Zero if nobody saw that.
  // Its revision is watched, and it has neither been in use nor lasted for a trial's time.
  bool is_on_probation = false;
  bool withdrawn = false;        // It is to leave once it is not in use.
  bool is_out_of_reach = false;  // It is stored so that it outlasts a restart of Discovery.
  bool is_adopted = false;       // It was found running, by a store that did not have it.
  Time dismissed_at;             // When it was last asked to leave only if it is idle.
  wire::MatchTally matches;      // While its revision is watched.
  int64_t excused_crashes = 0;   // Those of them that came while its machine said that it was unfit.

  // One that has failed or played matches is kept a while after its end.
  Time ended_at = kNever;
  std::string failure;
  Time failed_at = kNever;   // Only if that was known before its end.
  bool game_failed = false;  // The failure came once its game was started, so its provider had done its part.
  bool timed_out = false;    // It had all its time to get ready.
  bool is_excused = false;   // The failure is its node's, and says nothing of its revision.
  std::vector<std::string> last_lines;
  bool is_counted = false;  // In its revision's TrackRecord.

  Resources takes() const { return Resources::of_server(role.size); }
  bool has_ended() const { return ended_at != kNever; }
  bool has_started_well() const { return has_worked && !is_on_probation; }
  bool was_asked_to_leave() const { return withdrawn || dismissed_at != Time(); }
  void end(const wire::LaunchExit& exit, Time now);
  void excuse();
  bool is_worth_keeping() const { return !failure.empty() || (matches != wire::MatchTally() && !is_counted); }
};

ServerId server_id_for(std::string_view deployment, const wire::LaunchId& launch);
// Whether server_id_for() could have made it. A node vouches for no other name.
bool is_name_of_a_launch(const wire::Role& role);

Json to_json(const Launch& launch);
Launch read_launch(const Field& record);

}  // namespace fleet::planner
