#include "service/planner/placement.h"

#include "base/text.h"

namespace fleet::planner {

namespace {

Millis wait_after(const Launch& failed) {
  return std::min<Millis>(1s * (1 << std::clamp<int64_t>(failed.attempt - 1, 0, 6)), 60s);
}

bool suits(const Place& place, const Revision& revision, std::string_view location) {
  return (location.empty() || place.location == location) && place.provider == revision.server_template.provider();
}

// Since when each node has owed word of a launch. Plans withdraw such a launch, and the node's answer to that ends it.
std::map<const Place*, Time> find_overdue(const FleetState& fleet, PlanClock& clock) {
  std::map<const Place*, Time> overdue;
  for (const auto& [name, group] : fleet.groups()) {
    if (!group.deployment || group.deployment->is_set_aside) continue;
    for (const Replica& replica : group.replicas) {
      if (!clock.has_passed(replica.overdue_at())) continue;
      Time& since = overdue.try_emplace(replica.place, kNever).first->second;
      since = std::min(since, replica.overdue_at());
    }
  }
  return overdue;
}

}  // namespace

FailureBackoff::FailureBackoff(const DeploymentState& group, PlanClock& clock) {
  const auto note = [&](const Launch& launch) {
    if (launch.failure.empty() || launch.created_at < group.deployment->since) return;
    const Launch*& last = backoff_[{launch.node, launch.role.revision}].last;
    if (last == nullptr || std::tie(last->created_at, last->ended_at) < std::tie(launch.created_at, launch.ended_at)) {
      last = &launch;
    }
  };
  for (const auto& [id, launch] : group.ended) note(launch);
  for (const Replica& replica : group.replicas) note(replica.launch);
  if (backoff_.empty()) return;

  for (const Replica& replica : group.replicas) {
    const auto found = backoff_.find({replica.launch.node, replica.launch.role.revision});
    if (found == backoff_.end() || replica.launch.created_at <= found->second.last->created_at) continue;
    if (replica.launch.has_started_well()) {
      backoff_.erase(found);
    } else if (!replica.is_out_of_reach(clock)) {
      found->second.may_try = false;
    }
  }
  for (auto& [key, failure] : backoff_) {
    failure.may_try = failure.may_try && clock.has_passed(failure.last->ended_at, wait_after(*failure.last));
  }
}

void FailureBackoff::add(const Launch& failing) {
  backoff_[{failing.node, failing.role.revision}] = {.last = &failing, .may_try = false};
}

const FailureBackoff::Failure* FailureBackoff::find(const wire::NodeId& place, int64_t revision) const {
  const auto found = backoff_.empty() ? backoff_.end() : backoff_.find({place, revision});
  return found == backoff_.end() ? nullptr : &found->second;
}

Placement::Placement(const FleetState& fleet, PlanClock& clock) : fleet_(fleet) {
  const std::map<const Place*, Time> overdue = find_overdue(fleet, clock);
  const auto add = [&](const Place& one) {
    const Time silent_since = one.connected() && overdue.contains(&one) ? overdue.at(&one) : one.cut_off_at;
    const bool is_open = one.takes_launches() && silent_since == kNever;
    rooms_.push_back({&one, is_open ? one.capacity - one.used : Resources(), silent_since});
  };
  for (const auto& [id, node] : fleet.nodes()) add(node);
  for (const auto& [id, other] : fleet.other_places()) add(other);
  std::ranges::stable_sort(rooms_, std::greater(), [](const Room& room) { return room.place->load(); });
}

int64_t Placement::place(const Pool& pool, const ReplicaSet& set, int64_t missing, int64_t most, Time now, Plan& plan) {
  int64_t placed = 0;
  for (const auto& [location, matches] : set.waiting) {
    if (location == pool.location) continue;
    const int64_t count = std::min(set.servers_for(matches) - set.fresh_in(location), most - placed);
    placed += fill(pool, *set.revision, location, count, now, plan);
  }
  return placed + fill(pool, *set.revision, pool.location, std::min(missing, most) - placed, now, plan);
}

int64_t Placement::fill(const Pool& pool, const Revision& revision, std::string_view location, int64_t count, Time now,
                        Plan& plan) {
  int64_t placed = 0;
  for (const bool despite_failure : {false, true}) {
    for (Room& room : rooms_) {
      if (placed >= count) return placed;
      const int64_t fits = room.free.room_for(revision.needs);
      if (fits == 0 || !suits(*room.place, revision, location)) continue;
      const FailureBackoff::Failure* failure = pool.backoff.find(room.place->id, revision.number);
      if ((failure != nullptr) != despite_failure || (despite_failure && !failure->may_try)) continue;
      const int64_t here = despite_failure ? 1 : std::min(fits, count - placed);
      plan.starts.insert(plan.starts.end(), here,
                         {.role = {.deployment = pool.deployment.name, .revision = revision.number},
                          .node = room.place->id,
                          .location = room.place->location,
                          .created_at = now,
                          .attempt = despite_failure ? failure->last->attempt + 1 : 1,
                          .bad_machine = despite_failure ? failure->last->bad_machine : "",
                          .is_on_probation = pool.deployment.watches(revision.number, now)});
      room.free = room.free - (revision.needs * here);
      placed += here;
    }
  }
  return placed;
}

Placement::Shortage Placement::explain_elastic(const Pool& pool, const Revision& revision, const Place& elastic) const {
  if (!elastic.takes_launches()) return {.words = elastic.unavailable};
  if (!suits(elastic, revision, pool.location)) return {.words = elastic.is_not_in(pool.location)};
  const FailureBackoff::Failure* failure = pool.backoff.find(elastic.id, revision.number);
  return {.words = failure != nullptr ? fleet_.describe_failure(*failure->last) : ""};
}

Placement::Shortage Placement::explain(const Pool& pool, const ReplicaSet& set, PlanClock& clock) const {
  const Revision& revision = *set.revision;
  if (const Place* elastic = fleet_.find_elastic_place(revision.server_template.provider())) {
    return explain_elastic(pool, revision, *elastic);
  }
  bool is_any_connected = false;
  bool may_room_return = false;
  std::string refusal;
  for (const Room& room : rooms_) {
    const Place& one = *room.place;
    if (!suits(one, revision, pool.location)) continue;
    const FailureBackoff::Failure* failure = pool.backoff.find(one.id, revision.number);
    if (failure != nullptr && room.free.room_for(revision.needs) > 0) {
      return {.words = fleet_.describe_failure(*failure->last)};
    }
    if (one.connected()) {
      is_any_connected = true;
      if (room.silent_since != kNever) refusal = cat(one.name, " does not answer when it is asked for a server");
      if (!one.unavailable.empty()) refusal = cat(one.name, " takes no server: ", one.unavailable);
    }
    if (room.silent_since != kNever && one.free_slots() > 0 &&
        !clock.has_watched(room.silent_since, PlanClock::kLongestRedial)) {
      may_room_return = true;
    }
  }
  if (!refusal.empty()) return {!may_room_return, refusal};
  const std::string where = pool.location.empty() ? "" : cat(" in ", pool.location);
  return {!may_room_return, cat("no node", where, is_any_connected ? " has a free slot" : " is connected")};
}

void Placement::offer(const Pool& pool, const ReplicaSet& set, Plan& plan) const {
  const Revision& revision = *set.revision;
  wire::ByName<int64_t> free;  // In servers, by location.
  for (const Room& room : rooms_) {
    if (!suits(*room.place, revision, pool.location) || !room.place->connected()) continue;
    int64_t fits = room.place->is_elastic ? Scale::kMaxServers : room.free.room_for(revision.needs);
    if (const auto* failure = pool.backoff.find(room.place->id, revision.number)) {
      fits = std::min<int64_t>(fits, failure->may_try ? 1 : 0);
    }
    free[room.place->location] += fits;
  }
  if (free.empty()) free[pool.location] = 0;
  for (const auto& [location, fits] : free) {
    const int64_t coming = pool.location.empty() && free.size() > 1 ? set.fresh_in(location) : set.starting;
    const int64_t servers = coming + std::clamp<int64_t>(pool.scale.max - pool.total, 0, fits);
    // Matches that name no version wait for the serving revision, so only that one has room to offer.
    const int64_t matches = &set == &pool.serving ? servers * set.sessions : 0;
    wire::Meta meta = revision.server_template.meta;
    meta["deployment"] = pool.deployment.name;
    if (!location.empty()) meta["location"] = location;
    plan.offers.push_back({{pool.deployment.name, revision.number, location},
                           revision.server_template.version,
                           std::move(meta),
                           matches});
  }
}

void release_surplus(const Pool& pool, ReplicaSet& set, int64_t surplus, Time now, Plan& plan) {
  if (surplus <= 0) return;
  for (const PoolEntry& entry : set.entries) {
    if (entry.state != ReplicaState::starting || entry.replica->observed.lacks_room_since == kNever) continue;
    plan.withdraw(*entry.replica);
    --set.starting;
    --surplus;
    if (surplus == 0) return;
  }
  std::erase_if(set.entries, [](const PoolEntry& one) { return one.state != ReplicaState::ready; });
  std::ranges::stable_sort(set.entries, {}, &PoolEntry::machine_rank);
  for (const PoolEntry& entry : set.entries) {
    const Supply left = set.up - pool.supply_of(entry);
    if (surplus == 0 || count_missing(pool, set, left) > 0) return;
    set.up = left;
    --surplus;
    plan.dismiss(*entry.replica, now);
  }
}

}  // namespace fleet::planner
