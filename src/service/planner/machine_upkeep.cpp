#include "service/planner/machine_upkeep.h"

#include <ranges>

#include "base/text.h"

namespace fleet::planner {

namespace {

constexpr Millis kTimeToShow = 10s;  // For a cloud's list to catch up with what it was told.
constexpr Millis kLeastListGap = 2s;
// A command that promises machines and lists none could otherwise run up a bill, a few at a time.
constexpr Millis kTimeToDoubtAList = 24h;
constexpr Millis kTimeToAwaitTheAdopted = 24h;  // Such a machine may have matches, and a node that is down.

// Machines that were asked for together fail together, which is one failure.
void note_failed_add(const FleetState& fleet, const Machine& machine, std::string words, MachinePlan& plan, Time now) {
  if (machine.created_at < plan.latest_group(fleet, machine.group).adds.last_at) return;
  plan.amend_group(fleet, machine.group).adds.add(std::move(words), now);
}

void note_gone(const FleetState& fleet, const wire::NodeId& name, MachinePlan& plan, Time now) {
  Machine& machine = plan.amend(fleet, name);
  machine.gone_at = now;
  machine.is_listed = false;
  plan.amend_group(fleet, machine.group).spent += now - machine.created_at;
}

// One that was taken to have gone, and has not.
void bring_back(const FleetState& fleet, const wire::NodeId& name, MachinePlan& plan) {
  Machine& machine = plan.amend(fleet, name);
  plan.amend_group(fleet, machine.group).spent -= std::exchange(machine.gone_at, kNever) - machine.created_at;
}

// From then on, a list that lacks the machine shows that its `add` has come to nothing.
Time settles_at(const Machine& machine) {
  if (machine.was_listed) return machine.created_at;
  return std::min(machine.answered_at, machine.created_at + Machine::kTimeToAsk + Machine::kCommandTimeout) +
         kTimeToShow;
}

class MachineUpkeep {
 public:
  MachineUpkeep(const FleetState& fleet, PlanClock& clock, Plan& plan)
      : fleet_(fleet), clock_(clock), plan_(plan), machines_(plan.machines) {}

  void run() {
    for (const auto& [name, machine] : fleet_.machines()) look_after(name, machine);
    for (const MachineGroup& group : fleet_.machine_groups()) look_after(group);
  }

 private:
  void look_after(const wire::NodeId& name, const Machine& machine) {
    const Node* node = fleet_.find_node(name);
    const MachineGroup* group = fleet_.find_machine_group(machine.group);
    if (machine.is_gone()) {
      if (node != nullptr && node->connected()) return bring_back(fleet_, name, machines_);
      if (node != nullptr && node->servers.empty()) plan_.forgotten.push_back(name);
    } else if (group == nullptr) {
      raise(name, "its group is not in the config, so nothing removes it: put that back, with a max of 0");
    } else if (machine.is_given_up()) {
      look_after_removal(name, machine, node);
    } else if (machine.has_joined()) {
      look_after_member(name, machine, node);
    } else if (node != nullptr) {
      note_join(name, machine);
    } else if (machine.is_adopted) {
      look_after_adopted(name, machine, *group);
    } else {
      look_after_boot(name, machine, *group);
    }
  }

  void note_join(const wire::NodeId& name, const Machine& machine) {
    machines_.amend(fleet_, name).joined_at = clock_.now();
    if (machine.is_adopted) return;
    MachineGroupRecord& record = machines_.amend_group(fleet_, machine.group);
    record.adds = {};
    record.boot_time =
        std::min<Millis>(clock_.now() - machine.created_at, fleet_.find_machine_group(machine.group)->join_timeout);
  }

  void look_after_boot(const wire::NodeId& name, const Machine& machine, const MachineGroup& group) {
    const auto fail = [&](const std::string& why) {
      machines_.amend(fleet_, name).give_up(why, clock_.now());
      note_failed_add(fleet_, machine, cat(name, " ", why), machines_, clock_.now());
    };
    if (clock_.has_watched(machine.created_at, group.join_timeout)) {
      fail(cat("did not join within ", group.join_timeout.count(), " s"));
    } else if (machine.was_listed && !machine.is_listed) {
      fail("went from the list before it had joined");
    } else if (!machine.was_promised && !machine.was_listed && is_unlisted_after(machine, settles_at(machine))) {
      machines_.amend(fleet_, name).give_up("was not made", clock_.now());  // The instance that asked has gone.
    }
  }

