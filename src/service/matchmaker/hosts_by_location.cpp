#include "service/matchmaker/hosts_by_location.h"

#include <algorithm>
#include <tuple>

namespace fleet::matchmaker {

HostFinder::HostFinder(const std::vector<Host>& hosts) : hosts_(hosts) {
  for (const Host& one : hosts) {
    if (one.free_sessions > 0) with_room_.push_back(free_.size());
    free_.push_back(one.free_sessions);
  }
}

HostFinder::HostsPerLocation& HostFinder::sites_for(const Filters& filters) {
  const auto [entry, is_new] = sites_.try_emplace(filters);
  if (!is_new) return entry->second;
  for (const size_t index : shortlist(filters)) {
    const Host& one = hosts_[index];
    if (waits_for(one.instead, filters)) continue;
    if (!filters.admit(one.identity->version, *one.meta, one.needs_version)) continue;
    entry->second[one.location].hosts.push_back(index);
  }
  return entry->second;
}

Locations HostFinder::open_locations(const Filters& filters) {
  Locations open;
  for (auto& [location, site] : sites_for(filters)) {
    if (open.size() < kMaxLocations && has_room(site)) open.emplace_back(location);
  }
  return open;
}

void HostFinder::limit_memory() {
  constexpr size_t kMostFiltersKept = 4096;
  if (sites_.size() > kMostFiltersKept) sites_.clear();
}

bool HostFinder::has_room(LocationHosts& site) const {
  while (site.next < site.hosts.size() && free_[site.hosts[site.next]] <= 0) ++site.next;
  return site.next < site.hosts.size();
}

size_t HostFinder::first_with_seats(LocationHosts& site, int64_t seats) const {
  const size_t first = site.hosts[site.next];
  if (hosts_[first].free_seats >= seats) return first;
  for (size_t& next = site.next_with_seats[seats]; next < site.hosts.size(); ++next) {
    const size_t index = site.hosts[next];
    const Host& one = hosts_[index];
    if (free_[index] > 0 && one.free_seats >= seats && one.last_resort == hosts_[first].last_resort) return index;
  }
  return first;
}

// The hosts with the rarest of the traits that the filters ask for.
const std::vector<size_t>& HostFinder::shortlist(const Filters& filters) {
  constexpr size_t kPassesWorthAnIndex = 16;
  if (++searches_ < kPassesWorthAnIndex) return with_room_;
  if (searches_ == kPassesWorthAnIndex) {
    for (const size_t index : with_room_) {
      by_trait_[{"", hosts_[index].identity->version}].push_back(index);
      for (const auto& [key, value] : *hosts_[index].meta) by_trait_[{key, value}].push_back(index);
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

HostsByLocation::HostsByLocation(HostFinder& finder, const Filters& filters, const Locations& locations)
    : finder_(finder), locations_(locations) {
  HostFinder::HostsPerLocation& sites = finder.sites_for(filters);
  for (const std::string& location : locations) {
    const auto site = sites.find(location);
    sites_.push_back(site == sites.end() ? nullptr : &site->second);
  }
}

LocationSet HostsByLocation::open() const {
  LocationSet open;
  for (size_t number = 0; number < sites_.size(); ++number) {
    open[number] = sites_[number] != nullptr && finder_.has_room(*sites_[number]);
  }
  return open;
}

LocationSet HostsByLocation::allowed_for(const Ticket& ticket) const {
  LocationSet allowed;
  for (size_t number = 0; number < locations_.size(); ++number) {
    allowed[number] = ticket.latency.allows(locations_[number]);
  }
  return allowed;
}

const Host& HostsByLocation::take_best(const TicketGroup& group) {
  const int64_t seats = group.tickets.front()->session_size;
  std::tuple<bool, bool, double, double, size_t> best{true, true, Latency::kUnmeasured + 1, 0, 0};
  for (size_t number = 0; number < sites_.size(); ++number) {
    if (!group.shared[number]) continue;
    double worst = 0;
    double total = 0;
    for (const Ticket* ticket : group.tickets) {
      const double latency = ticket->latency.to(locations_[number]);
      worst = std::max(worst, latency);
      total += latency;
    }
    const size_t index = finder_.first_with_seats(*sites_[number], seats);
    const Host& host = finder_.host(index);
    best = std::min(best, {host.last_resort, host.free_seats < seats, worst, total, index});
  }
  const size_t index = std::get<size_t>(best);
  finder_.take_session(index);
  return finder_.host(index);
}

}  // namespace fleet::matchmaker
