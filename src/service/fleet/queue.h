#pragma once

#include "service/fleet/index.h"
#include "service/matchmaker/ticket.h"

namespace fleet::service {

// One app's tickets that wait for a match.
class Queue {
 public:
  using Tickets = std::map<TicketId, matchmaker::Ticket>;

  const Tickets& all() const { return tickets_; }
  size_t from_players() const { return from_players_; }
  void add(matchmaker::Ticket ticket);
  void remove(const TicketId& id);

  Json waiting_for(const TicketId& id, const Index& fleet, Time now) const;  // A reason, and the same in words.

 private:
  // The tickets that might share a match.
  struct Kind {
    int64_t players = 0;
    // Where a server would take such a match. It costs a pass over the fleet, so it is kept for a moment.
    mutable std::set<std::string> open_locations;
    mutable Time looked_at;
  };

  Tickets tickets_;
  size_t from_players_ = 0;
  std::map<matchmaker::Ticket::Kind, Kind, std::less<>> kinds_;
};

}  // namespace fleet::service
