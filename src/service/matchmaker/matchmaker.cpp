#include "service/matchmaker/matchmaker.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "service/matchmaker/backfill.h"
#include "service/matchmaker/grouping.h"

namespace fleet::matchmaker {

namespace {

constexpr Millis kWideningStep = 500ms;

using Tickets = std::vector<const Ticket*>;

// The hosts that some filters admit, by location.
class Venues {
 public:
  Venues(const std::vector<Host>& hosts, std::vector<int64_t>& free, const Filters& filters)
      : hosts_(hosts), free_(free) {
    std::map<std::string_view, size_t> numbers;
    for (size_t host = 0; host < hosts.size(); ++host) {
      if (free[host] <= 0 || !filters.admit(hosts[host].identity->version, *hosts[host].meta)) continue;
      const size_t number = numbers.try_emplace(hosts[host].location, numbers.size()).first->second;
      if (number >= kMaxLocations) continue;
      if (number == places_.size()) places_.push_back({hosts[host].location});
      places_[number].hosts.push_back(host);
    }
  }

  // Worked out each time, since tickets with other filters take the same hosts.
  Places open() {
    Places open;
    for (size_t number = 0; number < places_.size(); ++number) {
      Place& place = places_[number];
      while (place.next < place.hosts.size() && free_[place.hosts[place.next]] <= 0) ++place.next;
      open[number] = place.next < place.hosts.size();
    }
    return open;
  }

  Places allowed_for(const Ticket& ticket) const {
    Places allowed;
    for (size_t number = 0; number < places_.size(); ++number)
      allowed[number] = ticket.latency.allows(places_[number].location);
    return allowed;
  }

  // Where the worst latency is least; then the total; then the order of the hosts.
  const Host& take_best(const Tickets& group, const Places& shared) {
    std::tuple<double, double, size_t> best{Latency::kUnmeasured + 1, 0, 0};
    for (size_t number = 0; number < places_.size(); ++number) {
      if (!shared[number]) continue;
      const Place& place = places_[number];
      double worst = 0;
      double total = 0;
      for (const Ticket* ticket : group) {
        const double latency = ticket->latency.to(place.location);
        worst = std::max(worst, latency);
        total += latency;
      }
      best = std::min(best, {worst, total, place.hosts[place.next]});
    }
    const size_t host = std::get<2>(best);
    --free_[host];
    return hosts_[host];
  }

 private:
  struct Place {
    std::string_view location;
    std::vector<size_t> hosts;
    size_t next = 0;
  };

  const std::vector<Host>& hosts_;
  std::vector<int64_t>& free_;
  std::vector<Place> places_;
};

// Offers each candidate, oldest first whatever its queue, to the others that may share a match with it.
template <typename OpenFor, typename Formed>
void form_groups(const std::vector<Candidate>& candidates, Time now, const OpenFor& open_for, const Formed& formed) {
  const auto before = [](const Ticket* one, const Ticket* other) {
    return std::tie(one->session_size, one->queue, one->filters) <
           std::tie(other->session_size, other->queue, other->filters);
  };
  std::map<const Ticket*, std::vector<Candidate>, decltype(before)> pools;
  for (const Candidate& candidate : candidates) pools[candidate.ticket].push_back(candidate);
  std::map<const Ticket*, Grouping, decltype(before)> groupings;
  for (auto& [first, pool] : pools) groupings.try_emplace(first, std::move(pool), now);
  for (const Candidate& candidate : candidates) {
    if (auto group = groupings.at(candidate.ticket).form_next(open_for(*candidate.ticket))) formed(std::move(*group));
  }
}

class Planner {
 public:
  Planner(const std::vector<Host>& hosts, Time now) : hosts_(hosts), now_(now) {
    for (const Host& host : hosts) free_.push_back(host.free_sessions);
  }

  // Makes new matches, and answers the tickets that are left.
  Tickets place(Tickets tickets, std::vector<Match>& matches) {
    std::vector<Candidate> candidates;
    for (const Ticket* ticket : tickets) {
      if (const Places places = open_to(*ticket); places.any()) candidates.push_back({ticket, places});
    }
    std::unordered_set<const Ticket*> matched;
    form_groups(
        candidates, now_, [this](const Ticket& ticket) { return venues_for(ticket).open(); },
        [&](Group group) {
          matched.insert(group.tickets.begin(), group.tickets.end());
          const Host& host = venues_for(*group.tickets.front()).take_best(group.tickets, group.shared);
          matches.push_back({std::move(group.tickets), &host});
        });
    std::erase_if(tickets, [&](const Ticket* ticket) { return matched.contains(ticket); });
    return tickets;
  }

  // The matches that those with nowhere to play could have, were there a server for each wherever it is wanted.
  int64_t count_unhoused(const Tickets& tickets) {
    const Places anywhere(1);
    std::vector<Candidate> candidates;
    for (const Ticket* ticket : tickets) {
      if (open_to(*ticket).none()) candidates.push_back({ticket, anywhere});
    }
    int64_t count = 0;
    form_groups(candidates, now_, [&](const Ticket&) { return anywhere; }, [&](const Group&) { ++count; });
    return count;
  }

 private:
  Venues& venues_for(const Ticket& ticket) {
    return venues_.try_emplace(ticket.filters, hosts_, free_, ticket.filters).first->second;
  }

  Places open_to(const Ticket& ticket) {
    Venues& venues = venues_for(ticket);
    return venues.allowed_for(ticket) & venues.open();
  }

  const std::vector<Host>& hosts_;
  Time now_;
  std::vector<int64_t> free_;
  std::map<Filters, Venues> venues_;
};

Time next_change(const Ticket& ticket, Time now) {
  const bool widens = std::ranges::any_of(ticket.rules, [&](const Rule& rule) {
    return ticket.window(rule, now + kWideningStep) > ticket.window(rule, now);
  });
  return std::min(widens ? now + kWideningStep : kNever, ticket.relaxes_at() > now ? ticket.relaxes_at() : kNever);
}

}  // namespace

int64_t Match::players() const {
  int64_t sum = 0;
  for (const Ticket* ticket : tickets) sum += ticket->party_size;
  return sum;
}

Json Match::context() const {
  const Ticket& oldest = *tickets.front();
  Json context{
      {"matchmaker", true}, {"queue", oldest.queue}, {"sessionSize", oldest.session_size}, {"players", players()}};
  if (!backfill) context.add("relaxed", players() < oldest.session_size);
  context.add("backfill", backfill).add("location", Json::or_null(std::string(host->location)));
  if (backfill) context.add("sessionId", host->joinable->session);
  return context.add("roster", Json::array_of(tickets, [](const Ticket* ticket) { return roster_entry(*ticket); }));
}

Plan plan(const std::vector<const Ticket*>& tickets, const std::vector<Host>& hosts, Time now) {
  Plan result;
  Planner planner(hosts, now);
  const Tickets left = planner.place(backfill(tickets, hosts, now, result.matches), result.matches);
  result.servers_wanted = planner.count_unhoused(left);
  for (const Ticket* ticket : left) result.reconsider_at = std::min(result.reconsider_at, next_change(*ticket, now));
  return result;
}

}  // namespace fleet::matchmaker
