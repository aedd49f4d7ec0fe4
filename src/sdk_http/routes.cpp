// The SDK's calls as REST. This reads and writes JSON; sdk::Call has the rules.

#include "sdk_http/routes.h"

#include "base/field.h"
#include "base/route.h"
#include "base/text.h"
#include "sdk_http/view_json.h"

namespace fleet::sdk_http {

namespace {

using sdk::Call;
using sdk::Inert;

struct Input {
  std::string name;  // What stands at the route's placeholder.
  Json body;
  bool writes;
};

Response refusal_for(const Error& error) {
  constexpr auto kStatuses = std::to_array<std::pair<std::string_view, int>>(
      {{"not_found", 404}, {"stale", 409}, {"too_large", 413}, {"full", 503}});
  const auto* found = std::ranges::find(kStatuses, error.code, &std::pair<std::string_view, int>::first);
  return refusal(found == kStatuses.end() ? 400 : found->second, error.message);
}

Response ok(const Json& body) { return {200, body.dump()}; }
Response ok_if(const Result<>& outcome, const Json& body = Json::object()) {
  return outcome ? ok(body) : refusal_for(outcome.error());
}

template <Result<> (Call::*kAction)() const>
Response act(const Call& call, const Input& /*input*/) {
  return ok_if((call.*kAction)());
}

Response shut_down(const Call& call, const Input& /*input*/) {
  auto answered = call.shutdown();
  return answered ? Response{.body = "{}", .after_sending = std::move(*answered)} : refusal_for(answered.error());
}

Response get_view(const Call& call, const Input& /*input*/) { return {200, *json_of(call.game_server())}; }

Response watch(const Call& call, const Input& /*input*/) {
  auto watcher = call.watch();
  return watcher ? Response{.watcher = std::move(*watcher)} : refusal_for(watcher.error());
}

Response show_counter(const std::string& name, const Result<session::Counter>& counter) {
  if (!counter) return refusal_for(counter.error());
  return ok({{"name", name}, {"count", cat(counter->count)}, {"capacity", cat(counter->capacity)}});
}

Response get_counter(const Call& call, const Input& input) {
  return show_counter(input.name, call.counter(input.name));
}

// The stock SDKs send 64-bit numbers as strings.
std::optional<int64_t> read_count(const Field& field) {
  if (!field) return std::nullopt;
  const std::string& text = field.json().text();
  auto value = parse_integer(text);
  if (!value) value = whole_number(text.empty() ? field.json() : Json(parse_number(text)));
  if (!value) field.fail("must be a whole number, or a string that holds one");
  return value;
}

Response patch_counter(const Call& call, const Input& input) {
  const auto patch = read_json(input.body, [](const Field& body) {
    return session::CounterPatch{read_count(body["count"]), read_count(body["countDiff"]),
                                 read_count(body["capacity"])};
  });
  return show_counter(input.name, patch ? call.update_counter(input.name, *patch) : call.refuse_write(patch.error()));
}

template <Result<> (Call::*kSet)(const std::string&, const std::string&) const>
Response set_metadata(const Call& call, const Input& input) {
  const auto entry = read_json(input.body, [](const Field& body) {
    return std::pair{body["key"].text(1, wire::kMaxMetaKeyLength), body["value"].text(0, wire::kMaxMetaBytes)};
  });
  return ok_if(entry ? (call.*kSet)(entry->first, entry->second) : call.refuse_write(entry.error()));
}

Response list_sessions(const Call& call, const Input& /*input*/) {
  const auto describe = [](const session::Session& one) {
    return Json{
        {"allocationId", one.id}, {"claims", one.claims}, {"context", one.context}, {"deliveredAt", one.delivered_at}};
  };
  return ok({{"sessions", Json::array_of(call.sessions(), describe)}});
}

Response end_session(const Call& call, const Input& input) { return ok_if(call.end_session(AllocationId(input.name))); }

Response publish_joinable(const Call& call, const Input& input) {
  auto record = read_json(input.body, wire::read_joinable_body);
  if (!record) return refusal_for(call.refuse_write(record.error()));
  record->session = AllocationId(input.name);

  Json sent{{"queue", record->queue}, {"openSeats", record->open_seats}, {"sessionId", record->session}};
  if (record->session_size) sent.add("sessionSize", record->session_size);
  if (!input.body["attributes"].is_null()) sent.add("attributes", record->attributes);
  if (!input.body["ttlSeconds"].is_null()) sent.add("ttlSeconds", whole_seconds(record->ttl));
  return ok_if(call.publish_joinable(*record), sent);
}

Response withdraw_joinable(const Call& call, const Input& input) {
  return ok_if(call.withdraw_joinable(AllocationId(input.name)));
}

Response list_backfills(const Call& call, const Input& /*input*/) {
  const auto describe = [](const session::Backfill& one) {
    return Json{{"allocationId", one.id},
                {"sessionId", one.session_alias.empty() ? one.session.str() : one.session_alias},
                {"claims", {{"players", one.seats}}},
                {"context", one.context},
                {"deliveredAt", one.delivered_at}};
  };
  return ok({{"backfills", Json::array_of(call.backfills(), describe)}});
}

Json describe_hold(const ServerId& server, const session::Hold& hold) {
  return {{"reservationId", hold.id},     {"serverId", server},
          {"seats", hold.seats},          {"playerIds", hold.player_ids},
          {"context", hold.context},      {"expiresAt", hold.expires_at},
          {"ownerKind", hold.owner_kind}, {"ownerPlayerId", Json::or_null(hold.owner_player_id)}};
}

Response list_holds(const Call& call, const Input& /*input*/) {
  const ServerId server = call.game_server()->identity.id;
  const auto describe = [&](const session::Hold& hold) { return describe_hold(server, hold); };
  return ok({{"reservations", Json::array_of(call.holds(), describe)}});
}

Response get_hold(const Call& call, const Input& input) {
  const auto hold = call.hold(ReservationId(input.name));
  return hold ? ok(describe_hold(call.game_server()->identity.id, *hold)) : refusal_for(hold.error());
}

Result<> touch(const Call& call, const Input& input, Inert what) {
  if (input.writes) return call.write_inert(what);
  call.read_inert(what);
  return {};
}

Response track(const Call& call, const Input& input, const Json& answer) {
  return ok_if(touch(call, input, Inert::player_tracking), answer);
}

Response reserve(const Call& call, const Input& input) { return ok_if(touch(call, input, Inert::reserve)); }
Response nothing(const Call& call, const Input& input) { return track(call, input, Json::object()); }
Response zero(const Call& call, const Input& input) { return track(call, input, {{"count", "0"}}); }
Response nobody(const Call& call, const Input& input) { return track(call, input, {{"list", Json::array()}}); }

template <bool kValue>
Response boolean(const Call& call, const Input& input) {
  return track(call, input, {{"bool", kValue}});
}

Response no_list(const Call& call, const Input& input) {
  const Result<> touched = touch(call, input, Inert::lists);
  return touched ? refusal(404, cat("list ", input.name, " not found")) : refusal_for(touched.error());
}

struct Route {
  std::string_view method;
  std::string_view pattern;
  Response (*handle)(const Call&, const Input&);
};

constexpr auto kRoutes = std::to_array<Route>({
    // Agones's.
    {"POST", "/health", act<&Call::health>},
    {"POST", "/ready", act<&Call::ready>},
    {"POST", "/allocate", act<&Call::allocate>},
    {"POST", "/shutdown", shut_down},
    {"GET", "/gameserver", get_view},
    {"GET", "/watch/gameserver", watch},
    {"GET", "/v1beta1/counters/{name}", get_counter},
    {"PATCH", "/v1beta1/counters/{name}", patch_counter},
    {"PUT", "/metadata/label", set_metadata<&Call::set_label>},
    {"PUT", "/metadata/annotation", set_metadata<&Call::set_annotation>},
    // The native ones.
    {"GET", "/v1/sessions", list_sessions},
    {"POST", "/v1/sessions/{allocationId}/ended", end_session},
    {"POST", "/v1/sessions/{allocationId}/joinable", publish_joinable},
    {"DELETE", "/v1/sessions/{allocationId}/joinable", withdraw_joinable},
    {"GET", "/v1/backfills", list_backfills},
    {"GET", "/pingcore/reservations", list_holds},
    {"GET", "/pingcore/reservations/{reservationId}", get_hold},
    // Those that answer only so that a stock SDK sees no error.
    {"POST", "/reserve", reserve},
    {"POST", "/alpha/player/connect", boolean<true>},
    {"POST", "/alpha/player/disconnect", boolean<true>},
    {"PUT", "/alpha/player/capacity", nothing},
    {"POST", "/alpha/player/capacity", nothing},
    {"GET", "/alpha/player/capacity", zero},
    {"GET", "/alpha/player/count", zero},
    {"GET", "/alpha/player/connected", nobody},
    {"GET", "/alpha/player/connected/{playerId}", boolean<false>},
    {"GET", "/v1beta1/lists/{name}", no_list},
    {"PATCH", "/v1beta1/lists/{name}", no_list},
    {"POST", "/v1beta1/lists/{name}:addValue", no_list},
    {"POST", "/v1beta1/lists/{name}:removeValue", no_list},
});

Result<Json> body_of(const Request& request) {
  if (request.bad_body) return *request.bad_body;
  if (trim(request.body).empty()) return Json();
  auto body = Json::parse(request.body);
  return body ? body : Error{"the body is not valid JSON: " + body.error().message};
}

}  // namespace

Response answer(const Request& request, const session::Access& access, sdk::Watchers& watchers) {
  for (const Route& route : kRoutes) {
    auto names = route.method == request.method ? match_route(route.pattern, request.target) : std::nullopt;
    if (!names) continue;
    const Call call(access, watchers, request.is_stale);
    const bool writes = request.method != "GET";
    auto body = body_of(request);
    if (!body) return refusal_for(writes ? call.refuse_write(body.error()) : body.error());
    return route.handle(call, {names->empty() ? "" : std::move(names->front()), std::move(*body), writes});
  }
  return {501, Json{{"error", "not_implemented"}}.dump()};
}

}  // namespace fleet::sdk_http
