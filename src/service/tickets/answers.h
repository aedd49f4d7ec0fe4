#pragma once

// What callers and events are told of tickets.

#include "base/field.h"
#include "service/answer.h"
#include "service/tickets/ticket_record.h"

namespace fleet::service {

struct WaitingFor {
  static constexpr std::string_view kSchemaName = "WaitingFor";
  static constexpr std::array<std::string_view, 5> kReasons = {"players", "server", "location", "compatible_players",
                                                               "placement"};
  std::string_view reason;
  std::string message;

  static void fields(auto& self, auto& field) {
    field(one_of("reason", kReasons), self.reason)("message", self.message);
  }
};

inline constexpr FieldName kJoinsField = about("joins", "Of a backfill: the allocationId of the match that it fills");

struct TicketAnswer {
  static constexpr std::string_view kAnswerName = "Ticket";
  static constexpr std::array<std::string_view, 2> kStatuses = {"queued", "matched"};

  TicketId id;
  std::string_view status;
  int64_t expires_in = 0;
  std::string_view owner_kind;
  std::string owner;
  Time created_at;
  Time expires_at;
  std::string queue;
  bool join_in_progress = false;
  std::optional<int64_t> min_session_size;
  std::optional<int64_t> relax_after_seconds;
  TicketMatch match;  // Empty while it is queued.
  std::optional<std::vector<Endpoint::Port>> ports;
  std::optional<Passed<WaitingFor>> waiting_for;
  Warnings warnings;

  static void fields(auto& self, auto& field) {
    field("ticketId", self.id)(one_of("status", kStatuses), self.status)("expiresIn", self.expires_in);
    field(one_of("ownerKind", kOwnerKinds), self.owner_kind).or_null("ownerPlayerId", self.owner);
    field("createdAt", self.created_at)("expiresAt", self.expires_at)("backfill", self.match.is_backfill);
    field("queue", self.queue)("joinInProgress", self.join_in_progress)("minSessionSize", self.min_session_size);
    field("relaxAfterSeconds", self.relax_after_seconds).or_null("allocationId", self.match.id);
    field.or_null("serverId", self.match.endpoint.server).or_null("ip", self.match.endpoint.address);
    field.or_null("port", self.match.endpoint.port)("ports", self.ports)
        .or_null("version", self.match.endpoint.version);
    field.or_null("location", self.match.location)("matchedAt", self.match.matched_at);
    field.or_absent(about("team", "From 0"), self.match.team).or_absent("waitingFor", self.waiting_for);
    field.or_absent(kJoinsField, self.match.joins);
    field.or_absent(kPlayerSessionsField, self.match.player_sessions).or_absent("warnings", self.warnings);
  }
};

struct CancelledTicket {
  TicketId id;

  static void fields(auto& self, auto& field) { field("ticketId", self.id)("cancelled", Always<true>()); }
};

struct TicketEvent {
  TicketId id;
  std::string queue;
  int64_t party_size = 0;
  std::string player_id;
  std::vector<std::string> player_ids;
  std::string_view owner_kind;
  std::string owner;
  Time created_at;

  static void fields(auto& self, auto& field) {
    field.or_null(about("ticketId", "Null for a player's ticket that has the id of a backend's"), self.id);
    field("queue", self.queue)("partySize", self.party_size).or_null("playerId", self.player_id);
    field.or_null("playerIds", self.player_ids)(one_of("ownerKind", kOwnerKinds), self.owner_kind);
    field.or_null("ownerPlayerId", self.owner)("createdAt", self.created_at);
  }
};

struct TicketMatched {
  TicketEvent ticket;
  TicketMatch match;

  static void fields(auto& self, auto& field) {
    TicketEvent::fields(self.ticket, field);
    Endpoint::fields(self.match.endpoint, field);
    field("allocationId", self.match.id)("backfill", self.match.is_backfill).or_null("location", self.match.location);
    field.or_absent("matchedAt", self.match.matched_at).or_absent(about("team", "From 0"), self.match.team);
    field.or_absent(kJoinsField, self.match.joins);
  }
};

// What the history keeps of the matchmaker's work on one match.
struct MadeMatch {
  Time matched_at;
  std::string queue;
  int64_t session_size = 0;
  int64_t players = 0;
  size_t tickets = 0;
  bool is_relaxed = false;
  bool is_backfill = false;
  std::string location;
  ServerId server;
  AllocationId id;
  int64_t longest_wait_seconds = 0;

  static void fields(auto& self, auto& field) {
    field("matchedAt", self.matched_at)("queue", self.queue)("sessionSize", self.session_size);
    field("players", self.players)("tickets", self.tickets)("relaxed", self.is_relaxed)("backfill", self.is_backfill);
    field.or_null("location", self.location)("serverId", self.server)("allocationId", self.id);
    field("anchorWaitSeconds", self.longest_wait_seconds)("maxWaitSeconds", self.longest_wait_seconds);
  }
};

}  // namespace fleet::service
