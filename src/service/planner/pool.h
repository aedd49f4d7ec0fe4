#pragma once

#include "service/planner/deployment.h"
#include "service/planner/replica.h"

namespace fleet::planner {

class FailureBackoff;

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

struct PoolEntry {
  const Replica* replica;
  ReplicaState state;

  // The order in which to give servers up: the last tier and the emptiest machine first, and all of one before any of
  // the next.
  std::tuple<bool, int64_t, int64_t, std::string_view> machine_rank() const {
    const Observation& observed = replica->observed;
    return {!observed.is_drained, -observed.machine_tier, observed.machine_load, observed.machine};
  }
};

// A pool's servers of one revision that is wanted.
struct ReplicaSet {
  const Revision* revision = nullptr;
  int64_t unit = 0;      // The room in a fresh server.
  int64_t sessions = 0;  // And its capacity for matches.
  Supply up;
  int64_t starting = 0;
  int64_t out = 0;
  std::vector<PoolEntry> entries;
  wire::ByName<int64_t> fresh;    // Servers that are starting or ready, by location.
  wire::ByName<int64_t> waiting;  // Matches, by location.
  Supply need;

  Supply all() const { return up + Supply{starting * unit, starting, starting}; }
  int64_t servers_for(int64_t matches) const { return (matches + sessions - 1) / sessions; }
  int64_t fresh_in(std::string_view location) const;
};

// The servers of one deployment in one of its locations, counted for the steps of one plan.
struct Pool {
  const Deployment& deployment;
  std::string location;  // Empty for any.
  const Scale& scale;
  FailureBackoff& backoff;

  ReplicaSet previous;  // Without a revision, unless one is kept for the matches that name its version.
  ReplicaSet serving{&deployment.serving()};
  ReplicaSet candidate{deployment.candidate()};  // Without a revision, unless one is being tried.
  std::vector<PoolEntry> outdated;               // Of any other revision, or on a machine that is being drained.
  bool is_replacing = deployment.candidate() != nullptr;  // Or it has outdated servers, even ones that are leaving.
  int64_t total = 0;  // With those that are leaving, but not most of those that are out of reach.
  int64_t used = 0;   // In the units of the buffer.
  int64_t in_use = 0;
  int64_t leaving_idle = 0;  // Their room will be free in a moment.
  int64_t leaving_in_use = 0;
  int64_t silent = 0;               // Servers that are out of reach on machines that are not.
  int64_t finishing = 0;            // Servers that stay with no game: they deliver, or linger.
  const Launch* failing = nullptr;  // The latest that has failed to start, and still counts towards max.
  int64_t wanted = 0;
  int64_t unproven_room = 0;  // The part of an automatic buffer that is too bold a guess to rent machines for.

  // Whether a server of an earlier version has lost its reason to stay. It has no successor to wait for.
  bool has_no_use_for(const Replica& replica) const;
  void add(const Replica& replica, ReplicaState state);
  void add_out_of_reach(const Replica& replica);
  void add_finishing();
  void count_start(ReplicaSet& set, const Place& place);
  void count_as_leaving(const Replica& replica);
  void give_up(ReplicaSet& set, PoolEntry& entry);  // One that this plan asks to leave.
  std::vector<ReplicaSet*> sets();  // That have a revision. The candidate comes first, and the previous one last.
  Supply supply_of(const PoolEntry& entry) const;
  Supply supply_with_outdated() const;  // Of those and the serving revision's that are up.
};

}  // namespace fleet::planner
