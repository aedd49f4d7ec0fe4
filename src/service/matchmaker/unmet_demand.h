#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "service/counts.h"
#include "service/matchmaker/criteria.h"

namespace fleet::matchmaker {

// Where servers can be started.
struct PoolKey {
  std::string deployment;
  int64_t revision = 0;
  std::string location;
  auto operator<=>(const PoolKey&) const = default;
};

// What a server that is started there would advertise.
struct Offer {
  PoolKey pool;
  std::string version;
  wire::Meta meta;
  int64_t room = 0;  // For matches, on servers that are starting or could be.
  bool has_private_labels = false;
  bool needs_version = false;  // It is of a previous revision, and only for matches that name its version.
  bool operator==(const Offer&) const = default;
};

// Whether a match would wait for a server of this offer, if there is one, and leave a canary's alone.
inline bool waits_for(const Offer* offer, const Filters& filters) {
  return offer != nullptr && filters.version.empty() &&
         filters.admit(offer->version, offer->meta, offer->needs_version);
}

using Waiting = std::map<PoolKey, int64_t>;  // Matches.

// The matches that would form if there were servers for them.
struct UnmetDemand {
  int64_t servers = 0;
  wire::ByName<int64_t> by_location;  // Of those servers, the ones whose players have a best location.
  Waiting by_pool;                    // The matches that offers could take.

  void add(const UnmetDemand& other, int64_t times) {
    servers += other.servers * times;
    for (const auto& [location, count] : other.by_location) add_to_count(by_location, location, count * times);
    for (const auto& [pool, count] : other.by_pool) add_to_count(by_pool, pool, count * times);
  }

  // What one match that was placed there no longer lacks.
  UnmetDemand part_met_at(std::string_view location) const {
    UnmetDemand part{.servers = std::min<int64_t>(servers, 1)};
    if (!by_location.empty()) {
      const auto same = by_location.find(location);
      part.by_location[(same == by_location.end() ? by_location.begin() : same)->first] = 1;
    }
    if (!by_pool.empty()) {
      const auto same = std::ranges::find_if(by_pool, [&](const auto& one) { return one.first.location == location; });
      part.by_pool[(same == by_pool.end() ? by_pool.begin() : same)->first] = 1;
    }
    return part;
  }
};

}  // namespace fleet::matchmaker
