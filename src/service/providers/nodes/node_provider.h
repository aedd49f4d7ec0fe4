#pragma once

#include "service/deployments/provider.h"
#include "service/providers/nodes/machines.h"
#include "service/providers/nodes/node_gateway.h"

namespace fleet::nodes {

// Finds the mistakes that a file can have only on nodes.
void check_node_file(const Field& top, const planner::DeploymentFile& file);

// Servers in the slots of machines that run fleet-node.
class NodeProvider final : public deployments::Provider {
 public:
  NodeProvider(service::Context& context, DeploymentCache& cache, NodeGateway& nodes, Machines& machines)
      : context_(context), cache_(cache), nodes_(nodes), machines_(machines) {}

  void check_file(const Field& top, const planner::DeploymentFile& file) const override { check_node_file(top, file); }
  Result<> check(const std::string& app, const wire::StartRequest& start_request) const override;
  std::vector<std::string> warnings(const std::string& app, const planner::DeploymentFile& file) const override;
  void start(const std::string& app, const planner::Launch& launch, const wire::StartRequest& start_request) override;
  std::vector<planner::Stray> strays(const std::string& app) const override;
  Task add_writes(const std::string& app, const planner::Plan& plan, Transaction& writes) override {
    return machines_.add_writes(app, plan.machines, writes);
  }
  Time follow(const std::string& app, const planner::Plan& plan, planner::PlanClock clock) override;

 private:
  service::Context& context_;
  DeploymentCache& cache_;
  NodeGateway& nodes_;
  Machines& machines_;
  std::map<std::string, deployments::ResendLimiter> resends_;
};

}  // namespace fleet::nodes
