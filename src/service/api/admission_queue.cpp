#include "service/api/admission_queue.h"

#include <algorithm>

namespace fleet::api {

void AdmissionQueue::enter(Lane lane, Task task) {
  lanes_[static_cast<size_t>(lane)].push_back(std::move(task));
  if (!turn_.armed()) turn_.after(0ms, [this] { serve(); });
}

void AdmissionQueue::serve() {
  using Clock = std::chrono::steady_clock;  // The scheduler's is too coarse for this.
  const auto is_empty = [this] { return std::ranges::all_of(lanes_, [](const auto& lane) { return lane.empty(); }); };
  if (is_empty()) return;
  const Time now = scheduler_.now();
  if (const Time due = std::min(studio_called_at_ + kYield, served_at_ + kLongestYield); now < due) {
    return turn_.at(due, [this] { serve(); });
  }

  served_at_ = now;
  const Clock::time_point start = Clock::now();
  while (!is_empty() && Clock::now() < start + kSlice) {
    std::deque<Task>& lane = lanes_[next_lane_++ % lanes_.size()];
    if (lane.empty()) continue;
    const Task task = std::move(lane.front());
    lane.pop_front();
    task();
  }
  // It rests for as long as it has worked, so it takes half the loop's time at most.
  owed_cooldown_ += Clock::now() - start;
  const auto cooldown = std::chrono::floor<Millis>(owed_cooldown_);
  owed_cooldown_ -= cooldown;
  turn_.after(cooldown, [this] { serve(); });
}

void AdmissionQueue::refuse(Task answer) {
  if (refusals_.size() >= places_ || quick_refusals_.take(scheduler_.now()) == 0ms) return answer();
  refusals_.emplace_back(scheduler_.now() + kRefusalDelay, std::move(answer));
  if (!refusing_.armed()) refuse_due();
}

// A few at a time, or those that came together would come back together.
void AdmissionQueue::refuse_due() {
  for (int count = 0; count < 2 && !refusals_.empty() && refusals_.front().first <= scheduler_.now(); ++count) {
    const Task answer = std::move(refusals_.front().second);
    refusals_.pop_front();
    answer();
  }
  if (!refusals_.empty()) {
    refusing_.at(std::max(refusals_.front().first, scheduler_.now() + 1ms), [this] { refuse_due(); });
  }
}

}  // namespace fleet::api
