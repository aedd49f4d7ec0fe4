#pragma once

#include <algorithm>
#include <cassert>
#include <vector>

#include "base/scheduler.h"

namespace fleet {

// Keys that are due for some work, each at most once. They are handed over in batches with a pause after each, so a
// backlog takes only its share of the loop.
template <typename Key>
class WorkQueue {
 public:
  struct Pace {
    size_t batch = 1;
    Millis pause{};
  };
  using Work = std::function<void(const std::vector<Key>& due)>;  // The longest due first. They have left the queue.

  WorkQueue(Scheduler& scheduler, Pace pace, Work work)
      : scheduler_(scheduler), pace_(pace), work_(std::move(work)), timer_(scheduler) {}

  // A key that is due sooner already keeps its place.
  void add(const Key& key, Time due) {
    if (const auto known = places_.find(key); known != places_.end() && known->second->first <= due) return;
    remove(key);
    places_.emplace(key, by_time_.emplace(due, key));
    wake();
  }

  void remove(const Key& key) {
    if (const auto place = places_.extract(key)) by_time_.erase(place.mapped());
    assert(places_.size() == by_time_.size());
  }

  bool contains(const Key& key) const { return places_.contains(key); }

  // How long the first has been due.
  Millis lag() const { return by_time_.empty() ? 0ms : std::max(scheduler_.now() - by_time_.begin()->first, 0ms); }

  size_t count_due(size_t most) const {
    size_t count = 0;
    for (auto next = by_time_.begin(); count < most && is_due(next); ++next) ++count;
    return count;
  }

 private:
  using ByTime = std::multimap<Time, Key>;

  bool is_due(typename ByTime::const_iterator next) const {
    return next != by_time_.end() && next->first <= scheduler_.now();
  }

  void wake() {
    const Time due = by_time_.empty() ? kNever : std::max(by_time_.begin()->first, paused_until_);
    if (due < timer_.due()) timer_.at(due, [this] { run(); });
  }

  void run() {
    std::vector<Key> batch;
    while (batch.size() < pace_.batch && is_due(by_time_.begin())) remove(batch.emplace_back(by_time_.begin()->second));
    if (!batch.empty()) {
      paused_until_ = scheduler_.now() + pace_.pause;
      work_(batch);
    }
    wake();
  }

  Scheduler& scheduler_;
  const Pace pace_;
  const Work work_;
  ByTime by_time_;
  std::map<Key, typename ByTime::iterator> places_;
  Time paused_until_;
  Timer timer_;
};

}  // namespace fleet
