#include "service/planner/renting.h"

#include <deque>
#include <ranges>

#include "base/text.h"
#include "service/planner/machine_fitness.h"
#include "service/planner/machine_upkeep.h"
#include "service/planner/placement.h"

namespace fleet::planner {

namespace {

constexpr int64_t kMostAddsAtOnce = 8;  // In each group.

// A node, or a machine that is not one yet.
struct Host {
  // The order in which a need turns to them.
  enum class Stage : uint8_t { open, booting, emptying, unmade, closed };

  const Place* place = nullptr;
  Stage stage = Stage::closed;
  Resources free;
  int64_t load = 0;
  const wire::NodeId* machine = nullptr;  // If it is rented, and has a record.
  std::optional<Purpose> purpose;

  bool is_kept() const { return stage != Stage::emptying || purpose; }
};

struct Group {
  const MachineGroup& config;
  const MachineGroupRecord& record;
  MachineGroupStatus& status;
  std::vector<Host*> hosts;        // Those that count towards its min, or could.
  std::vector<const Node*> nodes;  // Of those.
  int64_t counted = 0;             // Towards its max.
  int64_t booting = 0;
  int64_t unanswered = 0;

  bool is_failing() const { return record.adds.count + record.lists.count > 0; }
  int64_t kept() const { return std::ranges::count_if(hosts, &Host::is_kept); }
};

bool suits(const Place& place, const RoomNeed& need) {
  return (need.location.empty() || place.location == need.location) && place.can_run(need.revision->kind) &&
         need.pool->backoff.find(place.id, need.revision->number) == nullptr;
}

// Answers how many of those servers it takes.
int64_t pack(Host& host, const RoomNeed& need) {
  const Resources& each = need.revision->needs;
  const int64_t count = std::min(host.free.room_for(each), need.servers);
  if (count == 0 || !suits(*host.place, need)) return 0;
  host.free = host.free - Resources{count, count * each.millicpus, count * each.memory_mb};
  return count;
}

class Renting {
 public:
  Renting(const FleetState& fleet, std::span<Pool* const> pools, PlanClock& clock, Plan& plan)
      : fleet_(fleet), clock_(clock), plan_(plan), machines_(plan.machines) {
    for (const Pool* pool : pools) pools_[{pool->deployment.name, pool->location}] = pool;
    for (const MachineGroup& one : fleet.machine_groups()) {
      groups_.push_back({one, machines_.latest_group(fleet, one.name), machines_.statuses[one.name]});
    }
    list_hosts();
  }

  void run(std::vector<RoomNeed> needs, NeedlessSince& needless_since) {
    for (Group& group : groups_) shrink_to_max(group);
    std::ranges::stable_sort(needs, {}, &RoomNeed::purpose);
    for (RoomNeed& need : needs) meet(need);
    for (Group& group : groups_) keep_spares(group);
    for (Group& group : groups_) keep_minimum(group);
    find_needless();
    const NeedlessSince earlier = std::exchange(needless_since, {});
    for (Group& group : groups_) conclude(group, earlier, needless_since);
  }

 private:
  void list_hosts() {
    std::map<wire::NodeId, Resources> starting;
    for (const Launch& start : plan_.starts) starting[start.node] = starting[start.node] + start.takes();
    std::map<wire::NodeId, Host*> by_node;
    for (const auto& [id, node] : fleet_.nodes()) {
      by_node[id] = &hosts_.emplace_back(host_of(node, starting[id]));
    }
    for (const auto& [name, stored] : fleet_.machines()) {
      const MachineGroup* config = fleet_.find_machine_group(stored.group);
      if (config != nullptr) add_machine(groups_[config->place.tier - 1], name, by_node[name]);
    }
    for (Host& host : hosts_) {
      if (host.stage != Host::Stage::closed) by_preference_.push_back(&host);
    }
    const auto rank = [](const Host* one) { return std::tuple(one->stage, one->place->tier, -one->load); };
    std::ranges::stable_sort(by_preference_, {}, rank);
    for (Group& group : groups_) std::ranges::stable_sort(group.hosts, {}, rank);
  }

  // The room of an idle server that is leaving is as good as free.
  Host host_of(const Node& node, const Resources& starting) {
    Host host{.place = &node, .free = node.free() - starting, .load = node.load() + starting.slots};
    if (node.takes_launches()) host.stage = Host::Stage::open;
    for (const ServerId& id : node.servers) {
      const Replica& replica = *fleet_.find(id);
      if (!is_leaving(replica) || replica.report.in_use || replica.is_out_of_reach(clock_)) continue;
      host.free = host.free + replica.launch.takes();
      --host.load;
    }
    return host;
  }

  bool is_leaving(const Replica& replica) {
    return replica.state(clock_) == ReplicaState::leaving || plan_.withdraws(replica) ||
           plan_.dismissed.contains(replica.launch.role.server);
  }

