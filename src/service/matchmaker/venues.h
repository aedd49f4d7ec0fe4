#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "service/matchmaker/grouping.h"
#include "service/matchmaker/matchmaker.h"

namespace fleet::matchmaker {

// The hosts that some filters admit, by location.
class Venues {
 public:
  // `admitted` indexes `hosts`, in their order. `free` counts each host's sessions, for all filters together.
  Venues(const std::vector<Host>& hosts, std::vector<int64_t>& free, const std::vector<size_t>& admitted);

  Places open();  // Worked out each time, since tickets with other filters take the same hosts.
  Places allowed_for(const Ticket& ticket) const;

  // One that is no last resort; then one with seats for a full match; then where the worst latency is least; then the
  // total; then the order of the hosts.
  const Host& take_best(const Group& group);

 private:
  struct Place {
    std::string_view location;
    std::vector<size_t> hosts;
    size_t next = 0;
    std::map<int64_t, size_t> next_with_seats;  // By how many.
  };

  size_t first_with_seats(Place& place, int64_t seats) const;  // Or else its first.

  const std::vector<Host>& hosts_;
  std::vector<int64_t>& free_;
  std::vector<Place> places_;
};

// The venues of each set of filters, for one run. Hosts are looked up by what they advertise, so that a queue in
// which every party has a filter of its own does not cost a pass over the fleet for each.
class VenueFinder {
 public:
  explicit VenueFinder(const std::vector<Host>& hosts);

  Venues& operator[](const Filters& filters);

 private:
  using Trait = std::pair<std::string_view, std::string_view>;  // A meta key and its value. No key: the version.

  const std::vector<size_t>& shortlist(const Filters& filters);

  const std::vector<Host>& hosts_;
  std::vector<int64_t> free_;
  std::vector<size_t> with_room_;
  std::map<Trait, std::vector<size_t>> by_trait_;  // Built once there are many filters.
  std::map<Filters, Venues> venues_;
};

}  // namespace fleet::matchmaker
