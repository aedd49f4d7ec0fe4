#pragma once

#include "node/agents/agents.h"
#include "node/settings.h"

// The command line and the files of a slot's agent.
namespace fleet::node {

// What the node knows as it starts an agent.
struct LaunchContext {
  const Settings& settings;
  const Config& config;
  const SlotOccupant& occupant;
  const wire::StartRequest& start_request;
  std::string build;  // The folder of a deployment's files, if it has any.
  std::string image;
  uint16_t listener_port = 0;
};

// Makes the launch's folders and the agent's config file too.
Result<process::Command> prepare_agent(const LaunchContext& context);

// Reads a launch's occupant back from its folder, for a node that has lost its state.
std::optional<SlotOccupant> occupant_in(const process::LaunchFolder& folder);

}  // namespace fleet::node
