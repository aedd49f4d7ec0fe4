#pragma once

#include "base/scheduler.h"
#include "config/config.h"

namespace fleet::game {

// The contract's way to stop a game: its command, then SIGTERM, then SIGKILL. Each step has its own deadline,
// whatever the one before is stuck on.
class StopLadder {
 public:
  static constexpr Millis kKillRepeat = 100ms;  // For whatever was forked while we looked.

  enum class Step : uint8_t { idle, command, terminate, kill };

  StopLadder(Scheduler& scheduler, const config::Stop& settings, std::function<void(Step)> take)
      : settings_(settings), take_(std::move(take)), timer_(scheduler) {}

  void begin() { reach(settings_.command.empty() ? Step::terminate : Step::command); }
  void hurry() {
    if (step_ != Step::idle) reach(step_ == Step::command ? Step::terminate : Step::kill);
  }
  void reach(Step step) {
    if (step > step_) take(step);
  }
  void end() {
    step_ = Step::idle;
    timer_.cancel();
  }

  Step step() const { return step_; }

 private:
  void take(Step step) {
    step_ = step;
    if (step == Step::command) {
      timer_.after(settings_.command_timeout, [this] { take(Step::terminate); });
    } else {
      timer_.after(step == Step::terminate ? settings_.term_timeout : kKillRepeat, [this] { take(Step::kill); });
    }
    take_(step);
  }

  const config::Stop& settings_;
  std::function<void(Step)> take_;
  Timer timer_;
  Step step_ = Step::idle;
};

}  // namespace fleet::game
