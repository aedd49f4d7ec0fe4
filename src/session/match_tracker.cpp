#include "session/match_tracker.h"

#include <algorithm>
#include <cassert>

#include "base/text.h"

namespace fleet::session {

namespace {

const AllocationId& id_of(const MatchEvent& match) { return match.report.id; }

}  // namespace

wire::MatchReport MatchEvent::whole_report() const {
  wire::MatchReport whole = report;
  whole.roster = wire::roster_in(contexts);
  if (report.outcome == wire::MatchOutcome::running) return whole;
  whole.usage = usage.summary();
  if (whole.usage) whole.usage->is_shared = is_shared;
  if (!is_shared) whole.visits = attendance.visits();
  return whole;
}

void MatchTracker::tell(MatchEvent news) {
  if (is_read_ && news_.size() < wire::kMaxUnkeptReports) news_.push_back(std::move(news));
}

void MatchTracker::end(MatchEvent match, wire::MatchOutcome outcome, Time now, const std::optional<wire::Exit>& exit) {
  match.report.outcome = outcome;
  match.report.ended_at = now;
  match.report.exit = exit;
  tell(std::move(match));
}

void MatchTracker::follow(const Ledger& ledger, wire::MatchOutcome outcome, Time now,
                          const std::optional<wire::Exit>& exit) {
  const std::vector<Session>& sessions = ledger.sessions();
  if (is_over_ || std::ranges::equal(sessions, running_, {}, &Session::id, id_of)) return;
  for (MatchEvent& match : std::exchange(running_, {})) {
    const bool runs_on = running_.size() < sessions.size() && sessions[running_.size()].id == id_of(match);
    if (runs_on) {
      running_.push_back(std::move(match));
    } else {
      end(std::move(match), outcome, now, exit);
    }
  }
  while (running_.size() < sessions.size()) {
    const Session& session = sessions[running_.size()];
    tell(running_.emplace_back(MatchEvent{{.id = session.id, .started_at = session.delivered_at}, {session.context}}));
    for (const auto& [player, ways] : players_) running_.back().attendance.joined(player, now);
  }
  for (MatchEvent& match : running_) match.is_shared = match.is_shared || running_.size() > 1;
  assert(std::ranges::equal(sessions, running_, {}, &Session::id, id_of));
}

void MatchTracker::add_joiners(const AllocationId& session, const RawJson& context) {
  const auto match = std::ranges::find(running_, session, id_of);
  if (match == running_.end()) return;
  size_t bytes = 0;
  for (const RawJson& kept : match->contexts) bytes += kept.text.size();
  const size_t number = match->contexts.size();
  if (bytes >= 2 * wire::kMaxReportedRosterBytes || number >= wire::kMaxRosterEntries) return;
  match->contexts.push_back(context);
  if (number > wire::kMaxReportedBackfills) return;
  tell({{.id = session, .started_at = match->report.started_at, .backfill = static_cast<int64_t>(number)}, {context}});
}

void MatchTracker::add_usage(const UsageSpan& span) {
  for (MatchEvent& match : running_) match.usage.add(span);
}

void MatchTracker::player_joined(const std::string& id, Time now) {
  if (++players_[id] == 1 && running_.size() == 1) running_.front().attendance.joined(id, now);
}

void MatchTracker::player_left(const std::string& id, Time now) {
  const auto named = players_.find(id);
  if (named == players_.end() || --named->second > 0) return;
  players_.erase(named);
  if (running_.size() == 1) running_.front().attendance.left(id, now);
}

void MatchTracker::players_changed(wire::Values before, wire::Values after, Time now) {
  std::ranges::sort(before);
  std::ranges::sort(after);
  for (const std::string& id : before) {
    if (!std::ranges::binary_search(after, id)) player_left(id, now);
  }
  for (const std::string& id : after) {
    if (!std::ranges::binary_search(before, id)) player_joined(id, now);
  }
}

void MatchTracker::end_all(wire::MatchOutcome outcome, Time now) {
  is_over_ = true;
  for (MatchEvent& match : std::exchange(running_, {})) end(std::move(match), outcome, now, std::nullopt);
}

Result<> MatchTracker::set_result(const AllocationId& session, RawJson result) {
  const auto match = std::ranges::find(running_, session, id_of);
  if (match == running_.end()) return Error{cat("session ", session, " is not running"), "not_found"};
  if (result.text.size() > wire::kMaxResultBytes) {
    return Error{cat("result has ", result.text.size(), " bytes, and may have ", wire::kMaxResultBytes)};
  }
  match->report.result = std::move(result);
  return {};
}

}  // namespace fleet::session
