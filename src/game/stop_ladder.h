#pragma once

#include "base/scheduler.h"
#include "config/config.h"

namespace fleet::game {

// The way to stop a game: its stop commands, then a signal, then SIGKILL. Each step has its own deadline, whatever the
// one before is stuck on. The signal goes to the command alone at first, so that a launcher can stop its game in its
// own way, and to the rest half-way through.
class StopLadder {
 public:
  static constexpr Millis kKillRepeat = 100ms;  // For whatever was forked while we looked.

  enum class Step : uint8_t { idle, command, signal_command, signal_rest, kill };

  StopLadder(Scheduler& scheduler, const config::Stop& settings, std::function<void(Step)> take)
      : scheduler_(scheduler), settings_(settings), take_(std::move(take)), timer_(scheduler) {}

  void begin() { reach(settings_.commands.empty() ? Step::signal_command : Step::command); }
  void hurry() {
    if (step_ != Step::idle) reach(step_ == Step::command ? Step::signal_command : Step::kill);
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
    const Millis timeout = timeout_for(step);
    step_ = step;
    const Step next = step == Step::kill ? Step::kill : static_cast<Step>(static_cast<int>(step) + 1);
    timer_.after(timeout, [this, next] { take(next); });
    take_(step);
  }

  Millis timeout_for(Step step) {
    if (step == Step::command) return settings_.command_timeout;
    if (step == Step::kill) return kKillRepeat;
    if (step_ < Step::signal_command) kill_at_ = scheduler_.now() + settings_.term_timeout;
    const Millis left = kill_at_ - scheduler_.now();
    return step == Step::signal_command ? left / 2 : left;
  }

  Scheduler& scheduler_;

  const config::Stop& settings_;
  std::function<void(Step)> take_;
  Timer timer_;
  Step step_ = Step::idle;
  Time kill_at_;
};

}  // namespace fleet::game