  // An instance that no node reaches could not tell that it has no match, however long it waited.
  void look_after_adopted(const wire::NodeId& name, const Machine& machine, const MachineGroup& group) {
    const auto is_connected = [](const Node& one) { return one.connected(); };
    if (!is_missing(machine, group, clock_)) {
      machines_.notes[name] = "the store had no record of it, and its node has yet to dial";
    } else if (!machine.is_listed) {
      note_gone(fleet_, name, machines_, clock_.now());
    } else if (clock_.has_watched(machine.created_at, kTimeToAwaitTheAdopted) &&
               std::ranges::any_of(fleet_.nodes() | std::views::values, is_connected)) {
      machines_.amend(fleet_, name).give_up("had no record, and did not dial for a day", clock_.now());
    } else {
      raise(name,
            "the store had no record of it, and its node does not dial. It may have a match, so it is kept "
            "for a day: `fleetctl forget` removes it");
    }
  }

  void raise(const wire::NodeId& name, std::string words) {
    machines_.notes[name] = std::move(words);
    machines_.troubled.push_back(name);
  }

  void look_after_member(const wire::NodeId& name, const Machine& machine, const Node* node) {
    if (node != nullptr && node->connected()) return;
    const Time silent_since = node != nullptr ? silence_of(*node) : std::min(machine.joined_at, machine.given_up_at);
    if (clock_.has_watched(silent_since, PlanClock::kLongestRedial) && is_unlisted_after(machine, silent_since)) {
      return note_gone(fleet_, name, machines_, clock_.now());
    }
    raise(name, "its node is silent, so it is kept: `fleetctl forget` removes it");
  }

  void look_after_removal(const wire::NodeId& name, const Machine& machine, const Node* node) {
    const bool is_alive = node != nullptr && node->connected();
    const bool has_work = is_alive ? !node->is_drained() : machine.has_work;
    if (has_work != machine.has_work) machines_.amend(fleet_, name).has_work = has_work;
    if (has_work) return look_after_member(name, machine, node);
    const auto& removes = machine.removes;
    if (removes.count > 0 && !is_alive && is_unlisted_after(machine, std::max(removes.last_at, settles_at(machine)))) {
      const bool is_doubted = machine.was_promised && !machine.was_listed && !machine.has_joined();
      if (!is_doubted || clock_.has_passed(machine.given_up_at, kTimeToDoubtAList)) {
        return note_gone(fleet_, name, machines_, clock_.now());
      }
      return raise(name, "`add` made it and no list had it, so it counts for a day, or until `fleetctl forget`");
    }
    if (!removes.words.empty()) {
      raise(name, removes.words);
    } else if (removes.count > 1 && (machine.is_listed || is_alive)) {
      raise(name, cat("`remove` has said yes ", removes.count, " times, and ",
                      machine.is_listed ? "it is still listed" : "it still runs"));
    }
    // A list must have had the time to show whether the last one has worked.
    const Time due = removes.count == 0
                         ? Time()
                         : removes.retry_at(kLongestCommandWait) + (removes.words.empty() ? kListPeriod : 0ms);
    if (clock_.has_passed(due)) machines_.to_remove.push_back(name);
  }

  // kNever while it, or any of its agents, is connected.
  Time silence_of(const Node& node) const {
    Time since = node.cut_off_at;
    for (const ServerId& id : node.servers) {
      const AgentReport& report = fleet_.find(id)->report;
      if (report.is_known) since = std::max(since, report.cut_off_at);
    }
    return since;
  }

  // If no list is as late as that, one is asked for.
  bool is_unlisted_after(const Machine& machine, Time time) {
    if (fleet_.machine_group_record(machine.group).listed_at > time) return !machine.is_listed;
    Time& due = lists_due_.try_emplace(machine.group, kNever).first->second;
    due = std::min(due, time + 1ms);
    return false;
  }

  void look_after(const MachineGroup& group) {
    const MachineGroupRecord& record = fleet_.machine_group_record(group.name);
    const Time awaited = lists_due_.try_emplace(group.name, kNever).first->second;
    Time due = std::clamp(awaited, record.listed_at + kLeastListGap, record.listed_at + kListPeriod);
    if (!clock_.is_since_our_return(record.listed_at)) due = Time();
    if (record.lists.count > 0) due = record.lists.retry_at(kLongestCommandWait);
    if (clock_.has_passed(due)) machines_.to_list.push_back(group.name);

    MachineGroupStatus& status = machines_.statuses[group.name];
    if (record.lists.count > 0) status.add_condition(cat(record.lists.words, "; none is added until it works"));
    // A group that is still wanted is tried again sooner than that.
    if (record.adds.count > 0 && !clock_.has_passed(record.adds.last_at, kLongestAddWait + group.join_timeout + 1min)) {
      status.add_condition(record.adds.words);
    }
    if (!record.strangers.empty()) {
      status.add_condition(
          cat("`list` has names that are not ours, which are left alone: ", join(record.strangers, ", ")));
    }
  }

