#pragma once

#include "service/index/server.h"
#include "service/matchmaker/ticket.h"
#include "wire/player_sessions.h"

namespace fleet::matchmaker {

// One that cannot be read is left with no id, and is never queued.
inline void from_json(const Json& json, Ticket& ticket) {
  if (auto read = read_json(json, read_ticket)) ticket = std::move(*read);
}

}  // namespace fleet::matchmaker

namespace fleet::service {

// Where the matchmaker has placed some tickets. It is the answer of their claim, and then part of each one's record.
struct TicketMatch {
  Endpoint endpoint;
  AllocationId id;
  bool is_backfill = false;
  AllocationId joins;  // The match that a backfill fills.
  std::string location;
  std::optional<int64_t> too_few_seats;  // The server's capacity, if a full match would not fit.
  std::vector<int64_t> teams;            // In a claim: that of each ticket.
  std::optional<Time> matched_at;        // These two are in a ticket's record.
  std::optional<int64_t> team;
  wire::PlayerSessions player_sessions;  // In a claim, those of each ticket in turn. In a ticket's record, its own.

  static void fields(auto& self, auto& field) {
    Endpoint::fields(self.endpoint, field);
    field("allocationId", self.id)("backfill", self.is_backfill).or_null("location", self.location);
    field.or_absent("too_few_seats", self.too_few_seats).or_absent("teams", self.teams);
    field.or_absent("matchedAt", self.matched_at).or_absent("team", self.team);
    field.or_absent("player_sessions", self.player_sessions).or_absent("joins", self.joins);
  }
};

struct TicketRecord {
  matchmaker::Ticket ticket;  // As it was posted.
  Time created_at;
  int64_t arrival = 0;
  Warnings warnings;
  std::string owner;  // A player's id, or empty for the studio.
  std::string claim;  // The id of the match that is on its way to a server for it.
  std::optional<TicketMatch> match;
  Time expires_at = kNever;  // The earliest records do not say: the store itself drops those when their time has come.

  static void fields(auto& self, auto& field) {
    field("ticket", self.ticket)("created_at", self.created_at)("arrival", self.arrival);
    field.or_absent("warnings", self.warnings).or_absent("owner", self.owner).or_absent("attempt", self.claim);
    field.or_absent("match", self.match)("expires_at", self.expires_at);
  }

  Time waits_until() const { return match ? kNever : expires_at; }
  std::string_view owner_kind() const { return owner.empty() ? "backend" : "player"; }
};

struct BackfillRefusal {
  std::string reason;
  Time at;

  static void fields(auto& self, auto& field) { field("reason", self.reason)("at", self.at); }
};

}  // namespace fleet::service
