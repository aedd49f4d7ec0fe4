// Matches, running and past, and the stream of events.

#include "service/api/event_streams.h"
#include "service/api/handlers.h"
#include "service/history/matches.h"

namespace fleet::api {

namespace {

// It answers with the refusal itself.
bool has_history(const ApiCall& call) {
  if (!call.service.context.store.keeps_history()) {
    call.answer(Error{"this Discovery keeps no history: see --history-mb", "no_history"});
  }
  return call.service.context.store.keeps_history();
}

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
  constexpr std::array<std::string_view, 8> kNames = {"server", "deployment", "player", "outcome",
                                                      "since",  "until",      "cursor", "limit"};
  history::MatchQuery query;
  const std::array texts = {&query.server, &query.deployment, &query.player, &query.outcome};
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
  return query;
}

}  // namespace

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

}  // namespace fleet::api
