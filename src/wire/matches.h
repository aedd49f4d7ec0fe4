#pragma once

#include "wire/reports.h"
#include "wire/usage.h"

// What an agent tells of its matches, for the history.
namespace fleet::wire {

inline constexpr size_t kMaxResultBytes = 16 << 10;
inline constexpr size_t kMaxRosterEntries = 1000;
inline constexpr size_t kMaxReportedRosterBytes = 256 << 10;
inline constexpr size_t kMaxReportedBackfills = 128;  // Later ones are told only with the match's end.
inline constexpr size_t kMaxVisits = 1000;
inline constexpr size_t kMaxVisitBytes = 128 << 10;  // Of the ids in them, as JSON.
inline constexpr size_t kMaxCrashLines = 200;
inline constexpr size_t kMaxCrashBytes = 64 << 10;
inline constexpr size_t kMaxUnkeptReports = 1024;
inline constexpr std::string_view kMatchReports = "match_reports";  // In the `can` of a hello and of a welcome.

enum class MatchOutcome : uint8_t { running, completed, empty, stopped, crashed, lost };
inline constexpr std::array<std::string_view, 6> kMatchOutcomes = {"running", "completed", "empty",
                                                                   "stopped", "crashed",   "lost"};

// Of a game that was not asked to stop by its own Shutdown().
MatchOutcome outcome_after(ExitReason reason);

struct MatchFile {
  std::string id;
  std::string name;
  int64_t size = 0;
  ServerId server;  // An earlier agent may have left it in the spool.
  bool is_uploaded = false;
  std::string url;  // In a bucket.
  // It is the match's log or its core, as its name says, and goes to Discovery's files.
  bool is_evidence = false;
  std::string problem;  // Why that cannot be kept.
};

// One player's stay in a match.
struct Visit {
  std::string player;
  Time joined_at;
  Time left_at = kNever;  // If that was before the match's end.

  static void fields(auto& self, auto& field) {
    field("player_id", self.player)("joined_at", self.joined_at)("left_at", self.left_at);
  }
};

// A match has started, taken a backfill or ended; or, with `file`, one of its files has been spooled or uploaded.
struct MatchReport {
  AllocationId id;
  MatchOutcome outcome = MatchOutcome::running;
  Time started_at;
  Time ended_at;
  Json roster;
  RawJson result;
  std::optional<Exit> exit;
  std::vector<std::string> last_lines;
  std::optional<MatchFile> file;
  std::optional<MatchUsage> usage;
  std::vector<Visit> visits;
  int64_t backfill = 0;  // Which one of a running match, from 1. The roster is then that backfill's alone.
};

// The entries of these contexts' rosters, less their own contexts. A bare id becomes an entry with that `playerId`.
Json roster_in(const std::vector<RawJson>& contexts);

Json to_json(const MatchReport& report);
MatchReport read_match_report(const Field& field);

}  // namespace fleet::wire
