#pragma once

#include "service/planner/plan.h"

namespace fleet::planner {

// A plan's third step, with replacement.h: judges a deployment's target revision by its launches, and moves the rollout
// on or back.
class Rollout {
 public:
  static constexpr int64_t kFailedAttempts = 3;
  static constexpr int64_t kCrashedMatches = 3;
  static constexpr int64_t kMatchesToPass = 3;
  static constexpr int64_t kMatchesToTrust = 20;

  Rollout(const FleetState& fleet, const DeploymentState& group, PlanClock& clock);

  void add(const Replica& replica, ReplicaState state, std::optional<DeploymentStatus::Wait> wait);
  void decide(DeploymentStatus& status, Plan& plan);  // Once the plan has all its starts.

 private:
  void note(const Launch& launch, bool is_over);
  void add_of_target(const Replica& replica, ReplicaState state, std::optional<DeploymentStatus::Wait> wait);
  bool has_passed_trial();
  std::string why_it_is_bad() const;
  bool has_untried_node(bool may_make_way) const;
  std::string why_starts_failed() const;
  bool is_stalled();
  std::string why_trial_failed(const DeploymentStatus& status) const;
  std::optional<Deployment> advance(bool is_starting, const DeploymentStatus& status);
  void count_ended(Plan& plan);
  std::string explain_start(const Replica& unready) const;
  void explain(DeploymentStatus& status) const;

  const FleetState& fleet_;
  const DeploymentState& group_;
  const Deployment& deployment_;
  PlanClock& clock_;
  const Time judged_since_;

  // Of the target.
  TrackRecord record_;                    // What is stored, with the launches that it does not count yet.
  const Launch* last_failure_ = nullptr;  // Of those that are not excused, as are the next four.
  bool is_last_failure_over_ = false;
  int64_t failures_ = 0;
  std::set<std::string_view> timed_out_on_;
  const Launch* last_timeout_ = nullptr;
  std::set<wire::NodeId> tried_;              // The places where it has failed, whoever's fault that was.
  const Launch* last_failed_game_ = nullptr;  // Of those that have only just ended.
  std::set<std::string_view> failed_on_;
  std::multiset<std::string_view> running_on_;  // Machines, once for each server that runs or starts there.
  std::set<std::string_view> has_run_on_;       // Those that are out of reach now.
  const Replica* unready_ = nullptr;
  bool has_first_attempt_ = false;  // That may yet succeed.
  bool has_come_up_ = false;
  bool is_under_way_ = false;  // A server of it runs, or will by itself.
  bool keeps_ending_ = false;  // One has had all its time, and has never stayed up.
  bool is_proven_ = false;
  bool is_in_use_ = false;

  int64_t others_ = 0;
  int64_t leaving_ = 0;
  const Replica* lingering_ = nullptr;
  std::vector<const Replica*> out_of_reach_;
};

}  // namespace fleet::planner