  void add_machine(Group& group, const wire::NodeId& name, Host* host) {
    const Machine& machine = machines_.latest(fleet_, name);
    if (!machine.is_gone()) ++group.counted;
    if (machine.state() == MachineState::booting) {
      if (is_missing(machine, group.config, clock_)) return;
      ++group.booting;
      if (machine.answered_at == kNever && !machine.was_listed) ++group.unanswered;
      host = &hosts_.emplace_back(Host{&group.config.place, Host::Stage::booting, group.config.place.capacity});
      // Nothing counts on one of a group that has been failing, or a group that works would never get its turn.
      if (group.record.adds.count > 0) *host = {.place = host->place, .purpose = Purpose::trial};
    } else if (host == nullptr || machine.state() >= MachineState::removing) {
      return;
    } else if (const Node& node = *fleet_.find_node(name); !node.connected()) {
      if (node.draining || clock_.has_given_up_on(node.cut_off_at)) return;
      host->purpose = host->load > 0 ? Purpose::servers : Purpose::spare;  // As it was, until it has dialled again.
    } else if (node.is_drained_from_outside()) {
      return give_up_if_drained(name);
    } else if (machine.is_emptying) {
      host->stage = Host::Stage::emptying;
      if (!node.unavailable.empty()) host->free = {};
    }
    host->machine = &name;
    group.hosts.push_back(host);
    if (machine.has_joined()) group.nodes.push_back(fleet_.find_node(name));
  }

  void give_up_if_drained(const wire::NodeId& name) {
    const Node& node = *fleet_.find_node(name);
    if (node.is_drained()) return machines_.amend(fleet_, name).give_up("", clock_.now());
    const Time reclaimed_at = node.record.status.reclaimed_at;
    machines_.notes[name] = cat(node.load() > 0 ? cat("it waits for its servers, of which it has ", node.load())
                                                : "it waits until its match files and results are delivered",
                                reclaimed_at == kNever ? "" : "; its cloud takes it back at " + rfc3339(reclaimed_at));
  }

  // For a max that has been lowered. Those that are too many are emptied whatever they run.
  void shrink_to_max(Group& group) {
    while (std::ssize(group.hosts) > group.config.max) {
      Host& host = *group.hosts.back();
      group.hosts.pop_back();
      if (host.stage == Host::Stage::emptying) {
        give_up_if_drained(*host.machine);
      } else if (const Machine& machine = machines_.latest(fleet_, *host.machine); machine.has_joined()) {
        machines_.amend(fleet_, *host.machine).is_emptying = true;
      } else if (!machine.is_adopted) {
        machines_.amend(fleet_, *host.machine).give_up("", clock_.now());
      }
      host.free = {};
    }
  }

  void meet(RoomNeed& need) {
    const auto take = [&](Host& host) {
      const int64_t taken = pack(host, need);
      need.servers -= taken;
      if (taken > 0 && !host.purpose) host.purpose = need.purpose;
    };
    for (Host* host : by_preference_) {
      if (need.servers > 0) take(*host);
    }
    for (Group& group : groups_) {
      if (need.servers == 0 || !could_serve(group, need)) continue;
      while (need.servers > 0) {
        Host* added = add_host(group);
        if (added == nullptr) break;
        take(*added);
      }
    }
  }

  bool could_serve(Group& group, const RoomNeed& need) {
    const Place& expected = group.config.place;
    if (expected.provider != need.revision->kind.provider) return false;
    if (!need.location.empty() && expected.location != need.location) return false;
    const Fitness fitness = judge_fitness(fleet_, group.config, group.nodes, need, clock_, machines_);
    if (fitness.why_not.empty()) return true;
    if (need.purpose != Purpose::shortage) return false;
    group.status.add_condition(cat("none is added for ", need.pool->deployment.name, ": ", fitness.why_not));
    const bool may_try = fitness.needs_trial && group.booting == 0 && knows_all_of(group);
    if (Host* added = may_try ? add_host(group) : nullptr) {
      added->purpose = Purpose::trial;
      note_unfit(fleet_, group.config, need, fitness.why_not, clock_.now(), machines_);
    }
    return false;
  }

  // Null if the group can give none that may be counted on.
  Host* add_host(Group& group) {
    if (group.counted >= group.config.max) {
      group.status.add_condition(cat("it is at its max of ", group.config.max));
      return nullptr;
    }
    const bool may_try = group.record.lists.count == 0 && group.booting == 0 &&
                         clock_.has_passed(group.record.adds.retry_at(kLongestAddWait));
    if (group.is_failing() && !may_try) return nullptr;

    ++group.counted;
    ++group.booting;
    Host& host = hosts_.emplace_back(Host{&group.config.place, Host::Stage::unmade, group.config.place.capacity});
    group.hosts.push_back(&host);
    if (group.is_failing()) {
      host.purpose = Purpose::trial;
      return nullptr;
    }
    by_preference_.push_back(&host);
    return &host;
  }

  void keep_spares(Group& group) {
    int64_t missing =
        group.config.spare - std::ranges::count(group.hosts, std::optional(Purpose::spare), &Host::purpose);
    for (Host* host : group.hosts) {
      if (missing <= 0 || host->purpose || host->load > 0) continue;
      host->purpose = Purpose::spare;
      --missing;
    }
    add_for(group, Purpose::spare, missing);
  }

