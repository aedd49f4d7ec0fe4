#pragma once

#include <condition_variable>
#include <mutex>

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

  void pod_is_ending();
  void stop();
  void exited(const ExitStatus& status);

  void await_release();  // On the hook's thread.
  void release();

 private:
  void listen_for_its_end();

  const Millis term_timeout_;
  const Events events_;
  Timer listening_;
  Timer giving_up_;
  bool is_pod_ending_ = false;
  bool has_exited_ = false;

  std::mutex mutex_;
  std::condition_variable released_;
  bool is_released_ = false;
};

}  // namespace fleet::game
