#pragma once

#include "service/planner/renting.h"

namespace fleet::planner {

// Whether a new machine of a group would be of use to a need.
struct Fitness {
  std::string why_not;       // Empty if it would.
  bool needs_trial = false;  // An earlier one was of none, so one machine must show that this has changed.
};

// If a machine that the group has is no good for the need, another like it would be none. That is kept in the group's
// record, since such a machine is soon given back. `nodes` are those of its machines.
Fitness judge_fitness(const FleetState& fleet, const MachineGroup& group, std::span<const Node* const> nodes,
                      const RoomNeed& need, PlanClock& clock, MachinePlan& plan);

// Begins the wait for the next trial, which grows as a failing group's does.
void note_unfit(const FleetState& fleet, const MachineGroup& group, const RoomNeed& need, std::string why, Time now,
                MachinePlan& plan);

}  // namespace fleet::planner
