#pragma once

#include <array>
#include <chrono>
#include <deque>

#include "base/scheduler.h"
#include "base/token_bucket.h"

namespace fleet::api {

// Where the public's requests wait for their turn, so that however many come, a studio's own calls go first.
class AdmissionQueue {
 public:
  // They take turns, so a flood of one kind leaves room for the others.
  enum class Lane : uint8_t { visitors, players, heartbeats };

  static constexpr Millis kYield = 2ms;           // After a studio's call, which is mostly answered by then.
  static constexpr Millis kLongestYield = 10ms;   // Or a busy studio would starve them.
  static constexpr Millis kRefusalDelay = 500ms;  // When refusals are many, since each would bring the next request.
  static constexpr std::chrono::microseconds kSlice{200};

  AdmissionQueue(Scheduler& scheduler, size_t places)
      : scheduler_(scheduler), places_(places), turn_(scheduler), refusing_(scheduler) {}

  bool has_room(Lane lane) const { return lanes_[static_cast<size_t>(lane)].size() < places_ / 4; }
  void enter(Lane lane, Task task);
  void refuse(Task answer);
  void yield_to_studio() { studio_called_at_ = scheduler_.now(); }

 private:
  void serve();
  void refuse_due();

  Scheduler& scheduler_;
  const size_t places_;
  std::array<std::deque<Task>, 3> lanes_;
  size_t next_lane_ = 0;
  Time studio_called_at_;
  Time served_at_;
  std::chrono::nanoseconds owed_cooldown_{};
  Timer turn_;
  TokenBucket quick_refusals_{100, 500};
  std::deque<std::pair<Time, Task>> refusals_;
  Timer refusing_;
};

}  // namespace fleet::api
