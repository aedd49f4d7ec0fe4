#pragma once

#include "service/instances/instances.h"
#include "service/instances/request_router.h"
#include "service/planner/fleet_state.h"

namespace fleet::deployments {

using service::Key;
using service::Outcome;
using service::Transaction;

// Keeps each app's planner::FleetState in step with the store and the index, and tells the index what its servers are
// to their deployments.
class DeploymentCache {
 public:
  using Changed = std::function<void(const std::string& app)>;

  DeploymentCache(service::Context& context, service::Instances& instances);

  static Key deployment_key(const std::string& app, const std::string& name) {
    return schema::kDeployments.key(app, name);
  }
  static Key launch_key(const std::string& app, const ServerId& id) { return schema::kLaunches.key(app, id.str()); }
  static Key node_key(const std::string& app, const wire::NodeId& id) { return schema::kNodes.key(app, id.str()); }
  static Key drain_key(const std::string& app, const wire::NodeId& id) { return schema::kDrains.key(app, id.str()); }

  const planner::FleetState& operator[](const std::string& app) { return fleet_of(app); }
  const std::map<std::string, planner::FleetState>& all() const { return fleets_; }
  void on_change(Changed changed) { changed_.connect(std::move(changed)); }

  // Unless it has changed since we read it. With its end goes all that is stored of its server.
  void add_write(const std::string& app, const planner::Launch& launch, Transaction& writes) const;
  void add_write(const std::string& app, const planner::Deployment& deployment,
                 Transaction& writes);  // With its event.

  // On its provider's word that it has nothing of it, unless its agent is here to say otherwise.
  void end_launch(const std::string& app, const wire::LaunchId& id, const std::string& failure);

  LogEntry news_of(const std::string& app, const planner::Launch& failed);

  // From a provider whose places are not in the store, so that each instance watches them for itself. They are every
  // app's.
  void set_place(const planner::Place& place);
  void set_observation(const std::string& app, const ServerId& id, const wire::LaunchId& launch,
                       std::optional<planner::Observation> seen);

 private:
  planner::FleetState& fleet_of(const std::string& app);
  template <typename Read>
  auto read(const Key& key, Read reader) -> std::optional<std::invoke_result_t<Read, const Field&>>;
  void read_deployment(const Key& key);
  void read_launch(const Key& key);
  void read_node(const Key& key);
  void find_orphans();
  Time cut_off_at(const planner::NodeRecord& record, const planner::Node* known) const;
  void refresh(const std::string& app, const ServerId& id);
  void refresh(const std::string& app, const wire::NodeId& id);

  service::Context& context_;
  service::Instances& instances_;
  std::map<std::string, planner::FleetState> fleets_;
  std::map<wire::NodeId, planner::Place> places_;
  Signal<const std::string&> changed_;
};

}  // namespace fleet::deployments
