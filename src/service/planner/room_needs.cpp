#include "service/planner/room_needs.h"

#include "service/planner/replacement.h"

namespace fleet::planner {

// An outdated server counts, so that a rollout makes its own room and rents none.
void add_shortage(const Pool& pool, const ReplicaSet& set, const Placement& placement, std::vector<RoomNeed>& needs) {
  const Revision& revision = *set.revision;
  const auto is_its_own = [&](const auto& failure) { return failure.first.second == revision.number; };
  const bool may_be_broken = !revision.is_good && std::ranges::any_of(pool.backoff.all(), is_its_own);
  if (revision.is_lost || may_be_broken || placement.may_room_return(pool, revision)) return;

  Supply supply = set.all();
  if (&set == &pool.serving) supply = supply + (pool.supply_with_outdated() - set.up) + Supply{pool.unproven_room};
  int64_t allowed = allowance_for(pool, set).starts;
  int64_t missing = count_missing(pool, set, supply);
  const auto add = [&](const std::string& location, int64_t wanted) {
    const int64_t servers = std::min(wanted, allowed);
    if (servers <= 0) return;
    needs.push_back({&pool, &revision, location, servers});
    allowed -= servers;
    missing -= servers;
  };
  for (const auto& [location, matches] : set.waiting) {
    const bool is_choosy = pool.location.empty() && !location.empty() && placement.can_rent_in(location, revision);
    if (is_choosy && pool.outdated.empty()) add(location, set.servers_for(matches) - set.fresh_in(location));
  }
  add(pool.location, missing);
}

void add_growth(const FleetState& fleet, const Pool& pool, const Forecast& forecast, Millis start_time,
                std::vector<RoomNeed>& needs) {
  const ReplicaSet& set = pool.serving;
  if (!set.revision->is_good || set.revision->is_lost) return;
  Millis boot_time = 0ms;
  for (const MachineGroup& group : fleet.machine_groups()) {
    boot_time = std::max(boot_time, fleet.machine_group_record(group.name).boot_time);
  }
  const int64_t room = forecast.growth(boot_time + start_time, pool.scale.no_wait_percent);
  const int64_t servers =
      std::min((room + set.unit - 1) / set.unit, pool.scale.max - std::max(pool.wanted, pool.total));
  if (servers > 0) needs.push_back({&pool, set.revision, pool.location, servers, Purpose::growth});
}

}  // namespace fleet::planner
