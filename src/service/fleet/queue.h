#pragma once

#include "service/fleet/index.h"
#include "service/matchmaker/ticket.h"

namespace fleet::service {

// One app's tickets that wait for a match.
class Queue {
 public:
  using Tickets = std::map<TicketId, matchmaker::Ticket>;

  // The tickets of one moment, in no order. They stay as they are for as long as it lives, even those that leave the
  // queue, so another thread may read them. There is one at a time.
  struct Moment {
    std::vector<const matchmaker::Ticket*> tickets;
    std::vector<Tickets::node_type> departed;
  };

  const Tickets& all() const { return tickets_; }
  size_t from_players() const { return from_players_; }
  bool holds(const matchmaker::Ticket& ticket) const;  // That very one, and not a later one with its id.
  std::shared_ptr<Moment> freeze();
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
  std::vector<matchmaker::Ticket*> side_by_side_;  // To walk the map would take 10 ms for 100,000.
  std::weak_ptr<Moment> frozen_;
  size_t from_players_ = 0;
  std::map<matchmaker::Ticket::Kind, Kind, std::less<>> kinds_;
};

}  // namespace fleet::service
