#include "sdk_http/routes.h"

#include <array>

#include "base/field.h"
#include "base/route.h"
#include "base/text.h"

namespace fleet::sdk_http {

namespace {

using session::Server;

struct Call {
  std::string name;  // What stands at the route's placeholder.
  Json body;
};

// Made under the lock, and written out after it.
struct Answer {
  Json body = Json::object();
  int status = 200;
};

Answer refuse(int status, const std::string& message) { return {{{"message", message}}, status}; }
Answer empty_or_400(const Result<>& outcome) { return outcome ? Answer{} : refuse(400, outcome.error().message); }

template <void (Server::*kAction)()>
Answer act(Server& server, const Call& /*call*/) {
  (server.*kAction)();
  return {};
}

Answer get_view(Server& server, const Call& /*call*/) { return {RawJson{*server.view()}}; }

Answer get_counter(Server& server, const Call& call) {
  const auto counter = server.ledger().counters().find(call.name);
  if (!counter) return refuse(404, cat("counter ", call.name, " not found"));
  return {{{"name", call.name}, {"count", cat(counter->count)}, {"capacity", cat(counter->capacity)}}};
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

Answer patch_counter(Server& server, const Call& call) {
  const auto patch = read_json(call.body, [](const Field& body) {
    return session::CounterPatch{read_count(body["count"]), read_count(body["countDiff"]),
                                 read_count(body["capacity"])};
  });
  const Result<> patched = patch ? server.ledger().counters().patch(call.name, *patch) : patch.error();
  return patched ? get_counter(server, call) : empty_or_400(patched);
}

template <Result<> (session::Metadata::*kSet)(const std::string&, const std::string&)>
Answer set_metadata(Server& server, const Call& call) {
  const auto entry = read_json(call.body, [](const Field& body) {
    return std::pair{body["key"].text(1, wire::kMaxMetaKeyLength), body["value"].text(0, wire::kMaxMetaBytes)};
  });
  return empty_or_400(entry ? (server.metadata().*kSet)(entry->first, entry->second) : entry.error());
}

Answer list_sessions(Server& server, const Call& /*call*/) {
  const auto describe = [](const session::Session& one) {
    return Json{
        {"allocationId", one.id}, {"claims", one.claims}, {"context", one.context}, {"deliveredAt", one.delivered_at}};
  };
  return {{{"sessions", Json::array_of(server.ledger().sessions(), describe)}}};
}

Answer end_session(Server& server, const Call& call) {
  server.ledger().end(AllocationId(call.name));
  return {};
}

Answer publish_joinable(Server& server, const Call& call) {
  auto record = read_json(call.body, wire::read_joinable_body);
  if (!record) return refuse(400, record.error().message);
  record->session = AllocationId(call.name);
  Json sent{{"queue", record->queue}, {"openSeats", record->open_seats}, {"sessionId", record->session}};
  if (record->session_size) sent.add("sessionSize", record->session_size);
  if (!call.body["attributes"].is_null()) sent.add("attributes", record->attributes);
  if (!call.body["ttlSeconds"].is_null()) sent.add("ttlSeconds", whole_seconds(record->ttl));
  server.publish_joinable(std::move(*record));
  return {std::move(sent)};
}

Answer withdraw_joinable(Server& server, const Call& call) {
  server.ledger().joinable().withdraw_for(AllocationId(call.name));
  return {};
}

Answer list_backfills(Server& server, const Call& /*call*/) {
  const auto describe = [](const session::Backfill& one) {
    return Json{{"allocationId", one.id},
                {"sessionId", one.session},
                {"claims", {{"players", one.seats}}},
                {"context", one.context},
                {"deliveredAt", one.delivered_at}};
  };
  return {{{"backfills", Json::array_of(server.ledger().backfills(), describe)}}};
}

Json describe_hold(const Server& server, const session::Hold& hold) {
  return {{"reservationId", hold.id},     {"serverId", server.setup().identity.id},
          {"seats", hold.seats},          {"playerIds", hold.player_ids},
          {"context", hold.context},      {"expiresAt", hold.expires_at},
          {"ownerKind", hold.owner_kind}, {"ownerPlayerId", Json::or_null(hold.owner_player_id)}};
}

Answer list_holds(Server& server, const Call& /*call*/) {
  const auto describe = [&](const session::Hold& hold) { return describe_hold(server, hold); };
  return {{{"reservations", Json::array_of(server.ledger().holds(), describe)}}};
}

Answer get_hold(Server& server, const Call& call) {
  const session::Hold* hold = server.ledger().find_hold(ReservationId(call.name));
  return hold != nullptr ? Answer{describe_hold(server, *hold)} : refuse(404, "reservation not found");
}

Answer nothing(Server& /*server*/, const Call& /*call*/) { return {}; }
Answer zero(Server& /*server*/, const Call& /*call*/) { return {{{"count", "0"}}}; }
Answer nobody(Server& /*server*/, const Call& /*call*/) { return {{{"list", Json::array()}}}; }
Answer no_list(Server& /*server*/, const Call& call) { return refuse(404, cat("list ", call.name, " not found")); }

template <bool kValue>
Answer boolean(Server& /*server*/, const Call& /*call*/) {
  return {{{"bool", kValue}}};
}

constexpr std::string_view kWatch = "/watch/gameserver";
constexpr std::string_view kShutdown = "/shutdown";

struct Route {
  std::string_view method;
  std::string_view pattern;
  Answer (*handle)(Server&, const Call&);
};

constexpr auto kRoutes = std::to_array<Route>({
    // Agones's.
    {"POST", "/health", act<&Server::health_ping>},
    {"POST", "/ready", act<&Server::ready>},
    {"POST", "/allocate", act<&Server::allocate_self>},
    {"POST", kShutdown, act<&Server::shutdown>},
    {"GET", "/gameserver", get_view},
    {"GET", kWatch, nothing},
    {"GET", "/v1beta1/counters/{name}", get_counter},
    {"PATCH", "/v1beta1/counters/{name}", patch_counter},
    {"PUT", "/metadata/label", set_metadata<&session::Metadata::set_label>},
    {"PUT", "/metadata/annotation", set_metadata<&session::Metadata::set_annotation>},
    // The native ones.
    {"GET", "/v1/sessions", list_sessions},
    {"POST", "/v1/sessions/{allocationId}/ended", end_session},
    {"POST", "/v1/sessions/{allocationId}/joinable", publish_joinable},
    {"DELETE", "/v1/sessions/{allocationId}/joinable", withdraw_joinable},
    {"GET", "/v1/backfills", list_backfills},
    {"GET", "/pingcore/reservations", list_holds},
    {"GET", "/pingcore/reservations/{reservationId}", get_hold},
    // Those that answer only so that a stock SDK sees no error.
    {"POST", "/reserve", nothing},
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

Response watch(const session::Access& access, Watchers& watchers) {
  auto watcher = std::make_shared<Watcher>();
  bool added = false;
  access([&](Server& server) { added = watchers.add(watcher, server.view()); });
  if (!added) return refusal(503, cat("there are ", Watchers::kMaxWatchers, " watchers already"));
  return {.watcher = std::move(watcher)};
}

Response call_route(const Route& route, Call call, const Request& request, const session::Access& access,
                    Watchers& watchers) {
  std::optional<Response> refused = request.bad_body;
  if (!refused && !trim(request.body).empty()) {
    auto body = Json::parse(request.body);
    if (body) {
      call.body = std::move(*body);
    } else {
      refused = refusal(400, "the body is not valid JSON: " + body.error().message);
    }
  }
  if (route.pattern == kWatch && !refused) return watch(access, watchers);

  Answer result;
  access([&](Server& server) {
    if (request.method != "GET") {
      if (request.is_stale()) {
        refused = refusal(409, "the game process that sent this has ended");
        return;
      }
      server.mark_integrated();  // Even by a write that is refused.
    }
    if (!refused) result = route.handle(server, call);
  });
  if (refused) return std::move(*refused);

  Response response{result.status, result.body.dump()};
  if (route.pattern == kShutdown) response.after_sending = [&access] { access(&Server::shutdown_answered); };
  return response;
}

}  // namespace

Response answer(const Request& request, const session::Access& access, Watchers& watchers) {
  for (const Route& route : kRoutes) {
    if (route.method != request.method) continue;
    if (auto names = match_route(route.pattern, request.target)) {
      return call_route(route, {names->empty() ? "" : std::move(names->front())}, request, access, watchers);
    }
  }
  return {501, Json{{"error", "not_implemented"}}.dump()};
}

}  // namespace fleet::sdk_http
