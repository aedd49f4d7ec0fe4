#pragma once

#include "service/planner/plan.h"

// How a rollout or a drain advances in one pool: how many new servers it allows, and which old ones go.
namespace fleet::planner {

struct Allowance {
  int64_t below_max = 0;  // The starts that max and the surge leave room for.
  int64_t starts = 0;     // No more than that: a rollout goes a surge at a time.
};

int64_t room_below_max(const Pool& pool);  // With the surge, for all of its revisions together.
Allowance allowance_for(const Pool& pool, const ReplicaSet& set);

// An outdated server goes once the others that are up can do without it.
void withdraw_replaced(Pool& pool, Plan& plan);
// With no room to surge, one old server goes before its successor comes: an idle one, or else one that is in use.
bool make_way(Pool& pool, const ReplicaSet& set, Plan& plan, bool needs_untried_place = false);
// The same for a server that an elastic place has taken and has no room for. Only one old server goes for each, since
// a server that fits nowhere would otherwise empty the fleet.
void make_way_for_unscheduled(Pool& pool, const ReplicaSet& set, Plan& plan, PlanClock& clock);

}  // namespace fleet::planner
