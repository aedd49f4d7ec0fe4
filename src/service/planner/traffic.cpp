#include "service/planner/traffic.h"

#include "service/planner/fleet_state.h"

namespace fleet::planner {

// Only a change that was seen as it happened says when matches come. Room that is freed counts only once it is taken
// again, since its game may be about to exit.
void note_traffic(DeploymentState& group, const Scale& scale, Replica& replica, const AgentReport& before, Time now) {
  const Deployment& deployment = *group.deployment;
  const AgentReport& report = replica.report;
  if (!before.connected() || !report.connected() || before.counter_name != report.counter_name ||
      deployment.needs_version(replica.launch)) {
    return;
  }
  constexpr int64_t kLargestTake = 10'000;  // A wild count would drown all others in the sums.
  const auto taken =
      static_cast<double>(std::clamp(report.used(scale) - before.used(scale), -kLargestTake, kLargestTake));
  if (replica.freed == 0) replica.last_absence = 0ms;
  if (taken < 0) replica.freed -= taken;
  if (!before.in_rotation() && report.in_rotation()) {
    replica.last_absence = std::min<Millis>(now - before.since, deployment.policy.ready_timeout);
  }
  if (taken <= 0) return;

  const double reused = std::min(taken, replica.freed);
  replica.freed -= reused;
  const std::chrono::duration<double> saved = (group.start_times.usual() - replica.last_absence) * reused;
  Traffic& traffic = group.traffic[deployment.policy.is_anywhere() ? "" : replica.launch.location];
  traffic = traffic + Traffic::of_take(taken, saved.count());
}

}  // namespace fleet::planner
