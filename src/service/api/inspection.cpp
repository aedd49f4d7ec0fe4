// What the matchmaker is doing, for people to look at.

#include <ranges>

#include "config/config.h"
#include "net/sha256.h"
#include "service/api/access.h"
#include "service/api/handlers.h"
#include "service/api/inspection_answers.h"
#include "service/history/matches.h"

namespace fleet::api {

namespace {

using matchmaker::Ticket;

bool may_inspect(const ApiCall& call) {
  return may::kRead.admits(call.principal) || call.spend("calls of this app's matchmaking routes", 2, 120);
}

size_t limit_of(const ApiCall& call, int64_t most) {
  return std::clamp<int64_t>(parse_integer(call.parameter("limit")).value_or(most), 1, most);
}

int64_t waited_by(const Ticket& ticket, Time now) { return std::max<int64_t>((now - ticket.created_at) / 1s, 0); }

struct QueueTally {
  const service::Queue::Totals* queued = nullptr;
  int64_t sessions = 0;
  int64_t open_seats = 0;

  QueueAnswer describe(const std::string& queue, Time now) const {
    constexpr size_t kMostLocations = 64;
    static const service::Queue::Totals none;
    const service::Queue::Totals& totals = queued == nullptr ? none : *queued;
    Json locations = Json::object();
    for (const auto& [location, tickets] : totals.by_location | std::views::take(kMostLocations)) {
      locations.add(location, tickets);
    }
    if (totals.anywhere > 0) locations.set("*", totals.anywhere);
    return {.queue = queue,
            .tickets = totals.tickets.size(),
            .joining = totals.joining,
            .oldest_wait_seconds = totals.tickets.empty() ? 0 : waited_by(**totals.tickets.begin(), now),
            .sessions = sessions,
            .open_seats = open_seats,
            .by_location = {std::move(locations)}};
  }
};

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

OpenSession describe_opening(const ApiCall& call, const service::Server& server, const wire::JoinableStatus& live) {
  const Time now = call.service.context.now();
  const int64_t on_their_way = server.pending_on(config::kPlayers);
  int64_t joiners = on_their_way;
  for (const wire::BackfillStatus& one : server.status.backfills) {
    joiners += now < one.started_at + wire::kJoinerTimeout ? one.seats : 0;
  }
  OpenSession shown{.server = server.identity.id,
                    .queue = live.record.queue,
                    .open_seats = live.published_seats,
                    .effective_open_seats = server.open_seats(now),
                    .joiners = joiners,
                    .session_size = live.record.session_size,
                    .publisher = live.from_game ? "agent" : "backend",
                    .is_allocatable = !live.record.session.empty() && server.in_rotation(),
                    .location = std::string(server.location()),
                    .published_at = server.updated_at - live.age,
                    .expires_at = server.updated_at + live.record.ttl,
                    .last_refusal = last_refusal_of(call, server, server.updated_at - live.age)};
  if (on_their_way != 0 || !server.status.backfills.empty()) shown.is_delivered = on_their_way == 0;
  return shown;
}

QueuedTicket describe_queued(const ApiCall& call, const Ticket& ticket) {
  constexpr size_t kHashDigits = 12;
  const Time now = call.service.context.now();
  const Json given = to_json(ticket);
  QueuedTicket shown{.id = given["ticketId"].text(),
                     .queue = ticket.queue,
                     .session_size = ticket.session_size,
                     .min_session_size = ticket.min_session_size,
                     .party_size = ticket.party_size,
                     .join_in_progress = ticket.join_in_progress,
                     .attributes = {given["attributes"]},
                     .max_latency_ms = ticket.latency.ceiling,
                     .teams = ticket.teams,
                     .owner_kind = ticket.owner.empty() ? "backend" : "player",
                     .wait_seconds = waited_by(ticket, now),
                     .is_relaxed = now >= ticket.relaxes_at(),
                     .created_at = ticket.created_at,
                     .waiting_for = {call.service.tickets.queue(call.app).waiting_for(ticket.id, call.fleet(), now)}};
  if (ticket.min_session_size) shown.relax_after_seconds = ticket.relax_after.count();
  if (!given["rules"].members().empty()) shown.rules = {given["rules"]};
  if (!given["latency"].members().empty()) shown.latency = {given["latency"]};
  if (ticket.filters != matchmaker::Filters()) shown.filters = {given["filters"]};
  if (!ticket.player_id.empty()) {
    shown.player_id_hash = net::sha256_hex(cat(call.app, ":", ticket.player_id)).substr(0, kHashDigits);
  }
  return shown;
}

void inspect_queues(const ApiCall& call) {
  constexpr size_t kMaxListed = 500;
  if (!may_inspect(call)) return;
  const Time now = call.service.context.now();
  wire::ByName<QueueTally> queues;
  QueueTally unlisted;
  const auto tally_of = [&](const std::string& name) -> QueueTally& {
    return queues.size() < kMaxListed || queues.contains(name) ? queues[name] : unlisted;
  };
  const auto& queued = call.service.tickets.queue(call.app).by_name();
  for (const auto& [name, totals] : queued | std::views::take(kMaxListed)) queues[name].queued = &totals;
  QueueList list{.generated_at = now, .tickets = call.service.tickets.queued(call.app).size()};
  size_t live_sessions = 0;
  for (const ServerId& id : call.fleet().joinable()) {
    const service::Server& server = call.fleet().servers().at(id);
    const wire::JoinableStatus* live = server.joinable(now);
    if (live == nullptr) continue;
    QueueTally& tally = tally_of(live->record.queue);
    ++tally.sessions;
    tally.open_seats += server.open_seats(now);
    if (++live_sessions <= kMaxListed) list.sessions.push_back(describe_opening(call, server, *live));
  }
  list.is_truncated = queued.size() > kMaxListed || unlisted.sessions > 0 || live_sessions > kMaxListed;
  for (const auto& [name, tally] : queues) list.queues.push_back(tally.describe(name, now));
  call.answer(list);
}

void inspect_tickets(const ApiCall& call) {
  if (!may_inspect(call)) return;
  static const service::Queue::ByAge none;
  const service::Queue& all = call.service.tickets.queue(call.app);
  const std::string name = call.parameter("queue");
  const auto named = all.by_name().find(name);
  const service::Queue::ByAge& of_name = named == all.by_name().end() ? none : named->second.tickets;
  const service::Queue::ByAge& tickets = name.empty() ? all.by_age() : of_name;
  QueuedTicketList list{.generated_at = call.service.context.now(), .total = tickets.size()};
  const size_t limit = limit_of(call, 100);
  for (const Ticket* ticket : tickets) {
    if (list.tickets.size() == limit) break;
    list.tickets.push_back(describe_queued(call, *ticket));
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
  table
      .add("inspectQueues", "GET", "/v1/apps/{publicId}/matchmaking/queues", may::kAllocateOrRead,
           timed<inspect_queues>)
      .does("Queues, and sessions with open seats: 500 of each at most")
      .answers<QueueList>();
  table
      .add("inspectTickets", "GET", "/v1/apps/{publicId}/matchmaking/tickets", may::kAllocateOrRead,
           timed<inspect_tickets>)
      .does("Queued tickets, oldest first, with no context and no player ids")
      .query("queue", shape::text())
      .query("limit", shape::integer(), "1 to 100")
      .answers<QueuedTicketList>();
  table.add("inspectMatches", "GET", "/v1/apps/{publicId}/matchmaking/matches", may::kAllocateOrRead, inspect_matches)
      .does("What the matchmaker has made in the last 24 hours, newest first")
      .query("limit", shape::integer(), "1 to 50")
      .answers<MadeMatchList>();
  table
      .add("getMatchmakingStats", "GET", "/v1/apps/{publicId}/matchmaking-stats", may::kAllocateOrRead,
           get_matchmaking_stats)
      .does("Demand, and the 25 newest matches")
      .answers<MatchmakingStats>();
}

}  // namespace fleet::api
