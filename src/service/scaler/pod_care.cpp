#include "service/scaler/pod_care.h"

#include "base/text.h"

namespace fleet::scaler {

namespace {

using Chore = PodChore::Kind;

constexpr Millis kInfancy = 60s;

// When nothing on it could be a match any more. kNever until then.
Time finished_at(const Member& member) {
  const KnownPod& pod = *member.pod;
  if (pod.has_lost_agent && pod.is_marked) return kNever;
  return std::min(member.report.ending_since, pod.ending.empty() ? kNever : pod.since);
}

// Empty if its end is no failure to start.
std::string failure_of(const Member& member, Clock& clock) {
  const KnownPod& pod = *member.pod;
  const Launch& launch = member.launch;
  const bool has_played = member.report.in_use || member.report.matches != wire::MatchTally();
  const bool crashed_young = pod.game_exit.value_or(0) != 0 && clock.now() < launch.created_at + kInfancy;
  if (pod.is_terminating || launch.was_meant_to_end() || has_played || (launch.has_worked && !crashed_young)) return "";
  return pod.ending.empty() ? "its game called Shutdown(), or was not ready or healthy in time" : pod.ending;
}

// A pod's own grace is long enough for a match, so that is what it gets unless we know that it has none.
void remove(const Member& member, Seconds term_timeout, Plan& plan, Clock& clock) {
  const KnownPod& pod = *member.pod;
  const Report& report = member.report;
  const ServerId& id = member.launch.role.server;
  const Time finished = finished_at(member);
  if (pod.is_terminating) {
    // Or a game that ignores SIGTERM would hold up a drain for all that time.
    if (pod.grace > term_timeout && clock.has_passed(finished, term_timeout)) {
      plan.chores.push_back({Chore::remove, id, 1s});
    }
  } else if (finished != kNever || (!report.is_known && !member.launch.has_worked)) {
    plan.chores.push_back({Chore::remove, id, term_timeout});
  } else if (pod.has_lost_agent ? clock.has_passed(pod.since, pod.grace)  // No hook would hold the signal back.
                                : !report.is_known || clock.has_watched(report.cut_off_at, Member::kCutOffGrace)) {
    plan.chores.push_back({Chore::remove, id});
  }
}

}  // namespace

void sync_pod_and_agent(const Member& member, Plan& plan) {
  const KnownPod& pod = *member.pod;
  const Report& report = member.report;
  const ServerId& id = member.launch.role.server;
  if (!report.connected()) return;
  if (report.in_use != pod.is_marked && !pod.is_terminating && finished_at(member) == kNever) {
    plan.chores.push_back({report.in_use ? Chore::mark : Chore::unmark, id});
  }
  if (pod.game_exit) plan.exits_to_tell.emplace_back(id, wire::GameExited{*pod.game_exit});
}

bool look_after_pod(const Member& member, const Deployment& deployment, Plan& plan, Clock& clock) {
  const Launch& launch = member.launch;
  const Report& report = member.report;
  const ServerId& id = launch.role.server;
  if (member.pod == nullptr) {
    // The cluster says that it has none, which ends the launch. That must not happen while its agent is here.
    if (launch.withdrawn && member.node->connected() && !report.connected()) plan.chores.push_back({Chore::remove, id});
    const bool has_vanished = !launch.withdrawn && member.slot.since != Time();
    if (has_vanished) plan.withdraw(member);
    return !has_vanished;
  }
  const KnownPod& pod = *member.pod;
  sync_pod_and_agent(member, plan);
  if (launch.withdrawn) {
    const Revision* revision = deployment.find(launch.role.revision);
    remove(member, std::max<Seconds>(revision != nullptr ? revision->term_timeout : config::Stop().term_timeout, 1s),
           plan, clock);
    return true;
  }
  if (!pod.is_terminating && pod.ending.empty() && report.ending_since == kNever) return true;
  plan.withdraw(member, failure_of(member, clock));
  return false;
}

// Such a pod's agent cannot join, so we cannot ask what it knows. The wait is longer than we could go on leading with a
// copy of the store that lacks its launch.
void remove_stray_pods(const Fleet& fleet, Plan& plan, Clock& clock) {
  for (const ServerId& id : fleet.stray_pods()) {
    const KnownPod& pod = fleet.pods().at(id);
    if (!pod.is_terminating && clock.has_watched(pod.since, Member::kAnswerPatience)) {
      plan.chores.push_back({Chore::remove, id});
    }
  }
}

void explain_pods(const Group& group, const Fleet& fleet, Outlook& outlook) {
  outlook.hold_up(fleet.cluster().record.status.unavailable);
  for (const std::string& complaint : fleet.complaints()) outlook.hold_up(complaint);
  const auto held_up = std::ranges::find_if(group.members, [](const Member& one) {
    return one.pod != nullptr && !one.pod->holdup.empty() && !one.launch.withdrawn;
  });
  if (held_up != group.members.end()) {
    outlook.hold_up(cat(held_up->launch.role.server, " is waiting: ", held_up->pod->holdup));
  }
}

}  // namespace fleet::scaler
