// What befalls a fleet that has settled. Among other faults these would take too long, or seldom tell.

#include <ranges>
#include "simulation/deployment_simulation.h"

namespace fleet::test {

namespace {

constexpr Millis kTimeToRedial = planner::PlanClock::kLongestRedial + 5s;

}  // namespace

void DeploymentSimulation::go_through_ordeal() {
  const size_t ordeal = any(cluster_ ? 8 : 25);
  trace(cat("* ordeal ", ordeal));
  if (ordeal < 2) return lose_store();
  if (ordeal < 4) return return_to_older_store();
  if (ordeal == 4) {
    start_matches();
    return restart_discovery(between(10min, random_.one_in(4) ? 3h : 20min), [] {});
  }
  if (ordeal < 8) {
    disrupt_discovery(true);
    return world_.run_for(15s);
  }

  if (ordeal == 24) return release_onto_tight_disks();

  std::vector<ModelMachine*> alive;
  for (const auto& one : machines_) {
    if (!one->is_dead) alive.push_back(one.get());
  }
  ModelMachine& machine =
      **std::ranges::max_element(alive, {}, [](const ModelMachine* one) { return one->servers.size(); });
  if (ordeal < 9) return part_for_long(machine);
  if (ordeal < 11) return bring_twin(machine);
  if (ordeal < 13) return rename_at_rest(machine);
  if (ordeal < 15) return drain_past_dead_target(machine);
  if (ordeal < 17) return slow_down_at_rest(machine);
  if (ordeal < 19) {
    if (!machine.servers.empty()) machine.servers.begin()->second.process.pause(7 * 24h);
    return world_.run_for(1min);
  }
  if (ordeal < 21) {
    machine.kill_node(1h, false);
    world_.run_for(15s);
  }
  destroy(machine);
  world_.run_for(25s);
  machine.start_node();  // If it was the last, and so was spared.
}

void DeploymentSimulation::go_through_ordeal_with_cloud() {
  const size_t ordeal = any(6);
  trace(cat("* ordeal ", ordeal));
  if (ordeal == 0) return lose_store();
  if (ordeal == 1) return return_to_older_store();
  if (ordeal == 2) return restart_discovery(between(10min, 20min), [] {});
  ModelMachine& last = **std::ranges::max_element(machines_ | std::views::reverse, {},
                                                  [](const auto& one) { return one->servers.size(); });
  if (ordeal == 3) return part_for_long(last);
  if (ordeal == 4) return drain_past_dead_target(last);
  start_matches();
  cloud_->inject_fault();
  world_.run_for(2min);
}

void DeploymentSimulation::start_matches() {
  for (int count = 0; count < 3; ++count) ask_for_match();
  world_.run_for(1s);
}

void DeploymentSimulation::restart_discovery(Millis outage, const Task& meanwhile) {
  excuse_for(outage + planner::PlanClock::kLongestRedial);
  trace("* Discovery stops");
  for (auto& instance : instances_) instance.reset();
  meanwhile();
  world_.run_for(outage);
  for (size_t slot = 0; slot < instances_.size(); ++slot) start_instance(slot);
  world_.run_for(kTimeToRedial);
}

std::set<ServerId> DeploymentSimulation::names_of_servers() const {
  std::set<ServerId> names;
  for (const Server* server : servers()) names.insert(server->start_request.role.server);
  return names;
}

void DeploymentSimulation::require_all_kept(const std::set<ServerId>& before, const std::string& otherwise) {
  for (const ServerId& id : before) {
    const service::Server* shown = instances_.front()->service.context.fleets[kApp].find(id);
    require(shown != nullptr && shown->connected() && !shown->status.leaving, otherwise);
  }
}

// However long Discovery is away, those that are slow to redial get no replacement.
void DeploymentSimulation::check_restart() {
  const int64_t launches = totals_.launches;
  restart_discovery(between(0ms, 70s), [] {});
  require(totals_.launches == launches, "a restart of Discovery has started servers");
}

// Where there is no room, one may make way for its trial. No other may go.
void DeploymentSimulation::try_bad_release_on(const std::set<ServerId>& lost) {
  const Game& game = games_.front();
  const auto count_kept = [&] {
    return std::ranges::count_if(servers(), [&](const Server* one) {
      return one->start_request.role.deployment == game.name && lost.contains(one->start_request.role.server);
    });
  };
  const auto before = count_kept();
  deploy(game, "fades", {{"min", game.max}});
  world_.run_for(12s);
  require(count_kept() >= before - (game.has_locations ? 2 : 1),
          "a bad release has replaced servers that the store had lost");
}

// Each node seems fit until it is asked, so the release fails again and again through no fault of its own.
void DeploymentSimulation::release_onto_tight_disks() {
  constexpr Millis kSpell = 1min;
  for (const auto& machine : machines_) machine->copies_fill_disk_until = world_.now() + kSpell;
  excuse_for(kSpell);
  deploy(games_.front(), "good");
  world_.run_for(kSpell);
}

void DeploymentSimulation::lose_store() {
  const bool is_at_rest = random_.one_in(2);
  const std::set<ServerId> before = names_of_servers();
  if (!is_at_rest) start_matches();
  written_off_.merge(names_of_servers());
  restart_discovery(between(0ms, 20s), [this] { replace_store({.span = {.since = store_.revision + 1}}); });
  world_.run_for(kTimeToRedial);  // An agent is known only once its node has vouched for it.
  if (!is_at_rest) return;
  require_all_kept(before, "an empty store has cost a server");
  try_bad_release_on(before);
}

void DeploymentSimulation::return_to_older_store() {
  const StoreServer::Data older = store_.data;
  edit(games_.front(), [this](planner::Deployment& one) -> Result<> {
    if (one.stage != planner::Stage::complete) return Error{"it has nothing to release"};
    planner::DeploymentFile file{one.name, one.serving().server_template, one.policy};
    file.server_template.version = cat("good-", ++serial_);
    one.apply(file, world_.now());
    return {};
  });
  world_.run_for(1s);
  settle();

  std::set<ServerId> later;
  for (const Server* server : servers()) {
    const wire::Role& role = server->start_request.role;
    const auto was_known = [&](const auto& entry) {
      return entry.second.value.find(server->start_request.server_template.version + '"') != std::string::npos;
    };
    if (std::ranges::none_of(older.records, was_known)) later.insert(role.server);
  }
  written_off_.merge(names_of_servers());
  restart_discovery(between(0ms, 20s), [&] { replace_store(older); });
  world_.run_for(kTimeToRedial);
  require_all_kept(later, "an older store has undone a later release");
  try_bad_release_on(later);
}

// For longer than Discovery remembers a machine.
void DeploymentSimulation::part_for_long(ModelMachine& machine) {
  constexpr Millis kParting = 700s;
  start_matches();
  const auto part = [&](Link& link) {
    if (const auto wire = link.wire.lock()) wire->cut({false, false});
    link.unreachable_until = world_.now() + kParting;
  };
  part(machine.link);
  for (auto& [launch, server] : machine.servers) part(server.link);
  excuse_for(0ms);
  world_.run_for(kParting);
}

void DeploymentSimulation::bring_twin(ModelMachine& original) {
  twin_ = std::make_unique<ModelMachine>(*this, original.id.str(), original.location);
  // With no server to tell them apart, either of two copies will do.
  if (!original.servers.empty() && random_.one_in(2)) twin_->copy_state_of(original, false);
  twin_->start_node();
  world_.run_for(5s);
  restart_discovery(between(0ms, 70s), [] {});
  require(!twin_->was_welcomed, "a twin has taken a node's id");
  twin_->die(true);
}

void DeploymentSimulation::rename_at_rest(ModelMachine& machine) {
  const std::set<ServerId> before = names_of_servers();
  machine.rename(cat("renamed", ++serial_), between(1s, 10s));
  world_.run_for(20s);
  require_all_kept(before, "a new name has cost a node its servers");
}

void DeploymentSimulation::drain_past_dead_target(ModelMachine& machine) {
  target_down_until_ = world_.now() + 2min;
  start_matches();
  instances_.front()->control.deployments.set_drain(kApp, machine.id, planner::Drain(), [](const auto&) {});
  world_.run_for(2min);
}

// Its servers end, and it is the first choice for their successors.
void DeploymentSimulation::slow_down_at_rest(ModelMachine& machine) {
  machine.lose_power(0ms);
  world_.run_for(1ms);
  machine.slow_down(1min);
  world_.run_for(1min);
}

}  // namespace fleet::test
