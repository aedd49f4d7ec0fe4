#include "service/planner/machine_fitness.h"

#include "base/text.h"
#include "service/planner/machine_upkeep.h"
#include "service/planner/placement.h"

namespace fleet::planner {

namespace {

std::string key_of(const RoomNeed& need) { return cat(need.pool->deployment.name, "/", need.revision->number); }

std::string why_unfit(const Node& node, const RoomNeed& need) {
  const Revision& revision = *need.revision;
  if (need.pool->backoff.find(node.id, revision.number) != nullptr) return "it fails to start on " + node.name;
  if (const std::string_view why = node.why_it_cannot_run(revision.kind); !why.empty()) {
    return cat("on ", node.name, ", ", why);
  }
  if (!node.capacity.holds(revision.needs)) return node.name + " offers less than one server takes";
  return node.load() == 0 && !node.unavailable.empty() ? cat(node.name, " takes no server: ", node.unavailable) : "";
}

bool has_run(const FleetState& fleet, const Node& node, const RoomNeed& need) {
  return std::ranges::any_of(node.servers, [&](const ServerId& id) {
    const Launch& launch = fleet.find(id)->launch;
    return launch.has_worked && launch.role.deployment == need.pool->deployment.name &&
           launch.role.revision == need.revision->number;
  });
}

}  // namespace

Fitness judge_fitness(const FleetState& fleet, const MachineGroup& group, std::span<const Node* const> nodes,
                      const RoomNeed& need, PlanClock& clock, MachinePlan& plan) {
  if (const std::string_view why = group.place.why_it_cannot_run(need.revision->kind); !why.empty()) {
    return {std::string(why)};
  }
  if (!group.place.capacity.holds(need.revision->needs)) return {"its size is too small for one server"};

  const auto& misfits = plan.latest_group(fleet, group.name).misfits;
  const auto earlier = misfits.find(key_of(need));
  const auto is_proven = [&] {
    return std::ranges::any_of(nodes, [&](const Node* one) { return has_run(fleet, *one, need); });
  };
  for (const Node* node : nodes) {
    const std::string why = node->is_spot == group.place.is_spot ? why_unfit(*node, need) : "";
    if (why.empty()) continue;
    if (earlier == misfits.end() && !is_proven()) note_unfit(fleet, group, need, why, clock.now(), plan);
    return {why};
  }
  if (earlier == misfits.end()) return {};
  if (!is_proven()) return {earlier->second.words, clock.has_passed(earlier->second.retry_at(kLongestAddWait))};
  plan.amend_group(fleet, group.name).misfits.erase(key_of(need));
  return {};
}

void note_unfit(const FleetState& fleet, const MachineGroup& group, const RoomNeed& need, std::string why, Time now,
                MachinePlan& plan) {
  auto& misfits = plan.amend_group(fleet, group.name).misfits;
  std::erase_if(misfits, [&](const auto& one) { return one.second.last_at + 24h < now; });
  misfits[key_of(need)].add(std::move(why), now);
}

}  // namespace fleet::planner
