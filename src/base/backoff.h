#pragma once

#include <algorithm>
#include <utility>

#include "base/time.h"

namespace fleet {

// Waits that double from `first` to `longest`.
class Backoff {
 public:
  constexpr Backoff(Millis first, Millis longest) : first_(first), longest_(longest), next_(first) {}

  Millis next() { return std::exchange(next_, std::min(next_ * 2, longest_)); }
  void reset() { next_ = first_; }

 private:
  Millis first_;
  Millis longest_;
  Millis next_;
};

}  // namespace fleet
