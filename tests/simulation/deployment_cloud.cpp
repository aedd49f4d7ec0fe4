// A cloud whose machines boot slowly, never join, are refused, vanish and get notices, and whose command fails, hangs
// and lies. Discovery crashes between its steps.

#include <ranges>

#include "simulation/deployment_simulation.h"

namespace fleet::test {

DeploymentSimulation::ModelCloud::ModelCloud(DeploymentSimulation& studio) : studio_(studio) {
  Random& random = studio.random_;
  Json groups = Json::array();
  for (const char* name : {"first", "second"}) {
    const int64_t max = random.between(1, 3);
    groups.push({{"name", name},
                 {"location", groups.items().empty() || random.one_in(2) ? "east" : "west"},
                 {"command", Json::array().push("cloud")},
                 {"discoveryUrl", "https://example.com"},
                 {"size", {{"slots", 2}}},
                 {"min", random.one_in(5) ? 1 : 0},
                 {"max", max},
                 {"spare", random.one_in(5) ? 1 : 0},
                 {"idleSeconds", random.between(1, 15)},
                 {"joinTimeoutSeconds", 60},
                 {"spot", random.one_in(2)}});
  }
  groups_ = *read_json(groups, planner::read_machine_groups);
}

void DeploymentSimulation::ModelCloud::equip(Instance& instance) {
  instance.control.machines.run_commands_with([this, &instance](const std::vector<std::string>& arguments,
                                                                const std::string& input,
                                                                const nodes::Machines::Answer& answer) {
    run(instance, arguments.back(), *Json::parse(input), answer);
  });
  instance.control.cache.set_machine_groups(kApp, groups_);
}

// Whichever leads, and a moment later, since it may be the caller.
void DeploymentSimulation::ModelCloud::perhaps_crash() {
  if (!fails_one_in(25)) return;
  studio_.world_.after(studio_.between(0ms, 5ms), [this] {
    auto& instances = studio_.instances_;
    const auto leader =
        std::ranges::find_if(instances, [](const auto& one) { return one && one->service.instances.leads(kApp); });
    if (leader == instances.end() || studio_.world_.now() < studio_.restoring_until_) return;
    studio_.trace("* the leader crashes");
    ++studio_.totals_.crashes_between_steps;
    studio_.excuse_for(10s + planner::PlanClock::kLongestRedial);
    studio_.kill_instance(leader - instances.begin(), studio_.between(0ms, 10s));
  });
}

void DeploymentSimulation::ModelCloud::note_commit(const std::string& key) {
  if (key.starts_with("machine/")) perhaps_crash();
}

// What has been asked of the cloud is done, whatever becomes of the instance that asked.
void DeploymentSimulation::ModelCloud::run(Instance& instance, const std::string& verb, const Json& input,
                                           const nodes::Machines::Answer& answer) {
  studio_.trace(cat("* ", verb, " ", input["name"].text()));
  const bool hangs = fails_one_in(12);
  const Time killed_at = studio_.world_.now() + planner::Machine::kCommandTimeout;
  const Millis takes = studio_.between(0ms, hangs ? planner::Machine::kCommandTimeout : 2s);
  studio_.world_.after(takes, [this, verb, input, answer, hangs, killed_at, inbox = instance.process.inbox()] {
    Result<std::string> output = Error{"the cloud says no", "failed"};
    if (!fails_one_in(8)) {
      if (verb == "list") output = list(input["group"].text());
      if (verb == "add") output = add(input);
      if (verb == "remove") output = remove(wire::NodeId(input["name"].text()));
    }
    if (hangs) output = Error{"it did not finish", "lost"};
    if (fails_one_in(20)) output = Error{"the cloud's answer was lost", "failed"};
    if (verb != "list") perhaps_crash();
    studio_.world_.at(hangs ? killed_at : studio_.world_.now() + studio_.between(0ms, 1s),
                      [inbox, answer, output] { inbox([answer, output] { answer(output); }); });
  });
}

Result<std::string> DeploymentSimulation::ModelCloud::list(const std::string& group) {
  if (fails_one_in(15)) return std::string("<html>Bad Gateway</html>");
  std::vector<std::string> names;
  if (fails_one_in(15)) names.push_back(group + "-of-another-studio");
  for (const auto& [name, one] : rented_) {
    if (one.group->name != group) continue;
    // Nothing could show that such a machine is still there, if its node is silent too.
    const bool is_hidden = studio_.seed_ % 4 == 0 && fails_one_in(3);
    if (is_hidden) excuse_max();
    if (!is_hidden) names.push_back(name.str());
  }
  return Json{{"machines", names}}.dump();
}

int64_t DeploymentSimulation::ModelCloud::count_in(const planner::MachineGroup& group) const {
  return std::ranges::count(rented_ | std::views::values, &group, &Rented::group);
}

Result<std::string> DeploymentSimulation::ModelCloud::add(const Json& input) {
  const wire::NodeId name(input["name"].text());
  const planner::MachineGroup& group = *std::ranges::find(groups_, input["group"].text(), &planner::MachineGroup::name);
  rented_[name] = {&group};
  ++studio_.totals_.rented;
  studio_.require(may_pass_max_ || count_in(group) <= group.max, "a group has more machines than its max");
  if (fails_one_in(8)) return std::string();  // It never joins.

  const Millis boot_time = studio_.between(0ms, fails_one_in(3) ? 70s : 4s);
  studio_.world_.after(boot_time, [this, name, input] {
    if (!rented_.contains(name)) return;
    auto& machine =
        studio_.machines_.emplace_back(std::make_unique<ModelMachine>(studio_, name.str(), input["location"].text()));
    rented_.at(name).machine = machine.get();
    machine->join_token = input["env"]["FLEET_TOKEN"].text();
    machine->slots = 2;
    machine->start_node();
  });
  return std::string();
}

Result<std::string> DeploymentSimulation::ModelCloud::remove(const wire::NodeId& name) {
  if (!rented_.contains(name) || fails_one_in(10)) return std::string();
  studio_.world_.after(studio_.between(0ms, 5s), [this, name] {
    if (!rented_.contains(name)) return;
    if (const ModelMachine* machine = rented_.at(name).machine; machine != nullptr && !written_off_.contains(name)) {
      studio_.require(machine->servers.empty(), "a machine was removed with a server on it");
      studio_.require(std::ranges::none_of(machine->disk | std::views::values, &Files::has_work_left),
                      "a machine was removed with a file on it");
    }
    ++studio_.totals_.given_back;
    terminate(name);
  });
  return std::string();
}

void DeploymentSimulation::ModelCloud::terminate(const wire::NodeId& name) {
  studio_.trace(cat("* ", name, " has gone"));
  const auto gone = rented_.extract(name);
  if (gone && gone.mapped().machine != nullptr) gone.mapped().machine->die(studio_.random_.one_in(2));
}

void DeploymentSimulation::ModelCloud::give_notice(const wire::NodeId& name) {
  ++studio_.totals_.notices;
  const Time given_at = studio_.world_.now();
  const Time reclaimed_at = given_at + (studio_.random_.one_in(2) ? 30s : 120s);
  rented_.at(name).machine->take_notice(reclaimed_at);
  studio_.world_.at(reclaimed_at - 1ms, [this, name, given_at] {
    if (!rented_.contains(name)) return;
    for (const auto& [launch, server] : rented_.at(name).machine->servers) {
      studio_.require(given_at <= studio_.excused_until_ + 1min || !server.agent->server().status().in_use,
                      "a match has run into its machine's end");
    }
    terminate(name);
  });
}

void DeploymentSimulation::ModelCloud::inject_fault() {
  if (rented_.empty()) return;
  const auto [name, one] = *std::next(rented_.begin(), static_cast<ptrdiff_t>(studio_.any(rented_.size())));
  const size_t fault = one.machine != nullptr ? studio_.any(4) : 0;
  studio_.trace(cat("* fault ", fault, " of the rented ", name));
  if (fault == 0) return terminate(name);
  if (fault == 1) return one.machine->die(false);  // It hangs, and is billed.
  give_notice(name);
}

bool DeploymentSimulation::ModelCloud::has_room(const std::string& location) const {
  return std::ranges::any_of(groups_, [&](const planner::MachineGroup& group) {
    return (location.empty() || group.place.location == location) && count_in(group) < group.max;
  });
}

// What only an operator can: give up a machine that hangs, and one of which the cloud has said two things.
void DeploymentSimulation::ModelCloud::mend(Instance& instance) {
  std::vector<wire::NodeId> names;
  for (const auto& [name, machine] : instance.control.cache[kApp].machines()) {
    const ModelMachine* real = rented_.contains(name) ? rented_.at(name).machine : nullptr;
    const bool cannot_join = machine.is_adopted && (real == nullptr || !real->has_own_token());
    const bool hangs = rented_.contains(name) && (cannot_join || (real != nullptr && real->is_dead));
    const bool is_doubted =
        machine.is_given_up() && machine.was_promised && !machine.was_listed && !machine.has_joined();
    // One that has dialled with work since it was forgotten is kept again.
    const bool is_kept = !machine.is_given_up() || machine.has_work;
    if (!machine.is_gone() && ((hangs && is_kept) || is_doubted)) names.push_back(name);
  }
  for (const wire::NodeId& name : names) instance.control.deployments.forget_node(kApp, name, [](const auto&) {});
}

// Worked out here afresh, for a fleet that nobody uses.
std::string DeploymentSimulation::ModelCloud::what_is_needless(const planner::FleetState& fleet,
                                                               const planner::MachineGroup& group) const {
  const planner::Node* own = fleet.find_node(studio_.machines_.front()->id);
  const bool is_own_of_use = own != nullptr && own->takes_launches() && own->location == group.place.location;
  int64_t empty = 0;
  for (const auto& [name, one] : rented_) {
    if (one.group != &group) continue;
    const int64_t servers = std::ssize(one.machine->servers);
    empty += servers == 0 ? 1 : 0;
    if (servers > 0 && is_own_of_use && servers <= own->free_slots() && count_in(group) > group.min) {
      return cat(name, " runs what the studio's own machine could");
    }
  }
  const int64_t wanted = std::clamp(count_in(group) - empty + group.spare, group.min, group.max);
  return count_in(group) == wanted ? "" : cat(group.name, " has ", count_in(group), " machines, and wants ", wanted);
}

std::string DeploymentSimulation::ModelCloud::what_is_amiss(Instance& instance) const {
  const planner::FleetState& fleet = instance.control.cache[kApp];
  for (const auto& [name, one] : rented_) {
    const planner::Machine* known = fleet.find_machine(name);
    if (known == nullptr || known->is_gone()) return cat(name, " runs unknown");
    if (one.machine == nullptr || known->state() != planner::MachineState::running) return cat(name, " is not running");
  }
  for (const auto& [name, machine] : fleet.machines()) {
    if (!machine.is_gone() && !rented_.contains(name)) return cat(name, " is thought to be there");
  }
  planner::MachinePlan plan = instance.control.scaling.preview(kApp).machines;
  for (const planner::MachineGroup& group : groups_) {
    if (std::string amiss = what_is_needless(fleet, group); !amiss.empty()) return amiss;
    const int64_t idle = plan.statuses[group.name].machines[static_cast<size_t>(planner::Purpose::idle)];
    if (idle > 0) return cat(group.name, " has a machine that is yet to be given back");
  }
  return "";
}

}  // namespace fleet::test
