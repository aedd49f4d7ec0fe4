#pragma once

#include "io/fd.h"
#include "io/loop.h"
#include "node/agents/unit.h"
#include "node/core/machine.h"
#include "node/core/users.h"
#include "process/launch_folder.h"
#include "process/spawn.h"

namespace fleet::node {

struct AgentCommand {
  process::Command command;
  bool gives_up_root = false;
  std::optional<Unit> unit;
};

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

  // By their folders. `users` tells the agent of a folder that has been removed from a game that poses as one.
  static std::map<std::string, Running> find_running(const std::string& under,
                                                     const std::optional<UserRange>& users = {});
  static Result<ProcessId> start(AgentCommand agent, const process::LaunchFolder& folder);

  static void kill_all(const process::LaunchFolder& folder);  // The agent, any wrapper, and all that they have started.
  void watch(const process::LaunchFolder& folder, const std::optional<ProcessId>& process, Ended ended);
  void signal(const process::LaunchFolder& folder, int signal);

 private:
  struct Watched {
    std::string folder;
    Ended ended;
    io::Fd process;
    std::unique_ptr<io::FdWatch> exit;
    bool has_outlived_wrapper = false;
    int last_signal = 0;  // A wrapper may have got it, and not passed it on.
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
