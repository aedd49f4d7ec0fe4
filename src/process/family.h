#pragma once

#include <sys/types.h>
#include <chrono>
#include <vector>

namespace fleet::process {

// Some processes and all that descend from them, as they are now. It is read from the kernel's own lists of children,
// so it costs no more on a machine with many servers, and from no file that takes a lock of theirs.
struct Family {
  static constexpr size_t kMostProcesses = 1024;

  struct Thread {
    pid_t process;
    pid_t id;
  };

  static Family of(std::vector<pid_t> roots);

  std::vector<pid_t> processes;
  std::vector<Thread> threads;
  std::chrono::microseconds cpu{};  // So far, with that of the children for which they have waited.
  int64_t resident_bytes = 0;
};

}  // namespace fleet::process
