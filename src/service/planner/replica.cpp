#include "service/planner/replica.h"

#include "config/config.h"
#include "wire/matches.h"

namespace fleet::planner {

namespace {

bool is_bad(const wire::Exit& exit) {
  return exit.sessions.empty() || wire::outcome_after(exit.reason) == wire::MatchOutcome::crashed;
}

bool ended_thrice_for_nothing(const std::vector<wire::Exit>& exits) {
  constexpr size_t kTimes = 3;
  if (exits.size() < kTimes) return false;
  const auto last = std::span(exits).last(kTimes);
  const auto was_for_nothing = [](const wire::Exit& exit) {
    return exit.sessions.empty() && exit.reason != wire::ExitReason::requested;
  };
  return std::ranges::all_of(last, was_for_nothing) && last.back().at - last.front().at < 60s;
}

}  // namespace

AgentReport::AgentReport(const service::Server& server, std::string_view scaled_counter)
    : is_known(true),
      in_use(server.in_use()),
      leaving(server.status.leaving),
      finishing(server.status.finishing),
      game_over_at(server.status.ending ? server.updated_at : kNever),
      keeps_exiting(ended_thrice_for_nothing(server.exits)),
      last_exit_was_bad(!server.exits.empty() && is_bad(server.exits.back())),
      ran_out_of_memory(!server.exits.empty() && server.exits.back().reason == wire::ExitReason::oom),
      lifecycle(server.status.lifecycle),
      since(server.rotation_since),
      cut_off_at(server.cut_off_at()),
      owner_back_at(server.owner_back_at),
      counter_name(scaled_counter),
      counter(server.counter(scaled_counter)),
      sessions(server.counter(config::kSessions).capacity),
      matches(server.status.matches) {
  counter.free = server.free(scaled_counter);
  if (!in_rotation()) detail = server.detail();
  if (const auto list = server.status.lists.find(scaled_counter);
      list != server.status.lists.end() && counter.capacity == 0) {
    const int64_t taken = std::ssize(list->second.values);
    counter = {taken, list->second.capacity, list->second.capacity - taken};
  }
}

Time Replica::overdue_at() const {
  if (place->is_elastic || observed.is_shown() || report.connected()) return kNever;
  return std::max(launch.created_at, observed.since) + place->start_timeout;
}

bool Replica::is_out_of_reach(PlanClock& clock) const {
  if (report.connected()) return false;
  const Time silent_since = report.is_known ? report.cut_off_at : std::min(machine_cut_off_at(), overdue_at());
  if (launch.is_out_of_reach && (launch.has_worked || clock.has_passed(silent_since))) return true;
  return clock.has_given_up_on(silent_since);
}

// The agent of an adopted launch may have been dialling in vain.
bool Replica::awaits_redial(PlanClock& clock) const {
  return launch.is_adopted && !report.is_known && !clock.has_watched(launch.created_at, PlanClock::kLongestRedial);
}

bool Replica::lingers(PlanClock& clock) const {
  if (!observed.leaving || observed.linger_advice.empty() || report.is_known) return false;
  return !awaits_redial(clock) && !is_out_of_reach(clock) && clock.has_passed(lingers_from());
}

ReplicaState Replica::state(PlanClock& clock) const {
  using enum ReplicaState;
  if (launch.withdrawn || observed.leaving || report.leaving) return leaving;
  if (launch.has_worked && !report.is_known && !awaits_redial(clock)) return leaving;
  if (!report.in_use && !clock.has_passed(launch.dismissed_at, kAnswerTimeout)) return leaving;
  if (is_out_of_reach(clock)) return out;
  if (report.lifecycle.reason == wire::Reason::retiring) return out;
  if (report.in_use) return busy;
  if (report.in_rotation() && report.connected()) return ready;
  return report.lifecycle.reason == wire::Reason::unhealthy ? out : starting;
}

bool Replica::has_lasted(Millis time, PlanClock& clock) const {
  // A game can be ready before its provider has started what runs beside it, or has seen that fail.
  if (!observed.waiting_reason.empty() || observed.has_failed_part) return false;
  const bool is_up = report.in_rotation() || report.lifecycle.reason == wire::Reason::reserved;
  const Time since = launch.has_worked && !report.last_exit_was_bad ? launch.up_since : report.since;
  return is_up && report.connected() && clock.has_passed(since, std::max(time, kSteady));
}

bool Replica::is_stuck(Millis timeout, PlanClock& clock) const {
  // A node ends a launch that it cannot prepare. An elastic place would keep it for ever, where another might fit.
  if (place->is_elastic ? !observed.is_shown() : observed.phase != Observation::Phase::running) return false;
  if (awaits_redial(clock)) return false;
  if (report.is_known && !report.connected()) {
    return is_out_of_reach(clock) && clock.has_watched(report.cut_off_at, timeout);
  }
  const bool lacks_a_part = !observed.waiting_reason.empty() && machine_cut_off_at() == kNever;
  if (report.in_use || (report.in_rotation() && !lacks_a_part) || report.lifecycle.reason == wire::Reason::retiring) {
    return false;
  }
  // What a place or an instance shows after an outage is old, until its machines and agents have reported again.
  return clock.has_watched(std::max({observed.since, report.since, report.owner_back_at, place->reached_at}), timeout);
}

}  // namespace fleet::planner
