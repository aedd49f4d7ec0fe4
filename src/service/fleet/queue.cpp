#include "service/fleet/queue.h"

#include <algorithm>
#include <cassert>

#include "base/text.h"
#include "config/config.h"

namespace fleet::service {

namespace {

Json because(std::string_view reason, std::string message) {
  return {{"reason", reason}, {"message", std::move(message)}};
}

}  // namespace

void Queue::add(matchmaker::Ticket ticket) {
  kinds_[ticket.kind()].players += ticket.party_size;
  if (!ticket.owner.empty()) ++from_players_;
  ticket.place = side_by_side_.size();
  side_by_side_.push_back(&tickets_.emplace(TicketId(ticket.id), std::move(ticket)).first->second);
}

bool Queue::holds(const matchmaker::Ticket& ticket) const {
  return ticket.place < side_by_side_.size() && side_by_side_[ticket.place] == &ticket;
}

std::shared_ptr<Queue::Moment> Queue::freeze() {
  assert(frozen_.expired());
  auto moment = std::make_shared<Moment>(Moment{{side_by_side_.begin(), side_by_side_.end()}});
  frozen_ = moment;
  return moment;
}

void Queue::remove(const TicketId& id) {
  auto gone = tickets_.extract(id);
  if (!gone) return;
  if (!gone.mapped().owner.empty()) --from_players_;
  const auto kind = kinds_.find(gone.mapped().kind());
  kind->second.players -= gone.mapped().party_size;
  if (kind->second.players == 0) kinds_.erase(kind);
  const size_t place = gone.mapped().place;
  side_by_side_[place] = side_by_side_.back();
  side_by_side_[place]->place = place;
  side_by_side_.pop_back();
  if (side_by_side_.size() < side_by_side_.capacity() / 16) side_by_side_.shrink_to_fit();
  if (const std::shared_ptr<Moment> moment = frozen_.lock()) moment->departed.push_back(std::move(gone));
}

Json Queue::waiting_for(const TicketId& id, const Index& fleet, Time now) const {
  const auto found = tickets_.find(id);
  if (found == tickets_.end()) return because("placement", "its match is on its way to a server");
  const matchmaker::Ticket& ticket = found->second;
  const Kind& kind = kinds_.find(ticket.kind())->second;
  const int64_t needed = now >= ticket.relaxes_at() ? ticket.smallest_match() : ticket.session_size;
  if (kind.players < needed) {
    return because("players", cat(kind.players, " of ", needed, " players are queued for such a match"));
  }

  if (now >= kind.looked_at + 1s) {
    kind.looked_at = now;
    kind.open_locations.clear();
    for (const Server* server : fleet.with_room(config::kSessions)) {
      if (ticket.filters.admit(server->identity.version, server->status.meta)) {
        kind.open_locations.emplace(server->location());
      }
    }
  }
  if (kind.open_locations.empty()) return because("server", "no server that fits its filters has room for a match");
  if (std::ranges::none_of(kind.open_locations, [&](const std::string& one) { return ticket.latency.allows(one); })) {
    return because("location", "no server within its maxLatencyMs has room for a match");
  }
  return because(
      "compatible_players",
      cat(kind.players, " players are queued, but their rules, parties or latencies have made no match yet"));
}

}  // namespace fleet::service
