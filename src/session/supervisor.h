#pragma once

#include "base/backoff.h"
#include "base/exit_status.h"
#include "session/effects.h"
#include "wire/requests.h"

namespace fleet::session {

// Decides when the game process is started and stopped, and takes the container's stop through its steps.
class Supervisor {
 public:
  static constexpr Millis kCrashWindow = 10s;
  static constexpr Millis kAnnounceTimeout = 2s;
  static constexpr Millis kDeliveryTime = 20s;  // What is left of a deadline for the files and the results.

  struct Settings {
    bool restart_on_exit;
    config::Stop stop;
    bool runs_once = false;  // Whatever ends the game ends the agent.
  };

  Supervisor(Settings settings, Effects& effects) : settings_(std::move(settings)), effects_(effects) {}

  // The life of one process. Each of these reports the outcome of the effect with the matching name.
  void boot(bool wraps_game);                        // A game that we do not wrap counts as running.
  bool prepared(const Result<>& outcome, Time now);  // True if a process is about to start.
  void launched(const Result<>& outcome, Time now);
  struct Life {
    bool was_of_use;
    bool said_shutdown;
    std::vector<AllocationId> sessions;  // That end with it.
  };
  wire::Exit exited(const ExitStatus& status, Life life, Time now);
  void stopped() { phase_ = Phase::cooling; }  // Its descendants are gone too.

  // A retiring server's game is stopped like any other; only its restart waits.
  void recycle(wire::ExitReason reason, std::string detail);
  void retire(wire::Retire retirement) { retirement_ = retirement; }
  void leave(wire::LeaveReason reason);    // Like a retirement with an exit, but it cannot be undone.
  void leave_by(Time deadline, Time now);  // Only the deadline can be, by kNever.

  void keep_endpoint_open(bool until_exit) { keeps_endpoint_ = until_exit; }
  void set_can_ask(bool can_ask) { can_ask_ = can_ask; }  // The game would hear a request to stop, through its SDK.

  // Each signal after the first skips a step.
  void stop_container(Time now);
  void drain_announced(Time now);

  void advance(bool in_use, Time now);
  Time deadline() const;

  bool running() const { return alive_; }
  bool has_ended_a_game() const { return starts_ > 0 && phase_ != Phase::running; }  // Or is ending it.
  bool recycling() const { return recycle_.has_value(); }
  bool retiring() const { return must_leave_ || retirement_.retiring; }
  bool leaving() const { return must_leave_ || (retirement_.retiring && retirement_.exit); }
  bool must_leave() const { return must_leave_; }
  bool is_stopping_game() const { return phase_ == Phase::ending; }
  Time stop_asked_by() const { return alive_ && phase_ == Phase::ending ? stop_asked_by_ : Time(); }
  std::optional<RetirementNotice> notice() const;  // For a game that runs.
  bool stopping() const { return stop_step_ != StopStep::none; }
  bool has_finished() const { return stop_step_ == StopStep::done; }
  const std::string& failure() const { return failure_; }  // Why the last recycle failed.
  uint64_t starts() const { return starts_; }

 private:
  enum class Phase : uint8_t { unborn, unwrapped, cooling, preparing, launching, running, ending };
  enum class StopStep : uint8_t { none, announcing, finishing_matches, stopping_game, done };

  struct Recycle {
    wire::ExitReason reason;
    std::string detail;
  };

  wire::Exit report_exit(const ExitStatus& status, bool asked, std::vector<AllocationId> sessions, Time now);
  void cool_down_after_failure(Time now);
  void begin_stop(int exit_status, Time now);
  void advance_stop(bool in_use, Time now);
  void stop_game(Time now);
  Millis ladder() const { return settings_.stop.ladder(can_ask_); }  // The longest that it takes to stop the game.

  Settings settings_;
  Effects& effects_;

  Phase phase_ = Phase::unborn;
  bool alive_ = false;
  wire::Retire retirement_{.retiring = false};
  bool must_leave_ = false;
  wire::LeaveReason leave_reason_ = wire::LeaveReason::stopped;
  Time deadline_ = kNever;
  Time kill_by_ = kNever;  // These two follow from that.
  Time stop_by_ = kNever;
  std::optional<Recycle> recycle_;
  std::string failure_;
  uint64_t starts_ = 0;
  Time started_at_;
  Time start_at_;
  bool failed_before_ = false;
  Backoff backoff_{1s, 60s};

  StopStep stop_step_ = StopStep::none;
  bool keeps_endpoint_ = false;
  bool can_ask_ = false;
  Time stop_asked_by_;
  Time step_ends_at_ = kNever;
  Time stop_began_at_ = kNever;
  int exit_status_ = 0;
};

}  // namespace fleet::session
