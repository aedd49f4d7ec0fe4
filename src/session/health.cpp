#include "session/health.h"

namespace fleet::session {

Health::Health(const config::Config& config, Time started_at)
    : needs_pings_(config.health_check() == config::Check::sdk),
      interval_(config.health.interval),
      failures_(config.health.failures),
      start_timeout_(config.start_timeout()),
      times_wait_for_port_(config.health.start_timeout.has_value()),
      session_grace_(config.health.session_grace),
      has_passed_(config.health_check() == config::Check::process),
      booting_since_(started_at) {}

void Health::record(bool passed, Time now) {
  if (passed) {
    has_passed_ = true;
    misses_ = 0;
    hung_since_ = kNever;
  } else if (has_been_ready_ && ++misses_ == 2 * failures_) {
    hung_since_ = now;
  }
  if (needs_pings_ && has_been_ready_) ping_due_ = now + interval_;
}

void Health::advance(const Observed& game, Time now) {
  const bool ready = game.integrated ? game.said_ready : has_passed_ && !game.awaits_port;
  if (ready_ && !ready) booting_since_ = now;
  ready_ = ready;
  if (ready && !has_been_ready_ && needs_pings_) ping_due_ = now + interval_;
  if (ready) has_been_ready_ = true;
  if (now >= ping_due_) record(false, now);

  if (hung_since_ != kNever) {
    give_up_at_ = hung_since_ + (game.in_use ? session_grace_ : 0ms);
  } else if (!ready && !game.in_use && start_timeout_ > 0ms && (!game.awaits_port || times_wait_for_port_)) {
    give_up_at_ = booting_since_ + start_timeout_;
  } else {
    give_up_at_ = kNever;
  }
}

std::optional<wire::ExitReason> Health::verdict(Time now) const {
  if (now < give_up_at_) return std::nullopt;
  return hung_since_ != kNever ? wire::ExitReason::unhealthy : wire::ExitReason::start_timeout;
}

}  // namespace fleet::session
