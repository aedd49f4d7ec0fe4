#pragma once

#include "service/deployments/deployment_cache.h"
#include "service/registry/audit.h"

namespace fleet::deployments {

// What an operator does to deployments and nodes. Each only writes to the store: the planner does the rest.
class Deployments {
 public:
  static constexpr size_t kMaxDeployments = 200;  // In each app.

  using Edit = std::function<Result<>(planner::Deployment&)>;
  struct Edited {
    bool changed = false;
    bool is_new_revision = false;
    planner::Deployment deployment;
    Json before;  // As planner::state_of() has it.
  };
  using Audit = service::Audit;
  using Done = std::function<void(const Result<Edited>&)>;

  Deployments(service::Context& context, DeploymentCache& cache) : context_(context), cache_(cache) {}

  Result<Edited> try_out(const std::string& app, const planner::DeploymentFile& file);
  void apply(const std::string& app, const planner::DeploymentFile& file, const Done& done, const Audit& audit = {});
  void remove(const std::string& app, const std::string& name, const Done& done, const Audit& audit = {});
  // A deployment that is set aside refuses this. It can only be replaced or removed.
  void edit(const std::string& app, const std::string& name, const Edit& change, const Done& done,
            const Audit& audit = {});
  void set_drain(const std::string& app, const wire::NodeId& node, const std::optional<planner::Drain>& drain,
                 const std::function<void(const Result<>&)>& done, const Audit& audit = {});
  // For a machine that has gone for good. It is refused while its node or any of its agents is connected. A rented one
  // is removed.
  void forget_node(const std::string& app, const wire::NodeId& id, const std::function<void(const Result<>&)>& done,
                   const Audit& audit = {});

 private:
  using Make = std::function<Result<Edited>(Transaction&)>;

  Result<Edited> edited(const std::string& app, const std::string& name, const Edit& change);
  Result<> hold_build(const std::string& app, const wire::Build& build, Transaction& writes) const;
  void save(const std::string& app, const std::string& name, const Make& make, const Done& done, const Audit& audit);

  service::Context& context_;
  DeploymentCache& cache_;
};

}  // namespace fleet::deployments
