#include "service/planner/rollout.h"

#include "base/text.h"

namespace fleet::planner {

bool is_watched(const Deployment& deployment, const Launch& launch, PlanClock& clock) {
  return launch.role.revision == deployment.target && clock.now() < deployment.watched_until;
}

Rollout::Rollout(const DeploymentState& group, PlanClock& clock)
    : group_(group), deployment_(*group.deployment), clock_(clock) {
  for (const auto& [id, launch] : group.ended) {
    if (launch.role.revision == deployment_.target) note(launch);
  }
}

void Rollout::note(const Launch& launch) {
  if (launch.created_at < deployment_.since) return;
  matches_.finished += launch.matches.finished;
  matches_.crashed += launch.matches.crashed;
  first_launch_at_ = std::min(first_launch_at_, launch.created_at);
  if (!launch.failure.empty() && (last_failure_ == nullptr || last_failure_->attempt <= launch.attempt)) {
    last_failure_ = &launch;
  }
}

void Rollout::add(const Replica& replica, ReplicaState state) {
  if (replica.launch.role.revision == deployment_.target) note(replica.launch);
  if (replica.is_out_of_reach(clock_)) return out_of_reach_.push_back(&replica);
  const bool is_leaving = state == ReplicaState::leaving;
  if (is_leaving && replica.place->connected()) ++leaving_;
  if (is_leaving && replica.report.in_use) ++leaving_in_use_;
  if (replica.launch.role.revision != deployment_.target) {
    ++others_;
    return;
  }
  if (deployment_.stage <= Stage::failed && !replica.launch.withdrawn && replica.is_steady(clock_)) is_proven_ = true;
  if (state == ReplicaState::busy) is_in_use_ = true;
  if (is_leaving && !replica.launch.has_worked) return;
  if (replica.launch.attempt == 1 && !is_leaving) has_first_attempt_ = true;
  if (state == ReplicaState::starting && !replica.launch.has_worked) unready_ = &replica;
}

// Empty while it has not.
std::string Rollout::why_trial_failed(bool is_starting, const DeploymentStatus& status) {
  if (last_failure_ != nullptr && last_failure_->attempt >= kFailedAttempts && last_failure_->has_ended() &&
      !has_first_attempt_) {
    return cat("it failed to start ", last_failure_->attempt, " times: ", last_failure_->failure);
  }
  // The time that an old server takes to make way is not the new revision's.
  const bool was_launched = first_launch_at_ != kNever;
  const Seconds timeout = deployment_.policy.ready_timeout;
  if (!was_launched && (is_starting || leaving_ > 0)) return "";
  if (!clock_.has_watched(was_launched ? first_launch_at_ : deployment_.since, timeout)) return "";
  return cat("it was not ready within ", timeout.count(), " s",
             status.conditions.empty() ? "" : ": " + status.conditions.front());
}

std::optional<Deployment> Rollout::advance(bool is_starting, const DeploymentStatus& status) {
  const Time now = clock_.now();
  const Stage stage = deployment_.stage;
  const bool is_under_watch = now < deployment_.watched_until;
  std::optional<Deployment> next;
  if (is_under_watch && matches_.crashed >= kCrashedMatches && matches_.crashed >= matches_.finished) {
    const std::string why = cat(matches_.crashed, " of its ", matches_.crashed + matches_.finished, " matches crashed");
    if (!next.emplace(deployment_).roll_back(why, now)) next.reset();
  } else if (stage <= Stage::failed && (is_proven_ || matches_.finished > 0)) {
    next.emplace(deployment_).passed_trial(now);
  } else if (const std::string why = stage == Stage::trial ? why_trial_failed(is_starting, status) : ""; !why.empty()) {
    next.emplace(deployment_).failed_trial(why, now);
  } else if (stage == Stage::rolling && others_ == 0 && (is_in_use_ || (unready_ == nullptr && !is_starting))) {
    next.emplace(deployment_).stage = Stage::complete;
  } else if (is_under_watch && stage >= Stage::rolling && matches_.finished >= kMatchesToTrust) {
    next.emplace(deployment_).watched_until = now;
  }
  return next;
}

void Rollout::explain(DeploymentStatus& status) const {
  if (unready_ != nullptr && !unready_->observed.machine.empty()) {
    const Place& place = *unready_->place;
    const std::string& detail = unready_->report.detail;
    const auto download = place.downloads.find(deployment_.find(deployment_.target)->server_template.build.sha256);
    status.add_condition(download != place.downloads.end()
                             ? cat(place.name, " is ", download->second)
                             : cat(unready_->launch.role.server, " is starting on ", unready_->observed.machine,
                                   detail.empty() ? "" : ": ", detail));
  }
  if (leaving_in_use_ > 0) {
    status.add_condition(cat(leaving_in_use_,
                             leaving_in_use_ == 1 ? " server that is leaving is" : " servers that are leaving are",
                             " still in use"));
  }
  if (!out_of_reach_.empty()) {
    const Replica& first = *out_of_reach_.front();
    const std::string& machine = first.observed.machine.empty() ? first.place->name : first.observed.machine;
    const std::string which = cat(first.launch.role.server, " on ", machine);
    status.add_condition(out_of_reach_.size() == 1
                             ? cat(which, " is out of reach")
                             : cat(out_of_reach_.size(), " servers are out of reach, such as ", which));
  }
  if (deployment_.stage == Stage::canary) {
    status.add_condition(cat("it has ", deployment_.policy.canary_percent, "% of the matches until it is promoted"));
  }
}

void Rollout::decide(std::span<const Launch> starts, DeploymentStatus& status, Plan& plan) {
  explain(status);
  if (deployment_.stage == Stage::removing) {
    if (group_.replicas.empty()) plan.removed.push_back(deployment_.name);
    return;
  }
  bool is_starting = false;
  for (const Launch& start : starts) {
    if (start.role.revision != deployment_.target) continue;
    is_starting = true;
    has_first_attempt_ = has_first_attempt_ || start.attempt == 1;
  }
  // An old server that this very plan has asked to make way is leaving too.
  if (first_launch_at_ == kNever) {
    leaving_ += std::ranges::count_if(plan.amended, [](const auto& one) { return one.second.withdrawn; });
  }
  if (auto next = advance(is_starting, status)) plan.advanced.push_back(std::move(*next));
}

}  // namespace fleet::planner
