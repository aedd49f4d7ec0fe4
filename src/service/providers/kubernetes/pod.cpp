#include "service/providers/kubernetes/pod.h"

namespace fleet::kubernetes {

planner::Place cluster_place() {
  return {.provider = std::string(kProvider),
          .name = "Kubernetes",
          .noun = "the cluster",
          .is_elastic = true,
          .start_timeout = 15s,  // Admission hooks may take 10 s.
          .unavailable = "this Discovery has no kubernetes in its config"};
}

const KnownPod* Pods::find(const ServerId& id) const {
  const auto found = pods_.find(id);
  return found == pods_.end() ? nullptr : &found->second;
}

planner::Observation Pods::observe(const ServerId& id) const {
  const KnownPod& pod = pods_.at(id);
  using enum planner::Observation::Phase;
  return {.phase = pod.machine.empty() ? present : running,
          .leaving = pod.is_terminating,
          .is_over = pod.is_terminating || !pod.exit_reason.empty() || !pod.helper_failure.empty(),
          .is_drained = pod.is_cordoned,
          .is_being_prepared = pod.is_being_prepared,
          .game_exit = pod.game_exit,
          .cut_off_at = pod.cut_off_at,
          .lacks_room_since = pod.lacks_room ? pod.since : kNever,
          .machine_load = pod.machine.empty() ? 0 : std::ssize(by_machine_.at(pod.machine)),
          .machine = pod.machine,
          .waiting_reason = pod.waiting_reason,
          .exit_reason = pod.exit_reason.empty() ? pod.helper_failure : pod.exit_reason,
          .last_lines = pod.last_lines};
}

std::set<ServerId> Pods::set(const ServerId& id, const std::optional<Pod>& pod, Time now) {
  const auto before = pods_.extract(id);
  std::set<ServerId> changed;
  if (pod) {
    const bool is_as_before =
        before && before.mapped().lacks_room == pod->lacks_room && before.mapped().exit_reason == pod->exit_reason;
    pods_[id] = {*pod, is_as_before ? before.mapped().since : now};
    changed.insert(id);
  }
  const std::string from = before ? before.mapped().machine : "";
  const std::string to = pod ? pod->machine : "";
  if (from == to) return changed;
  by_machine_[from].erase(id);
  if (!to.empty()) by_machine_[to].insert(id);
  for (const std::string& machine : {from, to}) {
    const std::set<ServerId>& neighbours = by_machine_[machine];
    changed.insert(neighbours.begin(), neighbours.end());
    if (neighbours.empty()) by_machine_.erase(machine);
  }
  return changed;
}

}  // namespace fleet::kubernetes
