#include "game/sidecar_game.h"

#include "io/log.h"

namespace fleet::game {

SidecarGame::SidecarGame(Scheduler& scheduler, PodProcesses processes, Millis term_timeout, Events events)
    : scheduler_(scheduler),
      processes_(std::move(processes)),
      term_timeout_(term_timeout),
      events_(std::move(events)),
      looking_(scheduler) {
  if (processes_.can_see()) keep_looking();
}

void SidecarGame::keep_looking() {
  if (!looking_.armed()) looking_.after(kLookPeriod, [this] { look(); });
}

void SidecarGame::pod_is_ending() {
  pod_ending_at_ = std::min(pod_ending_at_, scheduler_.now());
  if (has_exited_) keep_looking();
}

void SidecarGame::outlast_the_rest(Task leave) {
  if (!has_exited_ || !processes_.any_runs()) return leave();
  leave_ = std::move(leave);
  leaving_at_ = std::min(leaving_at_, scheduler_.now());
  keep_looking();
}

void SidecarGame::stop_at(Time time) {
  if (time <= scheduler_.now()) return stop();
  if (time < asked_.due()) asked_.at(time, [this] { stop(); });
  keep_looking();
}

void SidecarGame::stop() {
  stopped_at_ = std::min(stopped_at_, scheduler_.now());
  release();
  keep_looking();
}

void SidecarGame::exited(const ExitStatus& status) {
  stop();
  if (!std::exchange(has_exited_, true)) events_.exited(status);
}

void SidecarGame::release() {
  is_released_ = true;
  is_released_.notify_all();
}

void SidecarGame::look() {
  if (!has_exited_ && is_game_over()) exited({.is_known = false});
  if (!has_exited_) return keep_looking();
  const bool is_pod_ending = pod_ending_at_ != kNever;
  if (is_pod_ending && processes_.any_runs() && !gives_up_on_the_rest()) return keep_looking();
  if (!std::exchange(has_stopped_, true)) events_.stopped();
  if (!leave_) return;
  // Discovery gives a pod whose sidecar has ended a short grace.
  if (!is_pod_ending && processes_.any_runs() && !has_passed(leaving_at_, kWaitForDeletion)) return keep_looking();
  std::exchange(leave_, nullptr)();
}

bool SidecarGame::is_game_over() {
  const std::optional<bool> runs = processes_.game_runs();
  if (runs == true) {
    return processes_.spares_game() ? has_passed(signalled_at(), term_timeout_) : gives_up_on_the_rest();
  }
  if (runs == false) {
    if (vanished_at_ == kNever) {
      vanished_at_ = scheduler_.now();
      events_.vanished();
    }
    // A kubelet reports nothing of a pod that is ending, until all its containers have stopped.
    return stopped_at_ != kNever || pod_ending_at_ != kNever || has_passed(vanished_at_, kWaitForStatus);
  }

  if (stopped_at_ == kNever) return false;
  if (events_.shows_life()) showed_life_at_ = scheduler_.now();
  // Silence says nothing until the game has had its signal.
  return has_passed(stopped_at_, term_timeout_) || has_passed(std::max(signalled_at(), showed_life_at_), kQuiet);
}

// Kills what has outlived its signal. True if we may not, and so can only leave it to the kubelet.
bool SidecarGame::gives_up_on_the_rest() {
  if (!has_passed(signalled_at(), term_timeout_)) return false;
  const bool may_kill = processes_.kill_all();
  if (!std::exchange(has_killed_, true)) {
    log::warn("the pod's containers have outlived SIGTERM by ", whole_seconds(term_timeout_), " s, ",
              may_kill ? "and are killed" : "and this one may not kill them: give them all the same runAsUser");
  }
  return !may_kill;
}

}  // namespace fleet::game
