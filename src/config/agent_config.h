#pragma once

#include <functional>

#include "config/section.h"

// The contract's agentConfig: the sections that belong to the fleet.
namespace fleet::config {

void read_fleet_sections(Section& top, Config& config);

// What Discovery checks before it stores one. Null is valid, and clears.
Result<> validate_agent_config(const Json& agent_config);
// And what it checks of a write, but not of one that an earlier version stored.
Result<> validate_change(const Json& before, const Json& after);

Json to_json(const std::vector<Counter>& counters);

// What only the agent can know: whether its folders and ports allow this config.
using LocalCheck = std::function<Result<>(const Config&)>;

struct Overlay {
  Config config;
  std::optional<Error> error;
};

// Lays `agent_config` over `file`, key by key. A section that cannot be applied stays as it is in `current`, but
// for `recycle`, which then does nothing.
Overlay overlay(const Config& file, const Config& current, const Json& agent_config, const LocalCheck& check);

}  // namespace fleet::config
