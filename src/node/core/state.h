#pragma once

#include <deque>

#include "wire/node.h"

namespace fleet::node {

// A pid alone may be a stranger's by now.
struct ProcessId {
  std::string boot;
  int64_t pid = 0;
  int64_t started = 0;  // In clock ticks since that boot.
  bool operator==(const ProcessId&) const = default;
};

enum class Stop : uint8_t { unasked, when_idle, now };

// The launch that holds a slot.
struct Tenant {
  wire::LaunchId id;
  size_t slot = 0;
  wire::Role role;
  std::string build;  // Its hash, if it is an archive.
  std::vector<uint16_t> ports;
  std::optional<ProcessId> process;
  Stop stop = Stop::unasked;
};

// All that a node keeps through a restart.
struct State {
  static constexpr int kFormat = 1;

  std::map<size_t, Tenant> tenants;     // By slot.
  std::deque<wire::LaunchExit> exits;   // Not yet written to a socket, oldest first.
  std::deque<wire::LaunchId> used_ids;  // The latest that may not start again.
};

std::string slot_name(size_t slot);

Json to_json(const State& state);
Result<State> read_state(std::string_view text);  // Fails with the code `newer` for a later release's.

}  // namespace fleet::node
