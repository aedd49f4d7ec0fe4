#include "service/providers/kubernetes/pod_reconciler.h"

namespace fleet::kubernetes {

namespace {

using planner::AgentReport;
using planner::PlanClock;
using planner::Replica;
using Kind = PodAction::Kind;

// A sidecar kills its game at the term timeout, and has still to report the match when it has.
constexpr Seconds kSidecarsTime = 10s;

// When nothing on the pod could be a match any more. kNever until then.
Time finished_at(const KnownPod& pod, const AgentReport& report) {
  if (pod.has_lost_agent && pod.is_marked) return kNever;
  return std::min(report.game_over_at, pod.exit_reason.empty() ? kNever : pod.since);
}

bool has_wrong_mark(const KnownPod& pod, const AgentReport& report) {
  return report.connected() && report.in_use != pod.is_marked && !pod.is_terminating &&
         finished_at(pod, report) == kNever;
}

const planner::Revision* revision_of(const planner::FleetState& fleet, const wire::Role& role) {
  const planner::Deployment* deployment = fleet.find_deployment(role.deployment);
  if (deployment == nullptr || deployment->is_set_aside) return nullptr;
  const planner::Revision* revision = deployment->find(role.revision);
  return revision != nullptr && !revision->is_lost ? revision : nullptr;
}

// A sidecar finds its match's files only once the game has had its signal, so its silence about them says nothing.
bool may_have_more_to_deliver(const KnownPod& pod, const AgentReport& report, const planner::Revision* revision) {
  if (!report.is_known || pod.has_lost_agent || pod.has_sidecar_ended) return false;
  return report.finishing || !report.connected() || revision == nullptr || revision->uploads_files;
}

// A pod's own grace is long enough for a match, so that is what it gets unless we know that it has none, and
// nothing left to deliver.
std::optional<PodAction> removal_of(const Replica& replica, const KnownPod* pod, const planner::Revision* revision,
                                    PlanClock& clock) {
  const AgentReport& report = replica.report;
  const ServerId& id = replica.launch.role.server;
  if (!replica.observed.is_shown()) {
    // The cluster says that it has no such pod, which ends the launch. That must not happen while its agent is here.
    if (replica.place->connected() && !report.connected()) return PodAction{Kind::remove, id};
    return std::nullopt;
  }
  if (pod->is_terminating) return std::nullopt;  // A kubelet keeps to the first grace that it is given.
  const Seconds term_timeout =
      std::max<Seconds>(revision != nullptr ? revision->term_timeout : config::Stop().term_timeout, 1s);
  const Seconds short_grace = term_timeout + (pod->has_sidecar ? kSidecarsTime : 0s);
  const bool keeps_grace = may_have_more_to_deliver(*pod, report, revision);
  const Time finished = finished_at(*pod, report);
  const bool has_no_match = finished != kNever || (!report.is_known && !replica.launch.has_worked);
  if (has_no_match) return PodAction{Kind::remove, id, keeps_grace ? std::nullopt : std::optional(short_grace)};
  // With its sidecar lost, no hook would hold the signal back, so the game gets its grace before the removal.
  const bool is_due = pod->has_lost_agent
                          ? clock.has_passed(pod->since, pod->grace)
                          : !report.is_known || clock.has_watched(report.cut_off_at, PlanClock::kLongestRedial);
  if (is_due) return PodAction{Kind::remove, id};
  return std::nullopt;
}

}  // namespace

std::vector<PodAction> reconcile(const Pods& pods, std::string_view store_id, const planner::FleetState& fleet,
                                 const planner::Plan& plan, PlanClock& clock) {
  std::vector<PodAction> actions;
  for (const auto& [id, pod] : pods.all()) {
    const Replica* replica = fleet.find(id);
    if (replica == nullptr || replica->launch.id != pod.launch || replica->place->provider != kProvider) {
      // A stray that could not be adopted cannot join, so we cannot ask what it knows. The wait is longer than we could
      // go on leading with a copy of the store that lacks its launch.
      if (!pod.is_terminating && !pod.is_of_another_store(store_id) &&
          clock.has_watched(pod.since, Replica::kAnswerTimeout)) {
        actions.push_back({Kind::remove, id});
      }
    } else if (has_wrong_mark(pod, replica->report) && plan.statuses.contains(replica->launch.role.deployment)) {
      actions.push_back({replica->report.in_use ? Kind::mark : Kind::unmark, id});
    }
  }
  for (const ServerId& id : plan.withdrawn) {
    const Replica* replica = fleet.find(id);
    if (replica == nullptr || replica->place->provider != kProvider) continue;
    const auto removal = removal_of(*replica, pods.find(id), revision_of(fleet, replica->launch.role), clock);
    if (removal) actions.push_back(*removal);
  }
  return actions;
}

}  // namespace fleet::kubernetes
