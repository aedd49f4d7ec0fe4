#include "service/matchmaker/match.h"

#include <algorithm>

#include "service/matchmaker/matchmaker.h"

namespace fleet::matchmaker {

int64_t Match::players() const {
  int64_t sum = 0;
  for (const Ticket* ticket : tickets) sum += ticket->party_size;
  return sum;
}

bool Match::is_private() const { return std::ranges::any_of(tickets, &Ticket::is_private); }

Json Match::context() const {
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

TurnResult plan(const std::vector<const Ticket*>& tickets, const std::vector<Host>& hosts, Time now) {
  const std::shared_ptr<void> no_owner;
  Changes changes{.hosts = SharedHosts(no_owner, &hosts)};
  changes.tickets.reserve(tickets.size());
  for (const Ticket* ticket : tickets) changes.tickets.push_back({SharedTicket(no_owner, ticket), true});
  Matchmaker planner;
  TurnResult all = planner.turn(std::move(changes), now);
  while (all.next_turn_at <= now) {
    TurnResult next = planner.turn({}, now);
    std::ranges::move(next.matches, std::back_inserter(all.matches));
    if (next.unmet) all.unmet = std::move(next.unmet);
    all.next_turn_at = next.next_turn_at;
  }
  return all;
}

}  // namespace fleet::matchmaker
