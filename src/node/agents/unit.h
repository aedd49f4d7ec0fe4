#pragma once

#include "process/spawn.h"
#include "wire/size.h"

// An agent in a transient systemd service of its own, which holds its limits and stops it in order at shutdown.
namespace fleet::node {

struct Unit {
  std::string name;
  std::string description;
  wire::ResourceLimits limits;
  Seconds stop_timeout{};
  std::string log;
  std::vector<std::string> paths;  // Those of ours that it must see, even if they are in /tmp.
};

bool is_started_by_systemd();

// The command that starts `agent` in that unit, and ends as soon as it has. Everyone can read its variables.
process::Command in_unit(const process::Command& agent, const Unit& unit);

}  // namespace fleet::node
