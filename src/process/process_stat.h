#pragma once

#include <sys/types.h>
#include <cstdint>
#include <optional>

namespace fleet::process {

// What we use of /proc/PID/stat.
struct ProcessStat {
  pid_t parent = 0;
  pid_t group = 0;
  int64_t started = 0;  // In clock ticks since the boot.
};

std::optional<ProcessStat> read_stat(int64_t pid);  // Empty if the process has gone.

}  // namespace fleet::process
