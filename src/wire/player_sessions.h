#pragma once

#include "wire/status.h"

namespace fleet::wire {

// One player's way into a match, for a game that asks for it. Whoever knows the id is that player.
struct PlayerSession {
  static constexpr std::string_view kSchemaName = "PlayerSession";

  std::string player;
  std::string id;
  bool operator==(const PlayerSession&) const = default;

  static void fields(auto& self, auto& field) { field("playerId", self.player)("playerSessionId", self.id); }
};
using PlayerSessions = std::vector<PlayerSession>;

// An id for each of a party's `size` players. Those beyond the `named` are called after the party.
std::vector<std::string> name_party(std::vector<std::string> named, int64_t size, std::string_view party);
// The same for one entry of a roster, as roster_in() gives it. A backend's own may name nobody.
std::vector<std::string> players_of(const Json& entry);
std::vector<std::string> players_in(const RawJson& context);  // Of its whole roster.

PlayerSessions make_player_sessions(const std::vector<std::string>& players, Random& random);
PlayerSessions read_player_sessions(const Field& list);

}  // namespace fleet::wire
