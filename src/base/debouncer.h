#pragma once

#include <algorithm>

#include "base/scheduler.h"

namespace fleet {

// Runs a task once for any number of requests: at the earliest time that was asked for, but not during a cooldown.
class Debouncer {
 public:
  Debouncer(Scheduler& scheduler, Task task) : scheduler_(scheduler), task_(std::move(task)), timer_(scheduler) {}

  void run_soon() { run_by(scheduler_.now()); }
  void run_by(Time time) {
    time = std::max(time, cooldown_until_);
    if (time < timer_.due()) timer_.at(time, task_);
  }
  void cool_down_for(Millis duration) { cooldown_until_ = scheduler_.now() + duration; }

 private:
  Scheduler& scheduler_;
  const Task task_;
  Timer timer_;
  Time cooldown_until_;
};

}  // namespace fleet
