// Matches, running and past, and the stream of events.

#include "service/api/handlers.h"
#include "service/deployments/rollout_event.h"
#include "service/history/events.h"
#include "service/history/matches.h"
#include "service/registry/history_recorder.h"
#include "service/tickets/answers.h"

namespace fleet::api {

Shape shape_for(Of<service::MatchRoster> /*type*/) {
  using namespace shape;
  const Shape entry =
      any_object().plus({{"ticketId", text()},
                         {"partySize", integer()},
                         {"playerId", any().with("type", Json::array().push("string").push("number").push("null"))},
                         {"playerIds", list_of(integer_or_text())},
                         {"attributes", any_object().or_null()},
                         {"team", integer().about("From 0")}});
  return list_of(entry.about("The matchmaker writes these keys. A backend's own entry is as its context had it.")
                     .named("RosterEntry"));
}

Shape shape_for(Of<history::AssembledMatch> /*type*/) {
  using namespace shape;
  const Shape kept = shape_of<service::KeptAnswer>().or_null();
  return shape_of<service::MatchEnded>()
      .plus({{"endedAt", epoch_time().or_null(), required},
             {"files", list_of(shape_of<service::MatchFileAnswer>()), required},
             {"kept", record({{"log", kept}, {"core", kept}}), required},
             {"samples", shape_of<service::SamplesAnswer>().or_null().about("A list leaves them out.")},
             {"lastLines", list_of(text()).or_null().about("After a crash. A list leaves it out.")}})
      .named("Match");
}

namespace {

constexpr size_t kChangesInAPage = 50;

Result<> read_bound(const std::string& name, const std::string& value, history::MatchQuery& query) {
  constexpr int64_t kLatestMs = store::kLastSeq / 1000;
  const int64_t number = is_digits(value, 1, 16) ? parse_integer(value).value_or(0) : -1;
  if (number < 0) {
    return Error{name + (name == "cursor" ? " must be an earlier page's next" : " must be a whole number")};
  }
  if (name == "limit") query.limit = std::clamp<size_t>(number, 1, history::MatchQuery::kMaxLimit);
  if (name == "since") query.after = std::max<int64_t>((std::min(number, kLatestMs) * 1000) - 1, 0);
  if (name == "until") query.before = std::min(query.before, std::min(number, kLatestMs) * 1000);
  if (name == "cursor") query.before = std::min(query.before, number);
  return {};
}

// A misspelt filter that was ignored would show one player another's matches.
Result<history::MatchQuery> read_match_query(const Query& given) {
  constexpr std::array<std::string_view, 10> kNames = {"server",  "deployment", "player", "outcome", "played",
                                                       "trouble", "since",      "until",  "cursor",  "limit"};
  history::MatchQuery query;
  const std::array texts = {&query.server,  &query.deployment, &query.player,
                            &query.outcome, &query.played,     &query.trouble};
  for (const auto& [name, value] : given) {
    const auto place = static_cast<size_t>(std::ranges::find(kNames, name) - kNames.begin());
    if (place == kNames.size()) {
      return Error{cat(name.substr(0, kMaxIdLength), " is no parameter; the nearest is ",
                       nearest(name.substr(0, kMaxIdLength), kNames))};
    }
    if (value.empty()) return Error{name + " must not be empty"};
    if (place < texts.size()) {
      *texts[place] = value;
    } else if (const Result<> read = read_bound(name, value, query); !read) {
      return read.error();
    }
  }
  if (!query.outcome.empty() && std::ranges::count(wire::kMatchOutcomes, query.outcome) == 0) {
    return Error{"outcome must be running, completed, empty, stopped, crashed or lost"};
  }
  const bool is_trouble = query.trouble == service::match_tags::kAnyTrouble ||
                          std::ranges::count(service::kMatchTroubles, query.trouble) > 0;
  if (!query.trouble.empty() && !is_trouble) {
    return Error{"trouble must be any, out_of_memory, starved, thread_full, dropped_packets or leak"};
  }
  return query;
}

void get_match(const ApiCall& call) {
  if (has_history(call)) history::find_match(call.service.context, call.app, call.id, call.answerer());
}

void list_matches(const ApiCall& call) {
  const auto query = read_match_query(call.query());
  if (!query) return call.refuse_input(query.error());
  if (has_history(call)) history::find_matches(call.service.context, call.app, *query, call.answerer());
}

void stream_events(const ApiCall& call) {
  if (has_history(call)) call.discovery.events.open(call);
}

void list_changes(const ApiCall& call) {
  const std::string cursor = call.parameter("cursor");
  if (!cursor.empty() && !is_digits(cursor, 1, 16)) return call.refuse_input({"cursor must be an earlier page's next"});
  if (!has_history(call)) return;
  const std::string deployment = call.parameter("deployment");
  const store::Scan scan{
      .app = call.app,
      .tag = deployment.empty() ? service::change_tags::kAll : service::change_tags::of_deployment(deployment),
      .before = parse_integer(cursor).value_or(store::kLastSeq),
      .limit = kChangesInAPage,
      .of_groups = true};
  call.service.context.store.scan(scan, [answer = call.answerer()](const Result<store::ScanResult>& page) {
    if (!page) return answer(page.error());
    Json changes = Json::array();
    for (const store::ScanRow& event : page->found) {
      if (!event.texts.empty()) changes.push(RawJson{history::with_cursor(event)});
    }
    answer(Json{{"changes", std::move(changes)},
                {"next", Json::or_null(page->has_more ? cat(page->found.back().seq) : "")}});
  });
}

// Of the events whose types begin so.
Shape event(std::string_view wanted, const Shape& data) {
  using namespace shape;
  std::vector<std::string_view> types;
  for (const std::string_view type : history::kEventTypes) {
    if (type.starts_with(wanted)) types.push_back(type);
  }
  return record({{"cursor", text()}, {"type", choice(types)}, {"timestamp", text().about("RFC 3339")}, {"data", data}});
}

Shape change_shape() { return event("change.", shape_of<service::ChangeEvent>()).named("Change"); }

Shape event_shape() {
  using namespace shape;
  // Events are passed on as they were stored, and those of release 0.1.0 lack some keys.
  const auto of_ticket = [](const Shape& data) { return data.may_lack({"ownerKind", "ownerPlayerId"}); };
  const auto of_match = [](const Shape& data) { return data.may_lack({"node", "revision"}); };
  const Shape ended = shape_of<service::MatchEnded>().may_lack({"played", "usage", "trouble", "verdict"});
  return either({event("match.started", of_match(shape_of<service::MatchStarted>())),
                 event("match.ended", of_match(ended)),
                 event("ticket.matched", of_ticket(shape_of<service::TicketMatched>())),
                 event("ticket.expired", of_ticket(shape_of<service::TicketEvent>())),
                 event("server.joined", shape_of<service::ServerJoined>()),
                 event("server.left", shape_of<service::ServerLeft>()),
                 event("server.crashed", shape_of<service::ServerCrashed>()),
                 event("rollout.", shape_of<deployments::RolloutEvent>()), change_shape(), shape_of<StreamPosition>()})
      .named("Event");
}

}  // namespace

bool has_history(const ApiCall& call) {
  if (!call.service.context.store.keeps_history()) {
    call.answer(Error{"this Discovery keeps no history: see --history-mb", "no_history"});
  }
  return call.service.context.store.keeps_history();
}

void add_history_routes(RouteTable& table) {
  using namespace shape;
  table.add("listMatches", "GET", "matches", may::kAllocateOrRead, list_matches)
      .does("Running and past matches, newest first")
      .query("server", text())
      .query("deployment", text())
      .query("player", text(), "In its roster")
      .query("played", text(), "A player whom its game has named")
      .query("trouble", text(), "A match's `trouble`, or `any`")
      .query("outcome", choice(wire::kMatchOutcomes))
      .query("since", epoch_time())
      .query("until", epoch_time())
      .query("limit",
             integer().with("default", history::MatchQuery().limit).with("maximum", history::MatchQuery::kMaxLimit))
      .query("cursor", text())
      .answers<history::MatchPage>()
      .refuses(409, "no_history");
  table.add("getMatch", "GET", "matches/{allocationId}", may::kAllocateOrRead, get_match)
      .does("One match")
      .answers(shape_of<history::AssembledMatch>())
      .refuses(404, "It never started, or has left the history");
  table.add("listChanges", "GET", "changes", may::kAllocateOrRead, list_changes)
      .does("The change.* events, newest first, 50 to a page")
      .query("deployment", text(), "Only those to this deployment")
      .query("cursor", text())
      .answers(record(
          {{"changes", list_of(change_shape())}, {"next", text().or_null().about("The cursor of the next page")}}))
      .refuses(409, "no_history");
  table.add("streamEvents", "GET", "events", may::kAllocateOrRead, stream_events)
      .does("Events, one to a line, as they happen")
      .query("after", text(), "A cursor, or `oldest`. Default: from now.")
      .query("types", text(), "With commas, such as `match.*,server.crashed`")
      .query("follow", boolean().with("default", true))
      .streams(event_shape())
      .refuses(410, "cursor_expired");
}

}  // namespace fleet::api
