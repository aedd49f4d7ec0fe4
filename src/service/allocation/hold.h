#pragma once

#include "service/answer.h"
#include "service/index/server.h"
#include "wire/player_sessions.h"

namespace fleet::service {

// Seats that are held for players who are on their way, as their claim stores them and as callers are told of them.
struct Hold {
  ReservationId id;
  std::string status = "pending";  // PingCore's word. A hold has no other.
  int64_t seats = 0;
  Endpoint endpoint;
  std::optional<std::vector<std::string>> players;
  RawJson context;
  Time created_at;
  Time expires_at;
  std::string owner_kind;
  std::string owner;  // A player's id, or empty for the studio.
  wire::PlayerSessions player_sessions;

  static void fields(auto& self, auto& field) {
    field("reservationId", self.id)(always("status", "pending"), self.status)("seats", self.seats);
    Endpoint::fields(self.endpoint, field);
    field("playerIds", self.players)("context", self.context)("createdAt", self.created_at);
    field("expiresAt", self.expires_at)(one_of("ownerKind", kOwnerKinds), self.owner_kind);
    field.or_null("ownerPlayerId", self.owner).or_absent(kPlayerSessionsField, self.player_sessions);
  }
};

}  // namespace fleet::service
