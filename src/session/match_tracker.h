#pragma once

#include "session/attendance.h"
#include "session/ledger.h"
#include "session/usage_recorder.h"

namespace fleet::session {

// A match has started, taken a backfill or ended.
struct MatchEvent {
  wire::MatchReport report;
  std::vector<RawJson> contexts;  // The session's, and then its backfills'.
  UsageRecorder usage{report.started_at};
  Attendance attendance;
  bool is_shared = false;  // The server has had another match meanwhile, and nothing says which a player was in.

  wire::MatchReport whole_report() const;  // The contexts are slow to read, so call it outside the lock.
};

// Follows the ledger's sessions, and keeps what the history wants of each until it is taken.
class MatchTracker {
 public:
  explicit MatchTracker(bool is_read) : is_read_(is_read) {}

  // Sessions that have gone since the last call have ended with that outcome.
  void follow(const Ledger& ledger, wire::MatchOutcome outcome, Time now, const std::optional<wire::Exit>& exit = {});
  void add_joiners(const AllocationId& session, const RawJson& context);
  void end_all(wire::MatchOutcome outcome, Time now);  // For good, whatever the ledger says.
  Result<> set_result(const AllocationId& session, RawJson result);
  void add_usage(const UsageSpan& span);

  // Who is on the server. The game may name a player in several ways, and each of them counts.
  void player_joined(const std::string& id, Time now);
  void player_left(const std::string& id, Time now);
  void players_changed(wire::Values before, wire::Values after, Time now);
  void forget_players() { players_.clear(); }

  const std::vector<MatchEvent>& running() const { return running_; }
  std::vector<MatchEvent> take_news() { return std::exchange(news_, {}); }

 private:
  void tell(MatchEvent news);
  void end(MatchEvent match, wire::MatchOutcome outcome, Time now, const std::optional<wire::Exit>& exit);

  const bool is_read_;
  bool is_over_ = false;
  std::vector<MatchEvent> running_;  // In the ledger's order.
  std::vector<MatchEvent> news_;
  wire::ByName<int64_t> players_;  // In how many ways each is named.
};

}  // namespace fleet::session
