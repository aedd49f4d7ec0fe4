#include "service/providers/kubernetes/host_ports.h"

namespace fleet::kubernetes {

HostPorts::HostPorts(PortRange range) {
  for (int number = range.first; number <= range.last; ++number) {
    const auto port = static_cast<uint16_t>(number);
    in_order_.insert(uses_[port] = {.port = port});
  }
}

std::vector<uint16_t> HostPorts::take(const std::string& pod, size_t count, const std::set<uint16_t>& avoid) {
  std::vector<uint16_t> ports;
  for (auto use = in_order_.begin(); use != in_order_.end() && ports.size() < count; ++use) {
    if (!avoid.contains(use->port)) ports.push_back(use->port);
  }
  hold(pod, {ports.begin(), ports.end()});
  return ports;
}

void HostPorts::hold(const std::string& pod, std::set<uint16_t> ports) {
  if (const auto before = held_.extract(pod)) {
    for (const uint16_t port : before.mapped()) count(port, -1);
  }
  for (const uint16_t port : ports) count(port, 1);
  if (!ports.empty()) held_[pod] = std::move(ports);
}

void HostPorts::count(uint16_t port, int change) {
  const auto found = uses_.find(port);
  if (found == uses_.end()) return;
  Use& use = found->second;
  in_order_.erase(use);
  use.pods += change;
  use.changed_at = ++changes_;
  in_order_.insert(use);
}

}  // namespace fleet::kubernetes
