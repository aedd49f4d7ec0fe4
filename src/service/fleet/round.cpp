#include "service/fleet/round.h"

#include <algorithm>

namespace fleet::service {

void Round::copy(matchmaker::Host& host) {
  Copy& own = copies_.emplace_back(
      Copy{{.id = host.identity->id, .version = host.identity->version}, *host.meta, std::string(host.location)});
  if (host.joinable != nullptr) own.joinable = std::make_unique<wire::Joinable>(*host.joinable);
  host.identity = &own.identity;
  host.meta = &own.meta;
  host.location = own.location;
  host.joinable = own.joinable.get();
}

void Round::copy_all_hosts() {
  for (matchmaker::Host& host : inputs_.hosts) copy(host);
}

void Round::copy_chosen_hosts() {
  for (const matchmaker::Match& match : plan_.matches) copy(inputs_.hosts[match.host - inputs_.hosts.data()]);
}

void Round::work() {
  std::vector<const matchmaker::Ticket*>& tickets = inputs_.queue->tickets;
  std::erase_if(tickets, [this](const matchmaker::Ticket* ticket) { return inputs_.claimed.contains(ticket->id); });
  std::ranges::sort(tickets, {}, [](const matchmaker::Ticket* ticket) {
    return std::tie(ticket->created_at, ticket->arrival, ticket->id);
  });
  plan_ = matchmaker::plan(tickets, inputs_.hosts, inputs_.now);
  count_unplaced();
}

// The matches that would form on servers that deployments could start, and where.
void Round::count_unplaced() {
  const std::vector<Offer>& offers = inputs_.offers;
  if (plan_.left.empty() || offers.empty()) return;
  std::vector<wire::Identity> identities(offers.size());
  std::vector<matchmaker::Host> hosts;
  // What finds no room is wanted all the same, which is what an operator must hear of.
  for (const bool is_past_room : {false, true}) {
    for (size_t index = 0; const Offer& offer : offers) {
      identities[index].version = offer.version;
      hosts.push_back({.identity = &identities[index++],
                       .meta = &offer.meta,
                       .location = offer.pool.location,
                       .free_sessions = is_past_room ? std::ssize(plan_.left) : offer.room,
                       .free_seats = wire::kMaxSessionSize,
                       .last_resort = is_past_room});
    }
  }
  const matchmaker::Plan wanted = matchmaker::plan(plan_.left, hosts, inputs_.now);
  for (const matchmaker::Match& match : wanted.matches) {
    ++unplaced_[offers[match.host->identity - identities.data()].pool];
  }
}

}  // namespace fleet::service
