#pragma once

#include "service/fleet/service.h"
#include "service/providers/launch_tokens.h"
#include "service/providers/provider.h"

namespace fleet::providers {

// Runs the scaler whenever anything that it reads has changed. Every instance plans, since each needs the offers; the
// one that leads the app acts.
//   1. A plan is committed by compare-and-set on one key for the app, so of two that believe they lead, one acts.
//   2. A start is sent once. If that is lost, the launch is called off and another is made.
//   3. Nothing is ever stopped: agents are asked to leave, and they decide when.
class Scaling {
 public:
  Scaling(service::Service& service, Census& census, Provider& nodes, const LaunchTokens& tokens);

  void set_cluster(Provider* pods) { pods_ = pods; }

  // Whether a server of that file could be asked for. It is found out before the file is stored.
  Result<> check(const std::string& app, const scaler::DeploymentFile& file) const;
  scaler::Plan preview(const std::string& app);  // For people: nothing comes of it.

 private:
  struct App {
    explicit App(Scheduler& scheduler) : timer(scheduler) {}
    Timer timer;
    Time rests_until;
    scaler::Memory memory;
    bool is_committing = false;
    Reminders reminders;
  };

  using Orders = std::vector<std::pair<scaler::Launch, wire::Order>>;

  App& state_of(const std::string& app) { return apps_.try_emplace(app, context_.scheduler).first->second; }
  void schedule(const std::string& app, Time time);
  void run(const std::string& app);
  void commit(const std::string& app, scaler::Plan& plan);
  Orders add_starts(const std::string& app, std::vector<scaler::Launch>& starts, Transaction& writes);
  void remind(const std::string& app, const scaler::Plan& plan);

  service::Service& service_;
  service::Context& context_;
  Census& census_;
  Provider& nodes_;
  Provider* pods_ = nullptr;
  const LaunchTokens& tokens_;
  std::map<std::string, App> apps_;
};

}  // namespace fleet::providers
