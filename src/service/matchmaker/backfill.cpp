#include "service/matchmaker/backfill.h"

#include <algorithm>

namespace fleet::matchmaker {

bool BackfillSeats::Opening::suits(const Ticket& ticket, Time now) const {
  const wire::Joinable& record = *host->joinable;
  return ticket.party_size <= seats && record.session_size.value_or(ticket.session_size) == ticket.session_size &&
         (host->is_private ? ticket.owner.empty() : !ticket.is_private) && ticket.admits(record.traits) &&
         std::ranges::none_of(ticket.players(), [&](std::string_view id) { return player_ids.contains(id); }) &&
         roster_bytes + ticket.roster_bytes <= kMaxRosterBytes && ticket.admits(record.attributes, now) &&
         ticket.filters.admit(host->identity->version, *host->meta, host->needs_version);
}

BackfillSeats::BackfillSeats(const std::vector<Host>& hosts) {
  for (const Host& host : hosts) {
    if (host.joinable != nullptr && host.open_seats > 0) {
      queues_[host.joinable->queue][host.location].push_back({&host, host.open_seats});
    }
  }
  for (auto& [queue, locations] : queues_) {
    for (auto& [location, backfill_seats] : locations) {
      backfill_seats.sort([](const Opening& one, const Opening& other) { return one.seats < other.seats; });
    }
  }
}

// The nearest session that suits, and there the one that is closest to full.
std::pair<BackfillSeats::List*, BackfillSeats::List::iterator> BackfillSeats::choose(ByLocation& locations,
                                                                                     const Ticket& ticket, Time now,
                                                                                     Work& work) {
  constexpr int64_t kLooksPerLocation = 1024;
  constexpr int64_t kWorkPerLook = 8;
  std::pair<List*, List::iterator> best;
  std::pair<double, int64_t> best_rank{Latency::kUnmeasured + 1, 0};
  for (auto& [location, backfill_seats] : locations) {
    const double latency = ticket.latency.to(location);
    if (!ticket.latency.allows(location) || latency > best_rank.first) continue;
    int64_t looks = kLooksPerLocation;
    const auto found =
        std::ranges::find_if(backfill_seats, [&](const Opening& one) { return --looks < 0 || one.suits(ticket, now); });
    work.done += kWorkPerLook * (kLooksPerLocation - looks);
    if (found == backfill_seats.end() || looks < 0 || std::pair{latency, found->seats} >= best_rank) continue;
    best = {&backfill_seats, found};
    best_rank = {latency, found->seats};
  }
  return best;
}

bool BackfillSeats::seat(const Ticket& ticket, Time now, std::vector<Match>& matches, Work& work) {
  const auto queue = ticket.join_in_progress ? queues_.find(ticket.queue) : queues_.end();
  if (queue == queues_.end()) return false;
  const auto [backfill_seats, opening] = choose(queue->second, ticket, now, work);
  if (backfill_seats == nullptr) return false;
  const auto [match, is_new] = match_of_.try_emplace(opening->host, matches.size());
  if (is_new) matches.push_back({.host = opening->host, .backfill = true});
  matches[match->second].tickets.push_back(&ticket);
  opening->seats -= ticket.party_size;
  opening->roster_bytes += ticket.roster_bytes;
  for (const std::string_view id : ticket.players()) opening->player_ids.emplace(id);
  if (opening->seats == 0) backfill_seats->erase(opening);
  return true;
}

std::set<std::string_view> BackfillSeats::queues_with_more_than(const BackfillSeats& earlier) const {
  // A server that has not changed keeps its record's address from one list of hosts to the next.
  std::map<const wire::Joinable*, int64_t> seats_before;
  for (const auto& [queue, locations] : earlier.queues_) {
    for (const auto& [location, backfill_seats] : locations) {
      for (const Opening& opening : backfill_seats) seats_before[opening.host->joinable] = opening.seats;
    }
  }
  std::set<std::string_view> names;
  const auto has_more = [&](const Opening& opening) { return opening.seats > seats_before[opening.host->joinable]; };
  for (const auto& [queue, locations] : queues_) {
    for (const auto& [location, backfill_seats] : locations) {
      if (std::ranges::any_of(backfill_seats, has_more)) names.insert(queue);
    }
  }
  return names;
}

}  // namespace fleet::matchmaker
