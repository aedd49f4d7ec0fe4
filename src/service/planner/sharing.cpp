#include "service/planner/sharing.h"

#include "service/planner/replacement.h"

namespace fleet::planner {

namespace {

// A server that is handed over has to be started anew, so none moves between waits that are nearly alike.
constexpr Millis kLeadToTakeOver = 5s;

// The waiting matches that one server would take.
struct Wait {
  Time since;
  size_t rank;  // In its own pool, so that pools take turns among waits that began together.
  Pool* pool;
  ReplicaSet* set;
  std::string_view location;  // Empty for any.
};

// What a set's waits have had of it so far.
struct Account {
  Time oldest_wait = kNever;
  int64_t served = 0;  // By fresh servers of its own.
  wire::ByName<int64_t> served_in;
  int64_t may_start = 0;
  std::set<std::string_view> full_locations;
};

// A server that has room which a wait might get. One that is leaving already has no pool here.
struct Holder {
  const Replica* replica;
  Pool* pool = nullptr;
  ReplicaSet* set = nullptr;
  PoolEntry* entry = nullptr;
};

// The order in which a wait turns to them.
enum class Holding : uint8_t { leaving_idle, spare, leaving_in_use, in_use };
constexpr std::array kHoldings = {Holding::leaving_idle, Holding::spare, Holding::leaving_in_use, Holding::in_use};

bool is_above_floor(const ReplicaSet& set) { return set.all().servers > set.need.servers; }

// The serving revision and the previous one share their pool's max as neighbours share a node, so only a server of that
// pool can make room for such a wait.
bool is_crowded_out(const Wait& wait) {
  const Pool& pool = *wait.pool;
  const bool has_rival = wait.set == &pool.previous || (wait.set == &pool.serving && !pool.previous.entries.empty());
  return has_rival && room_below_max(pool) <= 0 && wait.set->all().servers + wait.set->out < pool.scale.max;
}

bool is_in(const Pool& pool, const Launch& launch) {
  return launch.role.deployment == pool.deployment.name && (pool.location.empty() || launch.location == pool.location);
}

// The holders of one place that would give way together.
struct Gathered {
  struct Member {
    std::list<Holder>* list;
    std::list<Holder>::iterator holder;
    Holding holding;
  };

  std::vector<Member> members;
  Resources room;

  // False if its set cannot spare it as well.
  bool add(const Member& member) {
    const ReplicaSet* set = member.holder->set;
    const int64_t given = std::ranges::count(members, set, [](const Member& one) { return one.holder->set; });
    if (set != nullptr && set->all().servers - given <= set->need.servers) return false;
    members.push_back(member);
    room = room + member.holder->replica->launch.takes();
    return true;
  }
};

class Sharing {
 public:
  Sharing(std::span<Pool* const> pools, std::span<const Replica* const> leavers, Placement& placement, Time now,
          Plan& plan)
      : pools_(pools), leavers_(leavers), placement_(placement), now_(now), plan_(plan) {}

  void run(const Waits& waits) {
    std::vector<Wait> all;
    for (Pool* pool : pools_) {
      for (ReplicaSet* set : pool->sets()) add_waits(*pool, *set, waits, all);
    }
    std::ranges::stable_sort(all, {}, [](const Wait& wait) { return std::pair(wait.since, wait.rank); });
    for (const Wait& wait : all) {
      if (plan_.starts.size() == kMaxStartsInAPlan) return;
      serve(wait);
    }
  }

 private:
  using HoldersByLocation = wire::ByName<std::list<Holder>>;

  void add_waits(Pool& pool, ReplicaSet& set, const Waits& waits, std::vector<Wait>& all) {
    if (set.waiting.empty()) return;
    Account& account = accounts_[&set];
    account.may_start = allowance_for(pool, set).starts;
    for (const auto& [location, matches] : set.waiting) {
      const std::deque<Time>& since = waits.of({pool.deployment.name, set.revision->number, location});
      const int64_t servers = std::min(set.servers_for(matches), pool.scale.max);
      for (size_t rank = 0; std::cmp_less(rank, servers); ++rank) {
        all.push_back({since[rank * static_cast<size_t>(set.sessions)], rank, &pool, &set, location});
        account.oldest_wait = std::min(account.oldest_wait, all.back().since);
      }
    }
  }

  // Whether the set has a fresh server there, or anywhere, that no longer wait has had.
  bool has_fresh(const ReplicaSet& set, std::string_view location) {
    Account& account = accounts_[&set];
    if (set.all().fresh <= account.served) return false;
    return location.empty() || set.fresh_in(location) > account.served_in[std::string(location)];
  }

  void serve(const Wait& wait) {
    Account& account = accounts_[wait.set];
    if (!has_fresh(*wait.set, wait.location)) {
      if (account.full_locations.contains(wait.location)) return;
      if (is_crowded_out(wait)) {
        if (!make_room(wait)) account.full_locations.insert(wait.location);
        return;
      }
      if (account.may_start <= 0 || room_below_max(*wait.pool) <= 0) return;
      if (placement_.place(*wait.pool, *wait.set, wait.location, 1, now_, plan_) == 0) {
        if (make_room(wait)) {
          --account.may_start;
        } else {
          account.full_locations.insert(wait.location);
        }
        return;
      }
      --account.may_start;
    }
    ++account.served;
    ++account.served_in[std::string(wait.location)];
  }

