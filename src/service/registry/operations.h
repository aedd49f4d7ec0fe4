#pragma once

#include "service/registry/agent_gateway.h"
#include "service/registry/audit.h"

namespace fleet::service {

// What an operator does to servers. Each intent is in the store before any agent hears of it.
class Operations {
 public:
  static constexpr Millis kConfigTimeout = 2s;
  using Done = std::function<void(const Result<>&)>;

  Operations(Context& context, Retirements& retirements, RequestRouter& router)
      : context_(context), retirements_(retirements), router_(router) {}

  // These are done once the agent has acted, if it is connected. Otherwise it hears in its welcome.
  void retire(const PeerAddress& server, bool exit, const Done& done, const Audit& audit = {});
  void end_retirement(const PeerAddress& server, const Done& done, const Audit& audit = {});

  void forget(const PeerAddress& server, const Done& done, const Audit& audit = {});

  // What the agents make of the fleet's config as it is now.
  struct ConfigResults {
    size_t applied = 0;
    size_t unanswered = 0;
    std::map<std::string, std::vector<ServerId>> refusals;  // By their reason.
  };
  void collect_config_results(const std::string& app, std::function<void(const ConfigResults&)> done);

 private:
  bool knows(const PeerAddress& server) const;
  void direct(const PeerAddress& server, const std::optional<Retirement>& wanted, const Done& done, const Audit& audit);

  Context& context_;
  Retirements& retirements_;
  RequestRouter& router_;
};

}  // namespace fleet::service
