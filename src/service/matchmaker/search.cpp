#include "service/matchmaker/search.h"

#include <algorithm>

#include "service/matchmaker/teams.h"

namespace fleet::matchmaker {

namespace {

constexpr Millis kWideningStep = 500ms;
constexpr LocationSet kAnywhere(1);

Time next_change(const Ticket& ticket, Time now) {
  const bool widens = std::ranges::any_of(ticket.rules, [&](const Rule& rule) {
    return ticket.window(rule, now + kWideningStep).radius > ticket.window(rule, now).radius;
  });
  return std::min(widens ? now + kWideningStep : kNever, ticket.relaxes_at() > now ? ticket.relaxes_at() : kNever);
}

// The one that their filters name, or of those that all accept, where the worst latency is least.
std::string_view best_location_for(const std::vector<const Ticket*>& tickets) {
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

std::vector<int64_t> teams_for(const std::vector<const Ticket*>& tickets, Work& work) {
  const Ticket& oldest = *tickets.front();
  if (oldest.teams == 0) return {};
  std::vector<Party> parties;
  parties.reserve(tickets.size());
  for (const Ticket* ticket : tickets) {
    parties.push_back({ticket->party_size, oldest.balance_by.empty() ? 0 : ticket->attributes.at(oldest.balance_by)});
  }
  return make_teams(parties, oldest.teams, work);
}

// Each offer is two hosts. The second takes what finds no room, which is wanted all the same: an operator must hear of
// it.
std::vector<Host> hosts_for(const std::vector<Offer>& offers, std::vector<wire::Identity>& identities) {
  std::vector<Host> hosts;
  for (const bool is_past_room : {false, true}) {
    for (size_t index = 0; index < offers.size(); ++index) {
      const Offer& offer = offers[index];
      identities[index].version = offer.version;
      hosts.push_back({.identity = &identities[index],
                       .meta = &offer.meta,
                       .location = offer.pool.location,
                       .free_sessions = is_past_room ? INT64_MAX : offer.room,
                       .free_seats = wire::kMaxSessionSize,
                       .last_resort = is_past_room,
                       .needs_version = offer.needs_version});
    }
  }
  return hosts;
}

int64_t count_in(const Waiting& waiting, const PoolKey& pool) {
  const auto found = waiting.find(pool);
  return found == waiting.end() ? 0 : found->second;
}

}  // namespace

void make_match(TicketGroup group, WaitingTickets& waiting_tickets, HostsByLocation& candidates, TurnResult& plan,
                Work& work) {
  const Host& host = candidates.take_best(group);
  for (const Ticket* ticket : group.tickets) plan.matched.push_back(waiting_tickets.remove(*ticket));
  work.done += Work::kPerTicket * std::ssize(group.tickets);
  std::vector<int64_t> teams = teams_for(group.tickets, work);
  plan.matches.push_back({.tickets = std::move(group.tickets), .host = &host, .teams = std::move(teams)});
}

Search::OfferedHosts::OfferedHosts(std::vector<Offer> given, const Filters& filters)
    : offers(std::move(given)),
      identities(offers.size()),
      hosts(hosts_for(offers, identities)),
      finder(hosts),
      locations(finder.open_locations(filters)),
      candidates(finder, filters, locations) {}

void Search::begin_turn(const TurnContext& context, int64_t allowance) {
  work_.limit = work_.done + allowance;
  candidates_.emplace(context.candidates, filters_, locations_);
}

Search::Urgency Search::urgency() const {
  if (stage_ == Stage::backfilling) {
    const auto next = waiting_tickets_.tickets().lower_bound(next_);
    return {stage_, next == waiting_tickets_.tickets().end() ? Ticket::Age() : next->first.first};
  }
  // The counting stages are alike, so that each search counts to its end before the next one reads its counts.
  if (stage_ != Stage::placing) return {Stage::counting_servers, {}};
  const Ticket* anchor = grouping_.value().anchor();
  return {stage_, anchor == nullptr || grouped_ < tickets_.size() ? Ticket::Age() : anchor->age()};
}

void Search::step(const TurnContext& context) {
  if (stage_ == Stage::backfilling) return take_next_ticket(context);
  if (grouped_ < tickets_.size()) return add_to_grouping(*tickets_[grouped_++]);
  Grouping& grouping = grouping_.value();
  if (grouping.anchor() == nullptr) return end_stage(context);
  std::optional<TicketGroup> group = grouping.advance(open_places());
  if (group && waiting_tickets_.has_all(group->tickets)) use(std::move(*group), context);
}

void Search::take_next_ticket(const TurnContext& context) {
  const auto next = waiting_tickets_.tickets().lower_bound(next_);
  if (next == waiting_tickets_.tickets().end()) return begin_stage(Stage::placing);
  next_ = {next->first.first, next->first.second + 1};
  const Ticket& ticket = *next->second;
  work_.done += Work::kPerTicket;
  // One that was matched and given back meanwhile may be in `tickets_` already. Its return brings another search.
  if (next->first.second > last_added_) return;
  if (context.backfill_seats.seat(ticket, now_, context.plan.matches, work_)) {
    context.plan.matched.push_back(waiting_tickets_.remove(ticket));
    return;
  }
  held_.push_back(next->second);
  tickets_.push_back(&ticket);
}

void Search::begin_stage(Stage stage) {
  stage_ = stage;
  grouped_ = 0;
  grouping_.emplace(now_, work_);
}

void Search::end_stage(const TurnContext& context) {
  if (stage_ == Stage::placing) {
    tickets_ = grouping_.value().left();
    return begin_stage(Stage::counting_servers);
  }
  if (stage_ == Stage::counting_offers || context.offers.empty() || !waiting_tickets_.may_fill_a_match()) {
    stage_ = Stage::done;
    return;
  }
  std::vector<Offer> offers = context.offers;
  for (Offer& offer : offers) offer.room -= count_in(context.counted, offer.pool) - count_in(counted_, offer.pool);
  offered_.emplace(std::move(offers), filters_);
  begin_stage(Stage::counting_offers);
}

void Search::add_to_grouping(const Ticket& ticket) {
  const HostsByLocation& candidates =
      stage_ == Stage::counting_offers ? offered_.value().candidates : candidates_.value();
  LocationSet places = candidates.allowed_for(ticket) & candidates.open();
  work_.done += std::ssize(locations_) * (1 + std::ssize(ticket.latency.measured));
  if (stage_ == Stage::counting_servers) {
    // Those with nowhere to play are grouped as if there were a server wherever it is wanted.
    places = places.none() ? kAnywhere : LocationSet();
    outcome_.changes_at = std::min(outcome_.changes_at, next_change(ticket, now_));
  }
  grouping_.value().add(ticket, places);
}

LocationSet Search::open_places() const {
  if (stage_ == Stage::counting_servers) return kAnywhere;
  return stage_ == Stage::counting_offers ? offered_.value().candidates.open() : candidates_.value().open();
}

void Search::use(TicketGroup group, const TurnContext& context) {
  UnmetDemand& unmet = outcome_.unmet;
  if (stage_ == Stage::placing) {
    // The group may have been in the making for some turns. If its places have filled, the next search counts it.
    group.shared &= open_places();
    if (group.shared.any()) make_match(std::move(group), waiting_tickets_, candidates_.value(), context.plan, work_);
  } else if (stage_ == Stage::counting_servers) {
    ++unmet.servers;
    if (const std::string_view best = best_location_for(group.tickets); !best.empty()) {
      ++unmet.by_location[std::string(best)];
    }
    SharedTicketGroup& kept = outcome_.unplaced.emplace_back();
    for (const Ticket* ticket : group.tickets) kept.push_back(waiting_tickets_.find(*ticket));
  } else {
    OfferedHosts& offered = offered_.value();
    const Host& host = offered.candidates.take_best(group);
    ++unmet.by_pool[offered.offers[host.identity - offered.identities.data()].pool];
    outcome_.exceeds_offers |= host.last_resort;
  }
}

}  // namespace fleet::matchmaker
