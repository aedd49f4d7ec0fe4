#pragma once

#include <algorithm>

#include "base/time.h"

namespace fleet {

// Allows `per_second` on average, and `burst` at once.
class TokenBucket {
 public:
  TokenBucket(double per_second, double burst) : per_ms_(per_second / 1000), burst_(burst), tokens_(burst) {}

  // Takes the tokens and answers 0, or takes none and answers how long until there are enough.
  Millis take(Time now, double tokens = 1) {
    tokens_ = std::min(burst_, tokens_ + (static_cast<double>((now - filled_at_).count()) * per_ms_));
    filled_at_ = now;
    if (tokens_ < tokens) return Millis(static_cast<int64_t>((tokens - tokens_) / per_ms_) + 1);
    tokens_ -= tokens;
    return 0ms;
  }

  // For work whose cost is known only once it is done. The debt is paid off before anything more is allowed.
  void charge(double tokens) { tokens_ -= tokens; }
  double left() const { return std::max(tokens_, 0.0); }
  double used() const { return burst_ - tokens_; }
  Millis until_full() const { return Millis(static_cast<int64_t>((burst_ - tokens_) / per_ms_)); }

 private:
  double per_ms_;
  double burst_;
  double tokens_;
  Time filled_at_;
};

}  // namespace fleet
