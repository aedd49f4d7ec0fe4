#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/time.h"

namespace fleet {

using Task = std::function<void()>;

class Timer;

// A clock with timers, all on one thread. io::Loop is the real one; the simulation has its own.
class Scheduler {
 public:
  Scheduler() = default;
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  virtual ~Scheduler() = default;

  virtual Time now() const = 0;
  virtual void post(Task task) = 0;  // Runs it soon, but not from inside this call.

 protected:
  // Asks for run_due() to be called at `time` or sooner.
  virtual void wake_by(Time time) = 0;
  void run_due();
  Time next_due() const { return timers_.empty() ? kNever : timers_.begin()->first.first; }

 private:
  friend class Timer;
  using Slot = std::pair<Time, uint64_t>;  // The number keeps timers for one instant in the order they were set.

  std::map<Slot, Timer*> timers_;
  uint64_t timers_set_ = 0;
};

// One pending task. Once the timer is set again, cancelled or destroyed, the earlier task can never run.
class Timer {
 public:
  explicit Timer(Scheduler& scheduler) : scheduler_(scheduler) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  void at(Time time, Task task);  // kNever cancels.
  void after(Millis delay, Task task) { at(scheduler_.now() + delay, std::move(task)); }
  void every(Millis period, const Task& task);  // The task must not destroy the timer.
  void cancel();
  Time due() const { return slot_ ? slot_->first : kNever; }
  bool armed() const { return slot_.has_value(); }

 private:
  friend class Scheduler;

  Scheduler& scheduler_;
  std::optional<Scheduler::Slot> slot_;
  Task task_;
};

}  // namespace fleet
