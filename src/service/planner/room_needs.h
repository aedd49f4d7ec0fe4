#pragma once

#include "service/planner/placement.h"
#include "service/planner/renting.h"

// The demand for machines: what a pool wants beyond the room that placement has found for it.
namespace fleet::planner {

// Once the set has had all its starts.
void add_shortage(const Pool& pool, const ReplicaSet& set, const Placement& placement, std::vector<RoomNeed>& needs);

// Room for a buffer that sizes itself to grow into, until a machine that is asked for now would have a server ready.
void add_growth(const FleetState& fleet, const Pool& pool, const Forecast& forecast, Millis start_time,
                std::vector<RoomNeed>& needs);

}  // namespace fleet::planner
