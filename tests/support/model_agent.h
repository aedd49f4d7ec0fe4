#pragma once

#include "agent/locked_server/locked_server.h"
#include "discovery/link.h"

namespace fleet::test {

// The real session core and link around a game that is only a few events: it starts and stops at once.
class ModelAgent {
 public:
  struct Hooks {
    std::function<void(std::function<void(Dialled)>)> dial;
    Task changed;                                                                    // The view did.
    std::function<void(session::Server&, const session::Server::Event&)> run_event;  // To look before and after.
    Task started;                                                                    // A game process has.
    Task stopping_game;  // The core has asked for that, and the game still runs.
    Task finished;       // The agent would now exit.
    std::function<void(const Task& go_on)>
        finishing;  // Its game is over, and it goes on to its last reports when told.
    Millis report_wait = 2s;
    // For a deployment's server.
    std::string launch;
    bool is_finisher = false;
    discovery::ReportFile* report_file = nullptr;
    std::function<void(bool in_use)> note_use;
  };

  ModelAgent(Scheduler& scheduler, const std::string& id, const config::Config& config, uint64_t seed, Hooks hooks,
             const wire::Meta& meta = {});

  void step(const session::Server::Event& event);
  void end_game(const ExitStatus& status);
  const session::Server& server() const { return *server_; }
  bool game_runs() const { return game_runs_; }

  discovery::Link link;

 private:
  void carry_out(const session::Effect& effect);
  void leave();

  Scheduler& scheduler_;
  Hooks hooks_;
  agent::LockedServer locked_server_;
  const session::Server* server_ = nullptr;  // Safe to read without the lock, since a model has one thread.
  bool game_runs_ = false;
};

}  // namespace fleet::test
