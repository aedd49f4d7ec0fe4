// What the matchmaker is doing, for people to look at.

#include <ranges>

#include "config/config.h"
#include "net/sha256.h"
#include "service/api/access.h"
#include "service/api/handlers.h"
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

  Json describe(const std::string& queue, Time now) const {
    constexpr size_t kMostLocations = 64;
    static const service::Queue::Totals none;
    const service::Queue::Totals& totals = queued == nullptr ? none : *queued;
    Json locations = Json::object();
    for (const auto& [location, tickets] : totals.by_location | std::views::take(kMostLocations)) {
      locations.add(location, tickets);
    }
    if (totals.anywhere > 0) locations.set("*", totals.anywhere);
    return {{"queue", queue},
            {"queuedTickets", totals.tickets.size()},
            {"joinInProgressTickets", totals.joining},
            {"oldestWaitSeconds", totals.tickets.empty() ? 0 : waited_by(**totals.tickets.begin(), now)},
            {"joinableSessions", sessions},
            {"openSeats", open_seats},
            {"queuedByLocation", std::move(locations)}};
  }
};

Json last_refusal_of(const ApiCall& call, const service::Server& server, Time published_at) {
  constexpr std::array<std::string_view, 3> kAgentsOwn = {"server_not_in_session", "seats_unavailable", "counter_full"};
  const service::Key key = schema::kBackfillRefusals.key(call.app, server.identity.id.str());
  auto refusal = schema::kBackfillRefusals.get(call.service.context.store, key);
  if (!refusal || refusal->at < published_at) return {};
  if (std::ranges::count(kAgentsOwn, refusal->reason) == 0) {
    refusal->reason = refusal->reason == "offline" ? "agent_push_unavailable" : "no_capacity";
  }
  return encode(*refusal);
}

Json describe_opening(const ApiCall& call, const service::Server& server, const wire::JoinableStatus& live) {
  const Time now = call.service.context.now();
  const int64_t on_their_way = server.pending_on(config::kPlayers);
  int64_t joiners = on_their_way;
  for (const wire::BackfillStatus& one : server.status.backfills) {
    joiners += now < one.started_at + wire::kJoinerTimeout ? one.seats : 0;
  }
  return {{"serverId", server.identity.id},
          {"queue", live.record.queue},
          {"openSeats", live.published_seats},
          {"effectiveOpenSeats", server.open_seats(now)},
          {"pendingJoiners", joiners},
          {"sessionSize", live.record.session_size},
          {"publisher", live.from_game ? "agent" : "backend"},
          {"allocatable", !live.record.session.empty() && server.in_rotation()},
          {"deliveredToAgent", on_their_way == 0 && server.status.backfills.empty() ? Json() : Json(on_their_way == 0)},
          {"location", Json::or_null(std::string(server.location()))},
          {"publishedAt", server.updated_at - live.age},
          {"expiresAt", server.updated_at + live.record.ttl},
          {"lastBackfillRefusal", last_refusal_of(call, server, server.updated_at - live.age)}};
}

