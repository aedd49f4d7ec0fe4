#include "process/family.h"

#include <unistd.h>
#include <set>

#include "process/process_stat.h"

namespace fleet::process {

Family Family::of(std::vector<pid_t> roots) {
  Family family;
  std::set<pid_t> seen;
  std::vector<pid_t> found = std::move(roots);
  for (size_t next = 0; next < found.size() && family.processes.size() < kMostProcesses; ++next) {
    const pid_t pid = found[next];
    const auto stat = seen.insert(pid).second ? read_stat(pid) : std::nullopt;
    if (!stat) continue;
    family.processes.push_back(pid);
    family.cpu += std::chrono::microseconds(stat->busy_ticks * (1'000'000 / sysconf(_SC_CLK_TCK)));
    family.resident_bytes += stat->resident_pages * sysconf(_SC_PAGESIZE);
    for (const pid_t thread : threads_of(pid)) {
      family.threads.push_back({pid, thread});
      for (const int64_t child : read_numbers_of_thread(pid, thread, "children")) {
        found.push_back(static_cast<pid_t>(child));
      }
    }
  }
  return family;
}

}  // namespace fleet::process
