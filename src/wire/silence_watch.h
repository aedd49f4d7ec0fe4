#pragma once

#include <utility>

#include "base/message_socket.h"
#include "base/scheduler.h"

namespace fleet::wire {

enum class Hearing : uint8_t {
  overdue,  // A ping is unanswered, which is a reason to ask others, and no verdict yet.
  silent,
  back,  // After it was silent.
};

// Finds out within seconds that the far end of an open socket has fallen silent. It pings when a request is slow to be
// answered, when it is told to, and after each period if it has one.
//
// Silence is counted in steps of a timer, and not read from the clock. Our own pause is then one step however long it
// was, and a loop that is behind with its sockets is as far behind with the steps.
class SilenceWatch {
 public:
  static constexpr Millis kStep = 500ms;
  static constexpr int kStepsToSilence = 6;

  using Report = std::function<void(Hearing)>;  // It must not destroy the watch.

  SilenceWatch(Scheduler& scheduler, MessageSocket& socket, std::optional<Millis> period, Report report)
      : socket_(socket), period_(period), report_(std::move(report)), timer_(scheduler) {
    await_next_ping();
  }

  void check() {
    if (std::exchange(owes_pong_, true)) return;
    owes_reply_ = false;
    was_heard_ = false;
    silent_steps_ = 0;
    socket_.ping();
    await_step();
  }

  void set_owes_reply(bool owes_reply) {
    if (std::exchange(owes_reply_, owes_reply) != owes_reply && !owes_pong_) await_next_ping();
  }

  // Any frame is a sign of life, since the pong may be queued behind many.
  void heard(bool is_pong) {
    const bool was_silent = std::exchange(silent_steps_, 0) == kStepsToSilence;
    was_heard_ = true;
    if (is_pong && std::exchange(owes_pong_, false)) {
      await_next_ping();
    } else if (was_silent) {
      await_step();
    }
    if (was_silent) report_(Hearing::back);
  }

 private:
  void await_next_ping() {
    const std::optional<Millis> wait = owes_reply_ ? kStep : period_;
    if (!wait) return timer_.cancel();
    timer_.after(*wait, [this] { check(); });
  }

  void await_step() {
    timer_.after(kStep, [this] { step(); });
  }

  void step() {
    if (!std::exchange(was_heard_, false)) ++silent_steps_;
    if (silent_steps_ == kStepsToSilence) return report_(Hearing::silent);
    await_step();
    if (silent_steps_ == 1) report_(Hearing::overdue);
  }

  MessageSocket& socket_;
  const std::optional<Millis> period_;
  const Report report_;
  Timer timer_;
  int silent_steps_ = 0;
  bool owes_reply_ = false;  // To a request that came after our last ping.
  bool owes_pong_ = false;
  bool was_heard_ = false;  // In this step.
};

}  // namespace fleet::wire
