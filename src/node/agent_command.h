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
  std::string build;    // The folder of a deployment's files, if it has any.
  std::string fetched;  // The folder that the node has fetched those into.
  bool is_overlaid = false;
  std::string image;  // Of the node's own game.
  uint16_t listener_port = 0;
};

// Makes the launch's folders and the agent's config file too.
Result<AgentCommand> prepare_agent(const LaunchContext& context);

// For an agent that delivers what the launch's earlier ones have not. It needs no room on the disk.
struct FinisherCommand {
  AgentCommand agent;
  std::string token;
};
Result<FinisherCommand> prepare_finisher(const Settings& settings, const Config& config, const Finisher& finisher);

// Nothing under a node that is not root.
Result<std::optional<Users>> users_of(const Settings& settings, const SlotOccupant& launch, const Json& agent_config);

void remove_finishers_spool(const std::string& state_dir, const SlotOccupant& launch);  // If it is empty.

// Whether a next server in the launch's slot could wipe its match files, or take its spool.
bool has_files_in_slot(const std::string& state_dir, const SlotOccupant& launch);

// Reads a launch's occupant back from its folder, for a node that has lost its state.
std::optional<SlotOccupant> occupant_in(const process::LaunchFolder& folder);

}  // namespace fleet::node
