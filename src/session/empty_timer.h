#pragma once

#include <algorithm>

#include "base/time.h"
#include "wire/lifecycle.h"

namespace fleet::session {

// For how long one game process's match is known to have had nobody in it.
class EmptyTimer {
 public:
  // A game that keeps its own count is taken at its word at every moment, and a console only as of its last answer.
  void console_answered(Time now) { polled_at_ = now; }
  void console_failed() { polled_at_ = kNever; }
  void start_over() { since_ = kNever; }

  void advance(const wire::Use& use, bool game_counts, Time now) {
    game_counts_ = game_counts;
    since_ = use.has_session && is_known() && !use.occupied() ? std::min(since_, now) : kNever;
  }

  bool is_known() const { return game_counts_ || polled_at_ != kNever; }
  bool has_lasted(Millis wait, Time now) const {
    return since_ != kNever && (game_counts_ ? now : polled_at_) >= since_ + wait;
  }
  Time deadline(Millis wait) const { return since_ != kNever && game_counts_ ? since_ + wait : kNever; }

 private:
  bool game_counts_ = false;
  Time polled_at_ = kNever;
  Time since_ = kNever;
};

}  // namespace fleet::session
