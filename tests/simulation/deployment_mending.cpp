// What must hold while the faults go on: a fleet mends itself in time, and a bad release replaces no good one.

#include "service/planner/placement.h"
#include "simulation/deployment_simulation.h"

namespace fleet::test {

namespace {

constexpr Millis kTimeToMend = 20s;
constexpr Millis kTimeToMendOnceSeen = 10s;  // From when Discovery shows the loss.

}  // namespace

void DeploymentSimulation::watch_mending() {
  committed_ = [this](const std::string& key, const store::Record& record) {
    if (cloud_) cloud_->note_commit(key);
    if (key.starts_with("launch/") && launched_.insert(key).second) check_churn();
    if (record.value.find(R"("out_of_reach":true)") != std::string::npos) {
      written_off_.insert(ServerId(store::Key::parse(key).id));
    }
  };
  check_every_second();
}

void DeploymentSimulation::check_churn() {
  constexpr size_t kMoreThanAnyFleetNeeds = 30;
  latest_launches_.push_back(world_.now());
  while (latest_launches_.front() + 5s < world_.now()) latest_launches_.pop_front();
  require(latest_launches_.size() < kMoreThanAnyFleetNeeds, "servers are started and given up in a loop");
}

void DeploymentSimulation::check_every_second() {
  world_.after(1s, [this] { check_every_second(); });
  if (!instances_.front()) return lacks_.clear();
  const planner::FleetState& fleet = instances_.front()->control.cache[kApp];
  if (!cluster_) check_mending(fleet);
  check_releases(fleet);
  check_drains(fleet);
}

// The time to mend begins again after that, since a fault may take the very machine that was to do the mending.
void DeploymentSimulation::excuse_for(Millis duration) {
  excused_until_ = std::max(excused_until_, world_.now() + duration);
}

bool DeploymentSimulation::sees_every_loss(const planner::FleetState& fleet) const {
  std::set<ServerId> linked;
  for (const Server* server : servers()) {
    if (server->link.is_up()) linked.insert(server->start_request.role.server);
  }
  for (const auto& machine : machines_) {
    const planner::Node* node = fleet.find_node(machine->id);
    if (node == nullptr) continue;
    if (world_.now() < machine->slow_until) return false;
    if (node->connected() && (machine->node() == nullptr || !machine->link.is_up())) return false;
    for (const ServerId& id : node->servers) {
      if (fleet.find(id)->report.connected() && !linked.contains(id)) return false;
    }
  }
  return true;
}

// Whether fewer servers exist than even an unused fleet keeps, while a sound machine has room for one.
bool DeploymentSimulation::lacks_servers(const planner::FleetState& fleet, const std::string& name,
                                         const std::string& location) const {
  const planner::DeploymentState& group = fleet.groups().at(name);
  planner::PlanClock clock(world_.now(), {});
  const planner::FailureBackoff backoff(group, clock);
  int64_t existing = 0;
  bool has_sound_room = false;
  for (const auto& machine : machines_) {
    if (!location.empty() && machine->location != location) continue;
    const bool is_slow = world_.now() < machine->slow_until;
    std::set<wire::LaunchId> launches;
    for (const auto& [launch, server] : machine->servers) {
      if (server.occupant.role.deployment == name) launches.insert(launch);
    }
    if (machine->node() != nullptr) {
      const auto& occupants = machine->node()->slots().state().occupants;
      for (const auto& [slot, occupant] : occupants) {
        if (occupant.role.deployment == name && !is_slow) launches.insert(occupant.id);
      }
      const planner::Node* node = fleet.find_node(machine->id);
      const bool is_sound = node != nullptr && node->takes_launches() &&
                            backoff.find(machine->id, group.deployment->serving().number) == nullptr &&
                            backoff.find(machine->id, group.deployment->target) == nullptr;
      has_sound_room =
          has_sound_room || (is_sound && !is_slow && machine->link.is_up() && occupants.size() < machine->slots);
    }
    existing += std::ssize(launches);
  }
  const planner::Scale& scale = *group.deployment->policy.scale_at(location);
  const int64_t sessions = scale.counter.empty() ? 1 : std::ranges::find(games_, name, &Game::name)->sessions;
  return has_sound_room && existing < std::clamp((scale.buffer(0) + sessions - 1) / sessions, scale.min, scale.max);
}

void DeploymentSimulation::check_mending(const planner::FleetState& fleet) {
  const Time now = world_.now();
  const auto earlier = std::exchange(lacks_, {});
  if (now < excused_until_ + 1s) return;
  for (const auto& [name, group] : fleet.groups()) {
    const planner::Deployment* deployment = fleet.find_deployment(name);
    if (deployment == nullptr || deployment->is_set_aside || deployment->stage == planner::Stage::removing ||
        !deployment->serving().is_good || deployment->serving().is_lost) {
      continue;
    }
    for (const auto& [location, scale] : group.deployment->policy.pools) {
      if (!lacks_servers(fleet, name, location)) continue;
      const auto known = earlier.find({name, location});
      Lack& lack = lacks_[{name, location}] = known != earlier.end() ? known->second : Lack{now - 1s};
      lack.seen_since = sees_every_loss(fleet) ? std::min(lack.seen_since, now) : kNever;
      require(now < lack.since + kTimeToMend && now - kTimeToMendOnceSeen < lack.seen_since,
              name + " has lacked servers for too long, beside a machine with room");
    }
  }
}

// Unless a fault has hidden its exits from Discovery.
void DeploymentSimulation::check_releases(const planner::FleetState& fleet) {
  for (const auto& [name, group] : fleet.groups()) {
    const planner::Deployment* deployment = fleet.find_deployment(name);
    if (deployment != nullptr) check_rollback(*deployment);
    if (deployment == nullptr || deployment->fallback() == nullptr) continue;
    const planner::Revision& target = *deployment->find(deployment->target);
    const std::string& version = target.server_template.version;
    if (version.starts_with("good") || version.starts_with("crashes")) continue;
    if (version.starts_with("fades") && target.created_at <= excused_until_) continue;
    require(!target.is_good, "a game that cannot stay up has taken the place of a good one");
  }
}

void DeploymentSimulation::check_rollback(const planner::Deployment& deployment) {
  const planner::Revision* rejected = deployment.find(deployment.rejected);
  if (rejected == nullptr || deployment.why.starts_with("an operator")) return;
  const std::string& version = rejected->server_template.version;
  require(!version.starts_with("good") || crashed_versions_.contains(version),
          "a good release was rolled back, because " + deployment.why);
}

}  // namespace fleet::test
