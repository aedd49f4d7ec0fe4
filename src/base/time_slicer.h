#pragma once

#include <deque>

#include "base/scheduler.h"

namespace fleet {

// Long jobs, done a little at a time so that the loop serves others in between. However many there are, they share one
// slice in each of its turns.
class TimeSlicer {
 public:
  using Step = std::function<bool()>;  // Does a little, and answers whether there is more.

  static constexpr Millis kSlice = 2ms;

  explicit TimeSlicer(Scheduler& scheduler) : scheduler_(scheduler), next_(scheduler) {}

  // The first slice runs in this call, so a short job is done when it returns.
  void run(Step step, Task done = nullptr) { advance({std::move(step), std::move(done)}); }

  // `visit` must allow for an item that has changed or gone since the list was made.
  template <typename Item, typename Visit>
  void for_each(std::vector<Item> items, Visit visit, Task done = nullptr) {
    run(
        [items = std::move(items), visit = std::move(visit), next = size_t{0}]() mutable {
          if (next < items.size()) visit(items[next++]);
          return next < items.size();
        },
        std::move(done));
  }

 private:
  struct Job {
    Step step;
    Task done;
  };

  void advance(Job job) {
    for (const Time end = scheduler_.now() + kSlice; job.step();) {
      if (scheduler_.now() < end) continue;
      waiting_.push_back(std::move(job));
      return take_turns();
    }
    if (job.done) job.done();
  }

  void take_turns() {
    if (waiting_.empty() || next_.armed()) return;
    next_.after(0ms, [this] {
      Job job = std::move(waiting_.front());
      waiting_.pop_front();
      advance(std::move(job));
      take_turns();
    });
  }

  Scheduler& scheduler_;
  std::deque<Job> waiting_;
  Timer next_;
};

}  // namespace fleet
