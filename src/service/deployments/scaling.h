#pragma once

#include "base/debouncer.h"
#include "service/deployments/disruption_watch.h"
#include "service/deployments/launch_tokens.h"
#include "service/deployments/provider.h"
#include "service/service.h"

namespace fleet::deployments {

// Runs the planner whenever anything that it reads has changed. Every instance plans, since each needs the offers; the
// one that leads the app acts.
//   1. A plan is committed by compare-and-set on one key for the app, so of two that believe they lead, one acts.
//   2. A start is sent once. If that is lost, the launch is withdrawn and another is made.
//   3. Nothing is ever stopped: agents are asked to leave, and they decide when.
class Scaling {
 public:
  Scaling(service::Service& service, DeploymentCache& cache, const LaunchTokens& tokens, DisruptionWatch& disruptions);

  // Every provider that a file can name must be added before the store opens.
  void add_provider(std::string_view name, Provider& provider) { providers_.emplace(name, &provider); }
  Provider& provider_of(const wire::ServerTemplate& server_template) const;

  Result<planner::DeploymentFile> read_file(const Json& body) const;  // With its provider's rules.
  // Whether a server of that file could be asked for. It is found out before the file is stored.
  Result<> check(const std::string& app, const planner::DeploymentFile& file) const;
  Result<std::string> address_of(const service::PeerAddress& server) const;  // As its provider answers.
  planner::Plan preview(const std::string& app);                             // For people: nothing comes of it.
  std::shared_ptr<void> read_log(const service::PeerAddress& server, const LogReading& reading) const;
  // Takes in the stray of another store whose token this is, if there is one: it has dialled us, so it is ours.
  void adopt_caller(std::string_view token, const Task& done);

 private:
  struct App {
    App(Scheduler& scheduler, Task run) : planning(scheduler, std::move(run)) {}
    Debouncer planning;
    planner::PlannerMemory memory;
    bool is_committing = false;
    ResendLimiter resends;
  };

  using StartRequests = std::vector<std::pair<planner::Launch, wire::StartRequest>>;

  App& state_of(const std::string& app);
  void schedule(const std::string& app, Time time) { state_of(app).planning.run_by(time); }
  void run(const std::string& app);
  bool adopt_strays(const std::string& app);
  void commit(const std::string& app, planner::Plan& plan);
  StartRequests add_starts(const std::string& app, std::vector<planner::Launch>& starts, Transaction& writes);
  void remind(const std::string& app, const planner::Plan& plan);

  service::Service& service_;
  service::Context& context_;
  DeploymentCache& cache_;
  wire::ByName<Provider*> providers_;
  const LaunchTokens& tokens_;
  DisruptionWatch& disruptions_;
  std::map<std::string, App> apps_;
};

}  // namespace fleet::deployments
