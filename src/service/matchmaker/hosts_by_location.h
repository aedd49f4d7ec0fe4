#pragma once

#include <map>

#include "service/matchmaker/grouping.h"
#include "service/matchmaker/match.h"

namespace fleet::matchmaker {

using Locations = std::vector<std::string>;  // Sorted. Places are numbered by such a list.

// Finds the hosts that each set of filters admits, and counts the sessions that they have left. Hosts are looked up by
// what they advertise, so that queues with a filter each do not cost a pass over the fleet each.
class HostFinder {
 public:
  // The admitted hosts of one location, as indexes into all hosts and in their order.
  struct LocationHosts {
    std::vector<size_t> hosts;
    size_t next = 0;
    std::map<int64_t, size_t> next_with_seats;  // By how many.
  };
  using HostsPerLocation = std::map<std::string_view, LocationHosts>;

  explicit HostFinder(const std::vector<Host>& hosts);

  HostsPerLocation& sites_for(const Filters& filters);
  Locations open_locations(const Filters& filters);  // At most kMaxLocations.
  void limit_memory();                               // No HostsByLocation may outlive this call.

  bool has_room(LocationHosts& site) const;
  size_t first_with_seats(LocationHosts& site, int64_t seats) const;  // Or else its first. It must have room.
  const Host& host(size_t index) const { return hosts_[index]; }
  void take_session(size_t index) { --free_[index]; }

 private:
  using Trait = std::pair<std::string_view, std::string_view>;  // A meta key and its value. No key: the version.

  const std::vector<size_t>& shortlist(const Filters& filters);

  const std::vector<Host>& hosts_;
  std::vector<int64_t> free_;
  std::vector<size_t> with_room_;
  size_t searches_ = 0;
  std::map<Trait, std::vector<size_t>> by_trait_;  // Built once there are many filters.
  std::map<Filters, HostsPerLocation> sites_;
};

// The hosts that some filters admit in some locations. A search numbers its locations once, and so can go on with
// newer hosts in each of its turns.
class HostsByLocation {
 public:
  HostsByLocation(HostFinder& finder, const Filters& filters, const Locations& locations);

  LocationSet open() const;  // Worked out each time, since tickets with other filters take the same hosts.
  LocationSet allowed_for(const Ticket& ticket) const;

  // One that is no last resort; then one with seats for a full match; then where the worst latency is least; then the
  // total; then the order of the hosts. The group's places must be open.
  const Host& take_best(const TicketGroup& group);

 private:
  HostFinder& finder_;
  const Locations& locations_;
  std::vector<HostFinder::LocationHosts*> sites_;  // Null for a location that has no host any more.
};

}  // namespace fleet::matchmaker
