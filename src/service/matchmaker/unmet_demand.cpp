#include "service/matchmaker/unmet_demand.h"

#include <algorithm>

namespace fleet::matchmaker {

namespace {

template <typename Counts>
void add_counts(Counts& sums, const Counts& counts, int64_t times) {
  for (const auto& [key, count] : counts) {
    sums[key] += count * times;
    if (sums[key] == 0) sums.erase(key);
  }
}

}  // namespace

void UnmetDemand::add(const UnmetDemand& other, int64_t times) {
  servers += other.servers * times;
  add_counts(by_location, other.by_location, times);
  add_counts(by_pool, other.by_pool, times);
}

UnmetDemand UnmetDemand::part_met_at(std::string_view location) const {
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

}  // namespace fleet::matchmaker
