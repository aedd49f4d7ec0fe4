#include "service/planner/pool.h"

namespace fleet::planner {

int64_t ReplicaSet::fresh_in(std::string_view location) const {
  const auto found = fresh.find(location);
  return found == fresh.end() ? 0 : found->second;
}

bool Pool::has_no_use_for(const Replica& replica) const {
  if (!deployment.needs_version(replica.launch)) return false;
  const bool is_kept = previous.revision != nullptr && previous.revision->number == replica.launch.role.revision;
  return !is_kept || replica.observed.is_drained;
}

void Pool::add(const Replica& replica, ReplicaState state) {
  const AgentReport& report = replica.report;
  ReplicaSet* set = nullptr;
  for (ReplicaSet* one : {&candidate, &serving}) {
    const bool is_its_own = one->revision != nullptr && one->revision->number == replica.launch.role.revision;
    if (is_its_own && !replica.observed.is_drained) set = one;
  }

  if (deployment.protects(replica.launch) && !replica.observed.is_drained) set = &serving;
  if (deployment.needs_version(replica.launch)) set = &previous;

  ++total;
  if (set == nullptr) is_replacing = true;
  if (report.in_use) ++in_use;
  if (set != &previous) used += report.used(scale);
  if (state == ReplicaState::leaving) {
    if (replica.place->connected()) count_as_leaving(replica);
    return;
  }
  if (set == nullptr) return outdated.push_back({&replica, state});

  const PoolEntry& entry = set->entries.emplace_back(PoolEntry{&replica, state});
  set->unit = std::max(set->unit, report.counter.capacity);
  set->sessions = std::max(set->sessions, report.sessions);
  if (state <= ReplicaState::ready) ++set->fresh[replica.launch.location];
  if (state == ReplicaState::starting) {
    ++set->starting;
  } else if (state == ReplicaState::out) {
    ++set->out;
  } else {
    set->up = set->up + supply_of(entry);
  }
}

// A build that freezes its agent would otherwise be replaced until it had every slot.
void Pool::add_out_of_reach(const Replica& replica) {
  if (!replica.report.is_known || replica.machine_cut_off_at() != kNever) return;
  ++silent;
  if (silent > scale.max) ++total;
}

// A dead upload target, or a process that will not end, must not stop the fleet, nor fill a cluster with its servers.
void Pool::add_finishing() {
  ++finishing;
  if (finishing > scale.max) ++total;
}

void Pool::count_start(ReplicaSet& set, const Place& place) {
  ++total;
  ++set.starting;
  ++set.fresh[place.location];
}

void Pool::give_up(ReplicaSet& set, PoolEntry& entry) {
  if (entry.state <= ReplicaState::ready) --set.fresh[entry.replica->launch.location];
  if (entry.state == ReplicaState::starting) {
    --set.starting;
  } else {
    set.up = set.up - supply_of(entry);
  }
  entry.state = ReplicaState::leaving;
  count_as_leaving(*entry.replica);
}

void Pool::count_as_leaving(const Replica& replica) {
  int64_t& count = replica.report.in_use ? leaving_in_use : leaving_idle;
  ++count;
}

std::vector<ReplicaSet*> Pool::sets() {
  std::vector<ReplicaSet*> all = {&candidate, &serving, &previous};
  std::erase_if(all, [](const ReplicaSet* set) { return set->revision == nullptr; });
  return all;
}

Supply Pool::supply_of(const PoolEntry& entry) const {
  const AgentReport& report = entry.replica->report;
  if (entry.state == ReplicaState::out) return {};
  const int64_t fresh = entry.state == ReplicaState::busy ? 0 : 1;
  if (scale.counter.empty()) return {fresh, fresh, 1};
  if (entry.state == ReplicaState::starting) return {serving.unit, 1, 1};
  return {report.in_rotation() ? report.counter.free : 0, fresh, 1};
}

Supply Pool::supply_with_outdated() const {
  Supply sum = serving.up;
  for (const PoolEntry& entry : outdated) sum = sum + supply_of(entry);
  return sum;
}

}  // namespace fleet::planner
