#include "service/matchmaker/venues.h"

#include <algorithm>
#include <iterator>
#include <tuple>

namespace fleet::matchmaker {

Venues::Venues(const std::vector<Host>& hosts, std::vector<int64_t>& free, const std::vector<size_t>& admitted)
    : hosts_(hosts), free_(free) {
  std::map<std::string_view, size_t> numbers;
  for (const size_t host : admitted) {
    const size_t number = numbers.try_emplace(hosts[host].location, numbers.size()).first->second;
    if (number >= kMaxLocations) continue;
    if (number == places_.size()) places_.push_back({hosts[host].location});
    places_[number].hosts.push_back(host);
  }
}

Places Venues::open() {
  Places open;
  for (size_t number = 0; number < places_.size(); ++number) {
    Place& place = places_[number];
    while (place.next < place.hosts.size() && free_[place.hosts[place.next]] <= 0) ++place.next;
    open[number] = place.next < place.hosts.size();
  }
  return open;
}

Places Venues::allowed_for(const Ticket& ticket) const {
  Places allowed;
  for (size_t number = 0; number < places_.size(); ++number) {
    allowed[number] = ticket.latency.allows(places_[number].location);
  }
  return allowed;
}

size_t Venues::first_with_seats(Place& place, int64_t seats) const {
  const size_t first = place.hosts[place.next];
  if (hosts_[first].free_seats >= seats) return first;
  for (size_t& next = place.next_with_seats[seats]; next < place.hosts.size(); ++next) {
    const size_t host = place.hosts[next];
    if (free_[host] > 0 && hosts_[host].free_seats >= seats && hosts_[host].last_resort == hosts_[first].last_resort) {
      return host;
    }
  }
  return first;
}

const Host& Venues::take_best(const Group& group) {
  const int64_t seats = group.tickets.front()->session_size;
  std::tuple<bool, bool, double, double, size_t> best{true, true, Latency::kUnmeasured + 1, 0, 0};
  for (size_t number = 0; number < places_.size(); ++number) {
    if (!group.shared[number]) continue;
    Place& place = places_[number];
    double worst = 0;
    double total = 0;
    for (const Ticket* ticket : group.tickets) {
      const double latency = ticket->latency.to(place.location);
      worst = std::max(worst, latency);
      total += latency;
    }
    const size_t host = first_with_seats(place, seats);
    best = std::min(best, {hosts_[host].last_resort, hosts_[host].free_seats < seats, worst, total, host});
  }
  const size_t host = std::get<size_t>(best);
  --free_[host];
  return hosts_[host];
}

VenueFinder::VenueFinder(const std::vector<Host>& hosts) : hosts_(hosts) {
  for (const Host& host : hosts) {
    if (host.free_sessions > 0) with_room_.push_back(free_.size());
    free_.push_back(host.free_sessions);
  }
}

Venues& VenueFinder::operator[](const Filters& filters) {
  if (const auto known = venues_.find(filters); known != venues_.end()) return known->second;
  std::vector<size_t> admitted;
  std::ranges::copy_if(shortlist(filters), std::back_inserter(admitted),
                       [&](size_t host) { return filters.admit(hosts_[host].identity->version, *hosts_[host].meta); });
  return venues_.try_emplace(filters, hosts_, free_, admitted).first->second;
}

// The hosts with the rarest of the traits that the filters ask for.
const std::vector<size_t>& VenueFinder::shortlist(const Filters& filters) {
  constexpr size_t kPassesWorthAnIndex = 16;
  if (venues_.size() < kPassesWorthAnIndex) return with_room_;
  if (venues_.size() == kPassesWorthAnIndex) {
    for (const size_t host : with_room_) {
      by_trait_[{"", hosts_[host].identity->version}].push_back(host);
      for (const auto& [key, value] : *hosts_[host].meta) by_trait_[{key, value}].push_back(host);
    }
  }
  static const std::vector<size_t> nobody;
  const std::vector<size_t>* rarest = &with_room_;
  const auto consider = [&](const Trait& trait) {
    const auto found = by_trait_.find(trait);
    const std::vector<size_t>& hosts = found == by_trait_.end() ? nobody : found->second;
    if (hosts.size() < rarest->size()) rarest = &hosts;
  };
  if (!filters.version.empty()) consider({"", filters.version});
  for (const auto& [key, value] : filters.meta) consider({key, value});
  return *rarest;
}

}  // namespace fleet::matchmaker
