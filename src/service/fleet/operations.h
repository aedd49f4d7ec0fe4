#pragma once

#include "service/fleet/gateway.h"

namespace fleet::service {

// What an operator does to servers. Each intent is in the store before any agent hears of it.
class Operations {
 public:
  static constexpr Millis kRollCallPatience = 2s;
  using Done = std::function<void(const Result<>&)>;

  Operations(Context& context, Retirements& retirements, Switchboard& switchboard)
      : context_(context), retirements_(retirements), switchboard_(switchboard) {}

  // These are done once the agent has acted, if it is connected. Otherwise it hears in its welcome.
  void retire(const Address& server, bool exit, const Done& done);
  void end_retirement(const Address& server, const Done& done);

  void forget(const Address& server, const Done& done);

  // What the agents make of the fleet's config as it is now.
  struct RollCall {
    size_t applied = 0;
    size_t unanswered = 0;
    std::map<std::string, std::vector<ServerId>> refusals;  // By their reason.
  };
  void call_the_roll(const std::string& app, std::function<void(const RollCall&)> done);

 private:
  bool knows(const Address& server) const;
  void direct(const Address& server, Transaction intent, const Done& done);

  Context& context_;
  Retirements& retirements_;
  Switchboard& switchboard_;
};

}  // namespace fleet::service
