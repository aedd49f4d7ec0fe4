#pragma once

#include "service/planner/plan.h"
#include "service/providers/nodes/machine_tokens.h"

namespace fleet::nodes {

// Runs the groups' commands as plans ask, and writes down what they answer. It decides nothing.
//   1. A machine is in the store before `add` is run, which happens once. If that is lost, it is removed.
//   2. `remove` is run only for one that the store has given up, and again until a list lacks it.
class Machines {
 public:
  static constexpr size_t kMostRemovesAtOnce = 8;  // In each app.

  // It answers later, with the command's output. An error has the code `lost` if the command did not end by itself.
  using Answer = std::function<void(const Result<std::string>&)>;
  using Run = std::function<void(std::vector<std::string> arguments, std::string input, Answer answer)>;

  Machines(service::Context& context, deployments::DeploymentCache& cache, const MachineTokens& tokens)
      : context_(context), cache_(cache), tokens_(tokens) {}

  void run_commands_with(Run run) { run_ = std::move(run); }  // Before any group is configured.

  Task add_writes(const std::string& app, const planner::MachinePlan& plan, store::Transaction& writes);
  void follow(const std::string& app, const planner::MachinePlan& plan);

 private:
  // What is under way for an app.
  struct Calls {
    std::set<std::string> lists;
    std::set<wire::NodeId> removes;
  };
  using Change = std::function<planner::MachinePlan(const planner::FleetState&)>;

  void call(const planner::MachineGroup& group, const char* verb, const Json& input, Answer answer);
  void add(const std::string& app, const MachineTokens::Issued& issued);
  void list(const std::string& app, const planner::MachineGroup& group);
  void remove(const std::string& app, const wire::NodeId& name);
  void save(const std::string& app, const std::string& group, const Change& change, const Task& done);
  std::vector<LogEntry> news_of(const std::string& app, const planner::MachinePlan& plan);

  service::Context& context_;
  deployments::DeploymentCache& cache_;
  const MachineTokens& tokens_;
  Run run_;
  std::map<std::string, Calls> calls_;
};

}  // namespace fleet::nodes
