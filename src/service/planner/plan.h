#pragma once

#include "service/planner/fleet_state.h"
#include "service/planner/forecast.h"
#include "service/planner/machine_plan.h"
#include "service/planner/sizing.h"
#include "service/planner/waits.h"
#include "wire/requests.h"

namespace fleet::planner {

using Peaks = std::map<matchmaker::PoolKey, Peak>;
using Forecasts = std::map<std::array<std::string, 3>, Forecast>;  // By deployment, location and counter.

using NeedlessSince = std::map<wire::NodeId, Time>;  // By rented machine.

// All that is carried from one plan to the next. Losing it only delays things.
struct PlannerMemory {
  Disruptions disruptions;
  Peaks peaks;
  Forecasts forecasts;
  Waits waits;
  NeedlessSince needless_since;
};

// How a deployment stands, for people.
struct DeploymentStatus {
  struct Location {
    int64_t wanted = 0;
    int64_t waiting = 0;  // Matches.
    int64_t missing = 0;  // Servers that are wanted and cannot be started.
    int64_t buffer = 0;
    std::optional<AutoBuffer> forecast;
    bool is_at_max = false;  // All the servers that it may have are in use.
  };

  // What a server can wait for.
  enum class Wait : uint8_t { room, download, slow_download, start, match_end, return_to_reach, delivery, removal };
  static constexpr std::array<std::string_view, 8> kWaits = {
      "room", "download", "slow_download", "start", "match_end", "return_to_reach", "delivery", "removal"};

  // By revision and location, then ReplicaState.
  std::map<std::pair<int64_t, std::string>, std::array<int64_t, 5>> servers;
  wire::ByName<Location> locations;
  std::vector<std::string> conditions;
  std::array<int64_t, kWaits.size()> waits{};  // In servers.
  bool is_stalled = false;                     // Its trial has had its time, and has nowhere to run.

  int64_t waiting_for(Wait what) const { return waits[static_cast<size_t>(what)]; }

  std::string cause() const { return conditions.empty() ? "" : ": " + conditions.front(); }  // To follow a sentence.
  void add_condition(std::string words);
};

struct Plan {
  // These are committed together, and only then does anybody hear of them.
  std::vector<Launch> starts;  // Without ids or tokens yet.
  std::map<ServerId, Launch> amended;
  std::set<ServerId> dismissed;  // Among those: to be asked to leave only if they are idle.
  std::vector<Deployment> advanced;
  std::vector<Launch> counted;  // Ended ones, which those have taken into their track records.
  std::vector<std::string> removed;
  std::vector<wire::NodeId> forgotten;  // With their drains.

  // These follow from what is committed already, and are said until they show.
  std::vector<std::pair<ServerId, wire::LeaveReason>> agents_to_leave;
  std::vector<ServerId> agents_to_ping;
  std::vector<std::pair<ServerId, wire::GameExited>> exits_to_tell;
  std::vector<ServerId> withdrawn;  // For their providers to clear away, when that is safe.

  MachinePlan machines;
  std::vector<matchmaker::Offer> offers;
  wire::ByName<DeploymentStatus> statuses;
  Time reconsider_at = kNever;

  Launch& amend(const Replica& replica) {
    return amended.try_emplace(replica.launch.role.server, replica.launch).first->second;
  }
  void withdraw(const Replica& replica, std::string failure = "");
  bool withdraws(const Replica& replica) const;  // And no earlier plan has.
  void dismiss(const Replica& replica, Time now);
};

inline constexpr size_t kMaxStartsInAPlan = 256;  // The next plan follows as soon as this one is committed.
inline constexpr Millis kNodeKeptWhileAway = 600s;
inline constexpr Millis kDrainedNodeKeptWhileAway = 24h;  // Its drain goes with it, and must outlast a maintenance.

// The whole planner: how many servers are wanted (sizing), where they go (sharing and placement), how a rollout
// advances (replacement and rollout), and how many machines that takes (renting).
Plan plan(const FleetState& fleet, const matchmaker::Waiting& waiting, PlannerMemory& memory, Time now);

}  // namespace fleet::planner
