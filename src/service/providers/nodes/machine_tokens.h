#pragma once

#include "service/deployments/launch_tokens.h"
#include "wire/machine_token.h"

namespace fleet::nodes {

// A rented machine's name and its two tokens.
//
// The one in its user data, which its games could read, is good for one attempt to join. For that its node gets its
// own, which follows from the first and from a salt in the store: neither alone gives it away. The machine's name ends
// with the start of that one's hash, so a store that has lost the record still knows the machine's node.
class MachineTokens {
 public:
  struct Issued {
    wire::NodeId name;
    planner::Machine machine;
    wire::MachineToken to_join;
  };
  struct Holder {
    std::string app;
    wire::NodeId machine;
    bool is_gone = false;
  };

  MachineTokens(service::Context& context, deployments::DeploymentCache& cache,
                deployments::LaunchTokens::Crypto crypto)
      : context_(context), cache_(cache), crypto_(std::move(crypto)) {}

  Issued issue(const std::string& app, const planner::MachineGroup& group) const;
  // Another Discovery may rent from the same account, under the same group's name.
  bool could_be_ours(const std::string& app, const planner::MachineGroup& group, const wire::NodeId& name) const;

  // An attempt may be repeated, since its answer may be lost.
  void join(std::string_view token, const std::string& attempt,
            const std::function<void(const Result<std::string>&)>& done);
  // Fails with `not_found` for a machine that has no record, which the next list may give it.
  Result<Holder> holder_of(std::string_view own_token) const;

 private:
  std::string prefix_of(const std::string& app, const planner::MachineGroup& group) const;
  const planner::Machine* find(const wire::MachineToken& token) const;

  service::Context& context_;
  deployments::DeploymentCache& cache_;
  const deployments::LaunchTokens::Crypto crypto_;
};

}  // namespace fleet::nodes
