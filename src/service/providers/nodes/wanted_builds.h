#pragma once

#include "service/planner/fleet_state.h"

namespace fleet::nodes {

// The request `keep_builds` for one node: the builds that it is to keep, and those that it may fetch ahead of need.
Json keep_builds_frame(const planner::FleetState& fleet, const wire::NodeId& id, Time now);

}  // namespace fleet::nodes
