#pragma once

#include "node/settings.h"
#include "process/launch_folder.h"
#include "process/spawn.h"

// The command line of a slot's agent. It says enough for a node that has lost its state to tell whose the agent is.
namespace fleet::node {

// In the environment of the agent and all that it starts.
inline std::string marker_of(const wire::LaunchId& id) { return "FLEET_LAUNCH_ID=" + id.str(); }

process::LaunchFolder folder_of(const std::string& state_dir, const Tenant& tenant);

// Makes the launch's folder and the agent's config file too. `build` is the folder of the game's files, if it has any.
Result<process::Command> prepare_agent(const Settings& settings, const Tenant& tenant, const wire::Order& order,
                                       const std::string& build);

std::optional<Tenant> recognise_agent(const std::string& state_dir, const std::vector<std::string_view>& arguments);

}  // namespace fleet::node
