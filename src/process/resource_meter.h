#pragma once

#include <string>

#include "wire/resources.h"

namespace fleet::process {

// What the container uses: by its cgroup (version 2), or by the whole machine where there is none to read.
class ResourceMeter {
 public:
  // `system_root` is where proc/ and sys/ are.
  explicit ResourceMeter(std::string disk_folder, const std::string& system_root = "/");

  wire::ResourceTick sample(Time now);

 private:
  std::optional<wire::Usage> memory() const;
  std::optional<int64_t> busy_microseconds() const;
  double cpus() const;

  std::string disk_folder_;
  std::string proc_;
  std::string cgroup_;
  std::optional<int64_t> last_busy_;
  Time last_at_;
};

// hello's `host`.
Json describe_host();

}  // namespace fleet::process
