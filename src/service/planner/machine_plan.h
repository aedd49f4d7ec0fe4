#pragma once

#include "service/planner/fleet_state.h"

namespace fleet::planner {

// What a machine is kept, or rented, for.
enum class Purpose : uint8_t { servers, shortage, growth, spare, minimum, trial, idle };

// How a group stands, for people.
struct MachineGroupStatus {
  std::array<int64_t, 7> machines{};  // By Purpose, with those that are yet to be added.
  std::vector<std::string> conditions;

  int64_t wanted() const;
  std::string in_words(const MachineGroup& group) const;
  void add_condition(std::string words);
};

// What a plan has for rented machines.
struct MachinePlan {
  // These are committed with the rest of the plan.
  std::vector<std::string> adds;  // A group's name for each.
  std::map<wire::NodeId, Machine> amended;
  wire::ByName<MachineGroupRecord> amended_groups;

  // These follow from what is committed already, and are said until they have been done.
  std::vector<std::string> to_list;
  std::vector<wire::NodeId> to_remove;

  wire::ByName<MachineGroupStatus> statuses;
  std::map<wire::NodeId, std::string> notes;
  std::vector<wire::NodeId> troubled;  // Those whose notes are for an operator to act on.

  Machine& amend(const FleetState& fleet, const wire::NodeId& name) {
    return amended.try_emplace(name, fleet.machines().at(name)).first->second;
  }
  MachineGroupRecord& amend_group(const FleetState& fleet, const std::string& name) {
    return amended_groups.try_emplace(name, fleet.machine_group_record(name)).first->second;
  }
  // As they will be once this plan is committed.
  const Machine& latest(const FleetState& fleet, const wire::NodeId& name) const {
    return amended.contains(name) ? amended.at(name) : fleet.machines().at(name);
  }
  const MachineGroupRecord& latest_group(const FleetState& fleet, const std::string& name) const {
    return amended_groups.contains(name) ? amended_groups.at(name) : fleet.machine_group_record(name);
  }
};

}  // namespace fleet::planner
