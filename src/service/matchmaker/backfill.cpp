#include "service/matchmaker/backfill.h"

#include <algorithm>
#include <list>
#include <map>
#include <set>

namespace fleet::matchmaker {

namespace {

constexpr int kLooksPerLocation = 1024;

struct Opening {
  const Host* host;
  int64_t seats;
  size_t roster_bytes = 0;
  std::optional<size_t> match;
  std::set<std::string_view> player_ids;

  bool suits(const Ticket& ticket, Time now) const {
    const wire::Joinable& record = *host->joinable;
    return ticket.party_size <= seats && record.session_size.value_or(ticket.session_size) == ticket.session_size &&
           (host->is_private || !ticket.is_private) && ticket.admits(record.traits) &&
           std::ranges::none_of(ticket.players(), [&](std::string_view id) { return player_ids.contains(id); }) &&
           roster_bytes + ticket.roster_bytes <= kMaxRosterBytes && ticket.admits(record.attributes, now) &&
           ticket.filters.admit(host->identity->version, *host->meta);
  }
};

using Openings = std::list<Opening>;
using ByLocation = std::map<std::string_view, Openings>;

// The nearest session that suits, and there the one that is closest to full.
std::pair<Openings*, Openings::iterator> choose(ByLocation& locations, const Ticket& ticket, Time now) {
  std::pair<Openings*, Openings::iterator> best;
  std::pair<double, int64_t> best_rank{Latency::kUnmeasured + 1, 0};
  for (auto& [location, openings] : locations) {
    const double latency = ticket.latency.to(location);
    if (!ticket.latency.allows(location) || latency > best_rank.first) continue;
    int looks = kLooksPerLocation;
    const auto found =
        std::ranges::find_if(openings, [&](const Opening& one) { return --looks < 0 || one.suits(ticket, now); });
    if (found == openings.end() || looks < 0 || std::pair{latency, found->seats} >= best_rank) continue;
    best = {&openings, found};
    best_rank = {latency, found->seats};
  }
  return best;
}

}  // namespace

std::vector<const Ticket*> backfill(const std::vector<const Ticket*>& tickets, const std::vector<Host>& hosts, Time now,
                                    std::vector<Match>& matches) {
  std::map<std::string_view, ByLocation> queues;
  for (const Host& host : hosts) {
    if (host.joinable != nullptr && host.open_seats > 0) {
      queues[host.joinable->queue][host.location].push_back({&host, host.open_seats});
    }
  }
  for (auto& [queue, locations] : queues) {
    for (auto& [location, openings] : locations) {
      openings.sort([](const Opening& one, const Opening& other) { return one.seats < other.seats; });
    }
  }

  std::vector<const Ticket*> unseated;
  for (const Ticket* ticket : tickets) {
    const auto queue = ticket->join_in_progress ? queues.find(ticket->queue) : queues.end();
    const auto [openings, opening] =
        queue == queues.end() ? std::pair<Openings*, Openings::iterator>() : choose(queue->second, *ticket, now);
    if (openings == nullptr) {
      unseated.push_back(ticket);
      continue;
    }
    if (!opening->match) {
      opening->match = matches.size();
      matches.push_back({.host = opening->host, .backfill = true});
    }
    matches[opening->match.value()].tickets.push_back(ticket);
    opening->seats -= ticket->party_size;
    opening->roster_bytes += ticket->roster_bytes;
    for (const std::string_view id : ticket->players()) opening->player_ids.insert(id);
    if (opening->seats == 0) openings->erase(opening);
  }
  return unseated;
}

}  // namespace fleet::matchmaker
