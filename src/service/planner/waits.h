#pragma once

#include <deque>

#include "base/time.h"
#include "service/matchmaker/unmet_demand.h"

namespace fleet::planner {

// Since when each match has waited. Plans are told only how many do, and those that go are taken to be the oldest.
class Waits {
 public:
  void update(const matchmaker::Waiting& waiting, Time now) {
    std::erase_if(since_, [&](const auto& entry) { return !waiting.contains(entry.first); });
    for (const auto& [pool, matches] : waiting) {
      std::deque<Time>& since = since_[pool];
      while (std::ssize(since) < matches) since.push_back(now);
      while (!since.empty() && std::ssize(since) > matches) since.pop_front();
    }
  }

  const std::deque<Time>& of(const matchmaker::PoolKey& pool) const { return since_.at(pool); }  // Oldest first.

 private:
  std::map<matchmaker::PoolKey, std::deque<Time>> since_;
};

}  // namespace fleet::planner
