#pragma once

// What servers that have no agent are told.

#include "service/allocation/hold.h"
#include "service/players/heartbeats.h"

namespace fleet::players {

struct ProbeAnswer {
  static constexpr std::array<std::string_view, 3> kStates = {"pending", "verified", "unverified"};

  ProbeResult result;

  static void fields(auto& self, auto& field) {
    field.or_null(one_of("verified", kStates, "Null while the app has no probe"), self.result.state);
    field.or_null("lastProbeError", self.result.error);
  }
};

struct HeartbeatAnswer {
  ServerId server;
  std::string address;
  int64_t expires_in = 0;
  std::string_view verification_mode;
  ProbeAnswer probe;

  static void fields(auto& self, auto& field) {
    field("serverId", self.server)("ip", self.address)("expiresIn", self.expires_in);
    field(one_of("verificationMode", kProbes), self.verification_mode);
    ProbeAnswer::fields(self.probe, field);
  }
};

struct UnlistedServer {
  ServerId server;
  bool is_removed = false;

  static void fields(auto& self, auto& field) { field("serverId", self.server)("removed", self.is_removed); }
};

// Whether a player may take a held seat.
struct SeatVerdict {
  static constexpr std::array<std::string_view, 2> kReasons = {"wrong_server", "not_in_reservation"};

  bool is_valid = false;
  std::string_view reason;

  static void fields(auto& self, auto& field) {
    field("valid", self.is_valid).or_absent(one_of("reason", kReasons), self.reason);
  }
};

// What a trusted host is told in place of a plain yes.
struct VerifiedHold {
  service::Hold hold;
  std::optional<RawJson> context;

  static void fields(auto& self, auto& field) {
    field("valid", Always<true>())("reservationId", self.hold.id)("serverId", self.hold.endpoint.server);
    field("seats", self.hold.seats)("playerIds", self.hold.players)("expiresAt", self.hold.expires_at);
    field(one_of("ownerKind", kOwnerKinds), self.hold.owner_kind).or_null("ownerPlayerId", self.hold.owner);
    field.or_absent("context", self.context);
  }
};

}  // namespace fleet::players
