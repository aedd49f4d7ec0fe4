#pragma once

#include "service/answer.h"
#include "service/index/server.h"
#include "wire/player_sessions.h"

namespace fleet::service {

// Its claim stores it, so that a retry is told the same.
struct Allocation {
  AllocationId id;
  std::string_view status = "confirmed";  // PingCore's word. An allocation whose id is known has no other.
  Endpoint endpoint;
  wire::PlayerSessions player_sessions;

  static void fields(auto& self, auto& field) {
    field("allocationId", self.id)(always("status", "confirmed"), self.status);
    Endpoint::fields(self.endpoint, field);
    field.or_absent(kPlayerSessionsField, self.player_sessions);
  }
};

struct ReleasedHold {
  ReservationId id;

  static void fields(auto& self, auto& field) { field("reservationId", self.id)("released", Always<true>()); }
};

}  // namespace fleet::service
