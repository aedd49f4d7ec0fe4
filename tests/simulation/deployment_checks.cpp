// What must hold of each launch, and once the faults have stopped.

#include "service/planner/machine_upkeep.h"
#include "simulation/deployment_simulation.h"

namespace fleet::test {

namespace {

bool can_work(const planner::Deployment& deployment) {
  const std::string& version = deployment.find(deployment.target)->server_template.version;
  return version.starts_with("good") || version.starts_with("crashes");
}

// With no good revision to protect, a trial is too short to show that its game exits soon after it is ready.
bool is_fading(const planner::Deployment& deployment) {
  const bool is_released = deployment.stage == planner::Stage::rolling || deployment.stage == planner::Stage::complete;
  return is_released && deployment.find(deployment.target)->server_template.version.starts_with("fades");
}

bool is_in_rotation(Instance& instance, const ServerId& id) {
  const service::Server* seen = instance.service.context.fleets[kApp].find(id);
  return seen != nullptr && seen->in_rotation();
}

}  // namespace

std::vector<const DeploymentSimulation::Server*> DeploymentSimulation::servers() const {
  std::vector<const Server*> all;
  for (const auto& machine : machines_) {
    for (const auto& [launch, server] : machine->servers) all.push_back(&server);
  }
  if (!cluster_) return all;
  for (const auto& [id, pod] : cluster_->pods) {
    if (pod.server) all.push_back(pod.server.get());
  }
  return all;
}

void DeploymentSimulation::check_slot(const ModelMachine& machine, const node::SlotOccupant& occupant) {
  for (const auto& [launch, files] : machine.disk) {
    require(files.occupant.slot != occupant.slot || !files.has_some_in_slot(), "a replay was wiped by the next server");
  }
  for (const auto& [launch, server] : machine.servers) {
    require(server.occupant.slot != occupant.slot, "a slot was given twice");
    require(std::ranges::find_first_of(server.occupant.ports, occupant.ports) == server.occupant.ports.end(),
            "a port was given twice");
  }
}

void DeploymentSimulation::check_launch(const Server& started) {
  const wire::Role& role = started.start_request.role;
  const Game& game = *std::ranges::find(games_, role.deployment, &Game::name);
  int64_t running = 0;
  for (const Server* server : servers()) {
    const wire::Role& other = server->start_request.role;
    require(server == &started || other.server != role.server, "a server was started twice");
    if (written_off_.contains(other.server) || (server->agent && server->agent->server().status().finishing)) continue;
    if (other.deployment == game.name && (!game.has_locations || server->location == started.location)) ++running;
  }
  require(running <= game.max + game.surge, cat(running, " servers run, which is past max by more than the surge"));
}

void DeploymentSimulation::check_stop(const Server& server) {
  if (server.earliest_deadline <= world_.now() + config::Stop().ladder() + session::Supervisor::kDeliveryTime) return;
  require(!server.agent->server().ledger().use().in_use(), "a server was stopped while it was in use");
}

// What only an operator can: promote a canary, replace a first revision that does not work, give up a trial that has
// nowhere to run, say what an older store is to run, and hurry a removal that waits for a dead machine.
void DeploymentSimulation::mend_deployments() {
  Instance* instance = any_instance();
  if (instance == nullptr || !instance->control.cache.all().contains(kApp)) return;
  const planner::FleetState& fleet = instance->control.cache.all().at(kApp);
  if (cloud_) cloud_->mend(*instance);
  const planner::Plan plan = instance->control.scaling.preview(kApp);
  for (const Game& game : games_) {
    const planner::Deployment* deployment = fleet.find_deployment(game.name);
    if (deployment == nullptr) continue;
    if (deployment->stage == planner::Stage::failed && !can_work(*deployment)) deploy(game, "good");
    if (is_fading(*deployment) && has_somewhere_to_run(fleet, game)) deploy(game, "good");
    if (deployment->is_behind_its_servers()) deploy(game, "good");
    if (plan.statuses.at(game.name).is_stalled && (!can_work(*deployment) || !has_somewhere_to_run(fleet, game))) {
      edit(game, [now = world_.now()](planner::Deployment& one) { return one.roll_back_on_request(now); });
    }
    for (const auto& [id, node] : fleet.nodes()) {
      const auto is_it = [&name = id](const auto& machine) { return machine->id == name && !machine->is_dead; };
      if (deployment->stage == planner::Stage::removing && std::ranges::none_of(machines_, is_it)) forget(id);
    }
    if (deployment->stage == planner::Stage::canary) {
      edit(game, [now = world_.now()](planner::Deployment& one) { return one.promote(now); });
    }
  }
}

bool DeploymentSimulation::has_room(const planner::FleetState& fleet, const std::string& location) const {
  if (cluster_) return location.empty() || location == ModelCluster::kLocation;
  if (cloud_ && cloud_->has_room(location)) return true;
  int64_t free = 0;
  for (const auto& machine : machines_) {
    const planner::Node* node = fleet.find_node(machine->id);
    if (machine->is_dead || node == nullptr || node->draining) continue;
    if (!location.empty() && machine->location != location) continue;
    free += static_cast<int64_t>(machine->slots);
    for (const auto& [launch, server] : machine->servers) {
      free -= server.occupant.slot <= cat("s", machine->slots) ? 1 : 0;
    }
  }
  return free > 0;
}

bool DeploymentSimulation::has_somewhere_to_run(const planner::FleetState& fleet, const Game& game) const {
  const auto is_its_own = [&](const Server* one) { return one->start_request.role.deployment == game.name; };
  return has_room(fleet, "") || std::ranges::any_of(servers(), is_its_own);
}

std::string DeploymentSimulation::what_is_amiss(const planner::FleetState& fleet, const Game& game,
                                                const std::string& location) {
  const planner::Deployment* deployment = fleet.find_deployment(game.name);
  int64_t running = 0;
  for (const Server* server : servers()) {
    const wire::Role& role = server->start_request.role;
    if (role.deployment != game.name || (!location.empty() && server->location != location)) continue;
    const bool is_drained = cluster_ ? cluster_->pods.at(role.server).facts.is_cordoned
                                     : fleet.find_node(wire::NodeId(server->machine))->draining;
    if (deployment == nullptr || role.revision != deployment->target || is_drained) {
      return cat(role.server, " is left over");
    }
    if (server->agent->server().lifecycle().state != wire::State::ready) return cat(role.server, " is not ready");
    ++running;
  }
  if (deployment == nullptr) return "";

  // Worked out here afresh, for a fleet that nobody uses.
  const planner::Scale& scale = *deployment->policy.scale_at(location);
  const int64_t room = scale.ready.is_percent ? 1 : scale.ready.value;
  const int64_t wanted =
      std::clamp(game.scales_by_counter ? (room + game.sessions - 1) / game.sessions : room, scale.min, scale.max);
  const bool can_grow = has_room(fleet, location);
  if (running > wanted || (running < wanted && can_grow)) {
    return cat(game.name, " has ", running, " servers, and wants ", wanted);
  }
  const bool has_no_way_back = deployment->stage == planner::Stage::failed || deployment->serving().is_lost;
  const bool has_nowhere_to_run = has_no_way_back && !can_grow && running == 0;
  if (has_nowhere_to_run || (is_fading(*deployment) && !has_somewhere_to_run(fleet, game))) return "";
  if (deployment->stage != planner::Stage::complete) {
    return cat(game.name, " is still ", name_of(deployment->stage, planner::kStages));
  }
  return can_work(*deployment) ? "" : game.name + " has settled on a revision that cannot work";
}

std::string DeploymentSimulation::what_is_amiss(const planner::FleetState& fleet, const Game& game) {
  if (!game.has_locations) return what_is_amiss(fleet, game, "");
  const std::string amiss = what_is_amiss(fleet, game, "east");
  return amiss.empty() ? what_is_amiss(fleet, game, "west") : amiss;
}

std::string DeploymentSimulation::what_is_amiss(Instance& instance, const ModelMachine& machine) {
  const planner::Node* node = instance.control.cache[kApp].find_node(machine.id);
  if (machine.is_dead) return node != nullptr && node->connected() ? cat(machine.id, " is thought to be alive") : "";
  if (machine.node() == nullptr || node == nullptr || !node->connected() || !machine.link.is_up()) {
    return cat(machine.id, " is away");
  }
  if (machine.node()->slots().state().occupants.size() != machine.servers.size()) {
    return cat(machine.id, " is wrong about its servers");
  }
  if (node->servers.size() != machine.servers.size() || !node->strays.empty()) {
    return cat("Discovery is wrong about ", machine.id);
  }
  for (const auto& [launch, server] : machine.servers) {
    if (!is_in_rotation(instance, server.start_request.role.server) || !server.link.is_up()) {
      return cat(server.start_request.role.server, " is not in rotation");
    }
  }
  return "";
}

std::string DeploymentSimulation::what_is_amiss(Instance& instance, const ModelCluster& cluster) {
  const planner::FleetState& fleet = instance.control.cache[kApp];
  if (!fleet.find_elastic_place(kubernetes::kProvider)->connected()) return "the cluster is away";
  for (const auto& [name, group] : fleet.groups()) {
    for (const planner::Replica& replica : group.replicas) {
      if (!cluster.pods.contains(replica.launch.role.server)) return cat(replica.launch.role.server, " has no pod");
    }
  }
  for (const auto& [id, pod] : cluster.pods) {
    if (!pod.server || !is_in_rotation(instance, id) || !pod.server->link.is_up()) {
      return cat(id, " is not in rotation");
    }
    if (pod.facts.is_marked != pod.server->agent->server().ledger().use().in_use()) {
      return cat(id, " has the wrong mark");
    }
  }
  return "";
}

std::string DeploymentSimulation::what_is_amiss() {
  for (const auto& instance : instances_) {
    if (!instance || !instance->store.available()) return "an instance is down";
    const planner::FleetState& fleet = instance->control.cache[kApp];
    if (instance->service.claims.open_count() > 0 || !instance->service.tickets.queued(kApp).empty()) {
      return "a match is still on its way";
    }
    for (const auto& machine : machines_) {
      if (std::string amiss = what_is_amiss(*instance, *machine); !amiss.empty()) return amiss;
    }
    if (std::string amiss = cluster_ ? what_is_amiss(*instance, *cluster_) : ""; !amiss.empty()) return amiss;
    if (std::string amiss = cloud_ ? cloud_->what_is_amiss(*instance) : ""; !amiss.empty()) return amiss;
    for (const Game& game : games_) {
      if (std::string amiss = what_is_amiss(fleet, game); !amiss.empty()) return amiss;
    }
  }
  return "";
}

// Whether the second deployment keeps more servers on the nodes than its min, at a time when nobody plays.
bool DeploymentSimulation::has_spare_neighbour(const planner::FleetState& fleet) const {
  const planner::Deployment* neighbour = games_.size() > 1 ? fleet.find_deployment(games_.back().name) : nullptr;
  if (neighbour == nullptr || cluster_) return false;
  std::map<const planner::Scale*, int64_t> kept;
  for (const Server* server : servers()) {
    if (server->start_request.role.deployment == neighbour->name) ++kept[neighbour->policy.scale_at(server->location)];
  }
  return std::ranges::any_of(kept, [](const auto& pool) { return pool.second > pool.first->min; });
}

// From however few servers it has, a fleet with room or with a spare server serves an allocation that waits.
void DeploymentSimulation::check_scaling_up() {
  Instance& instance = *instances_[any(instances_.size())];
  const planner::FleetState& fleet = instance.control.cache[kApp];
  const planner::Deployment* deployment = fleet.find_deployment(games_.front().name);
  if (deployment == nullptr) return;
  totals_.rollbacks += deployment->rejected != 0 && !deployment->why.starts_with("an operator") ? 1 : 0;
  if (!has_room(fleet, "") && !has_spare_neighbour(fleet)) return;
  for (const planner::MachineGroup& group : fleet.machine_groups()) {
    if (fleet.machine_group_record(group.name).adds.retry_at(planner::kLongestAddWait) > world_.now()) return;
  }
  const auto answer = std::make_shared<std::optional<Result<Json>>>();
  instance.service.allocator.allocate(
      kApp, "last", {.claims = {{"sessions", 1}}}, {.meta = {{"deployment", deployment->name}}},
      {[answer](const Result<Json>& outcome) { *answer = outcome; }}, service::Demand::kLongestWait);
  while (!*answer) world_.run_for(1s);
  if (const Result<Json>& outcome = **answer; !outcome) {
    require(false, "an allocation waited in vain: " + outcome.error().message);
  }
}

}  // namespace fleet::test
