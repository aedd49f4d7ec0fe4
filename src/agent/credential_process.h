#pragma once

#include "artifacts/credential_cache.h"
#include "game/side_command.h"

namespace fleet::agent {

// Runs an AWS profile's credential_process as the agent's own user. It is no part of the game, so it neither delays
// the game's stop nor ends with it.
class CredentialProcess {
 public:
  static constexpr Millis kTimeout = 30s;

  CredentialProcess(io::Loop& loop, process::ProcessTree& processes)
      : processes_(processes), command_(loop, processes, game::SideCommand::Keeps::output), timeout_(loop) {}

  void run(const std::vector<std::string>& arguments, const artifacts::CommandDone& done);  // One at a time.

 private:
  process::ProcessTree& processes_;
  game::SideCommand command_;
  Timer timeout_;
};

}  // namespace fleet::agent
