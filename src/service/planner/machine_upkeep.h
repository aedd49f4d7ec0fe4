#pragma once

// What each rented machine and each group needs of a plan, whatever the demand.

#include "service/planner/plan.h"

namespace fleet::planner {

inline constexpr Millis kListPeriod = 30s;
inline constexpr Millis kLongestCommandWait = 5min;  // Between two lists, or two removes, that fail.
inline constexpr Millis kLongestAddWait = 30min;

// Whether one that was found in a list should have dialled by now.
bool is_missing(const Machine& machine, const MachineGroup& group, PlanClock& clock);

// Notes which machines have joined and which have gone, gives up those that never came, and says which
// commands are due.
void look_after_machines(const FleetState& fleet, PlanClock& clock, Plan& plan);

// What a group's `list` changes. It was asked for at `asked_at`, and `is_ours` says which names could be.
MachinePlan take_list(const FleetState& fleet, const std::string& group, const Result<std::set<wire::NodeId>>& listed,
                      const std::function<bool(const wire::NodeId&)>& is_ours, Time asked_at, Time now);
// The same for an `add` and a `remove`. An error with the code `lost` leaves open whether the command has done its job.
MachinePlan take_add(const FleetState& fleet, const wire::NodeId& name, const Result<>& outcome, Time now);
MachinePlan take_remove(const FleetState& fleet, const wire::NodeId& name, const Result<>& outcome, Time now);

// On an operator's word that nothing on it matters.
MachinePlan forget_machine(const FleetState& fleet, const wire::NodeId& name, Time now);

}  // namespace fleet::planner
