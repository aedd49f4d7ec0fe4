#include "service/planner/pool.h"

#include "base/text.h"
#include "config/config.h"

namespace fleet::planner {

namespace {

int64_t divide_up(int64_t amount, int64_t unit) { return amount > 0 ? (amount + unit - 1) / unit : amount / unit; }

int64_t capacity_in(const Revision& revision, std::string_view counter) {
  const auto found = revision.capacities.find(counter);
  return found == revision.capacities.end() ? 0 : found->second;
}

// The emptiest node first, and all of one node before any of the next.
auto by_node(const Replica& replica) {
  return std::tuple(!replica.is_drained(), replica.machine_load(), replica.machine());
}

}  // namespace

Pool::Pool(const Deployment& deployment, std::string location, const Scale& scale, const FailureBackoff& backoff,
           PlanContext& context)
    : deployment_(deployment),
      location_(std::move(location)),
      scale_(scale),
      backoff_(backoff),
      context_(context),
      serving_{&deployment.serving()},
      candidate_{deployment.candidate()},
      may_surge_(deployment.candidate() != nullptr) {}

Supply Pool::supply_of(const Entry& entry) const {
  const AgentReport& report = entry.replica->report;
  if (entry.state == ReplicaState::out) return {};
  const int64_t fresh = entry.state == ReplicaState::busy ? 0 : 1;
  if (scale_.counter.empty()) return {fresh, fresh, 1};
  if (entry.state == ReplicaState::starting) return {serving_.unit, 1, 1};
  return {report.in_rotation() ? report.counter.free : 0, fresh, 1};
}

void Pool::add(const Replica& replica, ReplicaState state) {
  const AgentReport& report = replica.report;
  const int64_t revision = replica.launch.role.revision;
  ReplicaSet* set = replica.is_drained()                                                        ? nullptr
                    : revision == serving_.revision->number                                     ? &serving_
                    : candidate_.revision != nullptr && revision == candidate_.revision->number ? &candidate_
                                                                                                : nullptr;
  ++total_;
  may_surge_ = may_surge_ || set == nullptr;
  if (report.in_use) {
    ++in_use_;
    used_ += scale_.counter.empty() ? 1 : std::max<int64_t>(report.counter.capacity - report.counter.free, 0);
  }
  if (state == ReplicaState::leaving) {
    if (replica.node->connected()) ++(report.in_use ? finishing_ : exiting_);
    return;
  }
  if (set == nullptr) return outdated_.push_back({&replica, state});

  const Entry& entry = set->entries.emplace_back(Entry{&replica, state});
  set->unit = std::max(set->unit, report.counter.capacity);
  set->sessions = std::max(set->sessions, report.sessions);
  if (state == ReplicaState::starting) {
    ++set->starting;
  } else if (state == ReplicaState::out) {
    ++set->out;
  } else {
    set->up = set->up + supply_of(entry);
  }
}

int64_t Pool::ReplicaSet::fresh_in(std::string_view location) const {
  return std::ranges::count_if(entries, [&](const Entry& one) {
    return one.state <= ReplicaState::ready && one.replica->launch.location == location;
  });
}

int64_t Pool::gap(const ReplicaSet& set, const Supply& supply) const {
  const Supply missing = set.need - supply;
  return std::min(std::max({divide_up(missing.room, set.unit), missing.fresh, missing.servers}),
                  scale_.max - supply.servers);
}

Placement::Request Pool::request(const ReplicaSet& set, std::string_view location) const {
  return {deployment_.name, *set.revision, location, backoff_};
}

// Until a server has said what it holds, its config does.
void Pool::size_up(ReplicaSet& set) const {
  if (set.unit == 0) set.unit = capacity_in(*set.revision, scale_.counter);
  if (set.unit == 0) set.unit = std::max<int64_t>(scale_.buffer(used_), 1);  // So that one starts, and says.
  if (scale_.counter.empty()) set.unit = 1;
  if (set.sessions == 0) set.sessions = std::max<int64_t>(capacity_in(*set.revision, config::kSessions), 1);

  const matchmaker::Waiting& all = context_.waiting;
  for (auto one = all.lower_bound({deployment_.name, set.revision->number});
       one != all.end() && one->first.deployment == deployment_.name && one->first.revision == set.revision->number;
       ++one) {
    if (!location_.empty() && one->first.location != location_) continue;
    set.waiting[one->first.location] = one->second;
    set.need.fresh += set.servers_for(one->second);
  }
  set.need.room = set.need.fresh * set.unit;
}

void Pool::set_needs() {
  const int64_t buffer = scale_.buffer(used_);
  size_up(serving_);
  serving_.need.room += buffer;
  // A revision on trial needs a server to show that it works, even where none is wanted.
  const bool is_on_trial = deployment_.stage <= Stage::failed && candidate_.revision == nullptr;
  serving_.need.servers = std::max<int64_t>(scale_.min, is_on_trial ? 1 : 0);

  if (candidate_.revision != nullptr) {
    size_up(candidate_);
    candidate_.need.servers = 1;
    if (deployment_.stage == Stage::canary) {
      candidate_.need.room += Amount{deployment_.policy.canary_percent, true}.of(buffer);
    }
  }
  const Supply& up = serving_.up;
  wanted_ = std::clamp(in_use_ + divide_up(serving_.need.room - (up.room - (up.fresh * serving_.unit)), serving_.unit),
                       scale_.min, scale_.max);
  surge_ = may_surge_ ? deployment_.policy.surge.of(std::max<int64_t>(wanted_, 1)) : 0;
}

void Pool::withdraw(const Replica& replica) {
  context_.plan.withdraw(replica);
  ++(replica.report.in_use ? finishing_ : exiting_);
}

// An outdated server goes once the others that are up can do without it.
void Pool::withdraw_replaced() {
  Supply left = serving_.up;
  for (const Entry& entry : outdated_) left = left + supply_of(entry);
  std::ranges::stable_sort(outdated_, {}, [this](const Entry& one) {
    return std::tuple_cat(std::tuple(one.state != ReplicaState::starting, supply_of(one).room), by_node(*one.replica));
  });
  // Until then, one that is in use may be needed for the next match too.
  const bool has_successor = serving_.up.servers > 0 || gap(serving_, {}) <= 0;
  std::erase_if(outdated_, [&](const Entry& entry) {
    const Replica& replica = *entry.replica;
    const Supply own = supply_of(entry);
    const bool is_busy = entry.state == ReplicaState::busy;
    if (is_busy && !has_successor && !replica.is_drained()) return false;
    const bool is_no_loss = entry.state == ReplicaState::out || (is_busy && own.room == 0) ||
                            (entry.state == ReplicaState::starting && !replica.launch.has_worked);
    if (!is_no_loss && gap(serving_, left - own) > 0) return false;
    left = left - own;
    withdraw(replica);
    return true;
  });
}

// A pool that is in no one location must still start a server where a match waits for it.
int64_t Pool::start_for_waiting(ReplicaSet& set, int64_t most) {
  int64_t started = 0;
  for (const auto& [location, matches] : set.waiting) {
    if (location == location_) continue;
    const int64_t count = std::min(set.servers_for(matches) - set.fresh_in(location), most - started);
    started += context_.placement.place(request(set, location), count, context_.clock.now(), context_.plan.starts);
  }
  return started;
}

void Pool::grow(ReplicaSet& set, DeploymentStatus& status) {
  const int64_t missing = gap(set, set.all());
  const int64_t below_max = std::min(scale_.max + surge_ - total_, scale_.max - set.all().servers - set.out);
  int64_t allowed = below_max;
  if (&set == &serving_ && !outdated_.empty()) {
    Supply with_outdated = set.up;
    for (const Entry& entry : outdated_) with_outdated = with_outdated + supply_of(entry);
    allowed = std::min(allowed, std::max<int64_t>(gap(set, with_outdated), 0) + surge_ - set.starting);
  }
  const int64_t most = std::min(allowed, static_cast<int64_t>(kMaxStartsInAPlan - context_.plan.starts.size()));
  int64_t started = start_for_waiting(set, most);
  started += context_.placement.place(request(set, location_), std::min(missing, most) - started, context_.clock.now(),
                                      context_.plan.starts);
  set.starting += started;
  total_ += started;
  if (started >= missing || context_.plan.starts.size() == kMaxStartsInAPlan) return;

  const bool lacks_node = started < allowed;
  const auto shortage =
      lacks_node ? context_.placement.explain(request(set, location_), context_.clock) : Placement::Shortage{true};
  if (lacks_node || started >= below_max) {
    status.places[location_].missing += missing - started;
    status.add_condition(lacks_node
                             ? shortage.words
                             : cat("it is at its max of ", scale_.max, location_.empty() ? "" : " in ", location_));
  }
  if (shortage.is_lack_of_slots && set.starting == 0 && exiting_ == 0) make_way(set);
}

// With no room to surge, one old server goes before its successor comes: an idle one, or else one that is in use.
bool Pool::make_way(const ReplicaSet& set) {
  const bool is_first_candidate = &set == &candidate_ && set.up.servers + set.out == 0 && scale_.max > 0;
  const std::vector<Entry>& old = outdated_.empty() && is_first_candidate ? serving_.entries : outdated_;
  const auto rank = [](const Entry& one) {
    const Node& node = *one.replica->node;
    const bool helps =
        (node.takes_launches() || (node.draining && node.connected())) && !one.replica->machine().empty();
    return std::tuple_cat(std::tuple(!helps, one.replica->report.in_use), by_node(*one.replica));
  };
  const auto chosen = std::ranges::min_element(old, {}, rank);
  if (chosen == old.end() || std::get<0>(rank(*chosen)) || (chosen->replica->report.in_use && finishing_ > 0)) {
    return false;
  }
  withdraw(*chosen->replica);
  return true;
}

// Once for each, since a pod that fits nowhere would otherwise empty the fleet.
void Pool::make_way_for_pod(const ReplicaSet& set) {
  static constexpr Millis kSchedulerTimeout = 5s;
  if (!may_surge_ || exiting_ > 0) return;
  const auto stuck = std::ranges::find_if(set.entries, [this](const Entry& one) {
    const KnownPod* pod = one.replica->pod;
    return pod != nullptr && pod->lacks_room && !one.replica->launch.had_way_made &&
           context_.clock.has_passed(pod->since, kSchedulerTimeout);
  });
  if (stuck != set.entries.end() && make_way(set)) context_.plan.amend(*stuck->replica).had_way_made = true;
}

// A cluster would add machines for them.
int64_t Pool::drop_unscheduled(ReplicaSet& set, int64_t most) {
  int64_t dropped = 0;
  for (const Entry& entry : set.entries) {
    const KnownPod* pod = entry.replica->pod;
    if (dropped == most || pod == nullptr || !pod->lacks_room || entry.state != ReplicaState::starting) continue;
    withdraw(*entry.replica);
    --set.starting;
    ++dropped;
  }
  return dropped;
}

void Pool::shrink(ReplicaSet& set) {
  const matchmaker::PoolKey key{deployment_.name, set.revision->number, location_};
  Peak& peak = context_.peaks[key] = std::move(context_.earlier[key]);
  const int64_t running = set.all().servers;
  const int64_t kept = peak.advance(running, running + gap(set, set.all()), scale_.down_after, context_.clock);
  int64_t surplus = running - std::min(kept, scale_.max);
  if (surplus <= 0) return;
  surplus -= drop_unscheduled(set, surplus);

  std::erase_if(set.entries, [](const Entry& one) { return one.state != ReplicaState::ready; });
  std::ranges::stable_sort(set.entries, {}, [](const Entry& one) { return by_node(*one.replica); });
  for (const Entry& entry : set.entries) {
    if (surplus-- == 0 || gap(set, set.up - supply_of(entry)) > 0) return;
    set.up = set.up - supply_of(entry);
    context_.plan.amend(*entry.replica).dismissed_at = context_.clock.now();
    context_.plan.dismissed.insert(entry.replica->launch.role.server);
  }
}

// Matches that name no version wait for the serving revision, so only that one has room to offer.
void Pool::offer(const ReplicaSet& set) const {
  wire::ByName<int64_t> free = context_.placement.free_by_location(request(set, location_));
  if (free.empty()) free[location_] = 0;
  for (const auto& [location, slots] : free) {
    const int64_t coming = location_.empty() && free.size() > 1 ? set.fresh_in(location) : set.starting;
    const int64_t servers = coming + std::clamp<int64_t>(scale_.max - total_, 0, slots);
    matchmaker::Offer& one =
        context_.plan.offers.emplace_back(matchmaker::Offer{{deployment_.name, set.revision->number, location},
                                                            set.revision->server_template.version,
                                                            set.revision->server_template.meta,
                                                            &set == &serving_ ? servers * set.sessions : 0});
    one.meta["deployment"] = deployment_.name;
    if (!location.empty()) one.meta["location"] = location;
  }
}

void Pool::decide(DeploymentStatus& status) {
  set_needs();
  withdraw_replaced();
  DeploymentStatus::Place& place = status.places[location_];
  place.wanted = wanted_;
  // Before anything is started, so that an offer does not change with our own answer to it.
  for (const ReplicaSet* set : {&serving_, &candidate_}) {
    if (set->revision != nullptr) offer(*set);
    for (const auto& [location, matches] : set->waiting) place.waiting += matches;
  }
  for (ReplicaSet* set : {&candidate_, &serving_}) {
    if (set->revision == nullptr) continue;
    grow(*set, status);
    make_way_for_pod(*set);
  }
  for (ReplicaSet* set : {&candidate_, &serving_}) {
    if (set->revision != nullptr) shrink(*set);
  }
}

}  // namespace fleet::planner
