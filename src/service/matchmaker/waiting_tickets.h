#pragma once

#include <algorithm>
#include <map>
#include <unordered_map>

#include "service/matchmaker/ticket.h"

namespace fleet::matchmaker {

// The waiting tickets of one kind, oldest first.
class WaitingTickets {
 public:
  using Position = std::pair<Ticket::Age, uint64_t>;  // The number orders tickets of one age as they were added.
  using Tickets = std::map<Position, SharedTicket>;

  // False if it is here already.
  bool add(SharedTicket ticket) {
    const auto [entry, is_new] = entries_.try_emplace(ticket.get());
    if (!is_new) return false;
    tally(*ticket, 1);
    const Position position{ticket->age(), ++added_};
    entry->second = tickets_.emplace_hint(tickets_.end(), position, std::move(ticket));
    return true;
  }

  // Null if it is not here.
  SharedTicket remove(const Ticket& ticket) {
    const auto entry = entries_.extract(&ticket);
    if (!entry) return nullptr;
    tally(ticket, -1);
    return std::move(tickets_.extract(entry.mapped()).mapped());
  }

  SharedTicket find(const Ticket& ticket) const {
    const auto entry = entries_.find(&ticket);
    return entry == entries_.end() ? nullptr : entry->second->second;
  }

  bool has_all(std::span<const Ticket* const> tickets) const {
    return std::ranges::all_of(tickets, [this](const Ticket* ticket) { return entries_.contains(ticket); });
  }

  bool may_fill_a_match() const {
    return relaxing_ > 0 || (!tickets_.empty() && players_ >= tickets_.begin()->second->session_size);
  }

  const Tickets& tickets() const { return tickets_; }
  uint64_t last_added() const { return added_; }  // The number in its position.
  bool has_joiners() const { return joiners_ > 0; }
  bool has_backend_tickets() const { return from_backends_ > 0; }

 private:
  void tally(const Ticket& ticket, int64_t times) {
    players_ += ticket.party_size * times;
    if (ticket.min_session_size) relaxing_ += times;
    if (ticket.join_in_progress) joiners_ += times;
    if (ticket.owner.empty()) from_backends_ += times;
  }

  Tickets tickets_;
  std::unordered_map<const Ticket*, Tickets::iterator> entries_;
  uint64_t added_ = 0;
  int64_t players_ = 0;
  int64_t relaxing_ = 0;
  int64_t joiners_ = 0;
  int64_t from_backends_ = 0;
};

}  // namespace fleet::matchmaker
