#pragma once

#include "service/planner/placement.h"
#include "service/planner/plan.h"

namespace fleet::planner {

// What the pools of one plan share.
struct PlanContext {
  Plan& plan;
  PlanClock clock;
  Placement placement;
  const matchmaker::Waiting& waiting;
  Peaks earlier;
  Peaks& peaks;  // What no pool moves here from `earlier` is forgotten.
};

// What some servers offer, or what is asked of them. All three must be met.
struct Supply {
  int64_t room = 0;   // For the buffer: idle servers, or what is free in a counter.
  int64_t fresh = 0;  // For matches that wait: servers that nobody uses.
  int64_t servers = 0;

  Supply operator+(const Supply& other) const {
    return {room + other.room, fresh + other.fresh, servers + other.servers};
  }
  Supply operator-(const Supply& other) const {
    return {room - other.room, fresh - other.fresh, servers - other.servers};
  }
};

// The servers of one deployment in one of its locations: which to start, and which to ask to leave.
class Pool {
 public:
  Pool(const Deployment& deployment, std::string location, const Scale& scale, const FailureBackoff& backoff,
       PlanContext& context);

  void add(const Replica& replica, ReplicaState state);
  void decide(DeploymentStatus& status);

 private:
  struct Entry {
    const Replica* replica;
    ReplicaState state;
  };

  // Those of a revision that is wanted.
  struct ReplicaSet {
    const Revision* revision = nullptr;
    int64_t unit = 0;      // The room in a fresh one.
    int64_t sessions = 0;  // And its capacity for matches.
    Supply up;
    int64_t starting = 0;
    int64_t out = 0;
    std::vector<Entry> entries;
    wire::ByName<int64_t> waiting;  // Matches, by location.
    Supply need;

    Supply all() const { return up + Supply{starting * unit, starting, starting}; }
    int64_t servers_for(int64_t matches) const { return (matches + sessions - 1) / sessions; }
    int64_t fresh_in(std::string_view location) const;
  };

  Supply supply_of(const Entry& entry) const;
  int64_t gap(const ReplicaSet& set, const Supply& supply) const;  // In servers. Less than 0 is a surplus.
  Placement::Request request(const ReplicaSet& set, std::string_view location) const;

  void size_up(ReplicaSet& set) const;
  void set_needs();
  void withdraw_replaced();
  void withdraw(const Replica& replica);
  void grow(ReplicaSet& set, DeploymentStatus& status);
  int64_t start_for_waiting(ReplicaSet& set, int64_t most);
  bool make_way(const ReplicaSet& set);
  void make_way_for_pod(const ReplicaSet& set);
  int64_t drop_unscheduled(ReplicaSet& set, int64_t most);
  void shrink(ReplicaSet& set);
  void offer(const ReplicaSet& set) const;

  const Deployment& deployment_;
  const std::string location_;
  const Scale& scale_;
  const FailureBackoff& backoff_;
  PlanContext& context_;

  ReplicaSet serving_;
  ReplicaSet candidate_;
  std::vector<Entry> outdated_;  // Of any other revision, or on a node that is being drained.
  int64_t total_ = 0;            // With those that are leaving.
  int64_t used_ = 0;             // In the units of the buffer.
  int64_t in_use_ = 0;
  int64_t exiting_ = 0;  // Leaving, and not in use: their slots will be free in a moment.
  int64_t finishing_ = 0;
  bool may_surge_ = false;
  int64_t wanted_ = 0;
  int64_t surge_ = 0;
};

}  // namespace fleet::planner
