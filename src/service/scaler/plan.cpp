#include "service/scaler/plan.h"

#include "base/text.h"
#include "service/scaler/pod_care.h"
#include "service/scaler/pool.h"
#include "service/scaler/rollout.h"

namespace fleet::scaler {

namespace {

void remind(const Member& member, Plan& plan) {
  const bool is_shown = member.slot.state != wire::SlotState::idle;
  if (member.report.connected() && !member.report.leaving) plan.agents_to_leave.push_back(member.launch.role.server);
  if (member.launch.is_pod()) return;
  // A node that does not have it says so, which ends it. That must not happen while its agent is here.
  if (member.node->connected() && !member.slot.leaving && (is_shown || !member.report.connected())) {
    plan.slots_to_free.emplace_back(member.node->id, member.launch.id);
  }
}

// What one launch needs, whatever the others do. False if it is to be counted on no longer.
bool look_after(const Member& member, const Deployment& deployment, Plan& plan, Clock& clock) {
  const Launch& launch = member.launch;
  const Report& report = member.report;
  if (!launch.has_worked && (report.in_use || member.is_steady(clock))) plan.amend(member).has_worked = true;
  if (report.matches.exceeds(launch.matches) && is_watched(deployment, launch, clock)) {
    plan.amend(member).matches = report.matches;
  }
  if (!report.is_known && clock.has_watched(member.machine_cut_off_at(), kNodeKeptWhileAway)) {
    plan.amend(member).ended_at = clock.now();
  }
  if (launch.is_pod() && !look_after_pod(member, deployment, plan, clock)) return false;
  if (launch.withdrawn) {
    remind(member, plan);
    return false;
  }

  const Seconds timeout = deployment.policy.ready_timeout;
  std::string failure;
  if (report.keeps_exiting && !report.in_use && !report.in_rotation()) {
    failure = "its game keeps exiting";
  } else if (member.is_stuck(timeout, clock)) {
    if (!launch.has_worked) {
      failure = cat("it was not ready within ", timeout.count(), " s",
                    member.pod == nullptr || member.pod->holdup.empty() ? "" : ": " + member.pod->holdup);
    }
  } else if (member.slot.state != wire::SlotState::idle || !member.node->connected() ||
             !clock.has_passed(launch.created_at, member.patience())) {
    return true;
  }
  plan.withdraw(member, std::move(failure));
  return false;
}

void count_in(Outlook& outlook, const Member& member, Condition condition) {
  ++outlook.servers[{member.launch.role.revision, member.launch.location}][static_cast<size_t>(condition)];
}

// The servers of a deployment that is set aside still take matches, so their pods must still be kept from eviction.
void plan_set_aside(const Group& group, Planning& planning) {
  Outlook& outlook = planning.plan.outlooks[group.deployment->name];
  for (const Member& member : group.members) {
    if (member.pod != nullptr) sync_pod_and_agent(member, planning.plan);
    count_in(outlook, member, member.condition(planning.clock));
  }
}

void plan_group(const Group& group, const Fleet& fleet, Planning& planning) {
  const Deployment& deployment = *group.deployment;
  if (deployment.is_set_aside) return plan_set_aside(group, planning);
  Plan& plan = planning.plan;
  Outlook& outlook = plan.outlooks[deployment.name];
  Rollout rollout(group, planning.clock);
  Troubles troubles(group, planning.clock);

  wire::ByName<Pool> pools;
  if (deployment.stage != Stage::removing) {
    for (const auto& [location, scale] : deployment.policy.pools) {
      pools.try_emplace(location, deployment, location, scale, troubles, planning);
    }
  }
  for (const Member& member : group.members) {
    const bool is_kept = look_after(member, deployment, plan, planning.clock);
    if (!is_kept && !member.launch.withdrawn && !plan.amend(member).failure.empty()) troubles.add(plan.amend(member));
    Condition condition = is_kept ? member.condition(planning.clock) : Condition::leaving;
    const auto pool = deployment.policy.is_anywhere() ? pools.begin() : pools.find(member.launch.location);
    if (pool != pools.end()) {
      pool->second.add(member, condition);
    } else if (!member.launch.withdrawn) {
      plan.withdraw(member);
      condition = Condition::leaving;
    }
    rollout.add(member, condition);
    count_in(outlook, member, condition);
  }
  const size_t starts_before = plan.starts.size();
  for (auto& [location, pool] : pools) pool.decide(outlook);
  if (deployment.find(deployment.target)->recipe.pod) explain_pods(group, fleet, outlook);
  rollout.decide(std::span(plan.starts).subspan(starts_before), outlook, plan);
}

void look_after(const Node& node, Plan& plan, Clock& clock) {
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

int64_t Peak::advance(int64_t running, int64_t wanted, Millis window, Clock& clock) {
  const int64_t until_now = std::exchange(current_, wanted).value_or(running);
  while (!earlier_.empty() && earlier_.back().second <= std::max(until_now, wanted)) earlier_.pop_back();
  if (until_now > wanted) earlier_.emplace_back(clock.now(), until_now);
  while (!earlier_.empty() && clock.has_passed(earlier_.front().first, window)) earlier_.pop_front();
  return earlier_.empty() ? wanted : earlier_.front().second;
}

void Plan::withdraw(const Member& member, std::string failure) {
  Launch& launch = amend(member);
  launch.withdrawn = true;
  launch.failure = std::move(failure);
  if (launch.failure.empty() || member.pod == nullptr) return;
  launch.bad_machine = member.pod->machine;
  launch.last_lines = member.pod->last_lines;
}

void Outlook::hold_up(std::string words) {
  if (!words.empty() && std::ranges::count(holdups, words) == 0) holdups.push_back(std::move(words));
}

Plan plan(const Fleet& fleet, const service::Waiting& waiting, Memory& memory, Time now) {
  Plan result;
  Planning planning{result,  Clock(now, memory.watching_since), Placement(fleet),
                    waiting, std::exchange(memory.peaks, {}),   memory.peaks};
  // Rollouts go first, so that a slot which one of them has freed is not taken by a neighbour.
  for (const bool is_settled : {false, true}) {
    for (const auto& [name, group] : fleet.groups()) {
      if (group.deployment && (group.deployment->stage == Stage::complete) == is_settled) {
        plan_group(group, fleet, planning);
      }
    }
  }
  for (const auto& [id, node] : fleet.nodes()) look_after(node, result, planning.clock);
  remove_stray_pods(fleet, result, planning.clock);
  result.reconsider_at = planning.clock.next();
  return result;
}

}  // namespace fleet::scaler
