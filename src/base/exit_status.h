#pragma once

#include <string>

namespace fleet {

// How a process ended.
struct ExitStatus {
  int code = 0;  // 128 + N for signal N.
  std::string signal;
  bool is_known = true;  // Not of a game that has left another container without a word.
  bool ran_out_of_memory = false;
};

}  // namespace fleet
