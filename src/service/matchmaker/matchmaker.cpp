#include "service/matchmaker/matchmaker.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "service/matchmaker/backfill.h"
#include "service/matchmaker/grouping.h"
#include "service/matchmaker/venues.h"

namespace fleet::matchmaker {

namespace {

constexpr Millis kWideningStep = 500ms;

using Tickets = std::vector<const Ticket*>;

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
  Planner(const std::vector<Host>& hosts, Time now) : venues_(hosts), now_(now) {}

  // Makes new matches, and answers the tickets that are left.
  Tickets place(Tickets tickets, std::vector<Match>& matches) {
    std::vector<Candidate> candidates;
    for (const Ticket* ticket : tickets) {
      if (const Places places = open_to(*ticket); places.any()) candidates.push_back({ticket, places});
    }
    std::unordered_set<const Ticket*> matched;
    form_groups(
        candidates, now_, [this](const Ticket& ticket) { return venues_[ticket.filters].open(); },
        [&](Group group) {
          matched.insert(group.tickets.begin(), group.tickets.end());
          const Host& host = venues_[group.tickets.front()->filters].take_best(group);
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
  Places open_to(const Ticket& ticket) {
    Venues& venues = venues_[ticket.filters];
    return venues.allowed_for(ticket) & venues.open();
  }

  VenueFinder venues_;
  Time now_;
};

Time next_change(const Ticket& ticket, Time now) {
  const bool widens = std::ranges::any_of(ticket.rules, [&](const Rule& rule) {
    return ticket.window(rule, now + kWideningStep).radius > ticket.window(rule, now).radius;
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
