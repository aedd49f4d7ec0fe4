#pragma once

#include "game/port_owner.h"
#include "session/server.h"

namespace fleet::game {

// Looks at the game's first port as often as the core asks, and tells the core what it finds.
class PortWatch {
 public:
  // Discovery takes a server's address from its agent's connection, so one of the game's family mends a mismatch.
  using Redial = std::function<void(session::IpFamily family)>;

  static constexpr Millis kFirstRedialDelay = 500ms;  // The game may be about to bind the other family too.
  static constexpr Millis kRedialPeriod = 60s;

  PortWatch(Scheduler& scheduler, const session::Access& access, PortOwner& port, Redial redial)
      : scheduler_(scheduler), access_(access), port_(port), redial_(std::move(redial)), timer_(scheduler) {}

  // Call it on each change of the server's state, before Discovery is told, so that a game which has just called
  // Ready() is not offered at an address that it does not listen on.
  void update();

 private:
  void look();
  session::PortStatus observe_port(bool needs_owner);
  void schedule(session::PortCheck next);
  void redial_if_due(std::optional<session::IpFamily> family);

  Scheduler& scheduler_;
  const session::Access& access_;
  PortOwner& port_;
  const Redial redial_;
  Timer timer_;
  Time watching_since_;
  Time redial_at_ = kNever;
};

}  // namespace fleet::game
