#include "service/planner/rollout.h"

#include <ranges>
#include "base/text.h"

namespace fleet::planner {

using Wait = DeploymentStatus::Wait;

namespace {

std::string_view machine_of(const Launch& failed) {
  return failed.bad_machine.empty() ? failed.node.str() : failed.bad_machine;
}

}  // namespace

Rollout::Rollout(const FleetState& fleet, const DeploymentState& group, PlanClock& clock)
    : fleet_(fleet),
      group_(group),
      deployment_(*group.deployment),
      clock_(clock),
      judged_since_(deployment_.judged_since()) {
  const TrackRecord& stored = deployment_.find(deployment_.target)->track_record;
  record_ = {stored.matches, stored.failed_games, stored.first_launch_at};
  for (const auto& [id, launch] : group.ended) {
    if (launch.role.revision == deployment_.target) note(launch, true);
  }
}

void Rollout::note(const Launch& launch, bool is_over) {
  if (launch.created_at < judged_since_) return;
  if (!launch.is_counted) record_.count(launch);
  has_come_up_ = has_come_up_ || launch.has_worked;
  if (launch.failure.empty()) return;
  tried_.insert(launch.node);
  if (launch.is_excused) return;

  ++failures_;
  if (last_failure_ == nullptr || last_failure_->attempt <= launch.attempt) {
    last_failure_ = &launch;
    is_last_failure_over_ = is_over;
  }
  if (launch.timed_out) {
    timed_out_on_.insert(machine_of(launch));
    last_timeout_ = &launch;
  }

  if (!launch.game_failed || !launch.has_ended()) return;
  failed_on_.insert(machine_of(launch));
  if (launch.is_counted) return;
  if (last_failed_game_ == nullptr || last_failed_game_->ended_at < launch.ended_at) last_failed_game_ = &launch;
}

void Rollout::add(const Replica& replica, ReplicaState state, std::optional<Wait> wait) {
  const bool is_of_target = replica.launch.role.revision == deployment_.target;
  const bool is_over = wait == Wait::delivery || wait == Wait::removal;
  if (is_of_target) note(replica.launch, is_over);
  if (wait == Wait::removal) lingering_ = &replica;
  if (is_over) return;
  if (wait == Wait::return_to_reach) {
    // Its machine has shown that the revision can run, and its silence does not take that back.
    if (is_of_target && replica.launch.has_worked) has_run_on_.insert(replica.observed.machine);
    return out_of_reach_.push_back(&replica);
  }

  if (state == ReplicaState::leaving && replica.place->connected()) ++leaving_;
  if (is_of_target) return add_of_target(replica, state, wait);
  if (!deployment_.protects(replica.launch) && !deployment_.needs_version(replica.launch)) ++others_;
}

void Rollout::add_of_target(const Replica& replica, ReplicaState state, std::optional<Wait> wait) {
  const Policy& policy = deployment_.policy;
  const bool is_leaving = state == ReplicaState::leaving;
  if (deployment_.stage <= Stage::failed && !replica.launch.withdrawn && !is_proven_) {
    const bool has_rival = deployment_.candidate() != nullptr;
    is_proven_ = has_rival ? replica.has_lasted(policy.trial_time, clock_) : replica.is_steady(clock_);
    const bool has_ended_badly = replica.report.connected() && replica.report.last_exit_was_bad;
    const Seconds allowed = policy.ready_timeout + (has_rival ? 2 * policy.trial_time : 0s);
    if (has_ended_badly && !replica.place->is_unfit() && clock_.has_watched(replica.observed.since, allowed)) {
      keeps_ending_ = true;
    }
  }
  if (wait != Wait::room && wait != Wait::slow_download && replica.observed.is_shown()) is_under_way_ = true;
  if (!is_leaving && clock_.now() < deployment_.watched_until) running_on_.insert(replica.observed.machine);
  if (state == ReplicaState::busy) is_in_use_ = true;
  if (is_leaving && !replica.launch.has_worked) return;

  if (replica.launch.attempt == 1 && !is_leaving) has_first_attempt_ = true;
  if (state == ReplicaState::starting && !replica.launch.has_worked) unready_ = &replica;
}

// Servers that each end with their first match may never last for a trial's time, so their matches speak for them.
bool Rollout::has_passed_trial() {
  if (is_proven_) return true;
  return record_.matches.finished >= kMatchesToPass &&
         clock_.has_passed(record_.first_launch_at, deployment_.policy.trial_time);
}

// Empty unless what has been seen of it since its start is enough to take it back.
std::string Rollout::why_it_is_bad() const {
  if (record_.matches.crashed >= kCrashedMatches && record_.matches.crashed >= record_.matches.finished) {
    return cat(record_.matches.crashed, " of its ", record_.matches.crashed + record_.matches.finished,
               " matches crashed");
  }
  if (deployment_.stage == Stage::trial || last_failed_game_ == nullptr) return "";
  if (record_.failed_games < std::max<int64_t>(kFailedAttempts, std::ssize(running_on_))) return "";
  // One or two machines may have a fault of their own, so it must fail wherever it runs.
  const auto has_no_failure = [this](std::string_view machine) {
    return !machine.empty() && !failed_on_.contains(machine);
  };
  const bool works_somewhere =
      std::ranges::any_of(running_on_, has_no_failure) || std::ranges::any_of(has_run_on_, has_no_failure);
  if (std::ssize(failed_on_) < kFailedAttempts && works_somewhere) return "";
  return cat("it failed to start ", record_.failed_games, " times: ", last_failed_game_->failure);
}

// One with room will do, and if asked, one where this deployment's servers could make way.
bool Rollout::has_untried_node(bool may_make_way) const {
  const Revision& target = *deployment_.find(deployment_.target);
  if (target.server_template.provider() != Node::kProvider) return false;
  return std::ranges::any_of(fleet_.nodes() | std::views::values, [&](const Node& node) {
    if (!node.takes_launches() || !node.can_run(target.kind) || tried_.contains(node.id) ||
        deployment_.policy.scale_at(node.location) == nullptr) {
      return false;
    }
    Resources room = node.free();
    for (const ServerId& id : node.servers) {
      const Launch& launch = fleet_.find(id)->launch;
      if (may_make_way && launch.role.deployment == deployment_.name) room = room + launch.takes();
    }
    return room.holds(target.needs);
  });
}

// Empty while its failures could be those of the machines on which it was tried.
std::string Rollout::why_starts_failed() const {
  // Each timeout takes long, so two machines will do.
  if (timed_out_on_.size() > 1 || (timed_out_on_.size() == 1 && !has_first_attempt_ && !has_untried_node(false))) {
    return last_timeout_->failure;
  }

  if (failures_ < kFailedAttempts || last_failure_->attempt < kFailedAttempts) return "";
  if (!is_last_failure_over_ || has_first_attempt_) return "";
  // A download or a copy says more of its node than a game that was started does.
  const bool may_make_way = !deployment_.serving().is_lost;
  if (!last_failure_->game_failed && std::ssize(tried_) < kFailedAttempts && has_untried_node(may_make_way)) return "";
  return cat("it failed to start ", last_failure_->attempt, " times: ", last_failure_->failure);
}

// The time that an old server takes to make way is not the trial's.
bool Rollout::is_stalled() {
  if (deployment_.stage != Stage::trial || is_under_way_ || leaving_ > 0) return false;
  return clock_.has_watched(deployment_.since, deployment_.policy.ready_timeout);
}

// Empty while it has not.
std::string Rollout::why_trial_failed(const DeploymentStatus& status) const {
  if (std::string why = why_starts_failed(); !why.empty()) return why;

  const Policy& policy = deployment_.policy;
  const std::string cause = status.cause();
  const bool has_rival = deployment_.candidate() != nullptr;
  if (keeps_ending_ && has_rival) {
    return cat("it did not pass its trial within ", (policy.ready_timeout + (2 * policy.trial_time)).count(), " s",
               cause);
  }
  // Having nowhere to run is no reason to take a revision back. With none to return to, failing is only a report.
  if (has_rival || !(keeps_ending_ || status.is_stalled)) return "";
  return cat("it was not ready within ", policy.ready_timeout.count(), " s", cause);
}

std::optional<Deployment> Rollout::advance(bool is_starting, const DeploymentStatus& status) {
  const Time now = clock_.now();
  const Stage stage = deployment_.stage;
  const bool is_under_watch = now < deployment_.watched_until;
  std::optional<Deployment> next;
  if (const std::string fault = is_under_watch ? why_it_is_bad() : ""; !fault.empty()) {
    if (stage == Stage::trial || stage == Stage::canary) {
      next.emplace(deployment_).failed_trial(fault, now);
    } else if (!next.emplace(deployment_).roll_back(fault, now)) {
      next.reset();
    }
  } else if (stage <= Stage::failed && has_passed_trial()) {
    next.emplace(deployment_).passed_trial(now);
  } else if (const std::string why = stage == Stage::trial ? why_trial_failed(status) : ""; !why.empty()) {
    next.emplace(deployment_).failed_trial(why, now);
  } else if (stage == Stage::rolling && others_ == 0 && (is_in_use_ || (unready_ == nullptr && !is_starting))) {
    next.emplace(deployment_).stage = Stage::complete;
  } else if (is_under_watch && stage >= Stage::rolling && record_.matches.finished >= kMatchesToTrust) {
    next.emplace(deployment_).watched_until = now;
  }
  return next;
}

// Many at a time, since each write of a deployment costs every instance a look at all its servers.
void Rollout::count_ended(Plan& plan) {
  constexpr Millis kGathering = 10s;
  constexpr size_t kMostInAPlan = 256;
  const auto is_due = [&](const auto& entry) {
    return !entry.second.is_counted && clock_.has_passed(entry.second.ended_at, kGathering);
  };
  if (plan.counted.size() == kMostInAPlan || std::ranges::none_of(group_.ended, is_due)) return;
  Deployment& next = plan.advanced.emplace_back(deployment_);
  for (const auto& [id, launch] : group_.ended) {
    if (launch.is_counted || plan.counted.size() == kMostInAPlan) continue;
    next.count(launch);
    plan.counted.emplace_back(launch).is_counted = true;
  }
}

std::string Rollout::explain_start(const Replica& unready) const {
  const Place& place = *unready.place;
  const auto download = place.downloads.find(deployment_.find(deployment_.target)->server_template.build.sha256);
  if (download != place.downloads.end()) {
    return cat(place.name, " is ", download->second, place.slow_downloads.contains(download->first) ? ", slowly" : "");
  }
  // Every agent takes a moment to dial.
  const bool is_silent =
      !unready.report.is_known && clock_.has_watched(unready.observed.agent_due_since, Replica::kAnswerTimeout);
  const std::string& detail = is_silent ? unready.observed.silence_advice : unready.report.detail;
  return cat(unready.launch.role.server, " is starting on ", unready.observed.machine, detail.empty() ? "" : ": ",
             detail);
}

void Rollout::explain(DeploymentStatus& status) const {
  if (unready_ != nullptr && !unready_->observed.machine.empty()) status.add_condition(explain_start(*unready_));
  if (deployment_.stage == Stage::trial && deployment_.candidate() != nullptr && has_come_up_) {
    status.add_condition(cat("a new server must stay up for ", deployment_.policy.trial_time.count(), " s"));
  }
  if (const int64_t count = status.waiting_for(Wait::match_end); count > 0) {
    status.add_condition(
        cat(counted(count, "server that is leaving is", "servers that are leaving are"), " still in use"));
  }
  if (const int64_t count = status.waiting_for(Wait::delivery); count > 0) {
    status.add_condition(cat(counted(count, "server is", "servers are"), " delivering match files or results"));
  }
  if (lingering_ != nullptr) {
    const int64_t count = status.waiting_for(Wait::removal);
    const ServerId& id = lingering_->launch.role.server;
    status.add_condition(cat(count == 1 ? cat(id, " has ended") : cat(count, " servers have ended, such as ", id),
                             ", but ", lingering_->observed.linger_advice));
  }
  if (deployment_.is_behind_its_servers()) {
    status.add_condition("the store has lost its latest rollout: deploy what is to run");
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

void Rollout::decide(DeploymentStatus& status, Plan& plan) {
  explain(status);
  if (deployment_.stage == Stage::removing) {
    if (group_.replicas.empty()) plan.removed.push_back(deployment_.name);
    return;
  }
  bool is_starting = false;
  for (const Launch& start : plan.starts) {
    if (start.role.revision != deployment_.target || start.role.deployment != deployment_.name) continue;
    is_starting = true;
    running_on_.insert(start.node.str());
    has_first_attempt_ = has_first_attempt_ || start.attempt == 1;
  }
  // An old server that this very plan has asked to make way is leaving too.
  if (deployment_.stage == Stage::trial) {
    leaving_ += std::ranges::count_if(group_.replicas, [&](const Replica& one) { return plan.withdraws(one); });
  }
  status.is_stalled = !is_starting && is_stalled();
  if (auto next = advance(is_starting, status)) return plan.advanced.push_back(std::move(*next));
  count_ended(plan);
}

}  // namespace fleet::planner
