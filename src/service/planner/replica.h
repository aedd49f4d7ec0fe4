#pragma once

#include "service/index/server.h"
#include "service/planner/launch.h"
#include "service/planner/node.h"
#include "service/planner/plan_clock.h"
#include "service/planner/pod.h"

namespace fleet::planner {

enum class ReplicaState : uint8_t {
  starting,  // Or between two matches: it will be ready by itself.
  ready,
  busy,
  out,  // Unhealthy, retired or out of reach. It is not counted on, but it does count towards `max`.
  leaving,
};

// All that a plan needs of an agent's last word.
struct AgentReport {
  AgentReport() = default;
  AgentReport(const service::Server& server, std::string_view scaled_counter);

  bool is_known = false;
  bool in_use = false;
  bool leaving = false;
  Time ending_since = kNever;  // When its sidecar was done with the pod.
  bool keeps_exiting = false;  // Its game, without having had a match.
  wire::Lifecycle lifecycle;
  Time since;  // When it came into rotation, or went out of it.
  Time cut_off_at = kNever;
  wire::CounterStatus counter;
  int64_t sessions = 0;  // Its capacity for them.
  wire::MatchTally matches;
  std::string detail;  // Why it is out of rotation, if its agent or Discovery can say.

  bool connected() const { return is_known && cut_off_at == kNever; }
  bool in_rotation() const { return is_known && lifecycle.state != wire::State::draining; }
};

// What its node shows of a launch.
struct Slot {
  wire::SlotState state = wire::SlotState::idle;  // That is, nothing.
  bool leaving = false;
  Time since;
};

// A pod, with what only its fleet can know of it.
struct KnownPod : Pod {
  Time since;                                      // When it came to lack room, or to end.
  const std::set<ServerId>* neighbours = nullptr;  // On its machine, with itself.
};

// A launch that has not ended, with what is known of it.
struct Replica {
  // Longer than it takes all to dial again after Discovery has restarted.
  static constexpr Millis kCutOffGrace = 35s;
  // A server whose game starts and exits at once is in rotation too, but not for this long.
  static constexpr Millis kSteady = 2s;
  static constexpr Millis kAnswerTimeout = 5s;
  static constexpr Millis kClusterTimeout = 15s;  // Admission hooks may take 10 s.

  const Node* node = nullptr;
  const KnownPod* pod = nullptr;
  AgentReport report;
  Slot slot;
  Launch launch;

  // Of the machine that it runs on.
  std::string_view machine() const { return pod != nullptr ? pod->machine : node->id.str(); }
  int64_t machine_load() const;
  Time machine_cut_off_at() const { return std::min(node->cut_off_at, pod != nullptr ? pod->cut_off_at : kNever); }
  bool is_drained() const { return node->draining || (pod != nullptr && pod->is_cordoned); }

  Millis timeout() const { return launch.is_pod() ? kClusterTimeout : kAnswerTimeout; }  // Until it must show.
  ReplicaState state(PlanClock& clock) const;
  bool is_steady(PlanClock& clock) const;
  bool is_stuck(Millis timeout, PlanClock& clock) const;  // It runs, but has not been in rotation for that long.
};

}  // namespace fleet::planner
