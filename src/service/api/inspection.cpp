// What the matchmaker is doing, for people to look at.

#include <ranges>

#include "base/text.h"
#include "config/config.h"
#include "net/sha256.h"
#include "service/api/handlers.h"
#include "service/history/matches.h"
#include "service/tickets/answers.h"

namespace fleet::api {

namespace {

using matchmaker::Ticket;

int64_t waited_by(const Ticket& ticket, Time now) { return std::max<int64_t>((now - ticket.created_at) / 1s, 0); }

struct QueueAnswer {
  static constexpr size_t kMostLocations = 64;

  std::string name;
  Time now;
  const service::Queue::Totals& totals = kBlank<service::Queue::Totals>;
  int64_t sessions = 0;
  int64_t open_seats = 0;

  static void fields(auto& self, auto& field) {
    const service::Queue::Totals& queued = self.totals;
    Passed<wire::ByName<int64_t>> locations{Json::object()};
    for (const auto& [location, tickets] : queued.by_location | std::views::take(kMostLocations)) {
      locations.json.add(location, tickets);
    }
    if (queued.anywhere > 0) locations.json.set("*", queued.anywhere);

    field("queue", self.name)("queuedTickets", queued.tickets.size())("joinInProgressTickets", queued.joining);
    field("oldestWaitSeconds", queued.tickets.empty() ? 0 : waited_by(**queued.tickets.begin(), self.now));
    field("joinableSessions", self.sessions)("openSeats", self.open_seats);
    field(about("queuedByLocation", "Tickets with no ceiling are under *"), locations);
  }
};

struct OpenSession {
  const service::Server& server = kBlank<service::Server>;
  const wire::JoinableStatus& live = kBlank<wire::JoinableStatus>;
  Time now;
  std::optional<service::BackfillRefusal> last_refusal;