  const FleetState& fleet_;
  PlanClock& clock_;
  Plan& plan_;
  MachinePlan& machines_;
  wire::ByName<Time> lists_due_;
};

// A machine that is on its way out may well answer for a moment longer than it is listed.
Result<> check_list(const FleetState& fleet, const std::string& group, const std::set<wire::NodeId>& listed,
                    Time asked_at) {
  for (const auto& [name, machine] : fleet.machines()) {
    if (machine.group != group || listed.contains(name) || machine.is_given_up()) continue;
    const Node* node = fleet.find_node(name);
    if (node == nullptr || !node->connected() || node->record.status.reclaimed_at != kNever) continue;
    if (machine.joined_at < asked_at - kTimeToShow) {
      return Error{cat("it leaves out ", name, ", whose node is connected")};
    }
  }
  return {};
}

}  // namespace

bool is_missing(const Machine& machine, const MachineGroup& group, PlanClock& clock) {
  return machine.is_adopted && clock.has_passed(machine.created_at, PlanClock::kLongestRedial + group.join_timeout);
}

void look_after_machines(const FleetState& fleet, PlanClock& clock, Plan& plan) {
  MachineUpkeep(fleet, clock, plan).run();
}

MachinePlan take_list(const FleetState& fleet, const std::string& group, const Result<std::set<wire::NodeId>>& listed,
                      const std::function<bool(const wire::NodeId&)>& is_ours, Time asked_at, Time now) {
  constexpr size_t kNamedStrangers = 3;
  MachinePlan plan;
  if (asked_at < fleet.machine_group_record(group).listed_at) return plan;  // Another instance has asked since.
  MachineGroupRecord& record = plan.amend_group(fleet, group);
  if (const Result<> sound = listed ? check_list(fleet, group, *listed, asked_at) : listed.error(); !sound) {
    record.lists.add("`list` has failed: " + sound.error().message, now);
    return plan;
  }

  record.lists = {};
  record.listed_at = asked_at;
  record.strangers.clear();
  for (const auto& [name, machine] : fleet.machines()) {
    if (machine.group != group || machine.is_listed == listed->contains(name)) continue;
    if (machine.is_gone()) bring_back(fleet, name, plan);
    plan.amend(fleet, name).is_listed = listed->contains(name);
    plan.amend(fleet, name).was_listed = true;
  }
  const MachineGroup* config = fleet.find_machine_group(group);
  for (const wire::NodeId& name : *listed) {
    if (fleet.machines().contains(name)) continue;
    if (is_ours(name)) {
      plan.amended[name] = {.group = group,
                            .created_at = now,
                            .is_spot = config == nullptr || config->place.is_spot,
                            .is_adopted = true,
                            .is_listed = true,
                            .was_listed = true};
    } else if (record.strangers.size() < kNamedStrangers) {
      record.strangers.push_back(printable(name.str(), Colours::remove, kMaxIdLength));
    }
  }
  return plan;
}

MachinePlan take_add(const FleetState& fleet, const wire::NodeId& name, const Result<>& outcome, Time now) {
  MachinePlan plan;
  if (!fleet.machines().contains(name)) return plan;
  Machine& machine = plan.amend(fleet, name);
  if (outcome || outcome.error().code != "lost") machine.answered_at = now;
  machine.was_promised = static_cast<bool>(outcome);
  // Whatever the command says, a machine whose node has dialled is there.
  if (outcome || machine.state() != MachineState::booting || fleet.find_node(name) != nullptr) return plan;
  machine.give_up("was refused", now);
  note_failed_add(fleet, machine, "`add` has failed: " + outcome.error().message, plan, now);
  return plan;
}

MachinePlan take_remove(const FleetState& fleet, const wire::NodeId& name, const Result<>& outcome, Time now) {
  MachinePlan plan;
  if (!fleet.machines().contains(name)) return plan;
  plan.amend(fleet, name).removes.add(outcome ? "" : "`remove` has failed: " + outcome.error().message, now);
  return plan;
}

MachinePlan forget_machine(const FleetState& fleet, const wire::NodeId& name, Time now) {
  MachinePlan plan;
  Machine& machine = plan.amend(fleet, name);
  machine.was_promised = false;  // So a list that lacks it is believed.
  machine.has_work = false;
  if (!machine.is_given_up()) machine.give_up("was forgotten by an operator", now);
  if (fleet.find_machine_group(machine.group) == nullptr) note_gone(fleet, name, plan, now);
  return plan;
}

}  // namespace fleet::planner
