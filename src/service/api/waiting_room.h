#pragma once

#include <array>
#include <chrono>
#include <deque>

#include "base/scheduler.h"
#include "base/token_bucket.h"

namespace fleet::api {

// Where the public's requests wait for their turn, so that however many come, a studio's own calls go first.
class WaitingRoom {
 public:
  // They take turns, so a flood of one kind leaves room for the others.
  enum class Line : uint8_t { visitors, players, heartbeats };

  static constexpr Millis kStandAside = 2ms;      // After a studio's call, which is mostly answered by then.
  static constexpr Millis kLongestAside = 10ms;   // Or a busy studio would starve them.
  static constexpr Millis kRefusalDelay = 500ms;  // When refusals are many, since each would bring the next request.
  static constexpr std::chrono::microseconds kSlice{200};

  WaitingRoom(Scheduler& scheduler, size_t places)
      : scheduler_(scheduler), places_(places), turn_(scheduler), refusing_(scheduler) {}

  bool has_room(Line line) const { return lines_[static_cast<size_t>(line)].size() < places_ / 4; }
  void enter(Line line, Task task);
  void refuse(Task answer);
  void stand_aside() { studio_called_at_ = scheduler_.now(); }

 private:
  void serve();
  void refuse_due();

  Scheduler& scheduler_;
  const size_t places_;
  std::array<std::deque<Task>, 3> lines_;
  size_t next_line_ = 0;
  Time studio_called_at_;
  Time served_at_;
  std::chrono::nanoseconds unrested_{};
  Timer turn_;
  TokenBucket quick_refusals_{100, 500};
  std::deque<std::pair<Time, Task>> refusals_;
  Timer refusing_;
};

}  // namespace fleet::api