  void keep_minimum(Group& group) {
    int64_t missing = group.config.min - group.kept();
    for (Host* host : group.hosts) {
      if (missing <= 0 || host->is_kept()) continue;
      host->purpose = Purpose::minimum;
      --missing;
    }
    add_for(group, Purpose::minimum, missing);
  }

  void add_for(Group& group, Purpose purpose, int64_t count) {
    for (; count > 0; --count) {
      Host* added = add_host(group);
      if (added == nullptr) return;
      added->purpose = purpose;
    }
  }

  // From the last machine on, since each may move its servers only to those before it.
  void find_needless() {
    for (Group& group : groups_ | std::views::reverse) {
      int64_t above_min = group.kept() - group.config.min;
      for (Host* host : group.hosts | std::views::reverse) {
        if (host->stage == Host::Stage::emptying) continue;
        if (!host->purpose && above_min <= 0) {
          host->purpose = Purpose::minimum;
        } else if (!host->purpose && (host->load == 0 || move_servers_of(*host))) {
          host->purpose = Purpose::idle;
          --above_min;
        } else if (host->load > 0) {
          host->purpose = Purpose::servers;
        }
      }
    }
  }

  // A server that is in use keeps its machine: a drain would close its match to players who are yet to join.
  bool move_servers_of(const Host& host) {
    const Node& node = *fleet_.find_node(*host.machine);
    if (!node.strays.empty() || host.load > std::ssize(node.servers)) return false;
    std::vector<std::pair<Host*, Host>> before;
    const auto move = [&](const ServerId& id) {
      const Replica& replica = *fleet_.find(id);
      if (replica.report.in_use) return false;
      if (is_leaving(replica)) return true;
      const std::optional<RoomNeed> need = need_of(replica);
      for (Host* other : by_preference_) {
        if (!need || other == &host || other->stage != Host::Stage::open) return false;
        if (!other->free.holds(need->revision->needs) || other->purpose == Purpose::spare) continue;
        before.emplace_back(other, *other);
        if (pack(*other, *need) == 0) continue;
        other->purpose = Purpose::servers;
        return true;
      }
      return false;
    };
    if (std::ranges::all_of(node.servers, move)) return true;
    for (const auto& [other, as_it_was] : before | std::views::reverse) *other = as_it_was;
    return false;
  }

  // Nothing for a server whose like could not be started again.
  std::optional<RoomNeed> need_of(const Replica& replica) const {
    const wire::Role& role = replica.launch.role;
    auto found = pools_.find({role.deployment, ""});
    if (found == pools_.end()) found = pools_.find({role.deployment, replica.launch.location});
    if (found == pools_.end()) return std::nullopt;
    const Pool& pool = *found->second;
    const Revision* revision = pool.deployment.find(role.revision);
    if (revision == nullptr || revision->is_lost) return std::nullopt;
    return RoomNeed{&pool, revision, pool.location, 1};
  }

  // Without a list from since the store could have changed, there may be machines that no record counts.
  bool knows_all_of(const Group& group) const {
    return clock_.is_since_our_return(group.record.listed_at) && group.record.listed_at != Time();
  }

  void conclude(Group& group, const NeedlessSince& earlier, NeedlessSince& needless_since) {
    for (const Host* host : group.hosts) {
      if (host->purpose) ++group.status.machines[static_cast<size_t>(*host->purpose)];
      if (host->stage == Host::Stage::unmade) {
        if (knows_all_of(group) && group.unanswered++ < kMostAddsAtOnce) machines_.adds.push_back(group.config.name);
        continue;
      }
      const wire::NodeId& name = *host->machine;
      if (host->stage == Host::Stage::emptying) {
        if (host->purpose) machines_.amend(fleet_, name).is_emptying = false;
        if (!host->purpose) give_up_if_drained(name);
      } else if (host->purpose == Purpose::idle && host->place != &group.config.place) {
        const Time since = needless_since[name] = earlier.contains(name) ? earlier.at(name) : clock_.now();
        if (clock_.has_passed(since, group.config.idle_time)) machines_.amend(fleet_, name).is_emptying = true;
      }
    }
  }

  const FleetState& fleet_;
  PlanClock& clock_;
  Plan& plan_;
  MachinePlan& machines_;
  std::map<std::pair<std::string_view, std::string_view>, const Pool*> pools_;  // By deployment and location.
  std::vector<Group> groups_;
  std::deque<Host> hosts_;
  std::vector<Host*> by_preference_;  // Those that have room to give.
};

}  // namespace

void rent_machines(const FleetState& fleet, std::span<Pool* const> pools, std::vector<RoomNeed> needs,
                   NeedlessSince& needless_since, PlanClock& clock, Plan& plan) {
  Renting(fleet, pools, clock, plan).run(std::move(needs), needless_since);
}

}  // namespace fleet::planner
