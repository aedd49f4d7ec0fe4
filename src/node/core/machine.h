#pragma once

#include <functional>
#include <set>

#include "base/exit_status.h"
#include "node/core/config.h"
#include "node/core/state.h"

namespace fleet::node {

// What the node's rules need of the machine. The simulation has its own. No callback comes from inside a call.
class Machine {
 public:
  struct AgentExit {
    std::optional<ExitStatus> status;  // Empty if nobody saw how the agent ended.
    std::vector<std::string> last_lines;
    // How the command of an agent with --once ended. Empty if the agent recorded nothing.
    std::string game_reason;
    std::optional<int> game_code;
    bool has_work_left = false;  // Match files or results that it has not delivered.

    std::string complaint() const;  // What the agent last complained of.
  };

  // What an agent has left for the node to read.
  struct AgentSigns {
    std::optional<Time> idle_beat;  // Only while it is not in use. It moves on while the agent is leaving.
    bool has_files_in_slot = false;
  };

  struct StartedFinisher {
    ProcessId process;
    std::string token_hash;
  };

  virtual ~Machine() = default;

  // Asked before each start. While `unavailable` has a text, every start is refused with it.
  virtual wire::NodeStatus status() = 0;
  virtual bool is_free(uint16_t port) = 0;
  virtual Result<> save(const State& state) = 0;
  virtual Result<> save(const Config& config) = 0;

  // The caller never has two fetches of one hash under way.
  virtual void fetch(const wire::Build& build, std::function<void(const Result<>&)> done) = 0;
  virtual void find_image(const std::string& /*name*/,
                          const std::function<void(const Result<std::string>& digest)>& done) {
    done(Error{"it runs no images", "unsupported_request"});
  }
  virtual void keep_only(const std::set<std::string>& builds) = 0;  // No other is wanted or in use, so it may go.
  // Makes room for the occupant's own copy of its build, which its agent will make, and lets its user have both.
  virtual void prepare_files(const SlotOccupant& occupant, const wire::ServerTemplate& server_template,
                             std::function<void(const Result<>&)> done) = 0;

  virtual Result<ProcessId> start(const SlotOccupant& occupant, const wire::StartRequest& start_request) = 0;
  // Calls back once the occupant's agent and its descendants have gone. An earlier run of the node may have started it.
  virtual void watch(const SlotOccupant& occupant, std::function<void(const AgentExit&)> ended) = 0;
  // An agent with no game and a new token, which delivers what the launch's earlier agents have not.
  virtual Result<StartedFinisher> start_finisher(const Finisher& finisher) = 0;
  virtual void finished(const SlotOccupant& /*launch*/) {}  // It has ended, and has nothing left to deliver.
  virtual AgentSigns signs_of(const SlotOccupant& occupant) = 0;
  virtual void ask_to_leave(const SlotOccupant& occupant) = 0;
  virtual void tell_deadline(const SlotOccupant& occupant, Time deadline) = 0;  // To one that is to leave.
  virtual void terminate(const SlotOccupant& occupant, bool by_force) = 0;
};

}  // namespace fleet::node
