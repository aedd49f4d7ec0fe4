#pragma once

#include <deque>

#include "service/matchmaker/unmet_demand.h"
#include "service/planner/pool.h"

// A plan's first step: how many servers are wanted. It knows nothing of places, nor of what a rollout allows.
namespace fleet::planner {

// The most servers that a pool has wanted lately, so that a lull gives none back.
class Peak {
 public:
  // A match stops waiting just before it claims its server, and from another instance the two arrive apart. So for this
  // long after a wait, the window is no shorter.
  static constexpr Millis kTimeToClaim = 500ms;

  int64_t advance(int64_t running, int64_t wanted, bool has_waiters, Millis window, PlanClock& clock);

 private:
  std::optional<int64_t> current_;
  bool had_waiters_ = false;
  Time waited_until_;
  std::deque<std::pair<Time, int64_t>> earlier_;  // When each was last wanted. They fall.
};

// These two set the `need` of the pool's sets, and the second its `wanted`. Each source of demand adds to a need, or is
// a floor for it.
void add_waiting_matches(Pool& pool, const matchmaker::Waiting& waiting);
void add_buffer_and_floors(Pool& pool, int64_t buffer);

// The servers that `supply` lacks to meet the set's need, within max. Less than 0 is a surplus.
int64_t count_missing(const Pool& pool, const ReplicaSet& set, const Supply& supply);
// The servers that the set has not needed for as long as its scale says to keep them.
int64_t count_surplus(const Pool& pool, const ReplicaSet& set, Peak& peak, PlanClock& clock);

}  // namespace fleet::planner
