#include "service/planner/plan.h"

#include "base/text.h"
#include "service/planner/pod_reconciler.h"
#include "service/planner/pool.h"
#include "service/planner/rollout.h"

namespace fleet::planner {

namespace {

void remind(const Replica& replica, Plan& plan) {
  const bool is_shown = replica.slot.state != wire::SlotState::idle;
  if (replica.report.connected() && !replica.report.leaving) plan.agents_to_leave.push_back(replica.launch.role.server);
  if (replica.launch.is_pod()) return;
  // A node that does not have it says so, which ends it. That must not happen while its agent is here.
  if (replica.node->connected() && !replica.slot.leaving && (is_shown || !replica.report.connected())) {
    plan.slots_to_free.emplace_back(replica.node->id, replica.launch.id);
  }
}

// What one launch needs, whatever the others do. False if it is to be counted on no longer.
bool look_after(const Replica& replica, const Deployment& deployment, Plan& plan, PlanClock& clock) {
  const Launch& launch = replica.launch;
  const AgentReport& report = replica.report;
  if (!launch.has_worked && (report.in_use || replica.is_steady(clock))) plan.amend(replica).has_worked = true;
  if (report.matches.exceeds(launch.matches) && is_watched(deployment, launch, clock)) {
    plan.amend(replica).matches = report.matches;
  }
  if (!report.is_known && clock.has_watched(replica.machine_cut_off_at(), kNodeKeptWhileAway)) {
    plan.amend(replica).ended_at = clock.now();
  }
  if (launch.is_pod() && !look_after_pod(replica, deployment, plan, clock)) return false;
  if (launch.withdrawn) {
    remind(replica, plan);
    return false;
  }

  const Seconds timeout = deployment.policy.ready_timeout;
  std::string failure;
  if (report.keeps_exiting && !report.in_use && !report.in_rotation()) {
    failure = "its game keeps exiting";
  } else if (replica.is_stuck(timeout, clock)) {
    if (!launch.has_worked) {
      const bool pod_waits = replica.pod != nullptr && !replica.pod->waiting_reason.empty();
      const std::string& why = pod_waits ? replica.pod->waiting_reason : report.detail;
      failure = cat("it was not ready within ", timeout.count(), " s", why.empty() ? "" : ": ", why);
    }
  } else if (replica.slot.state != wire::SlotState::idle || !replica.node->connected() ||
             !clock.has_passed(launch.created_at, replica.timeout())) {
    return true;
  }
  plan.withdraw(replica, std::move(failure));
  return false;
}

void count_in(DeploymentStatus& status, const Replica& replica, ReplicaState state) {
  ++status.servers[{replica.launch.role.revision, replica.launch.location}][static_cast<size_t>(state)];
}

// The servers of a deployment that is set aside still take matches, so their pods must still be kept from eviction.
void plan_set_aside(const DeploymentState& group, PlanContext& context) {
  DeploymentStatus& status = context.plan.statuses[group.deployment->name];
  for (const Replica& replica : group.replicas) {
    if (replica.pod != nullptr) sync_pod_and_agent(replica, context.plan);
    count_in(status, replica, replica.state(context.clock));
  }
}

void plan_group(const DeploymentState& group, const FleetState& fleet, PlanContext& context) {
  const Deployment& deployment = *group.deployment;
  if (deployment.is_set_aside) return plan_set_aside(group, context);
  Plan& plan = context.plan;
  DeploymentStatus& status = plan.statuses[deployment.name];
  Rollout rollout(group, context.clock);
  FailureBackoff backoff(group, context.clock);

  wire::ByName<Pool> pools;
  if (deployment.stage != Stage::removing) {
    for (const auto& [location, scale] : deployment.policy.pools) {
      pools.try_emplace(location, deployment, location, scale, backoff, context);
    }
  }
  for (const Replica& replica : group.replicas) {
    const bool is_kept = look_after(replica, deployment, plan, context.clock);
    if (!is_kept && !replica.launch.withdrawn && !plan.amend(replica).failure.empty()) backoff.add(plan.amend(replica));
    ReplicaState state = is_kept ? replica.state(context.clock) : ReplicaState::leaving;
    const auto pool = deployment.policy.is_anywhere() ? pools.begin() : pools.find(replica.launch.location);
    if (pool != pools.end()) {
      pool->second.add(replica, state);
    } else if (!replica.launch.withdrawn) {
      plan.withdraw(replica);
      state = ReplicaState::leaving;
    }
    rollout.add(replica, state);
    count_in(status, replica, state);
  }
  const size_t starts_before = plan.starts.size();
  for (auto& [location, pool] : pools) pool.decide(status);
  if (deployment.find(deployment.target)->server_template.pod) explain_pods(group, fleet, status);
  rollout.decide(std::span(plan.starts).subspan(starts_before), status, plan);
}

void look_after(const Node& node, Plan& plan, PlanClock& clock) {
  for (const wire::SlotStatus& stray : node.strays) {
    if (node.connected() && !stray.leaving && !stray.holds_run()) {
      plan.slots_to_free.emplace_back(node.id, stray.launch);
    }
  }
  if (!node.record.owner.empty() && node.servers.empty() && clock.has_watched(node.cut_off_at, kNodeKeptWhileAway)) {
    plan.forgotten.push_back(node.id);
  }
}

}  // namespace

int64_t Peak::advance(int64_t running, int64_t wanted, Millis window, PlanClock& clock) {
  const int64_t until_now = std::exchange(current_, wanted).value_or(running);
  while (!earlier_.empty() && earlier_.back().second <= std::max(until_now, wanted)) earlier_.pop_back();
  if (until_now > wanted) earlier_.emplace_back(clock.now(), until_now);
  while (!earlier_.empty() && clock.has_passed(earlier_.front().first, window)) earlier_.pop_front();
  return earlier_.empty() ? wanted : earlier_.front().second;
}

void Plan::withdraw(const Replica& replica, std::string failure) {
  Launch& launch = amend(replica);
  launch.withdrawn = true;
  launch.failure = std::move(failure);
  if (launch.failure.empty() || replica.pod == nullptr) return;
  launch.bad_machine = replica.pod->machine;
  launch.last_lines = replica.pod->last_lines;
}

void DeploymentStatus::add_condition(std::string words) {
  if (!words.empty() && std::ranges::count(conditions, words) == 0) conditions.push_back(std::move(words));
}

Plan plan(const FleetState& fleet, const matchmaker::Waiting& waiting, PlannerMemory& memory, Time now) {
  Plan result;
  PlanContext context{result,  PlanClock(now, memory.watching_since), Placement(fleet),
                      waiting, std::exchange(memory.peaks, {}),       memory.peaks};
  // Rollouts go first, so that a slot which one of them has freed is not taken by a neighbour.
  for (const bool is_settled : {false, true}) {
    for (const auto& [name, group] : fleet.groups()) {
      if (group.deployment && (group.deployment->stage == Stage::complete) == is_settled) {
        plan_group(group, fleet, context);
      }
    }
  }
  for (const auto& [id, node] : fleet.nodes()) look_after(node, result, context.clock);
  remove_stray_pods(fleet, result, context.clock);
  result.reconsider_at = context.clock.next();
  return result;
}

}  // namespace fleet::planner
