#include "service/tickets/queue.h"

#include <algorithm>
#include <cassert>

#include "base/text.h"
#include "config/config.h"
#include "service/counts.h"
#include "service/tickets/answers.h"

namespace fleet::service {

namespace {

Json because(std::string_view reason, std::string message) { return encode(WaitingFor{reason, std::move(message)}); }

Seconds second_of(Time time) { return std::chrono::floor<Seconds>(time.time_since_epoch()); }

}  // namespace

void Queue::tally(const matchmaker::Ticket& ticket, Totals& totals, int64_t times) {
  add_to_count(by_second_, second_of(ticket.created_at), times);
  if (ticket.join_in_progress) totals.joining += times;
  if (!ticket.latency.ceiling) {
    totals.anywhere += times;
    return;
  }
  for (const auto& [location, milliseconds] : ticket.latency.measured) {
    if (milliseconds <= *ticket.latency.ceiling) add_to_count(totals.by_location, location, times);
  }
}

matchmaker::SharedTicket Queue::find(const TicketId& id) const {
  const auto found = tickets_.find(id);
  return found == tickets_.end() ? nullptr : found->second;
}

matchmaker::SharedTicket Queue::add(matchmaker::Ticket ticket) {
  auto added = std::make_shared<const matchmaker::Ticket>(std::move(ticket));
  assert(!tickets_.contains(added->id));
  tickets_.emplace(added->id, added);
  kinds_[added->kind()].players += added->party_size;
  if (!added->owner.empty()) ++from_players_;
  Totals& totals = by_name_[added->queue];
  by_age_.insert(by_age_.end(), added.get());
  totals.tickets.insert(totals.tickets.end(), added.get());
  tally(*added, totals, 1);
  return added;
}

matchmaker::SharedTicket Queue::remove(const TicketId& id) {
  const auto entry = tickets_.extract(id);
  if (!entry) return nullptr;
  const matchmaker::Ticket& gone = *entry.mapped();
  if (!gone.owner.empty()) --from_players_;
  const auto kind = kinds_.find(gone.kind());
  kind->second.players -= gone.party_size;
  if (kind->second.players == 0) kinds_.erase(kind);
  const auto totals = by_name_.find(gone.queue);
  by_age_.erase(&gone);
  totals->second.tickets.erase(&gone);
  tally(gone, totals->second, -1);
  if (totals->second.tickets.empty()) by_name_.erase(totals);
  return entry.mapped();
}

int64_t Queue::made_before(Time time) const {
  int64_t sum = 0;
  for (const auto& [second, count] : by_second_) {
    if (second >= second_of(time)) break;
    sum += count;
  }
  return sum;
}

Json Queue::waiting_for(const TicketId& id, Context& context, const std::string& app) const {
  const Time now = context.now();
  const matchmaker::SharedTicket ticket = find(id);
  if (!ticket) return because("placement", "its match is on its way to a server");
  const Kind& kind = kinds_.find(ticket->kind())->second;
  const int64_t needed = ticket->smallest_match_at(now);
  if (kind.players < needed) {
    return because("players", cat(kind.players, " of ", needed, " players are queued for such a match"));
  }

  if (now >= kind.looked_at + 1s) {
    kind.looked_at = now;
    kind.open_locations.clear();
    for (const Server* server : context.fleets[app].with_room(config::kSessions)) {
      if (passes(*server, ticket->filters) && !context.canaries.holds_back(app, *server, ticket->filters)) {
        kind.open_locations.emplace(server->location());
      }
    }
  }
  if (kind.open_locations.empty()) return because("server", "no server that fits its filters has room for a match");
  if (std::ranges::none_of(kind.open_locations, [&](const std::string& one) { return ticket->latency.allows(one); })) {
    return because("location", "no server within its maxLatencyMs has room for a match");
  }
  return because(
      "compatible_players",
      cat(kind.players, " players are queued, but their rules, parties or latencies have made no match yet"));
}

}  // namespace fleet::service
