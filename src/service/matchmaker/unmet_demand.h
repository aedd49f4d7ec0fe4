#pragma once

#include <map>
#include <string>

#include "wire/status.h"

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
  bool operator==(const Offer&) const = default;
};

using Waiting = std::map<PoolKey, int64_t>;  // Matches.

// The matches that would form if there were servers for them.
struct UnmetDemand {
  int64_t servers = 0;
  wire::ByName<int64_t> by_location;  // Of those servers, the ones whose players have a best location.
  Waiting by_pool;                    // The matches that offers could take.

  void add(const UnmetDemand& other, int64_t times);
  UnmetDemand part_met_at(std::string_view location) const;  // What one match that was placed there no longer lacks.
};

}  // namespace fleet::matchmaker
