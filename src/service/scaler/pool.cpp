#include "service/scaler/pool.h"

#include "base/text.h"
#include "config/config.h"

namespace fleet::scaler {

namespace {

int64_t divide_up(int64_t amount, int64_t unit) { return amount > 0 ? (amount + unit - 1) / unit : amount / unit; }

int64_t capacity_in(const Revision& revision, std::string_view counter) {
  const auto found = revision.capacities.find(counter);
  return found == revision.capacities.end() ? 0 : found->second;
}

// The emptiest node first, and all of one node before any of the next.
auto by_node(const Member& member) { return std::tuple(!member.is_drained(), member.machine_load(), member.machine()); }

}  // namespace

Pool::Pool(const Deployment& deployment, std::string location, const Scale& scale, const Troubles& troubles,
           Planning& planning)
    : deployment_(deployment),
      location_(std::move(location)),
      scale_(scale),
      troubles_(troubles),
      planning_(planning),
      serving_{&deployment.serving()},
      candidate_{deployment.candidate()},
      may_surge_(deployment.candidate() != nullptr) {}

Supply Pool::supply_of(const Entry& entry) const {
  const Report& report = entry.member->report;
  if (entry.condition == Condition::out) return {};
  const int64_t fresh = entry.condition == Condition::busy ? 0 : 1;
  if (scale_.counter.empty()) return {fresh, fresh, 1};
  if (entry.condition == Condition::starting) return {serving_.unit, 1, 1};
  return {report.in_rotation() ? report.counter.free : 0, fresh, 1};
}

void Pool::add(const Member& member, Condition condition) {
  const Report& report = member.report;
  const int64_t revision = member.launch.role.revision;
  Team* team = member.is_drained()                                                         ? nullptr
               : revision == serving_.revision->number                                     ? &serving_
               : candidate_.revision != nullptr && revision == candidate_.revision->number ? &candidate_
                                                                                           : nullptr;
  ++total_;
  may_surge_ = may_surge_ || team == nullptr;
  if (report.in_use) {
    ++in_use_;
    used_ += scale_.counter.empty() ? 1 : std::max<int64_t>(report.counter.capacity - report.counter.free, 0);
  }
  if (condition == Condition::leaving) {
    if (member.node->connected()) ++(report.in_use ? finishing_ : exiting_);
    return;
  }
  if (team == nullptr) return outdated_.push_back({&member, condition});

  const Entry& entry = team->entries.emplace_back(Entry{&member, condition});
  team->unit = std::max(team->unit, report.counter.capacity);
  team->sessions = std::max(team->sessions, report.sessions);
  if (condition == Condition::starting) {
    ++team->starting;
  } else if (condition == Condition::out) {
    ++team->out;
  } else {
    team->up = team->up + supply_of(entry);
  }
}

int64_t Pool::Team::fresh_in(std::string_view location) const {
  return std::ranges::count_if(entries, [&](const Entry& one) {
    return one.condition <= Condition::ready && one.member->launch.location == location;
  });
}

int64_t Pool::gap(const Team& team, const Supply& supply) const {
  const Supply missing = team.need - supply;
  return std::min(std::max({divide_up(missing.room, team.unit), missing.fresh, missing.servers}),
                  scale_.max - supply.servers);
}

Placement::Request Pool::request(const Team& team, std::string_view location) const {
  return {deployment_.name, *team.revision, location, troubles_};
}

// Until a server has said what it holds, its config does.
void Pool::size_up(Team& team) const {
  if (team.unit == 0) team.unit = capacity_in(*team.revision, scale_.counter);
  if (team.unit == 0) team.unit = std::max<int64_t>(scale_.buffer(used_), 1);  // So that one starts, and says.
  if (scale_.counter.empty()) team.unit = 1;
  if (team.sessions == 0) team.sessions = std::max<int64_t>(capacity_in(*team.revision, config::kSessions), 1);

  const service::Waiting& all = planning_.waiting;
  for (auto one = all.lower_bound({deployment_.name, team.revision->number});
       one != all.end() && one->first.deployment == deployment_.name && one->first.revision == team.revision->number;
       ++one) {
    if (!location_.empty() && one->first.location != location_) continue;
    team.waiting[one->first.location] = one->second;
    team.need.fresh += team.servers_for(one->second);
  }
  team.need.room = team.need.fresh * team.unit;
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

void Pool::withdraw(const Member& member) {
  planning_.plan.withdraw(member);
  ++(member.report.in_use ? finishing_ : exiting_);
}

// An outdated server goes once the others that are up can do without it.
void Pool::withdraw_replaced() {
  Supply left = serving_.up;
  for (const Entry& entry : outdated_) left = left + supply_of(entry);
  std::ranges::stable_sort(outdated_, {}, [this](const Entry& one) {
    return std::tuple_cat(std::tuple(one.condition != Condition::starting, supply_of(one).room), by_node(*one.member));
  });
  // Until then, one that is in use may be needed for the next match too.
  const bool has_successor = serving_.up.servers > 0 || gap(serving_, {}) <= 0;
  std::erase_if(outdated_, [&](const Entry& entry) {
    const Member& member = *entry.member;
    const Supply own = supply_of(entry);
    const bool is_busy = entry.condition == Condition::busy;
    if (is_busy && !has_successor && !member.is_drained()) return false;
    const bool is_no_loss = entry.condition == Condition::out || (is_busy && own.room == 0) ||
                            (entry.condition == Condition::starting && !member.launch.has_worked);
    if (!is_no_loss && gap(serving_, left - own) > 0) return false;
    left = left - own;
    withdraw(member);
    return true;
  });
}

// A pool that is in no one location must still start a server where a match waits for it.
int64_t Pool::start_for_waiting(Team& team, int64_t most) {
  int64_t started = 0;
  for (const auto& [location, matches] : team.waiting) {
    if (location == location_) continue;
    const int64_t count = std::min(team.servers_for(matches) - team.fresh_in(location), most - started);
    started += planning_.placement.place(request(team, location), count, planning_.clock.now(), planning_.plan.starts);
  }
  return started;
}

void Pool::grow(Team& team, Outlook& outlook) {
  const int64_t missing = gap(team, team.all());
  const int64_t below_max = std::min(scale_.max + surge_ - total_, scale_.max - team.all().servers - team.out);
  int64_t allowed = below_max;
  if (&team == &serving_ && !outdated_.empty()) {
    Supply with_outdated = team.up;
    for (const Entry& entry : outdated_) with_outdated = with_outdated + supply_of(entry);
    allowed = std::min(allowed, std::max<int64_t>(gap(team, with_outdated), 0) + surge_ - team.starting);
  }
  const int64_t most = std::min(allowed, static_cast<int64_t>(kMaxStartsInAPlan - planning_.plan.starts.size()));
  int64_t started = start_for_waiting(team, most);
  started += planning_.placement.place(request(team, location_), std::min(missing, most) - started,
                                       planning_.clock.now(), planning_.plan.starts);
  team.starting += started;
  total_ += started;
  if (started >= missing || planning_.plan.starts.size() == kMaxStartsInAPlan) return;

  const bool lacks_node = started < allowed;
  const auto shortage =
      lacks_node ? planning_.placement.explain(request(team, location_), planning_.clock) : Placement::Shortage{true};
  if (lacks_node || started >= below_max) {
    outlook.places[location_].missing += missing - started;
    outlook.hold_up(lacks_node ? shortage.words
                               : cat("it is at its max of ", scale_.max, location_.empty() ? "" : " in ", location_));
  }
  if (shortage.is_lack_of_slots && team.starting == 0 && exiting_ == 0) make_way(team);
}

// With no room to surge, one old server goes before its successor comes: an idle one, or else one that is in use.
bool Pool::make_way(const Team& team) {
  const bool is_first_candidate = &team == &candidate_ && team.up.servers + team.out == 0 && scale_.max > 0;
  const std::vector<Entry>& old = outdated_.empty() && is_first_candidate ? serving_.entries : outdated_;
  const auto rank = [](const Entry& one) {
    const Node& node = *one.member->node;
    const bool helps = (node.takes_launches() || (node.draining && node.connected())) && !one.member->machine().empty();
    return std::tuple_cat(std::tuple(!helps, one.member->report.in_use), by_node(*one.member));
  };
  const auto chosen = std::ranges::min_element(old, {}, rank);
  if (chosen == old.end() || std::get<0>(rank(*chosen)) || (chosen->member->report.in_use && finishing_ > 0)) {
    return false;
  }
  withdraw(*chosen->member);
  return true;
}

// Once for each, since a pod that fits nowhere would otherwise empty the fleet.
void Pool::make_way_for_pod(const Team& team) {
  static constexpr Millis kSchedulersPatience = 5s;
  if (!may_surge_ || exiting_ > 0) return;
  const auto stuck = std::ranges::find_if(team.entries, [this](const Entry& one) {
    const KnownPod* pod = one.member->pod;
    return pod != nullptr && pod->lacks_room && !one.member->launch.had_way_made &&
           planning_.clock.has_passed(pod->since, kSchedulersPatience);
  });
  if (stuck != team.entries.end() && make_way(team)) planning_.plan.amend(*stuck->member).had_way_made = true;
}

// A cluster would add machines for them.
int64_t Pool::drop_unscheduled(Team& team, int64_t most) {
  int64_t dropped = 0;
  for (const Entry& entry : team.entries) {
    const KnownPod* pod = entry.member->pod;
    if (dropped == most || pod == nullptr || !pod->lacks_room || entry.condition != Condition::starting) continue;
    withdraw(*entry.member);
    --team.starting;
    ++dropped;
  }
  return dropped;
}

void Pool::shrink(Team& team) {
  const service::Pool key{deployment_.name, team.revision->number, location_};
  Peak& peak = planning_.peaks[key] = std::move(planning_.earlier[key]);
  const int64_t running = team.all().servers;
  const int64_t kept = peak.advance(running, running + gap(team, team.all()), scale_.down_after, planning_.clock);
  int64_t surplus = running - std::min(kept, scale_.max);
  if (surplus <= 0) return;
  surplus -= drop_unscheduled(team, surplus);

  std::erase_if(team.entries, [](const Entry& one) { return one.condition != Condition::ready; });
  std::ranges::stable_sort(team.entries, {}, [](const Entry& one) { return by_node(*one.member); });
  for (const Entry& entry : team.entries) {
    if (surplus-- == 0 || gap(team, team.up - supply_of(entry)) > 0) return;
    team.up = team.up - supply_of(entry);
    planning_.plan.amend(*entry.member).dismissed_at = planning_.clock.now();
    planning_.plan.dismissed.insert(entry.member->launch.role.server);
  }
}

// Matches that name no version wait for the serving revision, so only that one has room to offer.
void Pool::offer(const Team& team) const {
  wire::ByName<int64_t> free = planning_.placement.free_by_location(request(team, location_));
  if (free.empty()) free[location_] = 0;
  for (const auto& [location, slots] : free) {
    const int64_t coming = location_.empty() && free.size() > 1 ? team.fresh_in(location) : team.starting;
    const int64_t servers = coming + std::clamp<int64_t>(scale_.max - total_, 0, slots);
    service::Offer& one =
        planning_.plan.offers.emplace_back(service::Offer{{deployment_.name, team.revision->number, location},
                                                          team.revision->recipe.version,
                                                          team.revision->recipe.meta,
                                                          &team == &serving_ ? servers * team.sessions : 0});
    one.meta["deployment"] = deployment_.name;
    if (!location.empty()) one.meta["location"] = location;
  }
}

void Pool::decide(Outlook& outlook) {
  set_needs();
  withdraw_replaced();
  Outlook::Place& place = outlook.places[location_];
  place.wanted = wanted_;
  // Before anything is started, so that an offer does not change with our own answer to it.
  for (const Team* team : {&serving_, &candidate_}) {
    if (team->revision != nullptr) offer(*team);
    for (const auto& [location, matches] : team->waiting) place.waiting += matches;
  }
  for (Team* team : {&candidate_, &serving_}) {
    if (team->revision == nullptr) continue;
    grow(*team, outlook);
    make_way_for_pod(*team);
  }
  for (Team* team : {&candidate_, &serving_}) {
    if (team->revision != nullptr) shrink(*team);
  }
}

}  // namespace fleet::scaler
