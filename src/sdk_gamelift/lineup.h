#pragma once

#include "wire/status.h"

namespace fleet::sdk_gamelift {

// A match's players by team, in the shape that FlexMatch gives a game. An update lists them all, and not only the new.
class Lineup {
 public:
  explicit Lineup(std::vector<std::string> team_names = {}) : team_names_(std::move(team_names)) {}

  void add_roster_of(const RawJson& context);  // A party that has no team joins the smallest.
  void replace_with(const Field& players);     // The `Players` of a request for backfill.

  int64_t size() const;
  Json teams() const;
  // What the players have in common, for the rules of those who would join: the mean of a number, or an equal text.
  void describe(wire::Joinable& record) const;

 private:
  struct Player {
    std::string id;
    Json attributes;  // Numbers, texts and lists of texts.
  };
  struct Team {
    std::string name;
    std::vector<Player> players;
  };

  Team& team_named(const std::string& name);
  Team& team_for(const Json& given);

  std::vector<std::string> team_names_;
  std::vector<Team> teams_;
};

}  // namespace fleet::sdk_gamelift
