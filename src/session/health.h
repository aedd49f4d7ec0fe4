#pragma once

#include <optional>

#include "config/config.h"
#include "wire/reports.h"

namespace fleet::session {

// Judges one game process: whether it is ready, whether it is failing, and when to give up on it.
class Health {
 public:
  struct Observed {
    bool integrated;
    bool said_ready;
    bool in_use;
    bool awaits_port;
  };

  Health(const config::Config& config, Time started_at);

  void record(bool passed, Time now);
  void advance(const Observed& game, Time now);

  bool ready() const { return ready_; }
  bool failing() const { return misses_ >= failures_; }
  int64_t misses() const { return misses_; }
  Time deadline(bool may_give_up) const { return std::min(ping_due_, may_give_up ? give_up_at_ : kNever); }
  std::optional<wire::ExitReason> verdict(Time now) const;

 private:
  bool needs_pings_;
  Millis interval_;
  int64_t failures_;
  Millis start_timeout_;
  bool times_wait_for_port_;  // Only on request, since some games bind no port at all.
  Millis session_grace_;

  bool has_passed_;
  bool ready_ = false;
  bool has_been_ready_ = false;
  int64_t misses_ = 0;
  Time booting_since_;
  Time hung_since_ = kNever;
  Time ping_due_ = kNever;
  Time give_up_at_ = kNever;
};

}  // namespace fleet::session
