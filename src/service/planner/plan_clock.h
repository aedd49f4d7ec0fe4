#pragma once

#include <algorithm>

#include "base/time.h"

namespace fleet::planner {

// The moment of a plan. It notes the first time that was asked about and has not come, which is when to plan again.
class PlanClock {
 public:
  PlanClock(Time now, Time watching_since) : now_(now), watching_since_(watching_since) {}

  Time now() const { return now_; }
  Time next() const { return next_; }

  bool has_passed(Time start, Millis wait = 0ms) {
    if (start == kNever) return false;
    if (start + wait <= now_) return true;
    next_ = std::min(next_, start + wait);
    return false;
  }

  // For a verdict on somebody's silence, which says nothing of the time when we were away ourselves.
  bool has_watched(Time start, Millis wait) { return has_passed(std::max(start, watching_since_), wait); }

 private:
  Time now_;
  Time watching_since_;
  Time next_ = kNever;
};

}  // namespace fleet::planner
