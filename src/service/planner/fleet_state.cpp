#include "service/planner/fleet_state.h"

#include <cassert>

#include "base/text.h"

namespace fleet::planner {

namespace {

using Phase = Observation::Phase;

void observe(Replica& replica, Observation seen, Time now) {
  const bool is_back = replica.observed.cut_off_at != kNever && seen.cut_off_at == kNever;
  seen.since = seen.phase == replica.observed.phase && !is_back ? replica.observed.since : now;
  if (seen.leaving) seen.leaving_since = std::min(replica.observed.leaving_since, now);
  if (!seen.silence_advice.empty()) seen.agent_due_since = std::min(replica.observed.agent_due_since, now);
  replica.observed = std::move(seen);
}

void note_start_time(DeploymentState& group, const Launch& launch) {
  if (launch.start_time > 0ms) group.start_times.add(launch.start_time);
}

Observation observation_of(const Node& node, const wire::SlotStatus* slot) {
  Observation seen{
      .is_drained = node.draining, .machine_tier = node.tier, .machine_load = node.load(), .machine = node.id.str()};
  if (slot == nullptr) return seen;
  seen.leaving = slot->leaving;
  if (slot->state != wire::SlotState::idle) seen.phase = Phase::present;
  if (slot->state == wire::SlotState::running) seen.phase = Phase::running;
  return seen;
}

}  // namespace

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

const MachineGroup* FleetState::find_machine_group(std::string_view name) const {
  const auto found = std::ranges::find(machine_groups_, name, &MachineGroup::name);
  return found == machine_groups_.end() ? nullptr : &*found;
}

const MachineGroupRecord& FleetState::machine_group_record(std::string_view name) const {
  static const MachineGroupRecord kNew;
  const auto found = machine_group_records_.find(name);
  return found == machine_group_records_.end() ? kNew : found->second;
}

const Machine* FleetState::find_machine(const wire::NodeId& name) const {
  const auto found = machines_.find(name);
  return found == machines_.end() ? nullptr : &found->second;
}

const Place* FleetState::find_elastic_place(std::string_view provider) const {
  for (const auto& [id, place] : other_places_) {
    if (place.is_elastic && place.provider == provider) return &place;
  }
  return nullptr;
}

const Node* FleetState::find_finisher(const ServerId& id, std::string_view token_hash) const {
  const auto found = finishers_.find({id, std::string(token_hash)});
  return found == finishers_.end() ? nullptr : find_node(found->second);
}

const Place* FleetState::place_of(const ServerId& id) const {
  if (const Replica* replica = find(id)) return replica->place;
  const auto finisher = finishers_.lower_bound({id, ""});
  return finisher != finishers_.end() && finisher->first.first == id ? find_node(finisher->second) : nullptr;
}

int64_t FleetState::count_connected(const Node& node) const {
  return std::ranges::count_if(node.servers, [this](const ServerId& id) { return find(id)->report.connected(); });
}

std::string_view FleetState::where_it_failed(const Launch& launch) const {
  if (!launch.bad_machine.empty()) return launch.bad_machine;
  const auto place = other_places_.find(launch.node);
  return place != other_places_.end() ? place->second.name : launch.node.str();
}

std::string FleetState::describe_failure(const Launch& launch) const {
  return cat(launch.role.server, " failed to start on ", where_it_failed(launch), ": ", launch.failure);
}

const Replica* FleetState::find(const ServerId& id) const {
  const auto found = positions_.find(id.str());
  return found == positions_.end() ? nullptr : &found->second.group->replicas[found->second.index];
}

const Replica* FleetState::find(const wire::LaunchId& id) const {
  const auto found = servers_.find(id.str());
  return found == servers_.end() ? nullptr : find(found->second);
}

Replica* FleetState::replica(const ServerId& id) { return const_cast<Replica*>(find(id)); }

Node& FleetState::node(const wire::NodeId& id, Time now) {
  const auto [entry, is_new] = nodes_.try_emplace(id);
  if (is_new) {
    entry->second = {{.provider = std::string(Node::kProvider), .id = id, .name = id.str(), .cut_off_at = now}};
  }
  return entry->second;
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
  const bool lives = launch && !launch->has_ended();
  if (Replica* known = replica(id); known != nullptr && lives && known->launch.node == launch->node) {
    if (!known->launch.has_worked) note_start_time(*positions_.at(id.str()).group, *launch);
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
  note_start_time(group, *launch);
  positions_[id.str()] = {&group, group.replicas.size()};
  servers_[launch->id.str()] = id;
  Replica& added = group.replicas.emplace_back(Replica{.launch = std::move(*launch)});
  if (const auto place = other_places_.find(added.launch.node); place != other_places_.end()) {
    added.place = &place->second;
    ++place->second.used.slots;
    match_observation(added, now);
    return;
  }
  Node& host = node(added.launch.node, now);
  added.place = &host;
  host.servers.insert(id);
  match_slots(host, now);
}

void FleetState::remove_replica(const ServerId& id, Time now) {
  const auto position = positions_.extract(id.str());
  if (!position) return;
  const auto [group, index] = position.mapped();
  const Replica removed = std::exchange(group->replicas[index], group->replicas.back());
  const Launch& launch = removed.launch;
  assert(launch.role.server == id);
  group->replicas.pop_back();
  if (index < group->replicas.size()) positions_.at(group->replicas[index].launch.role.server.str()).index = index;
  servers_.erase(launch.id.str());
  drop_if_empty(launch.role.deployment);

  if (const auto place = other_places_.find(launch.node); place != other_places_.end()) {
    if (!removed.observed.is_shown()) --place->second.used.slots;
    assert(place->second.used.slots >= 0);
    return;
  }
  Node& host = nodes_.at(launch.node);
  host.servers.erase(id);
  match_slots(host, now);
}

void FleetState::set_node(const wire::NodeId& id, std::optional<NodeRecord> record, Time cut_off_at, Time now) {
  Node& host = node(id, now);
  for (const wire::Finisher& one : host.record.status.finishers) {
    const auto listed = finishers_.find({one.role.server, one.role.token_hash});
    if (listed != finishers_.end() && listed->second == id) finishers_.erase(listed);
  }
  host.record = std::move(record).value_or(NodeRecord());
  int64_t held_slots = 0;
  for (const wire::Finisher& one : host.record.status.finishers) {
    if (is_name_of_a_launch(one.role)) finishers_[{one.role.server, one.role.token_hash}] = id;
    held_slots += one.slot.empty() ? 0 : 1;
  }
  host.location = host.record.location;
  host.capacity = Resources::of_place(host.record.capacity - held_slots, host.record.status.offer);
  host.unavailable = host.record.status.unavailable;
  host.downloads = host.record.status.downloads;
  host.slow_downloads = host.record.status.slow_downloads;
  host.cannot_run = host.record.status.cannot_run;
  host.cut_off_at = cut_off_at;
  match_slots(host, now);
}

void FleetState::set_drain(const wire::NodeId& id, std::optional<Drain> drain, Time now) {
  Node& host = node(id, now);
  host.drain = drain;
  match_slots(host, now);
}

void FleetState::set_machine(const wire::NodeId& name, std::optional<Machine> machine, Time now) {
  machines_.erase(name);
  if (machine) machines_[name] = std::move(*machine);
  if (nodes_.contains(name)) match_slots(nodes_.at(name), now);
}

void FleetState::set_machine_groups(std::vector<MachineGroup> groups, Time now) {
  machine_groups_ = std::move(groups);
  for (const auto& [name, machine] : machines_) {
    if (nodes_.contains(name)) match_slots(nodes_.at(name), now);
  }
}

// One image may serve groups of both kinds, so the watch for a notice says nothing of a rented machine.
void FleetState::classify(Node& node) const {
  const Machine* machine = find_machine(node.id);
  const MachineGroup* group = machine != nullptr ? find_machine_group(machine->group) : nullptr;
  node.draining =
      node.is_drained_from_outside() || (machine != nullptr && (machine->is_emptying || machine->is_given_up()));
  node.is_spot = machine != nullptr ? machine->is_spot : node.record.status.is_spot;
  node.tier = machine != nullptr ? std::ssize(machine_groups_) + 1 : 0;
  if (group != nullptr) node.tier = group->place.tier;
}

// Also drops a node of which nothing is left to know.
void FleetState::match_slots(Node& node, Time now) {
  classify(node);
  std::map<const Replica*, const wire::SlotStatus*> shown;
  node.strays.clear();
  for (const auto& [name, slot] : node.record.occupied) {
    const Replica* occupant = find(slot.launch);
    if (occupant != nullptr && occupant->place == &node) {
      shown[occupant] = &slot;
    } else {
      node.strays.push_back(slot);
    }
  }
  node.used = {};
  for (const wire::SlotStatus& stray : node.strays) node.used = node.used + Resources::of_server(stray.role.size);
  for (const ServerId& id : node.servers) node.used = node.used + find(id)->launch.takes();
  for (const ServerId& id : node.servers) {
    Replica& one = *replica(id);
    assert(one.place == &node);
    observe(one, observation_of(node, shown[&one]), now);
  }
  if (node.record.owner.empty() && !node.drain && node.servers.empty()) nodes_.erase(wire::NodeId(node.id));
}

void FleetState::set_place(const Place& place) {
  assert(!nodes_.contains(place.id));
  Place& known = other_places_[place.id];
  const Resources used = known.used;
  known = place;
  known.used = used;
}

void FleetState::set_observation(const ServerId& id, const wire::LaunchId& launch, std::optional<Observation> seen,
                                 Time now) {
  observations_.erase({id, launch});
  if (seen) observations_[{id, launch}] = std::move(*seen);
  Replica* one = replica(id);
  if (one != nullptr && other_places_.contains(one->launch.node)) match_observation(*one, now);
}

void FleetState::match_observation(Replica& one, Time now) {
  Place& place = other_places_.at(one.launch.node);
  if (!one.observed.is_shown()) --place.used.slots;
  if (const auto seen = observations_.find({one.launch.role.server, one.launch.id}); seen != observations_.end()) {
    observe(one, seen->second, now);
  } else if (one.observed.is_shown()) {
    observe(one, {.phase = Phase::gone}, now);
  }
  if (!one.observed.is_shown()) ++place.used.slots;
}

void FleetState::set_server(const ServerId& id, const service::Server* server, Time now) {
  Replica* one = replica(id);
  if (one == nullptr) return;
  if (server != nullptr) {
    const Deployment* deployment = find_deployment(one->launch.role.deployment);
    const Scale* scale = deployment != nullptr ? deployment->policy.scale_at(one->launch.location) : nullptr;
    const AgentReport before =
        std::exchange(one->report, {*server, scale != nullptr ? std::string_view(scale->counter) : ""});
    one->report.game_over_at = std::min(one->report.game_over_at, before.game_over_at);
    if (scale != nullptr && scale->is_auto) note_traffic(*positions_.at(id.str()).group, *scale, *one, before, now);
  } else if (one->report.is_known) {
    const AgentReport last_word = std::exchange(one->report, {});
    one->report.since = now;
    one->report.matches = last_word.matches;
    one->report.game_over_at = last_word.game_over_at;
  }
}

}  // namespace fleet::planner
