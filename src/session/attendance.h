#pragma once

#include <algorithm>

#include "wire/matches.h"

namespace fleet::session {

// Who has been in one match, and when. Once it has all that a report can hold, it notes only that those leave.
class Attendance {
 public:
  void joined(const std::string& player, Time now) {
    if (visits_.size() == wire::kMaxVisits || bytes_ > wire::kMaxVisitBytes) return;
    bytes_ += Json(player).dump().size();
    if (bytes_ <= wire::kMaxVisitBytes) visits_.push_back({player, now});
  }

  void left(const std::string& player, Time now) {
    const auto last = std::ranges::find(visits_.rbegin(), visits_.rend(), player, &wire::Visit::player);
    if (last != visits_.rend()) last->left_at = std::min(last->left_at, now);
  }

  const std::vector<wire::Visit>& visits() const { return visits_; }

 private:
  std::vector<wire::Visit> visits_;
  size_t bytes_ = 0;
};

}  // namespace fleet::session
