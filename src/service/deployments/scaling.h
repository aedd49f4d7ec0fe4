#pragma once

#include "service/deployments/launch_tokens.h"
#include "service/deployments/provider.h"
#include "service/service.h"

namespace fleet::deployments {

// Runs the planner whenever anything that it reads has changed. Every instance plans, since each needs the offers; the
// one that leads the app acts.
//   1. A plan is committed by compare-and-set on one key for the app, so of two that believe they lead, one acts.
//   2. A start is sent once. If that is lost, the launch is called off and another is made.
//   3. Nothing is ever stopped: agents are asked to leave, and they decide when.
class Scaling {
 public:
  Scaling(service::Service& service, DeploymentCache& cache, Provider& nodes, const LaunchTokens& tokens);

  void set_cluster(Provider* pods) { pods_ = pods; }

  // Whether a server of that file could be asked for. It is found out before the file is stored.
  Result<> check(const std::string& app, const planner::DeploymentFile& file) const;
  planner::Plan preview(const std::string& app);  // For people: nothing comes of it.

 private:
  struct App {
    explicit App(Scheduler& scheduler) : timer(scheduler) {}
    Timer timer;
    Time cooldown_until;
    planner::PlannerMemory memory;
    bool is_committing = false;
    ResendLimiter resends;
  };

  using StartRequests = std::vector<std::pair<planner::Launch, wire::StartRequest>>;

  App& state_of(const std::string& app) { return apps_.try_emplace(app, context_.scheduler).first->second; }
  void schedule(const std::string& app, Time time);
  void run(const std::string& app);
  void commit(const std::string& app, planner::Plan& plan);
  StartRequests add_starts(const std::string& app, std::vector<planner::Launch>& starts, Transaction& writes);
  void remind(const std::string& app, const planner::Plan& plan);

  service::Service& service_;
  service::Context& context_;
  DeploymentCache& cache_;
  Provider& nodes_;
  Provider* pods_ = nullptr;
  const LaunchTokens& tokens_;
  std::map<std::string, App> apps_;
};

}  // namespace fleet::deployments
