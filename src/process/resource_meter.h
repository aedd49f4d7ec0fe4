#pragma once

#include <string>

#include "wire/resources.h"
#include "wire/size.h"

namespace fleet::process {

// What a machine, a container or one server uses.
class ResourceMeter {
 public:
  enum class Scope : uint8_t {
    machine,
    cgroup,     // Ours, of version 2. Where there is none to read, the machine.
    processes,  // Ours, and all that descend from it.
    disk_only,
  };

  // `system_root` is where proc/ and sys/ are.
  ResourceMeter(Scope scope, std::string disk_folder, const std::string& system_root = "/");

  wire::ResourceTick sample(Time now);
  wire::Size size() const;  // All that it may use.

 private:
  struct Reading {
    std::optional<wire::Usage> memory;
    std::optional<int64_t> busy_microseconds;
  };

  Reading read() const;
  Reading read_machine() const;
  Reading read_cgroup() const;
  Reading read_processes() const;
  int64_t machines_memory() const;
  double cpus() const;

  Scope scope_;
  std::string disk_folder_;
  std::string proc_;
  std::string cgroup_;
  std::optional<int64_t> last_busy_;
  Time last_at_;
};

bool has_cgroup_to_itself();  // As in a container: we are at the root of a hierarchy that is not the machine's.
int64_t count_oom_kills();    // In our cgroup, so far.

// hello's `host`.
Json describe_host();

}  // namespace fleet::process
