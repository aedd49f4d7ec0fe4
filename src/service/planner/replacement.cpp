#include "service/planner/replacement.h"
#include "service/planner/placement.h"

namespace fleet::planner {

namespace {

constexpr Millis kSchedulerTimeout = 5s;

void withdraw_from(Pool& pool, const Replica& replica, Plan& plan) {
  plan.withdraw(replica);
  pool.count_as_leaving(replica);
}

bool would_free_room(const Replica& replica) {
  const Place& place = *replica.place;

  return (place.takes_launches() || (place.draining && place.connected())) && !replica.observed.machine.empty();
}

bool is_enough(const Place& place, const Resources& freed, const Resources& needs) {
  return place.is_elastic || place.draining || (place.free() + freed).size().holds(needs.size());
}

int64_t surge_of(const Pool& pool) {
  return pool.is_replacing ? pool.deployment.policy.surge.of(std::max<int64_t>(pool.wanted, 1)) : 0;
}

// The servers of which one may go for the sake of the set's.
std::vector<PoolEntry> replaceable_by(const Pool& pool, const ReplicaSet& set) {
  if (&set == &pool.previous) return {};
  const bool is_first_candidate = &set == &pool.candidate && set.up.servers + set.out == 0 && pool.scale.max > 0;
  if (!pool.outdated.empty() || !is_first_candidate) return pool.outdated;
  std::vector<PoolEntry> old = pool.previous.entries;
  old.insert(old.end(), pool.serving.entries.begin(), pool.serving.entries.end());
  return old;
}

}  // namespace

int64_t room_below_max(const Pool& pool) {
  const int64_t max = pool.scale.max;
  const int64_t surge = surge_of(pool);
  return max + surge - pool.total;
}

Allowance allowance_for(const Pool& pool, const ReplicaSet& set) {
  if (set.revision->is_lost) return {.below_max = pool.scale.max};
  const int64_t below_max = std::min(room_below_max(pool), pool.scale.max - set.all().servers - set.out);
  if (&set != &pool.serving || pool.outdated.empty()) return {below_max, below_max};
  const int64_t missing = std::max<int64_t>(count_missing(pool, set, pool.supply_with_outdated()), 0);
  return {below_max, std::min(below_max, missing + surge_of(pool) - set.starting)};
}

void withdraw_replaced(Pool& pool, Plan& plan) {
  Supply left = pool.supply_with_outdated();
  std::ranges::stable_sort(pool.outdated, {}, [&](const PoolEntry& one) {
    return std::tuple(one.state != ReplicaState::starting, pool.supply_of(one).room, one.machine_rank());
  });
  // Until the pool has a successor, a server that is in use may be needed for the next match too.
  const bool has_successor = pool.serving.up.servers > 0 || count_missing(pool, pool.serving, {}) <= 0;
  std::erase_if(pool.outdated, [&](const PoolEntry& entry) {
    const Replica& replica = *entry.replica;
    const Supply own = pool.supply_of(entry);
    const bool is_busy = entry.state == ReplicaState::busy;
    if (is_busy && !has_successor && !replica.observed.is_drained) return false;
    const bool is_no_loss = entry.state == ReplicaState::out || (is_busy && own.room == 0) ||
                            (entry.state == ReplicaState::starting && !replica.launch.has_worked);
    if (!is_no_loss && count_missing(pool, pool.serving, left - own) > 0) return false;
    left = left - own;
    withdraw_from(pool, replica, plan);
    return true;
  });
}

bool make_way(Pool& pool, const ReplicaSet& set, Plan& plan, bool needs_untried_place) {
  // What stands in for a lost revision cannot be started again, so a build that has failed gets no more of its room.
  const auto is_of_set = [&](const auto& failure) { return failure.first.second == set.revision->number; };
  if (pool.serving.revision->is_lost &&
      (pool.deployment.stage == Stage::failed || std::ranges::any_of(pool.backoff.all(), is_of_set))) {
    return false;
  }

  const std::vector<PoolEntry> old = replaceable_by(pool, set);
  const Resources& needs = set.revision->needs;
  std::map<const Place*, Resources> taken;
  for (const PoolEntry& one : old) taken[one.replica->place] = taken[one.replica->place] + one.replica->launch.takes();

  const auto leaves_enough = [&](const Replica& one) { return is_enough(*one.place, taken.at(one.place), needs); };
  // Then the old servers go even where no new one fits, or the rollout would never end.
  const bool has_shown_itself = &set == &pool.serving && set.up.servers > 0;

  // Room that the set cannot take now would go back to the old revision, and be freed again.
  const auto would_help = [&](const Replica& replica) {
    const FailureBackoff::Failure* failure = pool.backoff.find(replica.place->id, set.revision->number);
    const bool awaits_room = replica.place->is_elastic && set.starting > 0;  // Its try has begun already.
    const bool may_try = failure == nullptr || (!needs_untried_place && (failure->may_try || awaits_room));
    const bool is_unable = !replica.place->why_it_cannot_run(set.revision->kind).empty();
    if (is_unable && !has_shown_itself) return false;
    return may_try && would_free_room(replica) && (has_shown_itself || leaves_enough(replica));
  };
  const auto rank = [&](const PoolEntry& one) {
    return std::tuple(!would_help(*one.replica), !leaves_enough(*one.replica), one.replica->report.in_use,
                      !pool.deployment.needs_version(one.replica->launch), one.machine_rank());
  };
  const auto chosen = std::ranges::min_element(old, {}, rank);
  if (chosen == old.end() || !would_help(*chosen->replica)) return false;
  if (chosen->replica->report.in_use && pool.leaving_in_use > 0) return false;

  // A larger server may need the room of several.
  const Place& place = *chosen->replica->place;
  std::vector<PoolEntry> there;
  std::ranges::copy_if(old, std::back_inserter(there),
                       [&](const PoolEntry& one) { return one.replica->place == &place; });
  std::ranges::stable_sort(there, {}, rank);
  Resources freed;
  for (const PoolEntry& entry : there) {
    withdraw_from(pool, *entry.replica, plan);
    freed = freed + entry.replica->launch.takes();
    if (is_enough(place, freed, needs) || !leaves_enough(*entry.replica)) break;
  }
  return true;
}

void make_way_for_unscheduled(Pool& pool, const ReplicaSet& set, Plan& plan, PlanClock& clock) {
  if (!pool.is_replacing || pool.leaving_idle > 0) return;
  const auto stuck = std::ranges::find_if(set.entries, [&](const PoolEntry& one) {
    return !one.replica->launch.had_way_made &&
           clock.has_passed(one.replica->observed.lacks_room_since, kSchedulerTimeout);
  });
  if (stuck != set.entries.end() && make_way(pool, set, plan)) plan.amend(*stuck->replica).had_way_made = true;
}

}  // namespace fleet::planner
