#include "session/supervisor.h"

#include "base/text.h"

namespace fleet::session {

using wire::ExitReason;

namespace {

std::string describe_end(const ExitStatus& status, const std::string& during) {
  if (!status.is_known) return "the game has gone";
  if (status.ran_out_of_memory) return "the game ran out of memory, and was killed" + during;
  return status.signal.empty() ? cat("the game exited with status ", status.code, during)
                               : cat("the game was ended by ", status.signal, during);
}

}  // namespace

void Supervisor::boot(bool wraps_game) {
  if (phase_ != Phase::unborn || stopping()) return;
  phase_ = wraps_game ? Phase::preparing : Phase::unwrapped;
  alive_ = !wraps_game;
  if (wraps_game) effects_.emplace_back(Prepare{});
}

bool Supervisor::prepared(const Result<>& outcome, Time now) {
  if (phase_ != Phase::preparing) return false;
  phase_ = Phase::cooling;
  if (stopping() || (retiring() && starts_ > 0)) return false;
  if (!outcome) {
    failure_ = outcome.error().message;
    effects_.emplace_back(LogEntry{Level::error, "the recycle failed, so the game is not started: " + failure_});
    cool_down_after_failure(now);
    return false;
  }
  failure_.clear();
  recycle_.reset();
  phase_ = Phase::launching;
  effects_.emplace_back(Launch{});
  return true;
}

void Supervisor::launched(const Result<>& outcome, Time now) {
  if (outcome) {
    phase_ = Phase::running;
    alive_ = true;
    started_at_ = now;
    ++starts_;
    return;
  }
  phase_ = Phase::cooling;
  effects_.emplace_back(LogEntry{Level::error, outcome.error().message});
  effects_.emplace_back(wire::Exit{.reason = ExitReason::launch_failed, .detail = outcome.error().message, .at = now});
  if (starts_ > 0) return cool_down_after_failure(now);
  begin_stop(outcome.error().code == "ENOENT" ? 127 : 126, now);  // As a shell does.
}

wire::Exit Supervisor::report_exit(const ExitStatus& status, bool asked, std::vector<AllocationId> sessions, Time now) {
  sessions.resize(std::min(sessions.size(), wire::kMaxNamedSessions));
  std::string during;
  for (const AllocationId& id : sessions) during += cat(during.empty() ? " during match " : ", ", id);

  wire::Exit report{.signal = status.signal, .at = now, .sessions = std::move(sessions)};
  if (status.signal.empty() && status.is_known) report.code = status.code;
  if (asked) {
    report.reason = recycle_ ? recycle_->reason : ExitReason::requested;
    report.detail = recycle_ ? recycle_->detail : "the container is stopping";
  } else {
    report.reason = status.code == 0 ? ExitReason::clean_exit : ExitReason::crashed;
    if (status.ran_out_of_memory) report.reason = ExitReason::oom;
    report.detail = trim(during);
  }
  effects_.emplace_back(LogEntry{is_crash(report.reason) ? Level::warn : Level::info, describe_end(status, during)});
  effects_.emplace_back(report);
  return report;
}

wire::Exit Supervisor::exited(const ExitStatus& status, Life life, Time now) {
  const bool asked = phase_ == Phase::ending || recycle_;
  wire::Exit report = report_exit(status, asked, std::move(life.sessions), now);
  alive_ = false;
  phase_ = Phase::ending;

  const bool gave_up_as_it_started =
      (!asked || life.said_shutdown) && !life.was_of_use && now - started_at_ < kCrashWindow;
  if (settings_.runs_once) {
    begin_stop(0, now);
  } else if (!asked && !settings_.restart_on_exit) {
    begin_stop(status.code, now);
  } else if (gave_up_as_it_started) {
    cool_down_after_failure(now);
  } else {
    failed_before_ = false;
    backoff_.reset();
    start_at_ = now;
  }
  return report;
}

void Supervisor::cool_down_after_failure(Time now) {
  const Millis wait = std::exchange(failed_before_, true) ? backoff_.next() : 0ms;
  if (wait > 0ms) effects_.emplace_back(LogEntry{Level::warn, cat("trying again in ", whole_seconds(wait), " s")});
  start_at_ = now + wait;
}

void Supervisor::recycle(ExitReason reason, std::string detail) {
  if (phase_ == Phase::cooling) start_at_ = {};  // A requested recycle skips the backoff.
  if (recycle_ || (!alive_ && phase_ != Phase::launching) || phase_ == Phase::ending) return;
  recycle_ = {reason, std::move(detail)};
}

void Supervisor::leave(wire::LeaveReason reason) {
  must_leave_ = true;
  if (reason != wire::LeaveReason::stopped) leave_reason_ = reason;  // A node, which asks too, does not know why.
}

void Supervisor::leave_by(Time deadline, Time now) {
  if (std::exchange(deadline_, deadline) == deadline) return;
  kill_by_ = stop_by_ = kNever;
  if (deadline == kNever) return;
  leave(wire::LeaveReason::drained);
  // When time is short, the match, the ladder and the files get a third each.
  const Millis third = std::max((deadline - now) / 3, 0ms);
  kill_by_ = deadline - std::min(third, kDeliveryTime);
  stop_by_ = std::max(kill_by_ - ladder(), now + third);
  if (phase_ == Phase::ending) effects_.emplace_back(StopGame{kill_by_, stop_asked_by()});
}

std::optional<RetirementNotice> Supervisor::notice() const {
  if (!alive_ || (!retiring() && !stopping())) return std::nullopt;
  RetirementNotice notice{leave_reason_, stop_by_, deadline_};
  if (notice.reason == wire::LeaveReason::stopped && retirement_.retiring) notice.reason = wire::LeaveReason::retired;
  if (stop_began_at_ != kNever) {
    notice.stops_at = std::min(notice.stops_at, stop_began_at_ + settings_.stop.wait_for_sessions);
    notice.ends_at = std::min(notice.ends_at, notice.stops_at + ladder());
  }
  return notice;
}

void Supervisor::stop_game(Time now) {
  phase_ = Phase::ending;
  stop_asked_by_ = can_ask_ ? now + settings_.stop.time_for_command(kill_by_ - now) : Time();
  effects_.emplace_back(StopGame{kill_by_, stop_asked_by_});
}

void Supervisor::advance(bool in_use, Time now) {
  if (now >= stop_by_) recycle(ExitReason::requested, "its node's deadline is near");
  if (leaving() && !stopping() && !in_use) {
    effects_.emplace_back(LogEntry{Level::info, "leaving the fleet: it is retired, and not in use"});
    // The server is out of rotation already. Waiting to announce that would give a player time to join.
    stop_step_ = StopStep::finishing_matches;
  }
  if (stopping()) return advance_stop(in_use, now);
  if (phase_ == Phase::running && recycle_) {
    effects_.emplace_back(LogEntry{Level::info, "recycling: " + recycle_->detail});
    stop_game(now);
  } else if (phase_ == Phase::cooling && !retiring() && now >= start_at_) {
    phase_ = Phase::preparing;
    effects_.emplace_back(Prepare{});
  }
}

Time Supervisor::deadline() const {
  const Time forced = phase_ == Phase::running && !recycle_ ? stop_by_ : kNever;
  if (stopping()) return std::min(forced, step_ends_at_);
  return phase_ == Phase::cooling && !retiring() ? start_at_ : forced;
}

void Supervisor::begin_stop(int exit_status, Time now) {
  if (stopping()) return;
  exit_status_ = exit_status;
  stop_step_ = StopStep::announcing;
  stop_began_at_ = now;
  step_ends_at_ = now + kAnnounceTimeout;
  effects_.emplace_back(AnnounceDrain{});
}

void Supervisor::stop_container(Time now) {
  if (!stopping()) return begin_stop(0, now);
  if (stop_step_ == StopStep::stopping_game) effects_.emplace_back(HurryStop{});
  if (stop_step_ < StopStep::stopping_game) step_ends_at_ = now;
}

void Supervisor::drain_announced(Time now) {
  if (stop_step_ == StopStep::announcing) step_ends_at_ = now;
}

void Supervisor::advance_stop(bool in_use, Time now) {
  // A recycle starts at once, while the facts that decided it still hold.
  if (stop_step_ == StopStep::announcing && (now >= step_ends_at_ || recycle_)) {
    stop_step_ = StopStep::finishing_matches;
    step_ends_at_ = now + settings_.stop.wait_for_sessions;
    if (in_use && !recycle_ && step_ends_at_ > now) {
      effects_.emplace_back(LogEntry{Level::info, "letting running matches finish"});
    }
  }
  if (stop_step_ == StopStep::finishing_matches && (now >= step_ends_at_ || !in_use || recycle_)) {
    stop_step_ = StopStep::stopping_game;
    step_ends_at_ = kNever;
    if (!keeps_endpoint_) effects_.emplace_back(CloseEndpoint{});
  }
  if (stop_step_ != StopStep::stopping_game) return;
  if (phase_ == Phase::running) stop_game(now);
  if (phase_ == Phase::launching || phase_ == Phase::ending) return;
  stop_step_ = StopStep::done;
  effects_.emplace_back(Finish{exit_status_});
}

}  // namespace fleet::session
