#pragma once

#include <span>

#include "service/scaler/plan.h"

namespace fleet::scaler {

// Judges a deployment's target revision by its launches, and moves the rollout on or back.
class Rollout {
 public:
  static constexpr int64_t kFailedAttempts = 3;
  static constexpr int64_t kCrashedMatches = 3;
  static constexpr int64_t kMatchesToTrust = 20;

  Rollout(const Group& group, Clock& clock);

  void add(const Member& member, Condition condition);
  void decide(std::span<const Launch> starts, Outlook& outlook, Plan& plan);

 private:
  void note(const Launch& launch);
  std::string why_trial_failed(bool is_starting, const Outlook& outlook);
  std::optional<Deployment> advance(bool is_starting, const Outlook& outlook);
  void explain(Outlook& outlook) const;

  const Group& group_;
  const Deployment& deployment_;
  Clock& clock_;

  // Of the target.
  wire::MatchTally matches_;
  Time first_launch_at_ = kNever;
  const Launch* last_failure_ = nullptr;
  const Member* unready_ = nullptr;
  bool has_first_attempt_ = false;  // That may yet succeed.
  bool is_proven_ = false;
  bool is_in_use_ = false;

  int64_t others_ = 0;
  int64_t finishing_ = 0;
  int64_t leaving_ = 0;
};

bool is_watched(const Deployment& deployment, const Launch& launch, Clock& clock);

}  // namespace fleet::scaler
