// What must hold of each launch, and once the faults have stopped.

#include "simulation/studio.h"

namespace fleet::test {

namespace {

bool can_work(const scaler::Deployment& deployment) {
  const std::string& version = deployment.find(deployment.target)->recipe.version;
  return version.starts_with("good") || version.starts_with("crashes");
}

}  // namespace

void Studio::check_launch(const Box& box, const node::Tenant& tenant) {
  for (const auto& [launch, server] : box.servers) {
    require(server.tenant.slot != tenant.slot, "a slot was given twice");
    require(std::ranges::find_first_of(server.tenant.ports, tenant.ports) == server.tenant.ports.end(),
            "a port was given twice");
  }
  const Game& game = *std::ranges::find(games_, tenant.role.deployment, &Game::name);
  int64_t running = 1;
  for (const auto& other : boxes_) {
    for (const auto& [launch, server] : other->servers) {
      require(server.tenant.role.server != tenant.role.server, "a server was started twice");
      running += server.tenant.role.deployment == game.name && (!game.has_locations || other->location == box.location)
                     ? 1
                     : 0;
    }
  }
  require(running <= game.max + game.surge, cat(running, " servers run, which is past max by more than the surge"));
}

// What only an operator can: promote a canary, and replace a first revision that never worked.
void Studio::mend_deployments() {
  const Instance* instance = any_instance();
  if (instance == nullptr || !instance->control.census.all().contains(kApp)) return;
  for (const Game& game : games_) {
    const scaler::Deployment* deployment = instance->control.census.all().at(kApp).find_deployment(game.name);
    if (deployment == nullptr) continue;
    if (deployment->stage == scaler::Stage::failed && !can_work(*deployment)) deploy(game, "good");
    if (deployment->stage == scaler::Stage::canary) {
      edit(game, [now = world_.now()](scaler::Deployment& one) { return one.promote(now); });
    }
  }
}

int64_t Studio::free_slots(const scaler::Fleet& fleet, const std::string& location) const {
  int64_t free = 0;
  for (const auto& box : boxes_) {
    if (fleet.find_node(box->id)->draining || (!location.empty() && box->location != location)) continue;
    free += static_cast<int64_t>(box->slots);
    for (const auto& [launch, server] : box->servers) free -= server.tenant.slot <= cat("s", box->slots) ? 1 : 0;
  }
  return free;
}

std::string Studio::what_is_amiss(const scaler::Fleet& fleet, const Game& game, const std::string& location) {
  const scaler::Deployment* deployment = fleet.find_deployment(game.name);
  int64_t running = 0;
  for (const auto& box : boxes_) {
    for (const auto& [launch, server] : box->servers) {
      const wire::Role& role = server.order.role;
      if (role.deployment != game.name || (!location.empty() && box->location != location)) continue;
      if (deployment == nullptr || role.revision != deployment->target || fleet.find_node(box->id)->draining) {
        return cat(role.server, " is left over");
      }
      if (server.agent->server().lifecycle().state != wire::State::ready) return cat(role.server, " is not ready");
      ++running;
    }
  }
  if (deployment == nullptr) return "";

  // Worked out here afresh, for a fleet that nobody uses.
  const scaler::Scale& scale = *deployment->policy.scale_at(location);
  const int64_t room = scale.ready.is_percent ? 1 : scale.ready.value;
  const int64_t wanted =
      std::clamp(game.scales_by_counter ? (room + game.sessions - 1) / game.sessions : room, scale.min, scale.max);
  const bool has_room = free_slots(fleet, location) > 0;
  if (running > wanted || (running < wanted && has_room)) {
    return cat(game.name, " has ", running, " servers, and wants ", wanted);
  }
  const bool has_nowhere_to_run = deployment->stage == scaler::Stage::failed && !has_room && running == 0;
  if (has_nowhere_to_run) return "";
  if (deployment->stage != scaler::Stage::complete) {
    return cat(game.name, " is still ", name_of(deployment->stage, scaler::kStages));
  }
  return can_work(*deployment) ? "" : game.name + " has settled on a revision that cannot work";
}

std::string Studio::what_is_amiss(Instance& instance, const Box& box) {
  const scaler::Node* node = instance.control.census[kApp].find_node(box.id);
  if (box.node() == nullptr || node == nullptr || !node->connected() || !box.link.is_up()) {
    return cat(box.id, " is away");
  }
  if (box.node()->slots().state().tenants.size() != box.servers.size()) {
    return cat(box.id, " is wrong about its servers");
  }
  if (node->servers.size() != box.servers.size() || !node->strays.empty()) {
    return cat("Discovery is wrong about ", box.id);
  }
  for (const auto& [launch, server] : box.servers) {
    const service::Server* seen = instance.service.context.fleets[kApp].find(server.order.role.server);
    if (seen == nullptr || !seen->in_rotation() || !server.link.is_up()) {
      return cat(server.order.role.server, " is not in rotation");
    }
  }
  return "";
}

std::string Studio::what_is_amiss() {
  for (const auto& instance : instances_) {
    if (!instance || !instance->store.available()) return "an instance is down";
    const scaler::Fleet& fleet = instance->control.census[kApp];
    if (instance->service.attempts.open_count() > 0 || !instance->service.tickets.queued(kApp).empty()) {
      return "a match is still on its way";
    }
    for (const auto& box : boxes_) {
      if (std::string amiss = what_is_amiss(*instance, *box); !amiss.empty()) return amiss;
    }
    for (const Game& game : games_) {
      for (const std::string& location :
           game.has_locations ? std::vector<std::string>{"east", "west"} : std::vector<std::string>{""}) {
        if (std::string amiss = what_is_amiss(fleet, game, location); !amiss.empty()) return amiss;
      }
    }
  }
  return "";
}

// From however few servers it has, a fleet with room serves an allocation that waits.
void Studio::check_scaling_up() {
  Instance& instance = *instances_[any(instances_.size())];
  const scaler::Fleet& fleet = instance.control.census[kApp];
  const scaler::Deployment* deployment = fleet.find_deployment(games_.front().name);
  if (deployment == nullptr) return;
  totals_.rollbacks += deployment->rejected != 0 && !deployment->why.starts_with("an operator") ? 1 : 0;
  if (free_slots(fleet, "") == 0) return;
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
