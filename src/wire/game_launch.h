#pragma once

#include "base/field.h"

namespace fleet::wire {

// Ankor's `launch`: what a controller says of one run of the node's own game. Keys that the protocol does not name
// are the game's to judge.
struct GameLaunch {
  struct Mode {
    int type = 0;
    int mode = 0;
  };

  Json whole;  // With its defaults filled in.
  std::string map_name;
  std::string workshop_id;
  std::string password;
  std::string steam_web_api_key;
  std::string match_id;
  Mode mode;  // As the engine numbers it.
  int64_t max_players = 0;
  bool has_tv = false;
  Seconds idle_limit = 0s;  // 0 is none.
  std::vector<std::string> commands;
};

GameLaunch read_game_launch(const Field& field);

}  // namespace fleet::wire
