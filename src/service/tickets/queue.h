#pragma once

#include "service/context.h"
#include "service/matchmaker/ticket.h"

namespace fleet::service {

// One app's tickets that wait for a match. It keeps their totals as they come and go, so that no reader walks them.
class Queue {
 public:
  using Tickets = std::map<TicketId, matchmaker::SharedTicket>;

  struct OlderFirst {
    bool operator()(const matchmaker::Ticket* one, const matchmaker::Ticket* other) const {
      return std::tie(one->created_at, one->arrival, one->id) < std::tie(other->created_at, other->arrival, other->id);
    }
  };
  using ByAge = std::set<const matchmaker::Ticket*, OlderFirst>;

  // The tickets that name one queue.
  struct Totals {
    ByAge tickets;
    int64_t joining = 0;
    int64_t anywhere = 0;               // Those with no latency ceiling.
    wire::ByName<int64_t> by_location;  // The others, in each location that they accept.
  };

  const Tickets& all() const { return tickets_; }
  const ByAge& by_age() const { return by_age_; }
  const wire::ByName<Totals>& by_name() const { return by_name_; }
  size_t from_players() const { return from_players_; }
  int64_t made_before(Time time) const;  // Leaves out those of that time's own second.

  matchmaker::SharedTicket find(const TicketId& id) const;
  matchmaker::SharedTicket add(matchmaker::Ticket ticket);  // Its id must not be queued.
  matchmaker::SharedTicket remove(const TicketId& id);      // Null if it is not queued.

  Json waiting_for(const TicketId& id, Context& context, const std::string& app) const;  // A reason, and that in words.

 private:
  // The tickets that might share a match.
  struct Kind {
    int64_t players = 0;
    // Where a server would take such a match. It costs a pass over the fleet, so it is kept for a moment.
    mutable std::set<std::string> open_locations;
    mutable Time looked_at;
  };

  void tally(const matchmaker::Ticket& ticket, Totals& totals, int64_t times);

  Tickets tickets_;
  ByAge by_age_;
  wire::ByName<Totals> by_name_;
  std::map<Seconds, int64_t> by_second_;  // Of their making. A ticket lives 300.
  size_t from_players_ = 0;
  std::map<matchmaker::Ticket::Kind, Kind, std::less<>> kinds_;
};

}  // namespace fleet::service
