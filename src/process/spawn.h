#pragma once

#include <sys/types.h>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace fleet::process {

struct Command {
  std::vector<std::string> arguments;
  std::string folder;                    // Empty: ours.
  std::vector<std::string> environment;  // NAME=value, the whole of it.
  std::optional<int64_t> uid;
  std::optional<int64_t> gid;
  std::optional<int64_t> max_processes;  // Of its user, with their threads.
  std::optional<int64_t> max_core_bytes;
  bool outlives_us = false;  // Otherwise it dies with the thread that starts it.
  // A program with its arguments, which runs the command as its one child, and passes on no signal.
  std::vector<std::string> sandbox;
};

struct Streams {
  int in;
  int out;
  int err;
  bool in_is_terminal = false;
};

// Its program, as a shell would find it from the folder that it will run in. Empty if it is not on the PATH.
std::string locate(const Command& command);

// Starts the command in a session of its own, with default signals and no other descriptor of ours. Nobody waits
// for it: see ProcessTree. An error's code is errno's name.
Result<pid_t> spawn(const Command& command, Streams streams);

std::vector<std::string> own_environment();

}  // namespace fleet::process
