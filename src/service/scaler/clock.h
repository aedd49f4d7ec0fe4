#pragma once

#include <algorithm>

#include "base/time.h"

namespace fleet::scaler {

// The moment of a plan. It notes the first time that was asked about and has not come, which is when to plan again.
class Clock {
 public:
  explicit Clock(Time now) : now_(now) {}

  Time now() const { return now_; }
  Time next() const { return next_; }

  bool has_passed(Time start, Millis wait = 0ms) {
    if (start == kNever) return false;
    if (start + wait <= now_) return true;
    next_ = std::min(next_, start + wait);
    return false;
  }

 private:
  Time now_;
  Time next_ = kNever;
};

}  // namespace fleet::scaler
