#pragma once

// What people are shown of the matchmaker's work.

#include "service/api/handlers.h"
#include "service/tickets/answers.h"

namespace fleet::api {

struct QueueAnswer {
  std::string queue;
  size_t tickets = 0;
  int64_t joining = 0;
  int64_t oldest_wait_seconds = 0;
  int64_t sessions = 0;
  int64_t open_seats = 0;
  Passed<wire::ByName<int64_t>> by_location;

  static void fields(auto& self, auto& field) {
    field("queue", self.queue)("queuedTickets", self.tickets)("joinInProgressTickets", self.joining);
    field("oldestWaitSeconds", self.oldest_wait_seconds)("joinableSessions", self.sessions);
    field("openSeats", self.open_seats);
    field(about("queuedByLocation", "Tickets with no ceiling are under *"), self.by_location);
  }
};

struct OpenSession {
  ServerId server;
  std::string queue;
  int64_t open_seats = 0;
  int64_t effective_open_seats = 0;
  int64_t joiners = 0;
  std::optional<int64_t> session_size;
  std::string_view publisher;
  bool is_allocatable = false;
  std::optional<bool> is_delivered;
  std::string location;
  Time published_at;
  Time expires_at;
  std::optional<service::BackfillRefusal> last_refusal;

  static void fields(auto& self, auto& field) {
    field("serverId", self.server)("queue", self.queue)("openSeats", self.open_seats);
    field("effectiveOpenSeats", self.effective_open_seats)("pendingJoiners", self.joiners);
    field("sessionSize", self.session_size)(one_of("publisher", kPublishers), self.publisher);
    field("allocatable", self.is_allocatable)("deliveredToAgent", self.is_delivered).or_null("location", self.location);
    field("publishedAt", self.published_at)("expiresAt", self.expires_at)("lastBackfillRefusal", self.last_refusal);
  }
};

struct QueueList {
  Time generated_at;
  size_t tickets = 0;
  bool is_truncated = false;
  std::vector<QueueAnswer> queues;
  std::vector<OpenSession> sessions;

  static void fields(auto& self, auto& field) {
    field("generatedAt", self.generated_at)("totalQueuedTickets", self.tickets)("truncated", self.is_truncated);
    field("queues", self.queues)("joinableSessions", self.sessions);
  }
};

struct QueuedTicket {
  using AsPosted = Passed<std::optional<AnyObject>>;

  std::string id;
  std::string queue;
  int64_t session_size = 0;
  std::optional<int64_t> min_session_size;
  std::optional<int64_t> relax_after_seconds;
  int64_t party_size = 0;
  bool join_in_progress = false;
  AsPosted attributes;
  std::optional<double> max_latency_ms;
  int64_t teams = 0;
  AsPosted rules;
  AsPosted latency;
  AsPosted filters;
  std::string_view owner_kind;
  std::string player_id_hash;
  int64_t wait_seconds = 0;
  bool is_relaxed = false;
  Time created_at;
  Passed<std::optional<service::WaitingFor>> waiting_for;

  static void fields(auto& self, auto& field) {
    field("ticketId", self.id)("queue", self.queue)("sessionSize", self.session_size);
    field("minSessionSize", self.min_session_size)("relaxAfterSeconds", self.relax_after_seconds);
    field("partySize", self.party_size)("joinInProgress", self.join_in_progress)("attributes", self.attributes);
    field("maxLatencyMs", self.max_latency_ms).or_null("teams", self.teams)("rules", self.rules);
    field("latency", self.latency)("filters", self.filters)(one_of("ownerKind", kOwnerKinds), self.owner_kind);
    field.or_null("playerIdHash", self.player_id_hash)("waitSeconds", self.wait_seconds)("relaxed", self.is_relaxed);
    field("createdAt", self.created_at)("waitingFor", self.waiting_for);
  }
};

struct QueuedTicketList {
  Time generated_at;
  size_t total = 0;
  std::vector<QueuedTicket> tickets;

  static void fields(auto& self, auto& field) {
    field("generatedAt", self.generated_at)("returned", self.tickets.size())("totalQueuedTickets", self.total);
    field("truncated", self.tickets.size() < self.total)("tickets", self.tickets);
  }
};

struct MadeMatchList {
  Time generated_at;
  std::vector<Passed<service::MadeMatch>> matches;

  static void fields(auto& self, auto& field) {
    field("generatedAt", self.generated_at)("returned", self.matches.size())("matches", self.matches);
  }
};

struct RecentAllocation {
  std::string id;
  std::string server;
  Time created_at;

  static void fields(auto& self, auto& field) {
    field("allocationId", self.id)("serverId", self.server)("createdAt", self.created_at);
  }
};

struct MatchmakingStats {
  size_t queued_tickets = 0;
  size_t pending_allocations = 0;
  std::optional<int64_t> desired;
  std::optional<wire::ByName<int64_t>> desired_by_location;
  std::vector<RecentAllocation> recent;

  static void fields(auto& self, auto& field) {
    field("queuedTickets", self.queued_tickets)("pendingAllocations", self.pending_allocations);
    field("desiredReadyServers", self.desired)("desiredReadyServersByLocation", self.desired_by_location);
    field("recentAllocations", self.recent);
  }
};

}  // namespace fleet::api
