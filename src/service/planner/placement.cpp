#include "service/planner/placement.h"

#include "base/text.h"
#include "service/planner/rollout.h"

namespace fleet::planner {

namespace {

Millis wait_after(const Launch& failed) {
  return std::min<Millis>(1s * (1 << std::clamp<int64_t>(failed.attempt - 1, 0, 6)), 60s);
}

// What an elastic place refuses, or has no machine for, it would refuse again; and so would a fault that comes back.
bool shows_as_isolated(const Replica& other, const Launch& failed) {
  const bool was_on_a_machine = !failed.bad_machine.empty() || failed.timed_out;
  const bool works = other.launch.failure.empty() && other.launch.has_worked;
  return other.place->is_elastic && works && was_on_a_machine && failed.attempt < Rollout::kFailedAttempts;
}

bool suits(const Place& place, const Revision& revision, std::string_view location) {
  return (location.empty() || place.location == location) && place.can_run(revision.kind);
}

bool is_slow_for(const Place& place, const Revision& revision) {
  return place.slow_downloads.contains(revision.server_template.build.sha256);
}

// Plans withdraw a launch that its node does not show, and the node's answer to that ends it.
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

// A place without room for this has none for any server.
Resources find_least_needs(const FleetState& fleet) {
  Resources least = Resources::of_place(1);
  for (const auto& [name, group] : fleet.groups()) {
    if (!group.deployment) continue;
    for (const Revision& revision : group.deployment->revisions) least = least.at_most(revision.needs);
  }
  return least;
}

// The parts of `needs` that some of these have too little of.
wire::Size lacking_in(const std::vector<Resources>& rooms, const Resources& needs) {
  wire::Size lacking;
  for (const Resources& room : rooms) {
    if (room.millicpus < needs.millicpus) lacking.millicpus = needs.millicpus;
    if (room.memory_mb < needs.memory_mb) lacking.memory_mb = needs.memory_mb;
  }
  return lacking;
}

}  // namespace

FailureBackoff::FailureBackoff(const DeploymentState& group, PlanClock& clock) {
  const auto note = [&](const Launch& launch, Time over_at) {
    if (launch.failure.empty() || launch.created_at < group.deployment->since) return;
    Failure& failure = backoff_[{launch.node, launch.role.revision}];
    const Launch* last = failure.last;
    if (last == nullptr || std::tie(last->created_at, last->ended_at) < std::tie(launch.created_at, launch.ended_at)) {
      failure = {.last = &launch, .over_at = over_at};
    }
  };
  for (const auto& [id, launch] : group.ended) note(launch, launch.ended_at);
  for (const Replica& one : group.replicas) {
    const Time gone_at = one.lingers(clock) ? one.lingers_from() : kNever;
    note(one.launch, one.report.finishing ? one.report.since : gone_at);
  }
  if (backoff_.empty()) return;

  for (const Replica& replica : group.replicas) {
    const auto found = backoff_.find({replica.launch.node, replica.launch.role.revision});
    if (found == backoff_.end()) continue;
    if (shows_as_isolated(replica, *found->second.last)) found->second.is_isolated = true;
    if (replica.launch.created_at <= found->second.last->created_at) continue;
    if (replica.launch.has_started_well()) {
      backoff_.erase(found);
    } else if (!replica.is_out_of_reach(clock)) {
      found->second.may_try = false;
    }
  }
  for (auto& [key, failure] : backoff_) {
    failure.may_try = failure.may_try && clock.has_passed(failure.over_at, wait_after(*failure.last));
  }
}

void FailureBackoff::add(const Launch& failing) {
  backoff_[{failing.node, failing.role.revision}] = {.last = &failing, .may_try = false};
}

const FailureBackoff::Failure* FailureBackoff::find(const wire::NodeId& place, int64_t revision) const {
  const auto found = backoff_.empty() ? backoff_.end() : backoff_.find({place, revision});
  return found == backoff_.end() ? nullptr : &found->second;
}

bool FailureBackoff::take_try(const wire::NodeId& place, int64_t revision) {
  const auto found = backoff_.find({place, revision});
  return found == backoff_.end() || found->second.is_isolated || std::exchange(found->second.may_try, false);
}

Placement::Placement(const FleetState& fleet, PlanClock& clock)
    : fleet_(fleet), least_needs_(find_least_needs(fleet)), overdue_(find_overdue(fleet, clock)) {
  std::vector<const Place*> places;
  for (const auto& [id, node] : fleet.nodes()) places.push_back(&node);
  for (const auto& [id, other] : fleet.other_places()) places.push_back(&other);
  std::ranges::stable_sort(places, {}, [](const Place* one) { return std::pair(one->tier, -one->load()); });
  const std::set<ServerKind> kinds = find_server_kinds(fleet);
  for (const Place* one : places) {
    Room& room = rooms_[one->id.str()] = {one, is_open(*one) ? one->free() : Resources()};
    for (const ServerKind& kind : kinds) {
      if (kind.provider != one->provider) continue;
      add_to(areas_[kind].anywhere, room, kind, clock);
      add_to(areas_[kind].by_location[one->location], room, kind, clock);
    }
  }
}

std::set<ServerKind> Placement::find_server_kinds(const FleetState& fleet) {
  std::set<ServerKind> kinds;
  for (const auto& [name, group] : fleet.groups()) {
    if (!group.deployment) continue;
    for (const Revision& revision : group.deployment->revisions) kinds.insert(revision.kind);
  }
  return kinds;
}

void Placement::add_to(Area& area, Room& room, const ServerKind& kind, PlanClock& clock) const {
  const Place& one = *room.place;
  if (const std::string_view why = one.why_it_cannot_run(kind); !why.empty()) {
    if (one.connected()) area.unable = cat(one.name, " cannot run this build: ", why);
    return;
  }
  const bool is_overdue = one.connected() && overdue_.contains(&one);
  const Time silent_since = is_overdue ? overdue_.at(&one) : one.cut_off_at;
  if (silent_since != kNever && one.free_slots() > 0 && !clock.has_watched(silent_since, PlanClock::kLongestRedial)) {
    area.may_room_return = true;
  }
  if (!one.connected()) return;
  area.connected.push_back(&room);
  area.rooms.push_back(&room);
  if (is_overdue) area.refusal = cat(one.name, " does not answer when it is asked for a server");
  if (!one.unavailable.empty()) area.refusal = cat(one.name, " takes no server: ", one.unavailable);
}

const Placement::Area* Placement::find_area(const Revision& revision, std::string_view location) const {
  const auto areas = areas_.find(revision.kind);
  if (areas == areas_.end()) return nullptr;
  if (location.empty()) return &areas->second.anywhere;
  const auto found = areas->second.by_location.find(location);
  return found == areas->second.by_location.end() ? nullptr : &found->second;
}

Placement::Area* Placement::find_area(const Revision& revision, std::string_view location) {
  return const_cast<Area*>(std::as_const(*this).find_area(revision, location));
}

int64_t Placement::place(Pool& pool, ReplicaSet& set, std::string_view location, int64_t count, Time now, Plan& plan) {
  const Revision& revision = *set.revision;
  Area* area = find_area(revision, location);
  if (area == nullptr) return 0;
  count = std::min(count, static_cast<int64_t>(kMaxStartsInAPlan - plan.starts.size()));
  int64_t placed = 0;
  const auto start_in = [&](Room& room, const Launch* failed) {
    plan.starts.push_back(
        {.role = {.deployment = pool.deployment.name, .revision = revision.number, .size = revision.needs.size()},
         .node = room.place->id,
         .location = room.place->location,
         .created_at = now,
         .attempt = failed != nullptr ? failed->attempt + 1 : 1,
         .bad_machine = failed != nullptr ? failed->bad_machine : "",
         .is_on_probation = pool.deployment.watches(revision.number, now)});
    room.free = room.free - revision.needs;
    pool.count_start(set, *room.place);
    ++placed;
  };
  const auto takes_more = [&](const Room& room) { return placed < count && room.free.holds(revision.needs); };

  for (auto next = area->rooms.begin(); next != area->rooms.end() && placed < count;) {
    Room& room = **next;
    const bool has_failed = pool.backoff.find(room.place->id, revision.number) != nullptr;
    while (!has_failed && !is_slow_for(*room.place, revision) && takes_more(room)) start_in(room, nullptr);
    next = room.free.holds(least_needs_) ? std::next(next) : area->rooms.erase(next);
  }
  for (Room* room : area->rooms) {
    if (placed >= count) break;
    const FailureBackoff::Failure* failure = pool.backoff.find(room->place->id, revision.number);
    while (failure == nullptr && takes_more(*room)) start_in(*room, nullptr);  // A slow one.
    while (failure != nullptr && takes_more(*room) && pool.backoff.take_try(room->place->id, revision.number)) {
      start_in(*room, failure->last);
    }
  }
  return placed;
}

int64_t Placement::count_room_beside_slow_places(const Pool& pool, const ReplicaSet& set,
                                                 std::string_view location) const {
  constexpr int64_t kSlowPlacesToBlameTheSource = 3;
  const Revision& revision = *set.revision;
  const Area* area = find_area(revision, location);
  if (area == nullptr) return 0;

  int64_t slow_places = 0;
  int64_t fits = 0;
  for (const Room* room : area->rooms) {
    if (is_slow_for(*room->place, revision)) {
      ++slow_places;
    } else if (pool.backoff.find(room->place->id, revision.number) == nullptr) {
      fits += room->free.room_for(revision.needs);
    }
  }
  // More downloads would only share its pace.
  return slow_places >= kSlowPlacesToBlameTheSource && set.up.servers == 0 ? 0 : fits;
}

void Placement::leave_slow_places(const Pool& pool, const ReplicaSet& set, Plan& plan) const {
  std::map<std::string_view, int64_t> room_in;
  for (const PoolEntry& entry : set.entries) {
    const Replica& one = *entry.replica;
    if (!one.awaits(set.revision->server_template.build.sha256, one.place->slow_downloads)) continue;

    // Where a match waits for it, its successor would be started in the same location.
    const std::string& location = set.waiting.contains(one.launch.location) ? one.launch.location : pool.location;
    const auto [room, is_new] = room_in.try_emplace(location);
    if (is_new) room->second = count_room_beside_slow_places(pool, set, location);
    if (room->second == 0) continue;
    --room->second;
    plan.withdraw(one);
  }
}

Placement::Shortage Placement::explain_elastic(const Pool& pool, const Revision& revision, const Place& elastic) const {
  if (!elastic.takes_launches()) return {.words = elastic.unavailable};
  if (!suits(elastic, revision, pool.location)) return {.words = elastic.is_not_in(pool.location)};
  const FailureBackoff::Failure* failure = pool.backoff.find(elastic.id, revision.number);
  return {.words = failure != nullptr ? fleet_.describe_failure(*failure->last) : ""};
}

Placement::Shortage Placement::explain(const Pool& pool, const ReplicaSet& set) const {
  const Revision& revision = *set.revision;
  if (const Place* elastic = fleet_.find_elastic_place(revision.server_template.provider())) {
    return explain_elastic(pool, revision, *elastic);
  }
  const Area nowhere;
  const Area* found = find_area(revision, pool.location);
  const Area& area = found != nullptr ? *found : nowhere;
  for (const Room* room : area.rooms) {
    const FailureBackoff::Failure* failure = pool.backoff.find(room->place->id, revision.number);
    if (failure != nullptr && room->free.holds(revision.needs)) {
      const Launch& failed = *failure->last;
      return {.words = fleet_.describe_failure(failed),
              .needs_untried_place = !failed.game_failed && failed.attempt >= Rollout::kFailedAttempts};
    }
  }
  if (!area.refusal.empty()) return {!area.may_room_return, area.refusal};
  if (area.connected.empty() && !area.unable.empty()) return {.words = area.unable};
  const std::string where = pool.location.empty() ? "" : cat(" in ", pool.location);
  const auto [known, is_new] = area.shortages.try_emplace(revision.needs);
  if (is_new) known->second = explain_lack(area, revision.needs);
  return {known->second.is_lack_of_room && !area.may_room_return,
          cat("no node", where, " ", known->second.words, area.unable.empty() ? "" : ", and ", area.unable)};
}

bool Placement::can_rent_in(std::string_view location, const Revision& revision) const {
  return std::ranges::any_of(fleet_.machine_groups(), [&](const MachineGroup& group) {
    return group.max > 0 && suits(group.place, revision, location);
  });
}

bool Placement::may_room_return(const Pool& pool, const Revision& revision) const {
  const Area* area = find_area(revision, pool.location);
  return area != nullptr && area->may_room_return;
}

Placement::Shortage Placement::explain_lack(const Area& area, const Resources& needs) {
  if (area.connected.empty()) return {true, "is connected"};
  if (std::ranges::all_of(area.connected, [](const Room* room) { return room->place->draining; })) {
    return {true, "takes servers, since all are draining"};
  }
  std::vector<Resources> whole;
  std::vector<Resources> beside_free_slots;
  for (const Room* room : area.connected) {
    whole.push_back(room->place->capacity);
    if (room->free.slots > 0) beside_free_slots.push_back(room->free);
  }

  if (std::ranges::none_of(whole, [&](const Resources& one) { return one.size().holds(needs.size()); })) {
    return {false, cat("is large enough: none offers ", in_words(lacking_in(whole, needs)))};
  }
  const wire::Size lacking = lacking_in(beside_free_slots, needs);
  return {true, lacking == wire::Size() ? "has a free slot" : cat("has ", in_words(lacking), " free")};
}

void Placement::hold_back(const Place& place, const Resources& needs) {
  Resources& free = rooms_.at(place.id.str()).free;
  free = free - free.at_most(needs);
}

void Placement::hold_back_for(const Pool& pool, const Revision& revision, std::span<const Replica* const> leavers) {
  std::map<const Place*, Resources> coming;
  for (const Replica* leaver : leavers) {
    const Place& place = *leaver->place;
    if (leaver->launch.role.deployment != pool.deployment.name || place.is_elastic || !is_open(place)) continue;
    if (!suits(place, revision, pool.location) || free_in(place).holds(revision.needs)) continue;
    Resources& room = coming.try_emplace(&place, free_in(place)).first->second;
    room = room + leaver->launch.takes();
    if (room.holds(revision.needs)) return hold_back(place, revision.needs);
  }
}

void Placement::offer_room_of(const Replica& spare) {
  if (spare.place->is_elastic || !is_open(*spare.place)) return;
  Room& room = rooms_.at(spare.place->id.str());
  room.spare = room.spare + spare.launch.takes();
}

// In servers, by location.
wire::ByName<int64_t> Placement::count_offered(const Pool& pool, const Revision& revision) const {
  wire::ByName<int64_t> offered;
  const auto add = [&](const std::string& location, const Area* area) {
    if (area == nullptr || area->connected.empty()) return;
    const auto [sum, is_new] = area->offered.try_emplace(revision.needs);
    if (is_new) {
      for (const Room* room : area->connected) sum->second += room->offered(revision.needs, room->spare);
    }
    offered[location] = sum->second;
  };
  if (!pool.location.empty()) {
    add(pool.location, find_area(revision, pool.location));
  } else if (const auto areas = areas_.find(revision.kind); areas != areas_.end()) {
    for (const auto& [location, area] : areas->second.by_location) add(location, &area);
  }
  for (const auto& [key, failure] : pool.backoff.all()) {
    const auto room = rooms_.find(key.first.str());
    if (key.second != revision.number || failure.is_isolated || room == rooms_.end()) continue;
    const Place& one = *room->second.place;
    if (!one.connected() || !suits(one, revision, pool.location)) continue;
    const int64_t fits = room->second.offered(revision.needs);
    offered.at(one.location) -= fits - std::min<int64_t>(fits, failure.may_try ? 1 : 0);
  }
  return offered;
}

void Placement::offer(const Pool& pool, const ReplicaSet& set, Plan& plan) const {
  const Revision& revision = *set.revision;
  wire::ByName<int64_t> free = count_offered(pool, revision);
  // A match that would wait there is what has a machine rented.
  for (const MachineGroup& group : fleet_.machine_groups()) {
    if (group.max > 0 && suits(group.place, revision, pool.location)) free.try_emplace(group.place.location);
  }
  if (free.empty()) free[pool.location] = 0;
  for (const auto& [location, fits] : free) {
    const int64_t coming = pool.location.empty() && free.size() > 1 ? set.fresh_in(location) : set.starting;
    const int64_t servers = coming + std::clamp<int64_t>(pool.scale.max - pool.total, 0, fits);
    // Matches that name no version wait for the serving revision, so a candidate has no room to offer.
    const int64_t matches = &set != &pool.candidate ? servers * set.sessions : 0;
    wire::Meta meta = revision.server_template.meta;
    meta["deployment"] = pool.deployment.name;
    if (!location.empty()) meta["location"] = location;
    plan.offers.push_back({{pool.deployment.name, revision.number, location},
                           revision.server_template.version,
                           std::move(meta),
                           matches,
                           revision.has_private_labels,
                           &set == &pool.previous});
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
  std::ranges::stable_sort(set.entries, {}, [&](const PoolEntry& one) {
    return std::pair(pool.deployment.protects(one.replica->launch), one.machine_rank());
  });
  for (const PoolEntry& entry : set.entries) {
    const Supply left = set.up - pool.supply_of(entry);
    if (surplus == 0 || count_missing(pool, set, left) > 0) return;
    set.up = left;
    --surplus;
    plan.dismiss(*entry.replica, now);
  }
}

}  // namespace fleet::planner
