#pragma once

#include "io/fd.h"
#include "io/loop.h"
#include "node/core/machine.h"
#include "process/launch_folder.h"
#include "process/spawn.h"

namespace fleet::node {

// Starts and watches the node's agents, each known by its folder. They keep running while the node is killed and
// restarted.
class Agents {
 public:
  using Ended = std::function<void(const Machine::AgentExit&)>;

  explicit Agents(io::Loop& loop) : loop_(loop) {}

  struct Running {
    ProcessId process;
    bool is_finisher = false;
  };

  static std::map<std::string, Running> find_running(const std::string& under);  // By their folders.
  static Result<ProcessId> start(process::Command command, const process::LaunchFolder& folder);

  static void kill_all(const process::LaunchFolder& folder);  // The agent, any wrapper, and all that they have started.
  void watch(const process::LaunchFolder& folder, const std::optional<ProcessId>& process, Ended ended);
  void signal(const process::LaunchFolder& folder, int signal) const;

 private:
  struct Watched {
    std::string folder;
    Ended ended;
    io::Fd process;
    std::unique_ptr<io::FdWatch> exit;
  };

  void await(Watched& watched, const std::optional<ProcessId>& process);
  void gone(Watched& watched);

  io::Loop& loop_;
  std::map<std::string, Watched> watched_;
};

process::LaunchFolder folder_of(const std::string& state_dir, const SlotOccupant& occupant);

// An agent's environment: the node's, with `own` added. The node's FLEET_ variables are left out, since they hold its
// token and would be read as the agent's flags.
std::vector<std::string> environment_with(const wire::ByName<std::string>& own);

}  // namespace fleet::node
