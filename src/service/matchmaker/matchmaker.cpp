#include "service/matchmaker/matchmaker.h"

#include <algorithm>
#include <map>

#include "service/matchmaker/backfill.h"
#include "service/matchmaker/grouping.h"
#include "service/matchmaker/teams.h"
#include "service/matchmaker/venues.h"

namespace fleet::matchmaker {

namespace {

constexpr Millis kWideningStep = 500ms;

using Tickets = std::vector<const Ticket*>;

// Offers each ticket that has somewhere to play, oldest first whatever its queue, to the others that may share a match
// with it. Answers those that are left.
template <typename PlacesFor, typename OpenFor, typename Formed>
Tickets form_groups(const Tickets& tickets, Time now, const PlacesFor& places_for, const OpenFor& open_for,
                    const Formed& formed) {
  const auto before = [](const Ticket* one, const Ticket* other) { return one->kind() < other->kind(); };
  struct Turn {
    const Ticket* ticket;
    Grouping* grouping = nullptr;
    Grouping::Index index = 0;
  };
  std::map<const Ticket*, Grouping, decltype(before)> groupings;
  std::vector<Turn> turns;
  for (const Ticket* ticket : tickets) {
    Turn& turn = turns.emplace_back(Turn{ticket});
    if (const Places places = places_for(*ticket); places.any()) {
      turn.grouping = &groupings.try_emplace(ticket, now).first->second;
      turn.index = turn.grouping->add(*ticket, places);
    }
  }
  Tickets left;
  for (const auto& [ticket, grouping, index] : turns) {
    if (grouping != nullptr && !grouping->is_waiting(index)) continue;
    if (auto group = grouping != nullptr ? grouping->form_around(index, open_for(*ticket)) : std::nullopt) {
      formed(std::move(*group));
    } else {
      left.push_back(ticket);
    }
  }
  return left;
}

// The one that their filters name, or of those that all accept, where the worst latency is least.
std::string_view best_location_for(const Tickets& tickets) {
  const wire::Meta& filters = tickets.front()->filters.meta;
  if (const auto pinned = filters.find("location"); pinned != filters.end()) return pinned->second;
  const auto measurer = std::ranges::find_if(tickets, [](const Ticket* one) { return !one->latency.measured.empty(); });
  if (measurer == tickets.end()) return {};
  std::pair<double, std::string_view> best{INFINITY, {}};
  for (const auto& [location, own] : (*measurer)->latency.measured) {
    double worst = 0;
    for (const Ticket* ticket : tickets) {
      worst = std::max<double>(worst, ticket->latency.allows(location) ? ticket->latency.to(location) : INFINITY);
    }
    if (worst < best.first) best = {worst, location};
  }
  return best.second;
}

class Planner {
 public:
  Planner(const std::vector<Host>& hosts, Time now) : venues_(hosts), now_(now) {}

  // Makes new matches, and answers the tickets that are left.
  Tickets place(const Tickets& tickets, std::vector<Match>& matches) {
    return form_groups(
        tickets, now_, [this](const Ticket& ticket) { return open_to(ticket); },
        [this](const Ticket& ticket) { return venues_[ticket.filters].open(); },
        [&](Group group) {
          const Host& host = venues_[group.tickets.front()->filters].take_best(group);
          matches.push_back({std::move(group.tickets), &host});
        });
  }

  // The matches that those with nowhere to play could have, were there a server for each wherever it is wanted.
  void count_unhoused(const Tickets& tickets, Plan& result) {
    const Places anywhere(1);
    form_groups(
        tickets, now_, [&](const Ticket& ticket) { return open_to(ticket).none() ? anywhere : Places(); },
        [&](const Ticket&) { return anywhere; },
        [&](const Group& group) {
          ++result.servers_wanted;
          if (const std::string_view best = best_location_for(group.tickets); !best.empty()) {
            ++result.wanted_by_location[std::string(best)];
          }
        });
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

bool Match::is_private() const { return std::ranges::any_of(tickets, &Ticket::is_private); }

std::vector<int64_t> Match::teams() const {
  const Ticket& oldest = *tickets.front();
  if (backfill || oldest.teams == 0) return {};
  std::vector<Party> parties;
  parties.reserve(tickets.size());
  for (const Ticket* ticket : tickets) {
    parties.push_back({ticket->party_size, oldest.balance_by.empty() ? 0 : ticket->attributes.at(oldest.balance_by)});
  }
  return make_teams(parties, oldest.teams);
}

Json Match::context(const std::vector<int64_t>& teams) const {
  const Ticket& oldest = *tickets.front();
  Json context{
      {"matchmaker", true}, {"queue", oldest.queue}, {"sessionSize", oldest.session_size}, {"players", players()}};
  if (!backfill) context.add("relaxed", players() < oldest.session_size);
  context.add("backfill", backfill).add("location", Json::or_null(std::string(host->location)));
  if (backfill) context.add("sessionId", host->joinable->public_id());
  if (!teams.empty()) context.add("teams", oldest.teams);
  if (const auto chosen = backfill ? std::nullopt : choose_values(tickets); chosen && !chosen->empty()) {
    context.add("chosen", *chosen);
  }
  Json roster = Json::array();
  for (size_t place = 0; place < tickets.size(); ++place) {
    Json entry = roster_entry(*tickets[place]);
    roster.push(teams.empty() ? std::move(entry) : std::move(entry.add("team", teams[place])));
  }
  return context.add("roster", std::move(roster));
}

Plan plan(const std::vector<const Ticket*>& tickets, const std::vector<Host>& hosts, Time now) {
  Plan result;
  Planner planner(hosts, now);
  const Tickets& left = result.left = planner.place(backfill(tickets, hosts, now, result.matches), result.matches);
  planner.count_unhoused(left, result);
  for (const Ticket* ticket : left) result.reconsider_at = std::min(result.reconsider_at, next_change(*ticket, now));
  return result;
}

}  // namespace fleet::matchmaker
