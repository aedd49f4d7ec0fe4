#include "service/planner/fleet_state.h"

namespace fleet::planner {

int64_t DeploymentState::last_launched_revision() const {
  int64_t last = 0;
  for (const Replica& replica : replicas) last = std::max(last, replica.launch.role.revision);
  for (const auto& [id, launch] : ended) last = std::max(last, launch.role.revision);
  return last;
}

const Deployment* FleetState::find_deployment(std::string_view name) const {
  const auto found = groups_.find(name);
  return found != groups_.end() && found->second.deployment ? &*found->second.deployment : nullptr;
}

const Node* FleetState::find_node(const wire::NodeId& id) const {
  const auto found = nodes_.find(id);
  return found == nodes_.end() ? nullptr : &found->second;
}

const Replica* FleetState::find(const ServerId& id) const {
  const auto found = places_.find(id.str());
  return found == places_.end() ? nullptr : &found->second.group->replicas[found->second.index];
}

const Replica* FleetState::find(const wire::LaunchId& id) const {
  const auto found = servers_.find(id.str());
  return found == servers_.end() ? nullptr : find(found->second);
}

Replica* FleetState::replica(const ServerId& id) { return const_cast<Replica*>(find(id)); }

Node& FleetState::node(const wire::NodeId& id, Time now) {
  return nodes_.try_emplace(id, Node{.id = id, .cut_off_at = now}).first->second;
}

void FleetState::drop_if_empty(const std::string& name) {
  const DeploymentState& group = groups_.at(name);
  if (!group.deployment && group.replicas.empty() && group.ended.empty()) groups_.erase(name);
}

void FleetState::set_deployment(const std::string& name, std::optional<Deployment> deployment) {
  groups_[name].deployment = std::move(deployment);
  drop_if_empty(name);
}

void FleetState::set_launch(const ServerId& id, std::optional<Launch> launch, Time now) {
  const bool lives = launch && launch->ended_at == kNever;
  if (Replica* known = replica(id); known != nullptr && lives) {
    known->launch = std::move(*launch);
    return;
  }
  remove_replica(id, now);
  if (const auto ended = ended_in_.extract(id)) {
    groups_.at(ended.mapped()).ended.erase(id);
    drop_if_empty(ended.mapped());
  }
  if (!launch) return;

  DeploymentState& group = groups_[launch->role.deployment];
  if (!lives) {
    ended_in_[id] = launch->role.deployment;
    group.ended[id] = std::move(*launch);
    return;
  }
  Node& host = launch->is_pod() ? *cluster_ : node(launch->node, now);
  places_[id.str()] = {&group, group.replicas.size()};
  servers_[launch->id.str()] = id;
  group.replicas.push_back({.node = &host, .launch = std::move(*launch)});
  if (&host == cluster_.get()) return match_pod(id, now);
  host.servers.insert(id);
  match_slots(host, now);
}

void FleetState::remove_replica(const ServerId& id, Time now) {
  const auto place = places_.extract(id.str());
  if (!place) return;
  const auto [group, index] = place.mapped();
  const Launch launch = std::exchange(group->replicas[index], group->replicas.back()).launch;
  group->replicas.pop_back();
  if (index < group->replicas.size()) places_.at(group->replicas[index].launch.role.server.str()).index = index;
  servers_.erase(launch.id.str());
  drop_if_empty(launch.role.deployment);

  if (launch.is_pod()) return match_pod(id, now);
  Node& host = nodes_.at(launch.node);
  host.servers.erase(id);
  match_slots(host, now);
}

void FleetState::set_node(const wire::NodeId& id, std::optional<NodeRecord> record, Time cut_off_at, Time now) {
  Node& host = node(id, now);
  host.record = std::move(record).value_or(NodeRecord());
  host.cut_off_at = cut_off_at;
  match_slots(host, now);
}

void FleetState::set_draining(const wire::NodeId& id, bool draining, Time now) {
  Node& host = node(id, now);
  host.draining = draining;
  match_slots(host, now);
}

// Also drops a node of which nothing is left to know.
void FleetState::match_slots(Node& node, Time now) {
  std::map<const Replica*, const wire::SlotStatus*> shown;
  node.strays.clear();
  for (const auto& [name, slot] : node.record.occupied) {
    const Replica* occupant = find(slot.launch);
    if (occupant != nullptr && occupant->node == &node) {
      shown[occupant] = &slot;
    } else {
      node.strays.push_back(slot);
    }
  }
  for (const ServerId& id : node.servers) {
    Replica& one = *replica(id);
    const wire::SlotStatus* slot = shown[&one];
    const wire::SlotState state = slot != nullptr ? slot->state : wire::SlotState::idle;
    one.slot = {state, slot != nullptr && slot->leaving, state == one.slot.state ? one.slot.since : now};
  }
  if (node.record.owner.empty() && !node.draining && node.servers.empty()) nodes_.erase(wire::NodeId(node.id));
}

void FleetState::set_cluster(const ClusterState& state) {
  cluster_->record = {.location = state.location, .status = {state.unavailable}, .capacity = state.slots};
  cluster_->cut_off_at = state.cut_off_at;
  complaints_ = state.complaints;
}

std::set<ServerId> FleetState::pods_on(const std::string& machine) const {
  const auto found = machines_.find(machine);
  return found == machines_.end() ? std::set<ServerId>() : found->second;
}

void FleetState::set_pod(const ServerId& id, const std::optional<Pod>& pod, Time now) {
  const auto before = pods_.extract(id);
  if (const auto machine = before ? machines_.find(before.mapped().machine) : machines_.end();
      machine != machines_.end()) {
    machine->second.erase(id);
    if (machine->second.empty()) machines_.erase(machine);
  }
  if (pod) {
    const bool is_as_before =
        before && before.mapped().lacks_room == pod->lacks_room && before.mapped().ending == pod->ending;
    std::set<ServerId>* neighbours = pod->machine.empty() ? nullptr : &machines_[pod->machine];
    if (neighbours != nullptr) neighbours->insert(id);
    pods_[id] = {*pod, is_as_before ? before.mapped().since : now, neighbours};
  }
  match_pod(id, now);
}

void FleetState::match_pod(const ServerId& id, Time now) {
  const auto found = pods_.find(id);
  const KnownPod* pod = found == pods_.end() ? nullptr : &found->second;
  stray_pods_.erase(id);
  cluster_->servers.erase(id);
  if (Replica* one = replica(id); one != nullptr && one->launch.is_pod()) {
    one->pod = pod != nullptr && pod->launch == one->launch.id ? std::exchange(pod, nullptr) : nullptr;
    const auto state = one->pod != nullptr ? wire::SlotState::running : wire::SlotState::idle;
    one->slot = {state, one->pod != nullptr && one->pod->is_terminating,
                 state == one->slot.state ? one->slot.since : now};
    if (one->pod == nullptr) cluster_->servers.insert(id);
  }
  if (pod != nullptr) stray_pods_.insert(id);
}

void FleetState::set_server(const ServerId& id, const service::Server* server, Time now) {
  Replica* one = replica(id);
  if (one == nullptr) return;
  if (server != nullptr) {
    const Deployment* deployment = find_deployment(one->launch.role.deployment);
    const Scale* scale = deployment != nullptr ? deployment->policy.scale_at(one->launch.location) : nullptr;
    const Time ending_since = one->report.ending_since;
    one->report = AgentReport(*server, scale != nullptr ? std::string_view(scale->counter) : "");
    one->report.ending_since = std::min(one->report.ending_since, ending_since);
  } else if (one->report.is_known) {
    const AgentReport last_word = std::exchange(one->report, {});
    one->report.since = now;
    one->report.matches = last_word.matches;
    one->report.ending_since = last_word.ending_since;
  }
}

}  // namespace fleet::planner
