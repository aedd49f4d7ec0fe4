#pragma once

#include "service/matchmaker/search.h"

namespace fleet::matchmaker {

// Gives servers that have just come to the groups which a queue's last search left without one. A long queue would
// otherwise lose every such server to shorter ones, whose searches reach their first match sooner.
class GroupPlacer {
 public:
  GroupPlacer(WaitingTickets& waiting_tickets, const std::vector<SharedTicketGroup>& groups, HostsByLocation candidates,
              int64_t allowance)
      : waiting_tickets_(waiting_tickets),
        groups_(groups),
        candidates_(std::move(candidates)),
        work_{.limit = allowance} {}

  bool can_step() const { return next_ < groups_.size() && !work_.is_used_up() && candidates_.open().any(); }
  Search::Urgency urgency() const { return {Search::Stage::placing, groups_[next_].front()->age()}; }
  int64_t work() const { return work_.done; }

  void step(const TurnContext& context) {
    TicketGroup group{.shared = candidates_.open()};
    for (const SharedTicket& ticket : groups_[next_++]) {
      group.tickets.push_back(ticket.get());
      group.shared &= candidates_.allowed_for(*ticket);
      work_.done += Work::kPerTicket;
    }
    if (group.shared.any() && waiting_tickets_.has_all(group.tickets)) {
      make_match(std::move(group), waiting_tickets_, candidates_, context.plan, work_);
    }
  }

 private:
  WaitingTickets& waiting_tickets_;
  const std::vector<SharedTicketGroup>& groups_;
  HostsByLocation candidates_;
  Work work_;
  size_t next_ = 0;
};

}  // namespace fleet::matchmaker
