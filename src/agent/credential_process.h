#pragma once

#include "agent/settings.h"
#include "artifacts/credentials.h"
#include "base/text.h"
#include "game/side_command.h"

namespace fleet::agent {

// Runs an AWS profile's credential_process as the agent's own user. It is no part of the game, so it neither delays
// the game's stop nor ends with it.
class CredentialProcess {
 public:
  static constexpr Millis kTimeout = 30s;

  CredentialProcess(io::Loop& loop, process::ProcessTree& processes)
      : processes_(processes), command_(loop, processes, game::SideCommand::Keeps::output), timeout_(loop) {}

  // One at a time.
  void run(const std::vector<std::string>& arguments, const artifacts::CommandDone& done) {
    const process::Command command{.arguments = arguments, .environment = environment_without_secrets()};
    const Result<> started = command_.run(command, [this, done](const ExitStatus& status, const std::string& output) {
      timeout_.cancel();
      if (status.code != 0) return done(Error{cat("it exited with status ", status.code)});
      done(output);
    });
    // The error's code is dropped, since the uploader would blame it on the file being sent.
    if (!started) return done(Error{started.error().message});
    processes_.set_apart(command_.pid());
    timeout_.after(kTimeout, [this, done] {
      command_.kill();
      done(Error{cat("it did not finish within ", whole_seconds(kTimeout), " s")});
    });
  }

 private:
  process::ProcessTree& processes_;
  game::SideCommand command_;
  Timer timeout_;
};

}  // namespace fleet::agent
