#include "base/time_slicer.h"

namespace fleet {

void TimeSlicer::advance(Job job) {
  for (const Time end = scheduler_.now() + kSlice; job.step();) {
    if (scheduler_.now() < end) continue;
    waiting_.push_back(std::move(job));
    return take_turns();
  }
  if (job.done) job.done();
}

void TimeSlicer::take_turns() {
  if (waiting_.empty() || next_.armed()) return;
  next_.after(0ms, [this] {
    Job job = std::move(waiting_.front());
    waiting_.pop_front();
    advance(std::move(job));
    take_turns();
  });
}

}  // namespace fleet
