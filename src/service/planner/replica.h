#pragma once

#include "service/index/server.h"
#include "service/planner/launch.h"
#include "service/planner/place.h"
#include "service/planner/plan_clock.h"
#include "service/planner/policy.h"

namespace fleet::planner {

// The life of a launch:
//
//   +------------------------------------+
//   |  starting    ready    busy    out  |   Its agent's reports, and its silence, move it among these.
//   +------------------------------------+
//       | withdraw     | dismiss    ^        A withdrawal is for good: the server leaves once it is not in use.
//       v              v            | lapse  A dismissal is for a ready one, and lapses if a match comes first.
//   +------------------------------------+
//   |              leaving               |   Also when its agent or its provider begins that by itself.
//   +------------------------------------+
//       | end                                From any state, once its provider has nothing of it.
//       v
//     ended                                  It is no Replica now, and no longer counts towards `max`.
//
// One that is out of reach is `out` or `leaving`. It is in no pool until it is back, so it holds up nothing.
enum class ReplicaState : uint8_t {
  starting,  // Or between two matches: it will be ready by itself.
  ready,
  busy,
  out,  // Unhealthy, retired or out of reach. It is not counted on.
  leaving,
};

// All that a plan needs of an agent's last word.
struct AgentReport {
  AgentReport() = default;
  AgentReport(const service::Server& server, std::string_view scaled_counter);

  bool is_known = false;
  bool in_use = false;
  bool leaving = false;
  bool finishing = false;          // Its game is over, and it stays to deliver files or results.
  Time game_over_at = kNever;      // Where the game has one life, and only its provider can clear it away.
  bool keeps_exiting = false;      // Its game, without having had a match.
  bool last_exit_was_bad = false;  // It was a crash, or came with no match.
  bool ran_out_of_memory = false;  // At its last exit.
  wire::Lifecycle lifecycle;
  Time since;  // When it came into rotation, or went out of it.
  Time cut_off_at = kNever;
  Time owner_back_at;
  std::string counter_name;
  wire::CounterStatus counter;
  int64_t sessions = 0;  // Its capacity for them.
  wire::MatchTally matches;
  std::string detail;  // Why it is out of rotation, if its agent or Discovery can say.

  bool connected() const { return is_known && cut_off_at == kNever; }
  // In the units of that buffer.
  int64_t used(const Scale& scale) const {
    if (!in_use) return 0;
    return scale.counter.empty() ? 1 : std::max<int64_t>(counter.capacity - counter.free, 0);
  }
  bool has_played() const { return in_use || matches != wire::MatchTally(); }
  bool in_rotation() const { return is_known && lifecycle.state != wire::State::draining; }
};

// A launch that has not ended, with what is known of it.
struct Replica {
  // A server whose game starts and exits at once is in rotation too, but not for this long.
  static constexpr Millis kSteady = 2s;
  static constexpr Millis kAnswerTimeout = 5s;
  static constexpr Millis kUsualRemoval = 10s;

  const Place* place = nullptr;
  AgentReport report;
  Observation observed;
  Launch launch;
  double freed = 0;       // Room that was used, and has not been taken again. FleetState keeps this and the next.
  Millis last_absence{};  // From rotation, before that room was on offer.

  Time machine_cut_off_at() const { return std::min(place->cut_off_at, observed.cut_off_at); }
  Time overdue_at() const;  // When its node should have shown it. kNever if it has, or if its agent is here.
  bool is_out_of_reach(PlanClock& clock) const;
  bool awaits_redial(PlanClock& clock) const;
  // Its agent has gone, so it has no match, and its provider takes longer than usual to clear it away.
  bool lingers(PlanClock& clock) const;
  Time lingers_from() const { return std::max(observed.leaving_since, report.since) + kUsualRemoval; }
  ReplicaState state(PlanClock& clock) const;
  bool awaits(const std::string& build, const auto& downloads) const {
    return observed.phase == Observation::Phase::present && !observed.leaving && downloads.contains(build);
  }
  bool has_lasted(Millis time, PlanClock& clock) const;  // Its game has been up that long, but for ending its matches.
  bool is_steady(PlanClock& clock) const { return report.matches.finished > 0 || has_lasted(kSteady, clock); }
  // It runs, but for that long it has not been in rotation, or a part of it has not started.
  bool is_stuck(Millis timeout, PlanClock& clock) const;
};

}  // namespace fleet::planner