  static void fields(auto& self, auto& field) {
    const service::Server& host = self.server;
    const wire::Joinable& record = self.live.record;
    const int64_t on_their_way = host.pending_on(config::kPlayers);
    int64_t joiners = on_their_way;
    for (const wire::BackfillStatus& one : host.status.backfills) {
      joiners += self.now < one.started_at + wire::kJoinerTimeout ? one.seats : 0;
    }

    field("serverId", host.identity.id)("queue", record.queue)("openSeats", self.live.published_seats);
    field("effectiveOpenSeats", host.open_seats(self.now))("pendingJoiners", joiners);
    field("sessionSize", record.session_size)(one_of("publisher", kPublishers), publisher_of(self.live));
    field("allocatable", !record.session.empty() && host.in_rotation());
    field("deliveredToAgent", only_if(on_their_way != 0 || !host.status.backfills.empty(), on_their_way == 0));
    field.or_null("location", host.location())("publishedAt", host.updated_at - self.live.age);
    field("expiresAt", host.updated_at + record.ttl)("lastBackfillRefusal", self.last_refusal);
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
  static constexpr size_t kHashDigits = 12;

  const Ticket& ticket = kBlank<Ticket>;
  std::string_view app;
  Time now;
  Passed<std::optional<service::WaitingFor>> waiting_for;

  static void fields(auto& self, auto& field) {
    const Ticket& queued = self.ticket;
    const Json posted = to_json(queued);
    const auto as_posted = [&](std::string_view key, bool is_given) {
      return Passed<std::optional<AnyObject>>{is_given ? posted[key] : Json()};
    };
    const std::string hash = queued.player_id.empty() ? "" : net::sha256_hex(cat(self.app, ":", queued.player_id));

    field("ticketId", posted["ticketId"].text())("queue", queued.queue)("sessionSize", queued.session_size);
    field("minSessionSize", queued.min_session_size);
    field("relaxAfterSeconds", only_if(queued.min_session_size.has_value(), queued.relax_after.count()));
    field("partySize", queued.party_size)("joinInProgress", queued.join_in_progress);
    field("attributes", as_posted("attributes", true))("maxLatencyMs", queued.latency.ceiling);
    field.or_null("teams", queued.teams)("rules", as_posted("rules", !posted["rules"].members().empty()));
    field("latency", as_posted("latency", !queued.latency.measured.empty()));
    field("filters", as_posted("filters", queued.filters != matchmaker::Filters()));
    field(one_of("ownerKind", kOwnerKinds), std::string_view(queued.owner.empty() ? "backend" : "player"));
    field.or_null("playerIdHash", hash.substr(0, kHashDigits))("waitSeconds", waited_by(queued, self.now));
    field("relaxed", self.now >= queued.relaxes_at())("createdAt", queued.created_at)("waitingFor", self.waiting_for);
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

bool may_inspect(const ApiCall& call) {
  return may::kRead.admits(call.principal) || call.spend("calls of this app's matchmaking routes", 2, 120);
}

size_t limit_of(const ApiCall& call, int64_t most) {
  return std::clamp<int64_t>(parse_integer(call.parameter("limit")).value_or(most), 1, most);
}

std::optional<service::BackfillRefusal> last_refusal_of(const ApiCall& call, const service::Server& server,
                                                        Time published_at) {
  constexpr std::array<std::string_view, 3> kAgentsOwn = {"server_not_in_session", "seats_unavailable", "counter_full"};
  const service::Key key = schema::kBackfillRefusals.key(call.app, server.identity.id.str());
  auto refusal = schema::kBackfillRefusals.get(call.service.context.store, key);
  if (!refusal || refusal->at < published_at) return std::nullopt;
  if (std::ranges::count(kAgentsOwn, refusal->reason) == 0) {
    refusal->reason = refusal->reason == "offline" ? "agent_push_unavailable" : "no_capacity";
  }
  return refusal;
}

void inspect_queues(const ApiCall& call) {
  constexpr size_t kMaxListed = 500;
  if (!may_inspect(call)) return;
  const Time now = call.service.context.now();
  wire::ByName<QueueAnswer> queues;
  QueueAnswer unlisted;
  const auto tally_of = [&](const std::string& name) -> QueueAnswer& {
    if (queues.size() >= kMaxListed && !queues.contains(name)) return unlisted;
    return queues.try_emplace(name, QueueAnswer{name, now}).first->second;
  };
  const auto& queued = call.service.tickets.queue(call.app).by_name();
  for (const auto& [name, totals] : queued | std::views::take(kMaxListed)) {
    queues.emplace(name, QueueAnswer{name, now, totals});
  }
  QueueList list{.generated_at = now, .tickets = call.service.tickets.queued(call.app).size()};
  size_t live_sessions = 0;
  for (const ServerId& id : call.fleet().joinable()) {
    const service::Server& server = call.fleet().servers().at(id);
    const wire::JoinableStatus* live = server.joinable(now);
    if (live == nullptr) continue;
    QueueAnswer& tally = tally_of(live->record.queue);
    ++tally.sessions;
    tally.open_seats += server.open_seats(now);
    if (++live_sessions > kMaxListed) continue;
    list.sessions.push_back({server, *live, now, last_refusal_of(call, server, server.updated_at - live->age)});
  }
  list.is_truncated = queued.size() > kMaxListed || unlisted.sessions > 0 || live_sessions > kMaxListed;
  for (const auto& [name, tally] : queues) list.queues.push_back(tally);
  call.answer(list);
}

void inspect_tickets(const ApiCall& call) {
  if (!may_inspect(call)) return;
  const service::Queue& all = call.service.tickets.queue(call.app);
  const std::string name = call.parameter("queue");
  const auto named = all.by_name().find(name);
  const auto& of_name = named == all.by_name().end() ? kBlank<service::Queue::ByAge> : named->second.tickets;
  const service::Queue::ByAge& tickets = name.empty() ? all.by_age() : of_name;
  const Time now = call.service.context.now();
  QueuedTicketList list{.generated_at = now, .total = tickets.size()};
  const int64_t offset = std::max<int64_t>(parse_integer(call.parameter("offset")).value_or(0), 0);
  for (const Ticket* ticket : tickets | std::views::drop(offset) | std::views::take(limit_of(call, 100))) {
    list.tickets.push_back({*ticket, call.app, now, {all.waiting_for(ticket->id, call.service.context, call.app)}});
  }
  call.answer(list);
}

void inspect_matches(const ApiCall& call) {
  if (!may_inspect(call)) return;
  const Time now = call.service.context.now();
  const store::Scan scan{.app = call.app,
                         .tag = service::match_tags::kMatchmade,
                         .after = store::seq_at(now - 24h),
                         .limit = limit_of(call, 50),
                         .of_groups = true};
  call.service.context.store.scan(scan, [answer = call.answerer(), now](const Result<store::ScanResult>& scan_result) {
    if (!scan_result) return answer(scan_result.error());
    MadeMatchList list{.generated_at = now};
    for (const store::ScanRow& scan_row : scan_result->found) {
      if (!scan_row.texts.empty()) list.matches.push_back({RawJson{scan_row.texts.front()}});
    }
    answer(encode(list));
  });
}

void get_matchmaking_stats(const ApiCall& call) {
  const service::AppSettings& app_settings = call.service.app_settings;
  const auto desired = app_settings.desired(call.app);
  const auto by_backend = app_settings.desired(call.app, service::AppSettings::Source::backend);
  MatchmakingStats stats{.queued_tickets = call.service.tickets.queued(call.app).size(),
                         .pending_allocations = call.service.claims.open_matches(call.app),
                         .desired = desired};
  if (desired != by_backend) stats.desired_by_location = app_settings.desired_by_location(call.app);
  const auto add_recent = [answer = call.answerer(), stats](const Result<Json>& page) mutable {
    if (!page) return answer(page);
    for (const Json& text : (*page)["matches"].items()) {
      const auto match = Json::parse_envelope(text.dump());
      if (!match) continue;
      stats.recent.push_back({.id = (*match)["allocationId"].text(),
                              .server = (*match)["serverId"].text(),
                              .created_at = decode<Time>((*match)["startedAt"])});
    }
    answer(encode(stats));
  };
  history::find_matches(call.service.context, call.app, {.limit = 25}, add_recent);
}

}  // namespace

void add_inspection_routes(RouteTable& table) {
  table.add("inspectQueues", "GET", "matchmaking/queues", may::kAllocateOrRead, timed<inspect_queues>)
      .does("Queues, and sessions with open seats: 500 of each at most")
      .answers<QueueList>();
  table.add("inspectTickets", "GET", "matchmaking/tickets", may::kAllocateOrRead, timed<inspect_tickets>)
      .does("Queued tickets, oldest first, with no context and no player ids")
      .query("queue", shape::text())
      .query("limit", shape::integer(), "1 to 100")
      .query("offset", shape::integer(), "Tickets to skip")
      .answers<QueuedTicketList>();
  table.add("inspectMatches", "GET", "matchmaking/matches", may::kAllocateOrRead, inspect_matches)
      .does("What the matchmaker has made in the last 24 hours, newest first")
      .query("limit", shape::integer(), "1 to 50")
      .answers<MadeMatchList>();
  table.add("getMatchmakingStats", "GET", "matchmaking-stats", may::kAllocateOrRead, get_matchmaking_stats)
      .does("Demand, and the 25 newest matches")
      .answers<MatchmakingStats>();
}

}  // namespace fleet::api
