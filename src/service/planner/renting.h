#pragma once

#include <span>

#include "service/planner/plan.h"

// A plan's last step: how many machines are wanted, and which are given back.
namespace fleet::planner {

// Servers that a plan wants room for.
struct RoomNeed {
  const Pool* pool = nullptr;
  const Revision* revision = nullptr;
  std::string location;  // Empty for any.
  int64_t servers = 0;
  Purpose purpose = Purpose::shortage;  // Or growth.
};

// Packs the needs into the room that there is, then into machines that are booting or being emptied, and then into new
// ones, group by group. A machine that is left with nothing that another could not run is emptied, and then given up.
void rent_machines(const FleetState& fleet, std::span<Pool* const> pools, std::vector<RoomNeed> needs,
                   NeedlessSince& needless_since, PlanClock& clock, Plan& plan);

}  // namespace fleet::planner
