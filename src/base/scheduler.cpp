#include "base/scheduler.h"

namespace fleet {

void Scheduler::run_due() {
  // Timers that the tasks set wait for the next round, so that none can starve the loop.
  const Slot last{now(), timers_set_};
  while (!timers_.empty() && timers_.begin()->first <= last && timers_.begin()->first.second <= last.second) {
    Timer& timer = *timers_.begin()->second;
    const Task task = std::move(timer.task_);
    timer.cancel();
    task();
  }
  if (!timers_.empty()) wake_by(next_due());
}

void Timer::at(Time time, Task task) {
  cancel();
  if (time == kNever) return;
  task_ = std::move(task);
  slot_ = {time, ++scheduler_.timers_set_};
  scheduler_.timers_.emplace(*slot_, this);
  scheduler_.wake_by(time);
}

void Timer::every(Millis period, const Task& task) {
  after(period, [this, period, task] {
    every(period, task);
    task();
  });
}

void Timer::cancel() {
  if (slot_) scheduler_.timers_.erase(*slot_);
  slot_.reset();
  task_ = nullptr;
}

}  // namespace fleet
