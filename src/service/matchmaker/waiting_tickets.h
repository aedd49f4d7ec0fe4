#pragma once

#include <map>
#include <unordered_map>

#include "service/matchmaker/ticket.h"

namespace fleet::matchmaker {

// The waiting tickets of one kind, oldest first.
class WaitingTickets {
 public:
  using Position = std::pair<Ticket::Age, uint64_t>;  // The number orders tickets of one age as they were added.
  using Tickets = std::map<Position, SharedTicket>;

  bool add(SharedTicket ticket);              // False if it is here already.
  SharedTicket remove(const Ticket& ticket);  // Null if it is not here.
  SharedTicket find(const Ticket& ticket) const;
  bool has_all(std::span<const Ticket* const> tickets) const;

  const Tickets& tickets() const { return tickets_; }
  uint64_t last_added() const { return added_; }  // The number in its position.
  bool may_fill_a_match() const;
  bool has_joiners() const { return joiners_ > 0; }
  bool has_backend_tickets() const { return from_backends_ > 0; }

 private:
  void tally(const Ticket& ticket, int64_t times);

  Tickets tickets_;
  std::unordered_map<const Ticket*, Tickets::iterator> entries_;
  uint64_t added_ = 0;
  int64_t players_ = 0;
  int64_t relaxing_ = 0;
  int64_t joiners_ = 0;
  int64_t from_backends_ = 0;
};

}  // namespace fleet::matchmaker
