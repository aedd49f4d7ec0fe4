#pragma once

#include "discovery/link.h"

namespace fleet::test {

// The real session core and link around a game that is only a few events: it starts and stops at once.
class ModelAgent {
 public:
  struct Hooks {
    std::function<void(std::function<void(Dialled)>)> dial;
    Task changed;                                                                    // The view did.
    std::function<void(session::Server&, const session::Server::Event&)> run_event;  // To look before and after.
  };

  ModelAgent(Scheduler& scheduler, const std::string& id, const config::Config& config, uint64_t seed, Hooks hooks,
             const wire::Meta& meta = {});

  void step(const session::Server::Event& event);
  void end_game(const session::ExitStatus& status);

  session::Server server;
  discovery::Link link;

 private:
  void carry_out(const session::Effect& effect);

  Scheduler& scheduler_;
  Hooks hooks_;
  Timer timer_;
  bool game_runs_ = false;
};

}  // namespace fleet::test
