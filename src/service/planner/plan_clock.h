#pragma once

#include <algorithm>

#include "base/time.h"

namespace fleet::planner {

// When Discovery itself last gave its peers cause to be silent.
struct Disruptions {
  Time watching_since;  // When this instance last got its store, or came out of a pause.
  Time instance_lost_at;
};

// The moment of a plan. It notes the first time that was asked about and has not come, which is when to plan again.
class PlanClock {
 public:
  static constexpr Millis kRedialGrace = 5s;     // A peer whose link has merely broken is back within this.
  static constexpr Millis kLongestRedial = 40s;  // One that has been dialling in vain takes up to this.

  PlanClock(Time now, Disruptions disruptions) : now_(now), disruptions_(disruptions) {}

  Time now() const { return now_; }
  Time next() const { return next_; }

  void plan_again_at(Time time) { next_ = std::min(next_, time); }

  bool has_passed(Time start, Millis wait = 0ms) {
    if (start == kNever) return false;
    if (start + wait <= now_) return true;
    plan_again_at(start + wait);
    return false;
  }

  // Whether the store can have been replaced since then only with this instance watching.
  bool is_since_our_return(Time time) const { return time >= disruptions_.watching_since; }

  // For a verdict on somebody's silence, which says nothing of the time when we were away ourselves.
  bool has_watched(Time start, Millis wait) { return has_passed(std::max(start, disruptions_.watching_since), wait); }

  // Whether a peer that has been silent since then has had the time to dial again.
  bool has_given_up_on(Time silent_since) {
    constexpr Millis kTimeToNotice = 1s;       // The sockets that a disruption has cost.
    constexpr Millis kTimeToFindOrphans = 5s;  // Those of a lost instance are marked a slice at a time.
    const Time excused_until =
        std::max(disruptions_.watching_since + kTimeToNotice, disruptions_.instance_lost_at + kTimeToFindOrphans);
    return has_watched(silent_since, silent_since <= excused_until ? kLongestRedial : kRedialGrace);
  }

 private:
  Time now_;
  Disruptions disruptions_;
  Time next_ = kNever;
};

}  // namespace fleet::planner
