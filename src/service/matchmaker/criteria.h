#pragma once

#include "base/field.h"
#include "wire/status.h"

namespace fleet::matchmaker {

// Which servers an allocation or a ticket accepts: exact strings.
struct Filters {
  std::string version;
  wire::Meta meta;

  // As `version`, or as the label of that name, which is the only way that Agones's request has.
  bool name(const std::string& server_version) const;
  // A server that `needs_version` is only for those who name its version.
  bool admit(const std::string& server_version, const wire::Meta& server_meta, bool needs_version) const;
  auto operator<=>(const Filters&) const = default;
};

// A player's measured milliseconds to each location. The ceiling is a hard limit; without one it is a preference.
struct Latency {
  static constexpr size_t kMaxEntries = 32;
  static constexpr double kLongest = 60'000;
  static constexpr double kUnmeasured = kLongest + 1;

  std::vector<std::pair<std::string, double>> measured;  // In a map's nodes, they would miss the cache.
  std::optional<double> ceiling;

  void set(std::string_view location, double milliseconds);
  double to(std::string_view location) const;  // 0 for a player who measured nothing.
  bool allows(std::string_view location) const { return !ceiling || to(location) <= *ceiling; }
};

Filters read_filters(const Field& field);
Latency read_latency(const Field& body);  // Its `latency` and `maxLatencyMs`.

}  // namespace fleet::matchmaker
