#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/url.h"

namespace fleet::kubernetes {

// A pod's host ports are chosen before its machine is, so the least used ones leave the scheduler the most choice.
class HostPorts {
 public:
  explicit HostPorts(PortRange range) {
    for (int number = range.first; number <= range.last; ++number) {
      const auto port = static_cast<uint16_t>(number);
      in_order_.insert(uses_[port] = {.port = port});
    }
  }

  // `count` different ones that are not in `avoid`, or fewer if the range has no more. They are then held for `pod`.
  std::vector<uint16_t> take(const std::string& pod, size_t count, const std::set<uint16_t>& avoid) {
    std::vector<uint16_t> ports;
    for (auto use = in_order_.begin(); use != in_order_.end() && ports.size() < count; ++use) {
      if (!avoid.contains(use->port)) ports.push_back(use->port);
    }
    hold(pod, {ports.begin(), ports.end()});
    return ports;
  }

  // In place of what it held.
  void hold(const std::string& pod, std::set<uint16_t> ports) {
    if (const auto before = held_.extract(pod)) {
      for (const uint16_t port : before.mapped()) count(port, -1);
    }
    for (const uint16_t port : ports) count(port, 1);
    if (!ports.empty()) held_[pod] = std::move(ports);
  }

 private:
  struct Use {
    int64_t pods = 0;
    uint64_t changed_at = 0;  // Among equals the longest unchanged goes first, since players may still call the others.
    uint16_t port = 0;
    auto operator<=>(const Use&) const = default;
  };

  void count(uint16_t port, int change) {
    const auto found = uses_.find(port);
    if (found == uses_.end()) return;
    Use& use = found->second;
    in_order_.erase(use);
    use.pods += change;
    use.changed_at = ++changes_;
    in_order_.insert(use);
  }

  std::map<uint16_t, Use> uses_;
  std::set<Use> in_order_;
  std::map<std::string, std::set<uint16_t>> held_;
  uint64_t changes_ = 0;
};

}  // namespace fleet::kubernetes
