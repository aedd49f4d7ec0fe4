#pragma once

#include <string>

#include "base/time.h"

namespace fleet {

// How a process ended.
struct ExitStatus {
  int code = 0;  // 128 + N for signal N.
  std::string signal;
  bool is_known = true;  // Not of a game that has left another container without a word.
  bool ran_out_of_memory = false;
  Time ended_at = kNever;  // If the news is late. No match that began since then has reached it.

  bool operator==(const ExitStatus&) const = default;
};

}  // namespace fleet
