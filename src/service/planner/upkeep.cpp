#include "service/planner/upkeep.h"

#include <algorithm>

namespace fleet::planner {

namespace {

constexpr Millis kInfancy = 60s;
constexpr Millis kTimeToFindSilence = 5s;

// Why a server that is over has failed to start. Empty if it has not.
std::string failure_of(const Replica& replica, Time now) {
  const Observation& observed = replica.observed;
  const Launch& launch = replica.launch;
  const bool crashed_young = observed.game_exit && observed.game_exit->code != 0 && now < launch.created_at + kInfancy;
  if (observed.leaving || launch.was_asked_to_leave() || replica.report.has_played()) return "";
  if (observed.is_drained || observed.cut_off_at != kNever) return "";  // It may have gone with its machine.
  const bool has_failed_part = observed.has_failed_part && !replica.report.leaving;
  if (launch.has_started_well() && !crashed_young && !has_failed_part) return "";
  if (!observed.exit_reason.empty()) return observed.exit_reason;
  return "its game called Shutdown(), or was not ready or healthy in time";
}

// Empty if nobody can say.
const std::string& why_not_ready(const Replica& replica) {
  if (!replica.observed.waiting_reason.empty()) return replica.observed.waiting_reason;
  return replica.report.is_known ? replica.report.detail : replica.observed.silence_advice;
}

// Nothing while the launch is sound. Otherwise its failure, which is empty if its revision is not to blame.
std::optional<std::string> why_withdraw(const Replica& replica, Seconds timeout, PlanClock& clock) {
  const Observation& observed = replica.observed;
  const AgentReport& report = replica.report;
  if (observed.phase == Observation::Phase::gone) return "";
  const bool has_never_joined = !report.is_known && !replica.launch.has_worked && !replica.launch.is_adopted;
  if (observed.has_stale_token && has_never_joined) return "";
  if (observed.is_over || (observed.is_shown() && report.game_over_at != kNever)) {
    return failure_of(replica, clock.now());
  }
  if (report.finishing && observed.is_shown()) return std::nullopt;
  if (replica.place->is_unfit() && report.lifecycle.reason == wire::Reason::unhealthy && !report.in_use) return "";
  // A game that is restarted at once may be back in rotation before any plan has seen it out.
  const bool is_failing =
      report.keeps_exiting && (!report.in_rotation() || !clock.has_passed(report.since, Replica::kSteady));
  if (is_failing && !report.in_use) {
    return report.ran_out_of_memory ? "its game keeps running out of memory" : "its game keeps exiting";
  }
  if (replica.is_stuck(timeout, clock)) {
    if (replica.launch.has_started_well() || replica.is_out_of_reach(clock)) return "";
    const std::string& why = why_not_ready(replica);
    return cat("it was not ready within ", timeout.count(), " s", why.empty() ? "" : ": ", why);
  }
  const Millis time_to_show = replica.launch.is_adopted ? 0ms : replica.place->start_timeout;
  const bool is_overdue =
      !observed.is_shown() && replica.place->connected() && clock.has_passed(replica.launch.created_at, time_to_show);
  if (is_overdue) return "";
  return std::nullopt;
}

wire::LeaveReason reason_to_leave(const Replica& replica, const Deployment& deployment) {
  if (replica.observed.is_drained) return wire::LeaveReason::drained;
  return deployment.stage == Stage::removing ? wire::LeaveReason::stopped : wire::LeaveReason::replaced;
}

// Writes down what a launch has shown of its revision.
void note_progress(const Replica& replica, const Deployment& deployment, Plan& plan, PlanClock& clock) {
  const Launch& launch = replica.launch;
  const AgentReport& report = replica.report;
  if (!launch.has_worked && (report.in_use || replica.is_steady(clock))) {
    plan.amend(replica).has_worked = true;
    plan.amend(replica).up_since = report.since;
    if (replica.observed.phase == Observation::Phase::running && !launch.is_adopted) {
      plan.amend(replica).start_time = std::max<Millis>(report.since - replica.observed.since, 0ms);
    }
  }
  if (launch.is_on_probation && (report.has_played() || replica.has_lasted(deployment.policy.trial_time, clock))) {
    plan.amend(replica).is_on_probation = false;
  }
  if (report.matches.exceeds(launch.matches) && deployment.watches(launch.role.revision, clock.now())) {
    Launch& amended = plan.amend(replica);
    if (replica.place->is_unfit()) {
      amended.excused_crashes += std::max<int64_t>(report.matches.crashed - launch.matches.crashed, 0);
    }
    amended.matches = report.matches;
  }
}

}  // namespace

void pass_on_exit(const Replica& replica, Plan& plan) {
  if (!replica.observed.game_exit || !replica.report.connected()) return;
  plan.exits_to_tell.emplace_back(replica.launch.role.server,
                                  wire::GameExited{*replica.observed.game_exit, replica.observed.last_lines});
}

ReplicaState look_after(const Replica& replica, const Deployment& deployment, FailureBackoff& backoff, Plan& plan,
                        PlanClock& clock) {
  const Launch& launch = replica.launch;
  const AgentReport& report = replica.report;
  note_progress(replica, deployment, plan, clock);
  if (const bool is_out = replica.is_out_of_reach(clock); is_out != launch.is_out_of_reach) {
    plan.amend(replica).is_out_of_reach = is_out;
  }
  if (!report.is_known && clock.has_watched(replica.machine_cut_off_at(), kNodeKeptWhileAway)) {
    plan.amend(replica).ended_at = clock.now();
  }
  pass_on_exit(replica, plan);
  if (launch.withdrawn) {
    if (report.connected() && !report.leaving) {
      plan.agents_to_leave.emplace_back(launch.role.server, reason_to_leave(replica, deployment));
    }
    plan.withdrawn.push_back(launch.role.server);
    return ReplicaState::leaving;
  }
  // A game that got ready behind a silent link must not pass for one that hangs.
  if (report.connected() && replica.is_stuck(deployment.policy.ready_timeout - kTimeToFindSilence, clock)) {
    plan.agents_to_ping.push_back(launch.role.server);
  }
  const std::optional<std::string> failure = why_withdraw(replica, deployment.policy.ready_timeout, clock);
  if (!failure) return replica.state(clock);
  plan.withdraw(replica, *failure);
  if (failure->empty()) return ReplicaState::leaving;

  Launch& failed = plan.amend(replica);
  failed.failed_at = clock.now();
  // An agent that has not dialled, and of which its provider has nothing to say, may be kept from it by its machine.
  const bool is_seen = report.connected() || !replica.observed.waiting_reason.empty();
  failed.timed_out = is_seen && replica.is_stuck(deployment.policy.ready_timeout, clock);
  if (replica.place->is_unfit() || replica.observed.machine.empty()) failed.excuse();
  backoff.add(failed);
  return ReplicaState::leaving;
}

std::optional<DeploymentStatus::Wait> wait_of(const Replica& replica, ReplicaState state, const Deployment& deployment,
                                              PlanClock& clock) {
  using enum DeploymentStatus::Wait;
  if (replica.is_out_of_reach(clock)) return return_to_reach;
  if (replica.report.finishing) return delivery;
  if (replica.lingers(clock)) return removal;
  if (state == ReplicaState::leaving && replica.report.in_use) return match_end;
  if (state != ReplicaState::starting) return std::nullopt;
  if (replica.observed.is_shown() && replica.observed.machine.empty()) return room;

  const Revision* revision = deployment.find(replica.launch.role.revision);
  if (revision == nullptr) return start;
  const std::string& build = revision->server_template.build.sha256;
  if (replica.awaits(build, replica.place->slow_downloads)) return slow_download;
  return replica.awaits(build, replica.place->downloads) ? download : start;
}

}  // namespace fleet::planner
