#include "service/matchmaker/waiting_tickets.h"

#include <algorithm>

namespace fleet::matchmaker {

void WaitingTickets::tally(const Ticket& ticket, int64_t times) {
  players_ += ticket.party_size * times;
  if (ticket.min_session_size) relaxing_ += times;
  if (ticket.join_in_progress) joiners_ += times;
  if (ticket.owner.empty()) from_backends_ += times;
}

bool WaitingTickets::add(SharedTicket ticket) {
  const auto [entry, is_new] = entries_.try_emplace(ticket.get());
  if (!is_new) return false;
  tally(*ticket, 1);
  const Position position{ticket->age(), ++added_};
  entry->second = tickets_.emplace_hint(tickets_.end(), position, std::move(ticket));
  return true;
}

SharedTicket WaitingTickets::remove(const Ticket& ticket) {
  const auto entry = entries_.extract(&ticket);
  if (!entry) return nullptr;
  tally(ticket, -1);
  return std::move(tickets_.extract(entry.mapped()).mapped());
}

SharedTicket WaitingTickets::find(const Ticket& ticket) const {
  const auto entry = entries_.find(&ticket);
  return entry == entries_.end() ? nullptr : entry->second->second;
}

bool WaitingTickets::has_all(std::span<const Ticket* const> tickets) const {
  return std::ranges::all_of(tickets, [this](const Ticket* ticket) { return entries_.contains(ticket); });
}

bool WaitingTickets::may_fill_a_match() const {
  return relaxing_ > 0 || (!tickets_.empty() && players_ >= tickets_.begin()->second->session_size);
}

}  // namespace fleet::matchmaker
