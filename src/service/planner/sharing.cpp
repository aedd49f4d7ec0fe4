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
  PoolEntry* entry = nullptr;
};

// The order in which a wait turns to them.
enum class Holding : uint8_t { leaving_idle, spare, leaving_in_use, in_use };
constexpr std::array kHoldings = {Holding::leaving_idle, Holding::spare, Holding::leaving_in_use, Holding::in_use};

bool is_above_floor(const Pool& pool) { return pool.serving.all().servers > pool.serving.need.servers; }

// The holders of one place that would give way together.
struct Gathered {
  struct Member {
    std::list<Holder>* list;
    std::list<Holder>::iterator holder;
    Holding holding;
  };

  std::vector<Member> members;
  Resources room;

  // False if its pool cannot spare it as well.
  bool add(const Member& member) {
    const Pool* pool = member.holder->pool;
    const int64_t given = std::ranges::count(members, pool, [](const Member& one) { return one.holder->pool; });
    if (pool != nullptr && pool->serving.all().servers - given <= pool->serving.need.servers) return false;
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
      if (account.may_start <= 0 || account.full_locations.contains(wait.location)) return;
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
      if (place.is_elastic || !placement_.is_open(place)) return;
      holders_[{place.provider, holding}][place.location].push_back(holder);
    };
    for (const Replica* one : leavers_) {
      add(one->report.in_use ? Holding::leaving_in_use : Holding::leaving_idle, {one});
    }
    for (Pool* pool : pools_) {
      const bool has_one_match_each = pool->scale.counter.empty() && pool->serving.sessions == 1;
      for (PoolEntry& entry : pool->serving.entries) {
        const bool is_playing = entry.state == ReplicaState::busy && entry.replica->report.connected();
        if (is_spare(*pool, entry)) add(Holding::spare, {entry.replica, pool, &entry});
        if (is_playing && has_one_match_each) add(Holding::in_use, {entry.replica, pool, &entry});
      }
    }
  }

  // A server that is in use passes from one of its pool's waiting matches to the next, and is never seen idle. So a
  // pool whose waits are shorter gives one up when its match has ended.
  bool would_yield(const Holder& holder, Holding holding, const Wait& wait) {
    if (holder.pool == nullptr) return true;
    const Pool& pool = *holder.pool;
    if (!is_above_floor(pool)) return false;
    const Time their_oldest = accounts_[&pool.serving].oldest_wait;
    const bool has_lead = their_oldest != kNever && wait.since + kLeadToTakeOver <= their_oldest;
    if (holding == Holding::in_use) return has_lead && pool.leaving_in_use == 0;
    const bool is_needed = pool.serving.all().fresh <= pool.serving.need.fresh;
    return (has_lead || !is_needed) && has_fresh(pool.serving, holder.replica->launch.location);
  }

  // Takes the first holders that, with what is free in their place, make room for the wait. Waits come oldest first, so
  // a server that does not yield to one would yield to none after it.
  bool take_room(std::list<Holder>& holders, Holding holding, const Wait& wait,
                 std::map<const Place*, Gathered>& by_place) {
    const Revision& revision = *wait.set->revision;
    for (auto next = holders.begin(); next != holders.end();) {
      const auto holder = next++;
      if (!would_yield(*holder, holding, wait)) {
        holders.erase(holder);
        continue;
      }
      const Place& place = *holder->replica->place;
      if (!place.can_run(revision.server_template)) continue;
      Gathered& gathered = by_place[&place];
      if (!gathered.add({&holders, holder, holding})) continue;
      if (!(placement_.free_in(place) + gathered.room).size().holds(revision.needs.size())) continue;
      if (!wait.pool->backoff.take_try(place.id, revision.number)) continue;

      for (const auto& [list, one, how] : gathered.members) {
        if (how == Holding::spare) plan_.dismiss(*one->replica, now_);
        if (how == Holding::in_use) plan_.withdraw(*one->replica);
        if (one->pool != nullptr) one->pool->give_up(*one->entry);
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

bool is_spare(const Pool& pool, const PoolEntry& entry) {
  const Replica& replica = *entry.replica;
  const bool is_between_matches =
      entry.state == ReplicaState::starting && replica.launch.has_worked && replica.report.connected();
  return (entry.state == ReplicaState::ready || is_between_matches) && is_above_floor(pool);
}

void serve_waiting_matches(std::span<Pool* const> pools, std::span<const Replica* const> leavers, const Waits& waits,
                           Placement& placement, Time now, Plan& plan) {
  Sharing(pools, leavers, placement, now, plan).run(waits);
}

}  // namespace fleet::planner
