#pragma once

#include <algorithm>
#include <deque>

#include "base/ids.h"

namespace fleet::session {

// The outcomes of the latest `select` requests. Nothing else records which request made a change, so a Discovery that
// lost a reply asks here before it tries another server.
class SelectReceipts {
 public:
  static constexpr size_t kRemembered = 1024;  // As many as Discovery leaves unanswered on one socket.

  enum class Fate : uint8_t { unknown, granted, dead };

  Fate fate(const AllocationId& id) const {
    const auto found = std::ranges::find(fates_, id, &Entry::first);
    return found == fates_.end() ? Fate::unknown : found->second;
  }

  void record(const AllocationId& id, Fate fate) {
    fates_.emplace_back(id, fate);
    if (fates_.size() > kRemembered) fates_.pop_front();
  }

  void revoke(const AllocationId& id) {
    if (const auto found = std::ranges::find(fates_, id, &Entry::first); found != fates_.end()) {
      found->second = Fate::dead;
    }
  }

  void forget_game() {
    for (Entry& entry : fates_) entry.second = Fate::dead;
  }

 private:
  using Entry = std::pair<AllocationId, Fate>;
  std::deque<Entry> fates_;
};

}  // namespace fleet::session
