#include "service/providers/kubernetes/pod.h"

#include "base/text.h"

namespace fleet::kubernetes {

namespace {

std::string silence_advice_for(const ServerId& id, const Pod& pod) {
  if (!pod.agent_runs) return "";
  return cat("its pod runs, but its agent has not connected: check that ",
             pod.has_sidecar ? "" : "its image starts fleet-agent, that ",
             "pods can reach kubernetes.discoveryUrl, and what `fleetctl logs --agent ", id, "` says");
}

// A kubelet may report nothing of a terminating pod until all its containers have stopped. If it still shows the agent
// that has left, then what it shows of the others is as old.
std::string linger_advice_for(const ServerId& id, const Pod& pod) {
  if (!pod.is_terminating) return "";
  std::string cause;
  if (!pod.others_running.empty()) {
    cause = pod.agent_runs ? cat(", and its container ", join(pod.others_running, " or "), " may still run")
                           : cat(", and still runs its container ", join(pod.others_running, " and its container "));
  }
  return cat("its pod is terminating with a grace of ", pod.grace.count(), " s", cause, ": `kubectl --namespace ",
             pod.name_space, " delete pod ", id, " --force` removes it");
}

}  // namespace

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
  const bool has_failed_part = pod.has_lost_agent || (!pod.helper_failure.empty() && pod.exit_reason.empty());
  using enum planner::Observation::Phase;
  return {.phase = pod.machine.empty() ? present : running,
          .leaving = pod.is_terminating,
          .is_over = pod.is_terminating || !pod.exit_reason.empty() || !pod.helper_failure.empty(),
          .has_failed_part = has_failed_part && !pod.is_terminating,
          .has_stale_token = pod.has_stale_key,
          .is_drained = pod.is_cordoned,
          .is_being_prepared = pod.is_being_prepared,
          .game_exit = pod.game_exit,
          .cut_off_at = pod.cut_off_at,
          .lacks_room_since = pod.lacks_room ? pod.since : kNever,
          .machine_load = pod.machine.empty() ? 0 : std::ssize(by_machine_.at(pod.machine)),
          .machine = pod.machine,
          .waiting_reason = pod.waiting_reason,
          .silence_advice = silence_advice_for(id, pod),
          .linger_advice = linger_advice_for(id, pod),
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
