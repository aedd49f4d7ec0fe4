#include "service/planner/pod_reconciler.h"

#include "base/text.h"

namespace fleet::planner {

namespace {

using Action = PodAction::Kind;

constexpr Millis kInfancy = 60s;

// When nothing on it could be a match any more. kNever until then.
Time finished_at(const Replica& replica) {
  const KnownPod& pod = *replica.pod;
  if (pod.has_lost_agent && pod.is_marked) return kNever;
  return std::min(replica.report.ending_since, pod.ending.empty() ? kNever : pod.since);
}

// Empty if its end is no failure to start.
std::string failure_of(const Replica& replica, PlanClock& clock) {
  const KnownPod& pod = *replica.pod;
  const Launch& launch = replica.launch;
  const bool has_played = replica.report.in_use || replica.report.matches != wire::MatchTally();
  const bool crashed_young = pod.game_exit.value_or(0) != 0 && clock.now() < launch.created_at + kInfancy;
  if (pod.is_terminating || launch.was_meant_to_end() || has_played || (launch.has_worked && !crashed_young)) return "";
  return pod.ending.empty() ? "its game called Shutdown(), or was not ready or healthy in time" : pod.ending;
}

// A pod's own grace is long enough for a match, so that is what it gets unless we know that it has none.
void remove(const Replica& replica, Seconds term_timeout, Plan& plan, PlanClock& clock) {
  const KnownPod& pod = *replica.pod;
  const AgentReport& report = replica.report;
  const ServerId& id = replica.launch.role.server;
  const Time finished = finished_at(replica);
  if (pod.is_terminating) {
    // Or a game that ignores SIGTERM would hold up a drain for all that time.
    if (pod.grace > term_timeout && clock.has_passed(finished, term_timeout)) {
      plan.actions.push_back({Action::remove, id, 1s});
    }
  } else if (finished != kNever || (!report.is_known && !replica.launch.has_worked)) {
    plan.actions.push_back({Action::remove, id, term_timeout});
  } else if (pod.has_lost_agent ? clock.has_passed(pod.since, pod.grace)  // No hook would hold the signal back.
                                : !report.is_known || clock.has_watched(report.cut_off_at, Replica::kCutOffGrace)) {
    plan.actions.push_back({Action::remove, id});
  }
}

}  // namespace

void sync_pod_and_agent(const Replica& replica, Plan& plan) {
  const KnownPod& pod = *replica.pod;
  const AgentReport& report = replica.report;
  const ServerId& id = replica.launch.role.server;
  if (!report.connected()) return;
  if (report.in_use != pod.is_marked && !pod.is_terminating && finished_at(replica) == kNever) {
    plan.actions.push_back({report.in_use ? Action::mark : Action::unmark, id});
  }
  if (pod.game_exit) plan.exits_to_tell.emplace_back(id, wire::GameExited{*pod.game_exit});
}

bool look_after_pod(const Replica& replica, const Deployment& deployment, Plan& plan, PlanClock& clock) {
  const Launch& launch = replica.launch;
  const AgentReport& report = replica.report;
  const ServerId& id = launch.role.server;
  if (replica.pod == nullptr) {
    // The cluster says that it has none, which ends the launch. That must not happen while its agent is here.
    if (launch.withdrawn && replica.node->connected() && !report.connected())
      plan.actions.push_back({Action::remove, id});
    const bool has_vanished = !launch.withdrawn && replica.slot.since != Time();
    if (has_vanished) plan.withdraw(replica);
    return !has_vanished;
  }
  const KnownPod& pod = *replica.pod;
  sync_pod_and_agent(replica, plan);
  if (launch.withdrawn) {
    const Revision* revision = deployment.find(launch.role.revision);
    remove(replica, std::max<Seconds>(revision != nullptr ? revision->term_timeout : config::Stop().term_timeout, 1s),
           plan, clock);
    return true;
  }
  if (!pod.is_terminating && pod.ending.empty() && report.ending_since == kNever) return true;
  plan.withdraw(replica, failure_of(replica, clock));
  return false;
}

// Such a pod's agent cannot join, so we cannot ask what it knows. The wait is longer than we could go on leading with a
// copy of the store that lacks its launch.
void remove_stray_pods(const FleetState& fleet, Plan& plan, PlanClock& clock) {
  for (const ServerId& id : fleet.stray_pods()) {
    const KnownPod& pod = fleet.pods().at(id);
    if (!pod.is_terminating && clock.has_watched(pod.since, Replica::kAnswerTimeout)) {
      plan.actions.push_back({Action::remove, id});
    }
  }
}

void explain_pods(const DeploymentState& group, const FleetState& fleet, DeploymentStatus& status) {
  status.add_condition(fleet.cluster().record.status.unavailable);
  for (const std::string& complaint : fleet.complaints()) status.add_condition(complaint);
  const auto held_up = std::ranges::find_if(group.replicas, [](const Replica& one) {
    return one.pod != nullptr && !one.pod->waiting_reason.empty() && !one.launch.withdrawn;
  });
  if (held_up != group.replicas.end()) {
    status.add_condition(cat(held_up->launch.role.server, " is waiting: ", held_up->pod->waiting_reason));
  }
}

}  // namespace fleet::planner
