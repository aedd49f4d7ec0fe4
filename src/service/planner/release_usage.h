#pragma once

#include <map>

#include "service/planner/deployment.h"

// What each revision's matches have cost, and whether a release needs more than the last good one did.
namespace fleet::planner {

struct MatchCost {
  static constexpr double kLeastSeconds = 5;  // A shorter match is mostly the loading of its map.

  int64_t revision = 0;
  Time started_at;
  double seconds = 0;
  double players = 0;  // On average, or 0 if the game counts none.
  double cores = 0;
  double memory_mb = 0;
};

// Of the logarithms of some figures, so that differences are ratios and no one match weighs much.
struct LogSums {
  double sum = 0;
  double squares = 0;

  static void fields(auto& self, auto& field) { field("sum", self.sum)("squares", self.squares); }
};

// Matches of about as many players and minutes. Only those are compared, since a game's cost is seldom in proportion to
// them.
struct AlikeMatches {
  static constexpr double kMost = 200;  // Then all that it has counts half, so that it follows the times.

  double matches = 0;
  LogSums cpu;  // For each player.
  LogSums memory;

  static void fields(auto& self, auto& field) {
    field("matches", self.matches)("cpu", self.cpu)("memory", self.memory);
  }
};

struct RevisionUsage {
  using Figure = LogSums AlikeMatches::*;

  int64_t revision = 0;
  Time created_at;  // An earlier deployment of the same name had the same numbers.
  int64_t matches = 0;
  std::map<std::string, AlikeMatches> by_class;

  double typical(Figure figure) const;  // The geometric mean.

  static void fields(auto& self, auto& field) {
    field("revision", self.revision)("created_at", self.created_at)("matches", self.matches);
    field("by_class", self.by_class);
  }
};

// The logarithm of a ratio between two revisions, and its standard error.
struct UsageChange {
  static constexpr double kLeastMatches = 8;  // Of each, that are alike.

  static std::optional<UsageChange> between(const RevisionUsage& before, const RevisionUsage& after,
                                            RevisionUsage::Figure figure);

  double percent() const;
  bool is_clearly_above(int64_t limit_percent) const;

  double mean = 0;
  double error = 0;
};

// A deployment's record of these.
struct ReleaseUsage {
  // A release is judged by its first matches. Later ones differ from the last release's in more than the build.
  static constexpr int64_t kJudgedMatches = 50;
  static constexpr Millis kJudgedTime = 24h;

  std::vector<RevisionUsage> revisions;

  void count(const Deployment& deployment, const MatchCost& match);
  const RevisionUsage* find(const Revision* revision) const;
  std::string why_to_roll_back(const Deployment& deployment, Time now) const;  // Empty if there is no reason.

  static void fields(auto& self, auto& field) { field("revisions", self.revisions); }
};

}  // namespace fleet::planner
