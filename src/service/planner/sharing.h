#pragma once

#include <span>

#include "service/planner/placement.h"

// How deployments share their places. A match that waits outranks a spare server, and the longest wait goes first.
namespace fleet::planner {

// Whether a waiting match may have its room: it is idle, and its set has more servers than it must.
bool is_spare(const ReplicaSet& set, const PoolEntry& entry);

// Finds room for each match that has no server coming. `leavers` are the servers whose room is on its way to being
// free.
void serve_waiting_matches(std::span<Pool* const> pools, std::span<const Replica* const> leavers, const Waits& waits,
                           Placement& placement, Time now, Plan& plan);

}  // namespace fleet::planner
