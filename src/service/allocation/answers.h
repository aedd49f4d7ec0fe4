#pragma once

#include "service/answer.h"
#include "service/index/server.h"

namespace fleet::service {

// Its claim stores it, so that a retry is told the same.
struct Allocation {
  AllocationId id;
  std::string_view status = "confirmed";  // PingCore's word. An allocation whose id is known has no other.
  Endpoint endpoint;

  static void fields(auto& self, auto& field) {
    field("allocationId", self.id)(always("status", "confirmed"), self.status);
    Endpoint::fields(self.endpoint, field);
  }
};

struct ReleasedHold {
  ReservationId id;

  static void fields(auto& self, auto& field) { field("reservationId", self.id)("released", Always<true>()); }
};

}  // namespace fleet::service
