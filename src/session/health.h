#pragma once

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

  Health(const config::Config& config, Time started_at)
      : config_(&config), has_passed_(config.health_check() == config::Check::process), booting_since_(started_at) {}

  void record(bool passed, Time now) {
    if (passed) {
      has_passed_ = true;
      misses_ = 0;
      hung_since_ = kNever;
    } else if (has_been_ready_ && ++misses_ == 2 * config_->health.failures) {
      hung_since_ = now;
    }
    if (needs_pings() && has_been_ready_) await_ping(now);
  }

  void advance(const Observed& game, Time now) {
    const bool ready = game.integrated ? game.said_ready : has_passed_ && !game.awaits_port;
    if (ready_ && !ready) booting_since_ = now;
    ready_ = ready;
    if (ready && !has_been_ready_ && needs_pings()) {
      pings_count_from_ = now + config_->health.initial_delay;
      await_ping(now);
    }
    if (ready) has_been_ready_ = true;
    if (now >= ping_due_) record(false, now);

    // The wait for the port is timed only on request, since some games bind no port at all.
    const bool is_timed = !game.awaits_port || config_->health.start_timeout;
    if (hung_since_ != kNever) {
      give_up_at_ = hung_since_ + (game.in_use ? config_->health.session_grace : 0s);
    } else if (!ready && !game.in_use && config_->start_timeout() > 0s && is_timed) {
      give_up_at_ = booting_since_ + config_->start_timeout();
    } else {
      give_up_at_ = kNever;
    }
  }

  bool ready() const { return ready_; }
  bool failing() const { return misses_ >= config_->health.failures; }
  int64_t misses() const { return misses_; }
  Time deadline(bool may_give_up) const { return std::min(ping_due_, may_give_up ? give_up_at_ : kNever); }

  std::optional<wire::ExitReason> verdict(Time now) const {
    if (now < give_up_at_) return std::nullopt;
    return hung_since_ != kNever ? wire::ExitReason::unhealthy : wire::ExitReason::start_timeout;
  }

 private:
  bool needs_pings() const { return config_->health_check() == config::Check::sdk; }
  void await_ping(Time now) { ping_due_ = std::max(now, pings_count_from_) + config_->health_interval(); }

  const config::Config* config_;
  bool has_passed_;
  bool ready_ = false;
  bool has_been_ready_ = false;
  int64_t misses_ = 0;
  Time booting_since_;
  Time hung_since_ = kNever;
  Time pings_count_from_;
  Time ping_due_ = kNever;
  Time give_up_at_ = kNever;
};

}  // namespace fleet::session
