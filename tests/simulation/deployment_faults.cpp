// What goes wrong while the studio works.

#include "simulation/deployment_simulation.h"

namespace fleet::test {

void DeploymentSimulation::cut(Link& link) {
  const auto wire = link.wire.lock();
  if (wire && random_.one_in(3)) {
    const Millis stall = between(0ms, 12s);
    excuse_for(stall);
    return wire->stall(any(2), stall);
  }
  excuse_for(0ms);
  if (wire) wire->cut({!random_.one_in(4), !random_.one_in(4)});
  link.unreachable_until = world_.now() + (random_.one_in(2) ? between(0ms, 45s) : 0ms);
}

void DeploymentSimulation::destroy(ModelMachine& machine) {
  const bool is_the_last = std::ranges::count_if(machines_, [](const auto& one) { return !one->is_dead; }) == 1;
  if (machine.is_dead || is_the_last) return;
  ++totals_.deaths;
  machine.die(random_.one_in(2));
}

// Some worlds spare Discovery, so that the time in which a fleet must mend itself is held to its bound all along.
void DeploymentSimulation::disrupt_discovery(bool by_two_leaders) {
  constexpr Millis kLongestOutage = 30s;
  if (seed_ % 4 == 2) return;
  excuse_for(kLongestOutage + planner::PlanClock::kLongestRedial);
  if (by_two_leaders) return make_two_leaders();
  if (Instance* instance = any_instance();
      instance != nullptr && world_.now() >= restoring_until_ && random_.one_in(4)) {
    trace("* an instance of Discovery is paused");
    return instance->process.pause(between(0ms, kLongestOutage));
  }
  strike_discovery();
}

// The leader's writes are held up for about as long as its lease, just as there are servers to start.
void DeploymentSimulation::make_two_leaders() {
  if (instances_.size() < 2 || !instances_[0] || !instances_[1] || world_.now() < restoring_until_) return;
  const size_t leader = instances_[0]->service.instances.leads(kApp) ? 0 : 1;
  instances_[leader]->store.stall(true, between(service::Instances::kLease - 1s, service::Instances::kLease + 1s));
  const auto want_all = [](planner::Deployment& one) {
    one.policy = *planner::rescaled(one.policy, {{"ready", 5}});
    return Result<>();
  };
  instances_[1 - leader]->control.deployments.edit(kApp, games_.front().name, want_all, [](const auto&) {});
}

// Under another name, with all that the original's state folder says runs there.
void DeploymentSimulation::clone(const ModelMachine& original) {
  constexpr size_t kMostMachines = 4;
  if (original.is_dead || machines_.size() == kMostMachines) return;
  // If nothing of the original answers, the copy's word that they have ended is taken.
  for (const auto& [launch, server] : original.servers) written_off_.insert(server.start_request.role.server);
  if (original.node() != nullptr) {
    for (const auto& [slot, occupant] : original.node()->slots().state().occupants) {
      written_off_.insert(occupant.role.server);
    }
  }

  auto copy = std::make_unique<ModelMachine>(*this, cat("copy", ++serial_), original.location);
  copy->copy_state_of(original, true);
  machines_.emplace_back(std::move(copy))->start_node();
}

void DeploymentSimulation::strike_server(Server& server, ModelMachine* machine) {
  const size_t fault = any(machine != nullptr ? 4 : 2);
  trace(cat("* fault ", fault, " of the server ", server.start_request.role.server));
  if (fault == 0) return cut(server.link);
  if (fault == 3) {
    const Millis freeze = between(0ms, 60s);
    excuse_for(freeze);
    return server.process.pause(freeze);
  }

  crashed_versions_.insert(server.start_request.server_template.version);
  if (fault == 2) return machine->end_server(server.occupant.id, ExitStatus{137, "SIGKILL"});
  server.process.post([&server] { server.agent->end_game({139, "SIGSEGV"}); });
}

void DeploymentSimulation::strike_machine(ModelMachine& machine) {
  const size_t fault = any(machine.join_token.empty() ? 12 : 8);  // The cloud has the rest.
  trace(cat("* fault ", fault, " of the machine ", machine.id));
  switch (fault) {
    case 0:
    case 1: return machine.kill_node(between(0ms, 20s), random_.one_in(3));
    case 2:
    case 3: return machine.lose_power(between(0ms, 30s));
    case 4:
    case 5: return cut(machine.link);
    case 6: machine.disk_full_until = world_.now() + between(0ms, 40s); return;
    case 7: return machine.slow_down(between(10s, 90s));
    case 8: return machine.rename(cat("renamed", ++serial_), between(0ms, 10s));
    case 9: return clone(machine);
    case 10: return machine.reinstall(between(0ms, 30s));
    default: destroy(machine);
  }
}

void DeploymentSimulation::inject_fault() {
  ++totals_.faults;
  if (cloud_ && random_.one_in(3)) return cloud_->inject_fault();
  const size_t target = any(18);
  if (target < 4) return disrupt_discovery(target == 0);
  if (target < 6) {
    target_down_until_ = std::max(target_down_until_, world_.now() + between(0ms, 90s));
    return;
  }
  if (cluster_) return cluster_->inject_fault();

  ModelMachine& machine = *machines_[any(machines_.size())];
  auto& agents = !machine.finishers.empty() && random_.one_in(2) ? machine.finishers : machine.servers;
  if (target < 14 || agents.empty()) return strike_machine(machine);
  strike_server(std::next(agents.begin(), static_cast<ptrdiff_t>(any(agents.size())))->second, &machine);
}

}  // namespace fleet::test
