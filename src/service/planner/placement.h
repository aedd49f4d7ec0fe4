#pragma once

#include "service/planner/plan.h"

// A plan's second step: where servers go, and where they are taken from.
namespace fleet::planner {

// Where a deployment's servers have failed to start. Such a place is tried last, with one server at a time, and only
// after a wait that doubles.
class FailureBackoff {
 public:
  struct Failure {
    const Launch* last = nullptr;
    bool may_try = true;
  };

  FailureBackoff(const DeploymentState& group, PlanClock& clock);

  void add(const Launch& failing);  // One that this plan withdraws.
  const Failure* find(const wire::NodeId& place, int64_t revision) const;

 private:
  std::map<std::pair<wire::NodeId, int64_t>, Failure> backoff_;
};

// Hands out the room of one plan, from the fullest place on, so that the emptiest can be given back.
class Placement {
 public:
  struct Shortage {
    bool is_lack_of_room = false;  // And not something that waiting may mend.
    std::string words;
  };

  Placement(const FleetState& fleet, PlanClock& clock);

  // Adds a start for each server that is missing and has room, and for each that a waiting match needs in a location of
  // its own, but no more than `most` in all. Answers how many. The caller takes a shortfall for a lack of room,
  // and may withdraw a server to make some: a limit of any other kind belongs in `most`.
  int64_t place(const Pool& pool, const ReplicaSet& set, int64_t missing, int64_t most, Time now, Plan& plan);
  Shortage explain(const Pool& pool, const ReplicaSet& set, PlanClock& clock) const;
  // Tells the matchmaker how many more matches the set could take, by location.
  void offer(const Pool& pool, const ReplicaSet& set, Plan& plan) const;

 private:
  struct Room {
    const Place* place;
    Resources free;
    Time silent_since;  // When it was cut off, or should have shown a launch that it still does not.
  };

  int64_t fill(const Pool& pool, const Revision& revision, std::string_view location, int64_t count, Time now,
               Plan& plan);
  Shortage explain_elastic(const Pool& pool, const Revision& revision, const Place& elastic) const;

  const FleetState& fleet_;
  std::vector<Room> rooms_;
};

// Gives up that many of the set's servers: first those that wait for room, for which an elastic place would add
// machines, and then idle ones.
void release_surplus(const Pool& pool, ReplicaSet& set, int64_t surplus, Time now, Plan& plan);

}  // namespace fleet::planner
