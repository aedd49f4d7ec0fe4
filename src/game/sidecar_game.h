#pragma once

#include <atomic>

#include "base/exit_status.h"
#include "base/scheduler.h"
#include "game/pod_processes.h"

namespace fleet::game {

// The game of a sidecar, in another container of its pod. The kubelet signals it once our hook has returned, so to stop
// it is to let that return. The kubelet then waits for the pod's whole grace, which is as long as a match and cannot be
// shortened, so it is we who kill what ignores the signal.
class SidecarGame {
 public:
  static constexpr Millis kLookPeriod = 100ms;
  static constexpr Millis kQuiet = 1s;           // After which a game that we cannot see is taken to have gone.
  static constexpr Millis kWaitForStatus = 15s;  // Only the kubelet knows it, and Discovery passes it on.
  static constexpr Millis kWaitForDeletion = 15s;

  struct Events {
    Task vanished;                                  // Its status is yet to come.
    std::function<void(const ExitStatus&)> exited;  // Once.
    Task stopped;                                   // Once. In a pod that is ending, after its other containers.
    std::function<bool()> shows_life;               // Since this was last asked.
  };

  SidecarGame(Scheduler& scheduler, PodProcesses processes, Millis term_timeout, Events events);

  void pod_is_ending();
  void stop();
  void stop_at(Time time);  // Meanwhile its SDK asks it to.
  void exited(const ExitStatus& status);
  bool has_exited() const { return has_exited_; }
  std::vector<pid_t> processes() const { return processes_.games(); }
  // The pod may be on the point of being deleted with its whole grace, and then nobody else would kill its helpers.
  void outlast_the_rest(Task leave);

  void await_release() const { is_released_.wait(false); }  // On the hook's thread.
  void release();

 private:
  void keep_looking();
  void look();
  bool is_game_over();
  bool gives_up_on_the_rest();
  bool has_passed(Time start, Millis wait) const { return start != kNever && start + wait <= scheduler_.now(); }
  Time signalled_at() const { return std::max(stopped_at_, pod_ending_at_); }

  Scheduler& scheduler_;
  PodProcesses processes_;
  const Millis term_timeout_;
  const Events events_;
  Timer looking_;
  Timer asked_{scheduler_};
  Task leave_;
  Time leaving_at_ = kNever;
  Time stopped_at_ = kNever;
  Time pod_ending_at_ = kNever;
  Time vanished_at_ = kNever;
  Time showed_life_at_;
  bool has_exited_ = false;
  bool has_killed_ = false;
  bool has_stopped_ = false;
  std::atomic<bool> is_released_ = false;
};

}  // namespace fleet::game
