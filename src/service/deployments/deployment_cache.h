#pragma once

#include "service/instances/instances.h"
#include "service/planner/fleet_state.h"
#include "service/planner/machine_plan.h"

namespace fleet::deployments {

using service::Key;
using service::Outcome;
using service::Transaction;

// Keeps each app's planner::FleetState in step with the store and the index, and tells the index what its servers are
// to their deployments.
class DeploymentCache {
 public:
  DeploymentCache(service::Context& context, service::Instances& instances);

  const planner::FleetState& operator[](const std::string& app) { return fleet_of(app); }
  const std::map<std::string, planner::FleetState>& all() const { return fleets_; }
  bool leads(const std::string& app) const { return instances_.leads(app); }
  void on_change(std::function<void(const std::string& app)> changed) { changed_.connect(std::move(changed)); }

  void ask_for_plan(const std::string& app) { changed_.emit(app); }

  // Unless it has changed since we read it. With its end goes all that is stored of its server, unless a finisher takes
  // that over.
  void add_write(const std::string& app, const planner::Launch& launch, Transaction& writes,
                 bool has_finisher = false) const;
  void add_adoption(const std::string& app, planner::Launch launch, Transaction& writes);
  void add_server_removal(const std::string& app, const ServerId& id, Transaction& writes) const;
  // With its event.
  void add_write(const std::string& app, const planner::Deployment& deployment, Transaction& writes);

  void add_writes(const std::string& app, const planner::MachinePlan& plan,
                  Transaction& writes) const;  // But for its adds.

  // With its drain and its launches, whose matches are then lost. It is a conflict if the node has returned meanwhile.
  void add_removal(const std::string& app, const planner::Node& node, Transaction& writes);

  // On its provider's word that it has nothing of it, unless its agent is here to say otherwise.
  void end_launch(const std::string& app, const wire::LaunchId& id, const std::string& failure,
                  bool is_excused = false);

  LogEntry news_of(const std::string& app, const planner::Launch& failed);

  void set_machine_groups(const std::string& app, std::vector<planner::MachineGroup> groups);  // From the config.

  // From a provider whose places are not in the store, so that each instance watches them for itself. They are every
  // app's.
  void set_place(const planner::Place& place);
  void set_observation(const std::string& app, const ServerId& id, const wire::LaunchId& launch,
                       std::optional<planner::Observation> seen);

 private:
  planner::FleetState& fleet_of(const std::string& app) { return fleets_.try_emplace(app, blank_).first->second; }
  void read_deployment(const Key& key);
  void read_launch(const Key& key);
  void stand_in_if_missing(const std::string& app, const std::string& name);
  void read_node(const Key& key);
  void read_machine(const Key& key);
  void find_orphans();
  Time cut_off_at(const planner::NodeRecord& record, const planner::Node* known) const;
  void refresh(const std::string& app, const ServerId& id);
  void refresh(const std::string& app, const wire::NodeId& id);

  service::Context& context_;
  service::Instances& instances_;
  std::map<std::string, planner::FleetState> fleets_;
  planner::FleetState blank_;       // What each app starts from: only the places that all of them share.
  std::map<Key, Timer> schedules_;  // By deployment: when its scale may next change.
  Signal<const std::string&> changed_;
};

}  // namespace fleet::deployments
