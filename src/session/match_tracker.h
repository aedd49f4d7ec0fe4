#pragma once

#include "session/ledger.h"
#include "wire/matches.h"

namespace fleet::session {

// A match has started or ended. Its roster is in the contexts, which are slow to read, and so are read outside the
// lock.
struct MatchEvent {
  wire::MatchReport report;
  std::vector<RawJson> contexts;  // The session's, and then its backfills'.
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

  const std::vector<MatchEvent>& running() const { return running_; }
  std::vector<MatchEvent> take_news() { return std::exchange(news_, {}); }

 private:
  void tell(MatchEvent news);
  void end(MatchEvent match, wire::MatchOutcome outcome, Time now, const std::optional<wire::Exit>& exit);

  const bool is_read_;
  bool is_over_ = false;
  std::vector<MatchEvent> running_;  // In the ledger's order.
  std::vector<MatchEvent> news_;
};

}  // namespace fleet::session
