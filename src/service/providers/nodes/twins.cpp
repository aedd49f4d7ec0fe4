#include "service/providers/nodes/twins.h"

#include <algorithm>

namespace fleet::nodes {

namespace {

// A copy of a machine's disk has its identity too, but knows nothing of the servers that it has started since.
bool is_same_machine(const wire::NodeHello& hello, const planner::Node& node, const planner::FleetState& fleet) {
  const planner::NodeRecord& holder = node.record;
  std::set<wire::LaunchId> held;
  for (const auto& [slot, status] : holder.occupied) held.insert(status.launch);
  for (const ServerId& id : node.servers) held.insert(fleet.find(id)->launch.id);
  const auto is_held = [&](const auto& one) { return held.contains(one.launch); };
  if (std::ranges::any_of(hello.slots, is_held) || std::ranges::any_of(hello.former_slots, is_held)) return true;

  const bool has_other_identity =
      !hello.identity.empty() && !holder.identity.empty() && hello.identity != holder.identity;
  return !has_other_identity && (holder.occupied.empty() || std::ranges::any_of(hello.exits, is_held));
}

}  // namespace

bool is_twin(const wire::NodeHello& hello, const planner::Node& holder, const planner::FleetState& fleet,
             planner::PlanClock& clock) {
  if (is_same_machine(hello, holder, fleet)) return false;

  Time silent_since = holder.cut_off_at;
  bool has_match = false;
  for (const ServerId& id : holder.servers) {
    const planner::AgentReport& report = fleet.find(id)->report;
    if (report.is_known) silent_since = std::max(silent_since, report.cut_off_at);
    has_match = has_match || report.in_use;
  }
  return has_match ? !clock.has_watched(silent_since, planner::PlanClock::kLongestRedial)
                   : !clock.has_given_up_on(silent_since);
}

}  // namespace fleet::nodes
