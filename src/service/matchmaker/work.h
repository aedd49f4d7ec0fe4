#pragma once

#include <cstdint>

namespace fleet::matchmaker {

// What a search has cost, in units of roughly one comparison. Work is counted and not timed, so that the same inputs
// always give the same turns.
struct Work {
  static constexpr int64_t kPerTicket = 40;  // For fetching one and filing it.

  int64_t done = 0;
  int64_t limit = INT64_MAX;  // A search pauses at the first step past it.

  bool is_used_up() const { return done >= limit; }
};

}  // namespace fleet::matchmaker
