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

// Tickets that may share a match, each pool oldest first.
std::vector<Tickets> pools_of(const Tickets& tickets) {
  const auto before = [](const Ticket* one, const Ticket* other) {
    return std::tie(one->session_size, one->queue, one->filters) <
           std::tie(other->session_size, other->queue, other->filters);
  };
  std::map<const Ticket*, size_t, decltype(before)> numbers;
  std::vector<Tickets> pools;
  for (const Ticket* ticket : tickets) {
    const auto [number, is_new] = numbers.try_emplace(ticket, pools.size());
    if (is_new) pools.emplace_back();
    pools[number->second].push_back(ticket);
  }
  return pools;
}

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
    refresh();
  }

  const Places& open() const { return open_; }

  // Other pools may have taken hosts meanwhile.
  void refresh() {
    for (size_t number = 0; number < places_.size(); ++number) skip_full(number);
  }

  Places allowed_for(const Ticket& ticket) const {
    Places allowed;
    for (size_t number = 0; number < places_.size(); ++number)
      allowed[number] = ticket.latency.allows(places_[number].location);
    return allowed;
  }

  // Where the worst latency is least; then the total; then the order of the hosts.
  const Host& take_best(const Tickets& group, const Places& shared) {
    std::tuple<double, double, size_t, size_t> best{Latency::kUnmeasured + 1, 0, 0, 0};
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
      best = std::min(best, {worst, total, place.hosts[place.next], number});
    }
    const auto [worst, total, host, number] = best;
    --free_[host];
    skip_full(number);
    return hosts_[host];
  }

 private:
  struct Place {
    std::string_view location;
    std::vector<size_t> hosts;
    size_t next = 0;
  };

  void skip_full(size_t number) {
    Place& place = places_[number];
    while (place.next < place.hosts.size() && free_[place.hosts[place.next]] <= 0) ++place.next;
    open_[number] = place.next < place.hosts.size();
  }

  const std::vector<Host>& hosts_;
  std::vector<int64_t>& free_;
  std::vector<Place> places_;
  Places open_;
};

class Planner {
 public:
  Planner(const std::vector<Host>& hosts, Time now) : hosts_(hosts), now_(now) {
    for (const Host& host : hosts) free_.push_back(host.free_sessions);
  }

  // The matches that the pool could have, were there a server for each, wherever it is wanted.
  std::vector<Tickets> groups_of(const Tickets& pool) const {
    const Places anywhere(1);
    std::vector<Candidate> candidates;
    for (const Ticket* ticket : pool) candidates.push_back({ticket, anywhere});
    std::vector<Tickets> groups;
    form_groups(candidates, anywhere, now_, [&](Tickets group, const Places&) { groups.push_back(std::move(group)); });
    return groups;
  }

  // Places the pool's matches, and answers the tickets that are left.
  Tickets place(const Tickets& pool, std::vector<Match>& matches) {
    const Filters& filters = pool.front()->filters;
    Venues& venues = venues_.try_emplace(filters, hosts_, free_, filters).first->second;
    venues.refresh();
    std::vector<Candidate> candidates;
    for (const Ticket* ticket : pool) {
      if (const Places places = venues.allowed_for(*ticket) & venues.open(); places.any())
        candidates.push_back({ticket, places});
    }
    std::unordered_set<const Ticket*> matched;
    form_groups(candidates, venues.open(), now_, [&](Tickets group, const Places& shared) {
      matched.insert(group.begin(), group.end());
      const Host& host = venues.take_best(group, shared);
      matches.push_back({std::move(group), &host});
    });
    Tickets left = pool;
    std::erase_if(left, [&](const Ticket* ticket) { return matched.contains(ticket); });
    return left;
  }

  bool has_room_for(const Tickets& left) const {
    const Venues& venues = venues_.at(left.front()->filters);
    return std::ranges::all_of(
        left, [&](const Ticket* ticket) { return (venues.allowed_for(*ticket) & venues.open()).any(); });
  }

 private:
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
  const Tickets unseated = backfill(tickets, hosts, now, result.matches);

  // When servers are short, the pool whose match has waited longest goes first. A ticket that cannot match earns its
  // pool no place in that line.
  Planner planner(hosts, now);
  std::vector<Tickets> pools = pools_of(unseated);
  std::multimap<Time, const Tickets*> line;
  for (const Tickets& pool : pools) {
    const std::vector<Tickets> groups = planner.groups_of(pool);
    if (!groups.empty()) line.emplace(groups.front().front()->created_at, &pool);
  }
  for (const auto& [since, pool] : line) {
    const Tickets left = planner.place(*pool, result.matches);
    if (!left.empty() && !planner.has_room_for(left)) result.servers_wanted += std::ssize(planner.groups_of(left));
  }
  for (const Ticket* ticket : unseated)
    result.reconsider_at = std::min(result.reconsider_at, next_change(*ticket, now));
  return result;
}

}  // namespace fleet::matchmaker
