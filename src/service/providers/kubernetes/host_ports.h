#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/url.h"

namespace fleet::kubernetes {

// A pod's host ports are chosen before its machine is, so the least used ones leave the scheduler the most choice.
class HostPorts {
 public:
  explicit HostPorts(PortRange range);

  // `count` different ones that are not in `avoid`, or fewer if the range has no more. They are then held for `pod`.
  std::vector<uint16_t> take(const std::string& pod, size_t count, const std::set<uint16_t>& avoid);
  void hold(const std::string& pod, std::set<uint16_t> ports);  // In place of what it held.

 private:
  struct Use {
    int64_t pods = 0;
    uint64_t changed_at = 0;  // Among equals the longest unchanged goes first, since players may still call the others.
    uint16_t port = 0;
    auto operator<=>(const Use&) const = default;
  };

  void count(uint16_t port, int change);

  std::map<uint16_t, Use> uses_;
  std::set<Use> in_order_;
  std::map<std::string, std::set<uint16_t>> held_;
  uint64_t changes_ = 0;
};

}  // namespace fleet::kubernetes
