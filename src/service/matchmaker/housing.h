#pragma once

#include "service/matchmaker/search.h"

namespace fleet::matchmaker {

// Gives servers that have just come to the groups which a queue's last search left without one. A long queue would
// otherwise lose every such server to shorter ones, whose searches reach their first match sooner.
class Housing {
 public:
  Housing(Bucket& bucket, const std::vector<SharedGroup>& groups, Venues venues, int64_t allowance)
      : bucket_(bucket), groups_(groups), venues_(std::move(venues)), work_{.limit = allowance} {}

  bool can_step() const { return next_ < groups_.size() && !work_.is_used_up() && venues_.open().any(); }
  Search::Urgency urgency() const { return {Search::Stage::placing, groups_[next_].front()->age()}; }
  int64_t work() const { return work_.done; }

  void step(const Scene& scene) {
    Group group{.shared = venues_.open()};
    for (const SharedTicket& ticket : groups_[next_++]) {
      group.tickets.push_back(ticket.get());
      group.shared &= venues_.allowed_for(*ticket);
      work_.done += Work::kPerTicket;
    }
    if (group.shared.any() && bucket_.has_all(group.tickets)) {
      make_match(std::move(group), bucket_, venues_, scene.plan, work_);
    }
  }

 private:
  Bucket& bucket_;
  const std::vector<SharedGroup>& groups_;
  Venues venues_;
  Work work_;
  size_t next_ = 0;
};

}  // namespace fleet::matchmaker
