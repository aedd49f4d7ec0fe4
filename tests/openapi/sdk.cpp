// The document of the agent's SDK endpoint. Its routes are described here, so that the agent carries none of this.

#include <stdexcept>

#include "base/text.h"
#include "openapi/document.h"
#include "sdk_http/handlers.h"

namespace fleet::api {

namespace {

Operation& describe_route(RouteTable& table, std::string_view id, std::string_view method, std::string_view pattern) {
  return table.add(id, method, pattern, may::kAnyone, nullptr);
}

Shape sdk_error() {
  using namespace shape;
  return object({{"message", text(), required},
                 {"code", integer().about("gRPC's status code, in the agones profile")},
                 {"details", list_of(any())}})
      .closed()
      .named("Error");
}

Operation::Response done(const Shape& answer = shape::object({}).closed()) { return {200, "Done", answer}; }
Operation::Response refused(int status, std::string_view reason) { return {status, reason, sdk_error()}; }

// Protobuf's JSON writes a 64-bit number as text.
Shape digits() { return shape::text().with("pattern", "^[0-9]+$"); }

Shape game_server() {
  using namespace shape;
  const Shape deleted_at = digits().about("In the agones profile: epoch seconds once the game is to end, or else 0");
  const Shape meta = record({{"name", text()},
                             {"namespace", text()},
                             {"uid", text()},
                             {"resource_version", digits()},
                             {"generation", digits()},
                             {"creation_timestamp", digits().about("Epoch seconds")},
                             {"labels", map_of(text())},
                             {"annotations", map_of(text())}})
                         .plus({{"deletion_timestamp", deleted_at}});
  const Shape health = object({{"disabled", boolean().about("False when health.check is sdk"), required},
                               {"period_seconds", integer()},
                               {"failure_threshold", integer()},
                               {"initial_delay_seconds", integer()}});
  const Shape players = record({{"count", digits()}, {"capacity", digits()}, {"ids", list_of(text())}});
  const Shape status = record({{"state", choice({"Scheduled", "Ready", "Reserved", "Allocated", "Shutdown"})},
                               {"address", text()},
                               {"addresses", list_of(any_object())},
                               {"ports", list_of(record({{"name", text()}, {"port", integer()}}))},
                               {"counters", map_of(record({{"count", digits()}, {"capacity", digits()}}))},
                               {"lists", map_of(record({{"capacity", digits()}, {"values", list_of(text())}}))},
                               {"players", players.about("In the agones profile")}})
                           .may_lack({"lists", "players"});
  return record({{"object_meta", meta}, {"spec", record({{"health", health.closed()}})}, {"status", status}})
      .named("GameServer");
}

void describe_lifecycle(RouteTable& table) {
  using namespace shape;
  const Shape entry = object({{"key", text(253), required}, {"value", text(), required}});
  describe_route(table, "health", "POST", "/health").does("A health ping").responds(done());
  describe_route(table, "ready", "POST", "/ready").does("The game can take a match").responds(done());
  describe_route(table, "allocate", "POST", "/allocate")
      .does("Start a session of its own, unless one runs")
      .responds(done());
  describe_route(table, "reserve", "POST", "/reserve")
      .does("Leave rotation for some seconds, or with 0 until the next state call. It needs the agones profile.")
      .takes(Body::foreign, object({{"seconds", integer_or_text()}}), optional)
      .responds(done());
  describe_route(table, "shutdown", "POST", "/shutdown")
      .does("Leave rotation; a fleet member is then recycled")
      .responds(done());
  describe_route(table, "getGameServer", "GET", "/gameserver").does("The view").responds(done(game_server()));
  describe_route(table, "watchGameServer", "GET", "/watch/gameserver")
      .does("The view now and after each change: a line each, or a message each after a WebSocket upgrade")
      .responds({101, "A WebSocket"})
      .responds(done(record({{"result", game_server()}})))
      .responds(refused(503, "Too many watchers"));
  describe_route(table, "setLabel", "PUT", "/metadata/label")
      .does("Set a label, which goes into the server's public meta")
      .takes(Body::foreign, entry)
      .responds(done());
  describe_route(table, "setAnnotation", "PUT", "/metadata/annotation")
      .does("Set an annotation, which is never public")
      .takes(Body::foreign, entry)
      .responds(done());
}

void describe_counters_and_lists(RouteTable& table) {
  using namespace shape;
  const Shape counter = record({{"name", text()}, {"count", digits()}, {"capacity", digits()}}).named("Counter");
  const Shape list = record({{"name", text()}, {"capacity", digits()}, {"values", list_of(text())}}).named("List");
  const Shape amount = any().with("type", Json::array().push("integer").push("string").push("null"));
  const Operation::Response undeclared = refused(404, "It is not declared");
  describe_route(table, "getCounter", "GET", "/v1beta1/counters/{name}")
      .does("Read a counter")
      .responds(done(counter))
      .responds(refused(404, "Neither declared nor set"));
  describe_route(table, "updateCounter", "PATCH", "/v1beta1/counters/{name}")
      .does("Change or create a counter; count wins over countDiff. The agones profile follows Agones's rules instead.")
      .takes(Body::foreign, object({{"count", amount}, {"countDiff", amount}, {"capacity", amount}}))
      .responds(done(counter));
  describe_route(table, "getList", "GET", "/v1beta1/lists/{name}")
      .does("Read a list")
      .responds(done(list))
      .responds(undeclared);
  describe_route(table, "updateList", "PATCH", "/v1beta1/lists/{name}")
      .does("Set a list's capacity, its values, or both")
      .query("update_mask", text(), "Default: the body's keys")
      .takes(Body::foreign, object({{"capacity", integer_or_text()}, {"values", list_of(text())}}), optional)
      .responds(done(list))
      .responds(undeclared);
  describe_route(table, "addListValue", "POST", "/v1beta1/lists/{name}:addValue")
      .does("Add a value; refused if the list is full or has it")
      .takes(Body::foreign, object({{"value", text()}}), optional)
      .responds(done(list))
      .responds(undeclared);
  describe_route(table, "removeListValue", "POST", "/v1beta1/lists/{name}:removeValue")
      .does("Remove a value; refused if the list lacks it")
      .takes(Body::foreign, object({{"value", text()}}), optional)
      .responds(done(list))
      .responds(undeclared);
}

void describe_player_tracking(RouteTable& table) {
  using namespace shape;
  const Shape player = object({{"playerID", text()}});
  const Shape verdict = record({{"bool", boolean()}});
  const Shape count = record({{"count", digits()}});
  describe_route(table, "connectPlayer", "POST", "/alpha/player/connect")
      .does("Track a player; false if it is tracked already. It needs the agones profile.")
      .takes(Body::foreign, player, optional)
      .responds(done(verdict));
  describe_route(table, "disconnectPlayer", "POST", "/alpha/player/disconnect")
      .does("Stop tracking a player; false if it is not tracked. It needs the agones profile.")
      .takes(Body::foreign, player, optional)
      .responds(done(verdict));
  for (const auto& [id, method] : {std::pair{"setPlayerCapacity", "PUT"}, std::pair{"postPlayerCapacity", "POST"}}) {
    describe_route(table, id, method, "/alpha/player/capacity")
        .does("Set how many players may be tracked. It needs the agones profile.")
        .takes(Body::foreign, object({{"count", integer_or_text()}}), optional)
        .responds(done());
  }
  describe_route(table, "getPlayerCapacity", "GET", "/alpha/player/capacity")
      .does("How many players may be tracked. It needs the agones profile.")
      .responds(done(count));
  describe_route(table, "getPlayerCount", "GET", "/alpha/player/count")
      .does("How many players are tracked. It needs the agones profile.")
      .responds(done(count));
  describe_route(table, "getConnectedPlayers", "GET", "/alpha/player/connected")
      .does("Their ids. It needs the agones profile.")
      .responds(done(record({{"list", list_of(text())}})));
  describe_route(table, "isPlayerConnected", "GET", "/alpha/player/connected/{playerId}")
      .does("Whether this player is tracked. It needs the agones profile.")
      .responds(done(verdict));
}

void describe_sessions(RouteTable& table) {
  using namespace shape;
  const Shape session = record({{"allocationId", text()},
                                {"claims", map_of(integer())},
                                {"context", any_object().or_null()},
                                {"deliveredAt", epoch_time()}});
  const Shape result = object({{"result", any().about("Any JSON, up to 16 KB, for the history")}});
  const Shape offer = object({{"openSeats", integer(0, wire::kMaxSessionSize), required},
                              {"queue", queue()},
                              {"sessionSize", integer(1, wire::kMaxSessionSize)},
                              {"attributes", attributes()},
                              {"ttlSeconds", integer(5, 300).with("default", 60)}});
  const Shape offered = object({{"queue", text(), required},
                                {"openSeats", integer(), required},
                                {"sessionId", text(), required},
                                {"sessionSize", integer()},
                                {"attributes", shape_of<TicketAttributes>()},
                                {"ttlSeconds", integer()}});
  describe_route(table, "listSessions", "GET", "/v1/sessions")
      .does("Running sessions, oldest first")
      .responds(done(record({{"sessions", list_of(session)}})));
  describe_route(table, "confirmLoad", "POST", "/v1/sessions/{allocationId}/loaded")
      .does("Say that a session is loaded, so that its players are sent. It matters with integration.requireLoaded.")
      .takes(Body::foreign)
      .responds(done());
  describe_route(table, "endSession", "POST", "/v1/sessions/{allocationId}/ended")
      .does("End a session with its backfills, or one backfill")
      .takes(Body::foreign, result, optional)
      .responds(done(object({{"warning", text().about("Why the result is not kept")}}).closed()));
  describe_route(table, "setResult", "PUT", "/v1/sessions/{allocationId}/result")
      .does("Set a running session's result")
      .takes(Body::foreign, result.all_required())
      .responds(done());
  describe_route(table, "publishJoinable", "POST", "/v1/sessions/{allocationId}/joinable")
      .does("Offer open seats for backfill")
      .takes(Body::foreign, offer)
      .responds(done(offered.closed()));
  describe_route(table, "withdrawJoinable", "DELETE", "/v1/sessions/{allocationId}/joinable")
      .does("Withdraw the offer")
      .responds(done());
  describe_route(table, "listBackfills", "GET", "/v1/backfills")
      .does("Live backfills, oldest first")
      .responds(done(record({{"backfills", list_of(session.plus({{"sessionId", text(), required}}))}})));
}

void describe_holds(RouteTable& table) {
  using namespace shape;
  const Shape hold = record({{"reservationId", text()},
                             {"serverId", text()},
                             {"seats", integer()},
                             {"playerIds", list_of(text()).or_null()},
                             {"context", any_object().or_null()},
                             {"expiresAt", epoch_time()},
                             {"ownerKind", text()},
                             {"ownerPlayerId", text().or_null()}})
                         .named("Hold");
  describe_route(table, "listReservations", "GET", "/pingcore/reservations")
      .does("Live holds, soonest to expire first")
      .responds(done(record({{"reservations", list_of(hold)}})));
  describe_route(table, "getReservation", "GET", "/pingcore/reservations/{reservationId}")
      .does("One hold")
      .responds(done(hold))
      .responds(refused(404, "Unknown, released or expired"));
}

// One for each route that the agent serves, in its order. It throws if the routes and their descriptions do not pair
// up.
std::vector<Operation> sdk_operations() {
  RouteTable table;
  for (const auto add :
       {describe_lifecycle, describe_counters_and_lists, describe_player_tracking, describe_sessions, describe_holds}) {
    add(table);
  }
  const auto name_of_route = [](const auto& route) { return cat(route.method, " ", route.pattern); };
  std::map<std::string, Operation> described;
  for (const Operation& operation : table.operations) {
    const std::string name = name_of_route(operation.route);
    if (!described.emplace(name, operation).second) throw std::logic_error(name + " is described twice");
  }

  std::vector<Operation> served;
  for (const auto agents_table : {sdk_http::agones_routes(), sdk_http::native_routes()}) {
    for (const sdk_http::Route& route : agents_table) {
      auto found = described.extract(name_of_route(route));
      if (found.empty()) throw std::logic_error(name_of_route(route) + " has no description in tests/openapi/sdk.cpp");
      served.push_back(std::move(found.mapped()));
    }
  }
  if (!described.empty()) throw std::logic_error(described.begin()->first + " is described, but the agent lacks it");
  return served;
}

}  // namespace

Document sdk_document() {
  constexpr std::string_view kAbout =
      R"(The port is in AGONES_SDK_HTTP_PORT. Any other route or method answers 501 {"error": "not_implemented"}; in )"
      "the agones profile, an unknown route is 404.";
  constexpr std::string_view kErrors =
      "400 bad input; 409 sent by a game process that has ended; 413 body over 64 KB; a refusal is 409, or 500 in the "
      "agones profile";
  return {.title = "fleet-agent's SDK endpoint",
          .description = kAbout,
          .url = "http://127.0.0.1:9358",
          .operations = sdk_operations(),
          .error = {.description = kErrors, .shape = sdk_error()}};
}

}  // namespace fleet::api
