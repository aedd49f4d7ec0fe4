#pragma once

#include <algorithm>
#include <deque>

#include "base/scheduler.h"

namespace fleet::node {

// Judges a download by how it has got on lately, and not by how long it has taken. A slow one goes on, and Discovery
// tries its servers on another node.
class DownloadPace {
 public:
  static constexpr Millis kWindow = 8s;
  static constexpr int64_t kLeastBytesPerSecond = 1'000'000;

  struct Sample {
    Time at;
    int64_t bytes = 0;
    int64_t total = 0;             // 0 while it is unknown.
    int64_t bytes_per_second = 0;  // The most that the node lets it have; 0 is any.
  };

  void add(const Sample& sample) {
    samples_.push_back(sample);
    while (samples_.size() > 1 && samples_[1].at + kWindow <= sample.at) samples_.pop_front();
  }

  // One that will be over within another window is never slow.
  bool is_slow() const {
    if (samples_.empty() || samples_.back().at < samples_.front().at + kWindow) return false;
    const Sample& now = samples_.back();
    const int64_t gained = now.bytes - samples_.front().bytes;
    const int64_t least =
        now.bytes_per_second > 0 ? std::min(kLeastBytesPerSecond, now.bytes_per_second / 2) : kLeastBytesPerSecond;
    return gained < least * whole_seconds(kWindow) && (now.total == 0 || now.total - now.bytes > gained);
  }

 private:
  std::deque<Sample> samples_;
};

}  // namespace fleet::node
