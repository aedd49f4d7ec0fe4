#pragma once

#include <atomic>

#include "base/exit_status.h"
#include "base/scheduler.h"

namespace fleet::game {

// The game of a sidecar, in another container of its pod. We cannot signal it, and the kubelet does not until our hook
// has returned. So to stop it is to let that return, and to serve its SDK for as long as it still seems to be there.
class SidecarGame {
 public:
  static constexpr Millis kQuiet = 1s;

  struct Events {
    std::function<void(const ExitStatus&)> exited;  // Once.
    std::function<bool()> has_called;               // Since this was last asked; or has a connection open.
  };

  SidecarGame(Scheduler& scheduler, Millis term_timeout, Events events)
      : term_timeout_(term_timeout), events_(std::move(events)), listening_(scheduler), giving_up_(scheduler) {}

  void pod_is_ending() {
    is_pod_ending_ = true;
    listen_for_its_end();
  }

  void stop() {
    release();
    giving_up_.after(term_timeout_, [this] { exited({.is_known = false}); });
    listen_for_its_end();
  }

  void exited(const ExitStatus& status) {
    release();
    if (has_exited_) return;
    has_exited_ = true;
    events_.exited(status);
  }

  void await_release() const { is_released_.wait(false); }  // On the hook's thread.

  void release() {
    is_released_ = true;
    is_released_.notify_all();
  }

 private:
  // Silence says nothing until the game has had its signal.
  void listen_for_its_end() {
    if (!is_pod_ending_ || !giving_up_.armed() || listening_.armed()) return;
    listening_.every(kQuiet, [this] {
      if (!events_.has_called()) exited({.is_known = false});
    });
    events_.has_called();
  }

  const Millis term_timeout_;
  const Events events_;
  Timer listening_;
  Timer giving_up_;
  bool is_pod_ending_ = false;
  bool has_exited_ = false;
  std::atomic<bool> is_released_ = false;
};

}  // namespace fleet::game
