#pragma once

#include "service/planner/fleet_state.h"
#include "service/planner/plan_clock.h"

namespace fleet::nodes {

// Whether a node that dials with the id of `holder` is another machine, while the holder may still be alive. If the
// holder stays silent, the newcomer is taken for the same machine, reinstalled.
bool is_twin(const wire::NodeHello& hello, const planner::Node& holder, const planner::FleetState& fleet,
             planner::PlanClock& clock);

}  // namespace fleet::nodes
