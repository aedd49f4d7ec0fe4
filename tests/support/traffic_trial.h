#pragma once

#include <functional>
#include <string>

#include "base/time.h"

// The real planner under a stream of matches, with servers that do as they are told.
namespace fleet::planner {

struct TrafficTrial {
  struct Outcome {
    int64_t matches = 0;
    int64_t waited = 0;
    double idle_hours = 0;  // Of servers that had no match, whether they were starting or ready.
    int64_t most_servers = 0;
    int64_t most_machines = 0;

    double no_wait_percent() const {
      return 100 - (100.0 * static_cast<double>(waited) / static_cast<double>(matches));
    }
  };

  std::function<double(double hour)> matches_per_second;
  Millis length = 24h;
  Millis start_time = 60s;
  bool restarts = true;        // After each match, which takes the start time again.
  Millis match_length = 5min;  // Each lasts from half of that to half as much again.
  Millis unjudged_from = 0s;   // A match that comes in the start time after this is not counted.
  uint64_t seed = 1;
  int64_t machine_slots = 0;  // If it has any, all its servers run on rented machines of that size.
  Millis boot_time = 90s;

  Outcome run(const std::string& scale) const;  // The members of a file's `scale`.
};

}  // namespace fleet::planner