Json describe_queued(const ApiCall& call, const Ticket& ticket) {
  constexpr size_t kHashDigits = 12;
  const Time now = call.service.context.now();
  const Json given = to_json(ticket);
  Json shown;
  for (const char* key : {"ticketId", "queue", "sessionSize", "minSessionSize", "relaxAfterSeconds", "partySize",
                          "joinInProgress", "attributes", "maxLatencyMs", "teams"}) {
    shown.add(key, given[key]);
  }
  for (const char* key : {"rules", "latency"}) shown.add(key, given[key].members().empty() ? Json() : given[key]);
  return shown.merge(
      {{"filters", ticket.filters == matchmaker::Filters() ? Json() : given["filters"]},
       {"ownerKind", ticket.owner.empty() ? "backend" : "player"},
       {"playerIdHash", ticket.player_id.empty()
                            ? Json()
                            : Json(net::sha256_hex(cat(call.app, ":", ticket.player_id)).substr(0, kHashDigits))},
       {"waitSeconds", waited_by(ticket, now)},
       {"relaxed", now >= ticket.relaxes_at()},
       {"createdAt", ticket.created_at},
       {"waitingFor", call.service.tickets.queue(call.app).waiting_for(ticket.id, call.fleet(), now)}});
}

}  // namespace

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
  Json sessions = Json::array();
  size_t live_sessions = 0;
  for (const ServerId& id : call.fleet().joinable()) {
    const service::Server& server = call.fleet().servers().at(id);
    const wire::JoinableStatus* live = server.joinable(now);
    if (live == nullptr) continue;
    QueueTally& tally = tally_of(live->record.queue);
    ++tally.sessions;
    tally.open_seats += server.open_seats(now);
    if (++live_sessions <= kMaxListed) sessions.push(describe_opening(call, server, *live));
  }
  call.answer(Json{
      {"generatedAt", now},
      {"totalQueuedTickets", call.service.tickets.queued(call.app).size()},
      {"truncated", queued.size() > kMaxListed || unlisted.sessions > 0 || live_sessions > kMaxListed},
      {"queues", Json::array_of(queues, [now](const auto& entry) { return entry.second.describe(entry.first, now); })},
      {"joinableSessions", std::move(sessions)}});
}

void inspect_tickets(const ApiCall& call) {
  if (!may_inspect(call)) return;
  static const service::Queue::ByAge none;
  const service::Queue& all = call.service.tickets.queue(call.app);
  const std::string name = call.parameter("queue");
  const auto named = all.by_name().find(name);
  const service::Queue::ByAge& of_name = named == all.by_name().end() ? none : named->second.tickets;
  const service::Queue::ByAge& tickets = name.empty() ? all.by_age() : of_name;
  std::vector<const Ticket*> oldest(std::min(tickets.size(), limit_of(call, 100)));
  std::copy_n(tickets.begin(), oldest.size(), oldest.begin());
  call.answer(
      Json{{"generatedAt", call.service.context.now()},
           {"returned", oldest.size()},
           {"totalQueuedTickets", tickets.size()},
           {"truncated", oldest.size() < tickets.size()},
           {"tickets", Json::array_of(oldest, [&](const Ticket* ticket) { return describe_queued(call, *ticket); })}});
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
    Json matches = Json::array();
    for (const store::ScanRow& scan_row : scan_result->found) {
      if (!scan_row.texts.empty()) matches.push(RawJson{scan_row.texts.front()});
    }
    answer(Json{{"generatedAt", now}, {"returned", matches.items().size()}, {"matches", matches}});
  });
}

void get_matchmaking_stats(const ApiCall& call) {
  const service::AppSettings& app_settings = call.service.app_settings;
  const auto desired = app_settings.desired(call.app);
  const auto by_backend = app_settings.desired(call.app, service::AppSettings::Source::backend);
  const Json stats{{"queuedTickets", call.service.tickets.queued(call.app).size()},
                   {"pendingAllocations", call.service.claims.open_matches(call.app)},
                   {"desiredReadyServers", desired},
                   {"desiredReadyServersByLocation",
                    desired == by_backend ? Json() : Json(app_settings.desired_by_location(call.app))}};
  history::find_matches(
      call.service.context, call.app, {.limit = 25}, [answer = call.answerer(), stats](const Result<Json>& page) {
        if (!page) return answer(page);
        const auto describe = [](const Json& text) {
          const auto match = Json::parse_envelope(text.dump());
          return match ? Json{{"allocationId", (*match)["allocationId"]},
                              {"serverId", (*match)["serverId"]},
                              {"createdAt", (*match)["startedAt"]}}
                       : Json();
        };
        answer(Json(stats).add("recentAllocations", Json::array_of((*page)["matches"].items(), describe)));
      });
}

}  // namespace fleet::api