  // A later plan gives that room, once it is free, to whichever match has then waited longest.
  bool make_room(const Wait& wait) {
    if (!has_listed_holders_) list_holders();
    std::map<const Place*, Gathered> by_place;
    for (const Holding holding : kHoldings) {
      HoldersByLocation& all = holders_[{wait.set->revision->server_template.provider(), holding}];
      if (!wait.location.empty()) {
        if (take_room(all[std::string(wait.location)], holding, wait, by_place)) return true;
        continue;
      }
      for (auto& [location, holders] : all) {
        if (take_room(holders, holding, wait, by_place)) return true;
      }
    }
    return false;
  }

  void list_holders() {
    has_listed_holders_ = true;
    const auto add = [this](Holding holding, const Holder& holder) {
      const Place& place = *holder.replica->place;
      if (!placement_.is_open(place)) return;
      holders_[{place.provider, holding}][place.location].push_back(holder);
    };
    for (const Replica* one : leavers_) {
      add(one->report.in_use ? Holding::leaving_in_use : Holding::leaving_idle, {one});
    }
    for (Pool* pool : pools_) {
      for (ReplicaSet* set : {&pool->previous, &pool->serving}) {
        const bool has_one_match_each = pool->scale.counter.empty() && set->sessions == 1;
        for (PoolEntry& entry : set->entries) {
          const bool is_playing = entry.state == ReplicaState::busy && entry.replica->report.connected();
          if (is_spare(*set, entry)) add(Holding::spare, {entry.replica, pool, set, &entry});
          if (is_playing && has_one_match_each) add(Holding::in_use, {entry.replica, pool, set, &entry});
        }
      }
    }
  }

  // A server that is in use passes from one of its pool's waiting matches to the next, and is never seen idle. So a
  // pool whose waits are shorter gives one up when its match has ended.
  bool would_yield(const Holder& holder, Holding holding, const Wait& wait) {
    if (holder.pool == nullptr) return true;
    const ReplicaSet& set = *holder.set;
    if (!is_above_floor(set)) return false;
    const Time their_oldest = accounts_[&set].oldest_wait;
    const bool has_lead = their_oldest != kNever && wait.since + kLeadToTakeOver <= their_oldest;
    if (holding == Holding::in_use) return has_lead && holder.pool->leaving_in_use == 0;
    const bool is_needed = set.all().fresh <= set.need.fresh;
    return (has_lead || !is_needed) && has_fresh(set, holder.replica->launch.location);
  }

  // Takes the first holders that, with what is free in their place, make room for the wait. Waits come oldest first, so
  // a server that does not yield to one would yield to none after it.
  bool take_room(std::list<Holder>& holders, Holding holding, const Wait& wait,
                 std::map<const Place*, Gathered>& by_place) {
    const Revision& revision = *wait.set->revision;
    const bool is_at_max = is_crowded_out(wait);
    for (auto next = holders.begin(); next != holders.end();) {
      const auto holder = next++;
      const Place& place = *holder->replica->place;
      if (place.is_elastic && !is_at_max) return false;  // Its own scheduler shares out its room.
      if (is_at_max && !is_in(*wait.pool, holder->replica->launch)) continue;
      if (!would_yield(*holder, holding, wait)) {
        holders.erase(holder);
        continue;
      }
      if (!place.can_run(revision.kind)) continue;
      Gathered& gathered = by_place[&place];
      if (!gathered.add({&holders, holder, holding})) continue;
      if (!(placement_.free_in(place) + gathered.room).size().holds(revision.needs.size())) continue;
      if (!wait.pool->backoff.take_try(place.id, revision.number)) continue;

      for (const auto& [list, one, how] : gathered.members) {
        if (how == Holding::spare) plan_.dismiss(*one->replica, now_);
        if (how == Holding::in_use) plan_.withdraw(*one->replica);
        if (one->pool != nullptr) one->pool->give_up(*one->set, *one->entry);
        list->erase(one);
      }
      placement_.hold_back(place, revision.needs - gathered.room.at_most(revision.needs));
      return true;
    }
    return false;
  }

  std::span<Pool* const> pools_;
  std::span<const Replica* const> leavers_;
  Placement& placement_;
  Time now_;
  Plan& plan_;
  std::map<const ReplicaSet*, Account> accounts_;
  std::map<std::pair<std::string_view, Holding>, HoldersByLocation> holders_;  // By provider.
  bool has_listed_holders_ = false;
};

}  // namespace

bool is_spare(const ReplicaSet& set, const PoolEntry& entry) {
  const Replica& replica = *entry.replica;
  const bool is_between_matches =
      entry.state == ReplicaState::starting && replica.launch.has_worked && replica.report.connected();
  return (entry.state == ReplicaState::ready || is_between_matches) && is_above_floor(set);
}

void serve_waiting_matches(std::span<Pool* const> pools, std::span<const Replica* const> leavers, const Waits& waits,
                           Placement& placement, Time now, Plan& plan) {
  Sharing(pools, leavers, placement, now, plan).run(waits);
}

}  // namespace fleet::planner
