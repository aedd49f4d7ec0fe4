#pragma once

#include "base/backoff.h"
#include "base/text.h"
#include "wire/status.h"

namespace fleet::session {

// Matches that ended in a crash, one after another. A server that restarts at once would otherwise look like any other.
class CrashStreak {
 public:
  void match_crashed(Time now) {
    ++length_;
    ++tally_.crashed;
    wait_ = waits_.next();
    until_ = now + wait_;
  }
  void match_ended() {
    ++tally_.finished;
    waits_.reset();
    length_ = 0;
    until_ = kNever;
  }
  void advance(Time now) {
    if (now >= until_) until_ = kNever;
  }

  wire::MatchTally tally() const { return tally_; }
  Time deadline() const { return until_; }
  bool is_last_resort() const { return until_ != kNever; }
  std::string describe() const {
    if (!is_last_resort()) return "";
    return cat("its last ", length_ == 1 ? "match" : cat(length_, " matches"),
               " crashed, so other servers go first for ", whole_seconds(wait_), " s");
  }

 private:
  wire::MatchTally tally_;
  Backoff waits_{30s, 16min};
  int64_t length_ = 0;
  Millis wait_{};
  Time until_ = kNever;
};

}  // namespace fleet::session
