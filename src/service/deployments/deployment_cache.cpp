#include "service/deployments/deployment_cache.h"

#include "base/text.h"
#include "service/deployments/rollout_event.h"
#include "service/registry/history_recorder.h"
#include "service/registry/retirements.h"
#include "service/registry/server_registry.h"

namespace fleet::deployments {

namespace {

service::DeploymentInfo deployment_info_of(const planner::Replica& replica, const planner::Deployment* deployment) {
  const wire::Role& role = replica.launch.role;
  service::DeploymentInfo deployment_info{role.deployment, replica.observed.machine, replica.observed.machine_tier,
                                          replica.observed.machine_load};
  deployment_info.revision = role.revision;
  if (deployment == nullptr || deployment->is_set_aside) return deployment_info;
  deployment_info.is_outdated = replica.observed.is_drained || replica.launch.withdrawn;
  deployment_info.needs_version = deployment->needs_version(replica.launch);
  if (deployment_info.needs_version) return deployment_info;  // It has no part in a rollout.
  deployment_info.is_canary = deployment->candidate() != nullptr && role.revision == deployment->target;
  deployment_info.canary_percent = deployment->candidate() != nullptr ? deployment->policy.canary_percent : 0;
  deployment_info.is_outdated =
      deployment_info.is_outdated || (!deployment_info.is_canary && role.revision != deployment->serving().number &&
                                      !deployment->protects(replica.launch));
  return deployment_info;
}

template <typename Record>
std::optional<Record> read_stored(service::Context& context, const Key& key, Record (*reader)(const Field&)) {
  if (!context.store.has(key)) return std::nullopt;
  auto record = read_json(context.store.get(key), reader);
  if (record) return std::move(*record);
  context.note({Level::warn, cat("skipping the stored ", key.str(), ": ", record.error().message)});
  return std::nullopt;
}

}  // namespace

LogEntry DeploymentCache::news_of(const std::string& app, const planner::Launch& failed) {
  return {Level::warn, cat(app, "/", fleet_of(app).describe_failure(failed))};
}

void DeploymentCache::add_write(const std::string& app, const planner::Deployment& deployment, Transaction& writes) {
  constexpr std::array<std::string_view, 6> kEvents = {"started",  "failed",    "canary",
                                                       "released", "completed", "removing"};
  schema::kDeployments.put(writes, schema::kDeployments.key(app, deployment.name), deployment);
  const planner::Deployment* before = fleet_of(app).find_deployment(deployment.name);
  const bool has_new_target = before == nullptr || before->target != deployment.target;
  if (!has_new_target && before->stage == deployment.stage) return;
  if (deployment.stage == planner::Stage::removing) {
    schema::kRemovals.put(writes, schema::kRemovals.key(app, deployment.name), context_.now());
  }
  const bool went_back = has_new_target && deployment.rejected != 0;
  const RolloutEvent data{.deployment = deployment.name,
                          .revision = deployment.target,
                          .version = deployment.find(deployment.target)->server_template.version,
                          .rolled_back_from = deployment.rejected,
                          .reason = deployment.why};
  const std::string type = cat("rollout.", went_back ? "rolled_back" : name_of(deployment.stage, kEvents));
  writes.append(service::event_of(app, type, context_.now(), encode(data)));
}

DeploymentCache::DeploymentCache(service::Context& context, service::Instances& instances)
    : context_(context), instances_(instances) {
  const auto watch = [this](std::string_view kind, std::function<void(const Key&)> take) {
    context_.store.watch(kind, [this, take = std::move(take)](const Key& key, bool /*by_us*/) {
      take(key);
      changed_.emit(key.app);
    });
  };
  watch(schema::kDeployments.kind, [this](const Key& key) { read_deployment(key); });
  watch(schema::kLaunches.kind, [this](const Key& key) { read_launch(key); });
  watch(schema::kNodes.kind, [this](const Key& key) { read_node(key); });
  watch(schema::kDrains.kind, [this](const Key& key) {
    fleet_of(key.app).set_drain(wire::NodeId(key.id), schema::kDrains.get(context_.store, key), context_.now());
    refresh(key.app, wire::NodeId(key.id));
  });
  watch(schema::kMachines.kind, [this](const Key& key) { read_machine(key); });
  watch(schema::kMachineGroups.kind, [this](const Key& key) {
    fleet_of(key.app).set_machine_group_record(
        key.id, schema::kMachineGroups.get(context_.store, key).value_or(planner::MachineGroupRecord()));
  });
  context.fleets.on_change([this](const std::string& app, const ServerId& id) {
    if (fleet_of(app).find(id) == nullptr) return;
    refresh(app, id);
    changed_.emit(app);
  });
  instances.on_change([this] { find_orphans(); });
}

void DeploymentCache::set_place(const planner::Place& place) {
  const auto known = blank_.other_places().find(place.id);
  if (known != blank_.other_places().end() && known->second == place) return;
  blank_.set_place(place);
  for (auto& [app, fleet] : fleets_) {
    fleet.set_place(place);
    changed_.emit(app);
  }
}

void DeploymentCache::set_observation(const std::string& app, const ServerId& id, const wire::LaunchId& launch,
                                      std::optional<planner::Observation> seen) {
  fleet_of(app).set_observation(id, launch, std::move(seen), context_.now());
  refresh(app, id);
  changed_.emit(app);
}

void DeploymentCache::read_deployment(const Key& key) {
  planner::FleetState& fleet = fleet_of(key.app);
  std::optional<planner::Deployment> deployment;
  if (context_.store.has(key)) {
    Result<planner::Deployment> stored = planner::parse_deployment(context_.store.text(key));
    deployment = stored ? std::move(*stored) : planner::Deployment::set_aside(key.id, stored.error().message);
    if (!stored) context_.note({Level::warn, cat(key.app, "/", key.id, ": ", deployment->why)});
  }
  const Time rescaled_at = deployment ? deployment->policy.follow_schedules(context_.now()) : kNever;
  schedules_.try_emplace(key, context_.scheduler).first->second.at(rescaled_at, [this, key] {
    read_deployment(key);
    changed_.emit(key.app);
  });
  if (rescaled_at == kNever) schedules_.erase(key);
  fleet.set_deployment(key.id, std::move(deployment));
  stand_in_if_missing(key.app, key.id);
  if (const auto group = fleet.groups().find(key.id); group != fleet.groups().end()) {
    for (const planner::Replica& replica : group->second.replicas) refresh(key.app, replica.launch.role.server);
  }
}

void DeploymentCache::read_launch(const Key& key) {
  planner::FleetState& fleet = fleet_of(key.app);
  const ServerId id(key.id);
  const auto node_and_deployment = [&] {
    const planner::Replica* replica = fleet.find(id);
    return replica != nullptr ? std::pair(replica->launch.node, replica->launch.role.deployment)
                              : std::pair(wire::NodeId(), std::string());
  };
  const auto before = node_and_deployment();
  fleet.set_launch(id, read_stored(context_, key, planner::read_launch), context_.now());
  const auto after = node_and_deployment();

  refresh(key.app, id);
  if (before == after) return;
  for (const auto& [node, deployment] : {before, after}) {
    stand_in_if_missing(key.app, deployment);
    refresh(key.app, node);
  }
}

// So that its servers are shown and looked after, and it can be deployed again or removed.
void DeploymentCache::stand_in_if_missing(const std::string& app, const std::string& name) {
  planner::FleetState& fleet = fleet_of(app);
  const auto group = fleet.groups().find(name);
  if (group == fleet.groups().end() || context_.store.has(schema::kDeployments.key(app, name))) return;
  if (group->second.replicas.empty()) return fleet.set_deployment(name, std::nullopt);
  if (!group->second.deployment) fleet.set_deployment(name, planner::Deployment::missing(name));
}

Time DeploymentCache::cut_off_at(const planner::NodeRecord& record, const planner::Node* known) const {
  if (record.hung_up_at != kNever || instances_.is_alive(record.owner)) return record.hung_up_at;
  return known != nullptr ? std::min(known->cut_off_at, context_.now()) : context_.now();
}

void DeploymentCache::read_node(const Key& key) {
  planner::FleetState& fleet = fleet_of(key.app);
  const wire::NodeId id(key.id);
  auto record = read_stored(context_, key, planner::read_node_record);
  const Time since = record ? cut_off_at(*record, fleet.find_node(id)) : context_.now();
  fleet.set_node(id, std::move(record), since, context_.now());
  refresh(key.app, id);
}

void DeploymentCache::read_machine(const Key& key) {
  const wire::NodeId name(key.id);
  fleet_of(key.app).set_machine(name, schema::kMachines.get(context_.store, key), context_.now());
  refresh(key.app, name);
}

void DeploymentCache::set_machine_groups(const std::string& app, std::vector<planner::MachineGroup> groups) {
  if (groups.empty() && (!fleets_.contains(app) || fleet_of(app).machine_groups().empty())) return;
  planner::FleetState& fleet = fleet_of(app);
  fleet.set_machine_groups(std::move(groups), context_.now());
  for (const auto& [name, machine] : fleet.machines()) refresh(app, name);
  changed_.emit(app);
}

void DeploymentCache::find_orphans() {
  for (auto& [app, fleet] : fleets_) {
    for (const auto& [id, node] : fleet.nodes()) {
      if (node.record.owner.empty()) continue;
      if (const Time since = cut_off_at(node.record, &node); since != node.cut_off_at) {
        fleet.set_node(id, node.record, since, context_.now());
      }
    }
    changed_.emit(app);
  }
}

void DeploymentCache::refresh(const std::string& app, const ServerId& id) {
  planner::FleetState& fleet = fleet_of(app);
  service::ServerIndex& index = context_.fleets[app];
  const service::Server* server = index.find(id);
  fleet.set_server(id, server, context_.now());
  const planner::Replica* replica = fleet.find(id);
  if (server == nullptr || replica == nullptr) return;
  const auto info = deployment_info_of(*replica, fleet.find_deployment(replica->launch.role.deployment));
  if (info != server->deployment_info) index.edit(id, [&](service::Server& edited) { edited.deployment_info = info; });
}

void DeploymentCache::refresh(const std::string& app, const wire::NodeId& id) {
  if (const planner::Node* node = fleet_of(app).find_node(id)) {
    for (const ServerId& server : node->servers) refresh(app, server);
  }
}

void DeploymentCache::add_write(const std::string& app, const planner::Launch& launch, Transaction& writes,
                                bool has_finisher) const {
  const ServerId& id = launch.role.server;
  const Key key = schema::kLaunches.key(app, id.str());
  if_unchanged(context_.store, key, writes);
  if (!launch.has_ended()) {
    schema::kLaunches.put(writes, key, launch, store::kForever);
    return;
  }
  if (launch.is_worth_keeping()) {
    schema::kLaunches.put(writes, key, launch);
  } else {
    writes.erase(key);
  }
  if (!has_finisher) add_server_removal(app, id, writes);
}

void DeploymentCache::add_writes(const std::string& app, const planner::MachinePlan& plan, Transaction& writes) const {
  for (const auto& [name, machine] : plan.amended) {
    const Key key = schema::kMachines.key(app, name.str());
    schema::kMachines.put(if_unchanged(context_.store, key, writes), key, machine,
                          machine.is_gone() ? schema::kMachines.lifetime : store::kForever);
    // It is given up on its node's last word, or for want of any.
    if (machine.is_given_up()) if_unchanged(context_.store, schema::kNodes.key(app, name.str()), writes);
  }
  for (const auto& [name, record] : plan.amended_groups) {
    const Key key = schema::kMachineGroups.key(app, name);
    schema::kMachineGroups.put(if_unchanged(context_.store, key, writes), key, record);
  }
}

void DeploymentCache::add_adoption(const std::string& app, planner::Launch launch, Transaction& writes) {
  const std::string& name = launch.role.deployment;
  const Key key = schema::kDeployments.key(app, name);
  if_unchanged(context_.store, key, writes);
  const planner::Deployment* known = fleet_of(app).find_deployment(name);

  const auto removed_at = schema::kRemovals.get(context_.store, schema::kRemovals.key(app, name));
  if (removed_at && launch.is_adopted && launch.role.launched_at <= *removed_at) {
    launch.withdrawn = true;
    if (!context_.store.has(key)) {
      schema::kDeployments.put(writes, key, planner::Deployment::missing(name).emptied(0, context_.now()));
    }
  } else if (known != nullptr && !known->is_set_aside) {
    planner::Deployment next = *known;
    if (next.take_in(launch, context_.now())) schema::kDeployments.put(writes, key, next);
  }
  add_write(app, launch, writes);
}

void DeploymentCache::add_server_removal(const std::string& app, const ServerId& id, Transaction& writes) const {
  if (context_.store.has(service::ServerRegistry::owner_key(app, id))) {
    service::ServerRegistry::add_removal(context_, app, id, "lost", writes);
  }
  if (const Key retirement = service::Retirements::key(app, id); context_.store.has(retirement)) {
    writes.erase(retirement);
  }
}

void DeploymentCache::add_removal(const std::string& app, const planner::Node& node, Transaction& writes) {
  for (const ServerId& id : node.servers) {
    planner::Launch launch = fleet_of(app).find(id)->launch;
    launch.ended_at = context_.now();
    if_unchanged(context_.store, service::ServerRegistry::owner_key(app, id), writes);
    add_write(app, launch, writes);
  }
  for (const wire::Finisher& one : node.record.status.finishers) {
    if (fleet_of(app).find_finisher(one.role.server, one.role.token_hash) == &node &&
        fleet_of(app).find(one.role.server) == nullptr) {
      add_server_removal(app, one.role.server, writes);
    }
  }
  const Key key = schema::kNodes.key(app, node.id.str());
  if_unchanged(context_.store, key, writes).erase(key);
  if (node.drain) writes.erase(schema::kDrains.key(app, node.id.str()));
}

void DeploymentCache::end_launch(const std::string& app, const wire::LaunchId& id, const std::string& failure,
                                 bool is_excused) {
  const planner::Replica* replica = fleet_of(app).find(id);
  if (replica == nullptr || replica->report.connected()) return;
  planner::Launch launch = replica->launch;
  launch.ended_at = context_.now();
  if (!failure.empty()) {
    launch.failure = failure;
    launch.bad_machine.clear();
    if (is_excused) launch.excuse();
    context_.note(news_of(app, launch));
  }
  Transaction writes;
  add_write(app, launch, writes);
  context_.store.commit(std::move(writes), nullptr);
}

}  // namespace fleet::deployments
