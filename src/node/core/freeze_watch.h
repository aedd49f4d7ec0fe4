#pragma once

#include <optional>

#include "base/scheduler.h"

namespace fleet::node {

// Finds out that an agent which should be leaving is frozen, and was not in use when it froze. It counts the node's
// ticks and reads no clock, so a pause of the whole machine is one tick.
class FreezeWatch {
 public:
  static constexpr int kMissedTicks = 6;

  bool finds_frozen(std::optional<Time> idle_beat) {
    missed_ = idle_beat && idle_beat == last_beat_ ? missed_ + 1 : 0;
    last_beat_ = idle_beat;
    return missed_ >= kMissedTicks;
  }

 private:
  std::optional<Time> last_beat_;
  int missed_ = 0;
};

}  // namespace fleet::node
