// POST /gameserverallocation, which answers and refuses as Agones's allocator service does.

#include "service/api/agones_allocation.h"

#include <algorithm>

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

struct AgonesError {
  static constexpr std::string_view kSchemaName = "AgonesError";

  int code = 0;
  std::string message;

  static void fields(auto& self, auto& field) {
    field("code", self.code)("message", self.message)("details", std::vector<Json>());
  }
};

net::HttpResponse as_agones(const Result<Json>& outcome, const Warnings& warnings = {}) {
  net::HttpResponse response{200, "application/json"};
  Json body = Json::object();
  if (outcome) {
    for (const auto& [key, value] : outcome->members()) {
      if (key != "replayed") body.add(key, value);  // A strict client refuses a key that Agones does not have.
    }
  } else {
    const AgonesStatus status = agones_status_of(outcome.error());
    response.status = status.http;
    body = encode(AgonesError{status.code, outcome.error().message});
  }
  if (!warnings.empty()) response.headers.emplace_back("Fleet-Warnings", Json(warnings).dump());
  response.body = body.dump();
  return response;
}

void allocate_by_rest(const ApiCall& call) {
  const std::string& text = call.exchange->body();
  const auto body = trim(text).empty() ? Json() : Json::parse(text);
  if (!body) return call.respond(as_agones(Error{"the body is not valid JSON: " + body.error().message}));
  const auto warnings = std::make_shared<Warnings>();
  const auto answer = [respond = call.respond, warnings](const Result<Json>& outcome) {
    respond(as_agones(outcome, *warnings));
  };
  allocate_as_agones(call.discovery,
                     {call.principal, std::string(call.exchange->header("Idempotency-Key")), *body, *warnings},
                     {answer, call.caller().is_waiting});
}

Result<service::AgonesRequest> read_agones_call(const Apps& apps, const AgonesCall& call) {
  if (call.key.size() > kMaxIdLength || printable(call.key) != call.key) {
    return Error{cat("Idempotency-Key must be text of at most ", kMaxIdLength, " bytes")};
  }
  // One who shows a certificate may believe that the namespace picks the fleet, as it does on Agones.
  const std::string& named = call.request["namespace"].text();
  if (call.principal.has_certificate && named != call.principal.app && apps.agent_configs.contains(named)) {
    return Error{cat("this certificate is for the app ", call.principal.app, ", and the namespace names another"),
                 "scope"};
  }
  AskedKeys asked;
  auto request = read_json(call.request, service::read_agones_request, &asked);
  const Result<> checked = request ? asked.refuse_near_misses(call.warnings) : request.error();
  return checked ? std::move(request) : checked.error();
}

// Protobuf's JSON takes an enum's number for its name.
Shape protobuf_enum(std::string_view zero, std::string_view one) {
  return shape::any().with("enum", Json::array().push(zero).push(one).push(0).push(1));
}

Shape agones_metadata() {
  using namespace shape;
  return object({{"labels", map_of(text())}, {"annotations", map_of(text())}}).closed().named("Metadata");
}

Shape agones_selector() {
  using namespace shape;
  const Shape count = integer_or_text();
  const Shape room = object({{"minAvailable", count}, {"maxAvailable", count}});
  const Shape expression =
      object({{"key", text(), required},
              {"operator", choice({"In", "NotIn", "Exists", "DoesNotExist"}).with("default", "In")},
              {"values", list_of(text())}});
  return object({{"matchLabels", map_of(text())},
                 {"matchExpressions", list_of(expression)},
                 {"gameServerState", protobuf_enum("READY", "ALLOCATED")},
                 {"counters", map_of(room.plus({{"minCount", count}, {"maxCount", count}}))},
                 {"lists", map_of(room.plus({{"containsValue", text()}}))},
                 {"players", room}})
      .named("Selector");
}

// As service::read_agones_request() reads it.
Shape agones_request_shape() {
  using namespace shape;
  const Shape count = integer_or_text();
  const Shape selector = agones_selector();
  const Shape priority = object({{"type", protobuf_enum("Counter", "List")},
                                 {"key", text()},
                                 {"order", protobuf_enum("Ascending", "Descending")}});
  const Shape counter =
      object({{"action", choice({"Increment", "Decrement"})}, {"amount", count}, {"capacity", count}});
  const Shape list = object({{"addValues", list_of(text())}, {"deleteValues", list_of(text())}, {"capacity", count}});
  return object({{"gameServerSelectors", list_of(selector)},
                 {"preferredGameServerSelectors", list_of(selector)},
                 {"requiredGameServerSelector", selector},
                 {"scheduling", protobuf_enum("Packed", "Distributed")},
                 {"priorities", list_of(priority)},
                 {"metadata", agones_metadata()},
                 {"metaPatch", agones_metadata()},
                 {"counters", map_of(counter)},
                 {"lists", map_of(list)},
                 {"namespace", text().about("Ignored, unless it names another app than a client certificate's")},
                 {"multiClusterSetting", any_object().about("Ignored")}});
}

// Its metadata, counters and lists are as the agent has written them.
Shape agones_answer_shape() {
  using namespace shape;
  const Shape digits = text().with("pattern", "^[0-9]+$");
  return record({{"gameServerName", text()},
                 {"ports", shape_of<std::vector<service::Endpoint::Port>>()},
                 {"address", text()},
                 {"addresses", list_of(record({{"type", text()}, {"address", text()}}))},
                 {"nodeName", text()},
                 {"source", constant("local")},
                 {"metadata", agones_metadata()},
                 {"counters", map_of(record({{"count", digits}, {"capacity", digits}}))},
                 {"lists", map_of(record({{"capacity", digits}, {"values", list_of(text())}}))}});
}

}  // namespace

AgonesStatus agones_status_of(const Error& error) {
  constexpr auto kStatuses = std::to_array<std::pair<ErrorCode, AgonesStatus>>({
      {"", {3, 400}},
      {"not_loaded", {4, 504}},
      {"scope", {7, 403}},
      {"no_capacity", {8, 429}},
      {"contention", {10, 409}},
      {"unimplemented", {12, 501}},
      {"malformed", {13, 400}},
      {"unauthenticated", {16, 401}},
      {wire::kSenseless, {422, 500}},  // Agones gives an HTTP status as its gRPC code here, and clients may know it.
      {"too_large", {422, 500}},
  });
  const auto* known = std::ranges::find(kStatuses, error.code, &std::pair<ErrorCode, AgonesStatus>::first);
  return known == kStatuses.end() ? AgonesStatus{14, 503} : known->second;
}

void allocate_as_agones(Discovery& discovery, const AgonesCall& call, service::Caller caller) {
  auto request = read_agones_call(discovery.apps(), call);
  if (!request) return caller.answer(request.error());
  caller.answer = discovery.outcomes.timing(call.principal.app, "gameServerName", std::move(caller.answer));
  discovery.service.context.store.sync([&service = discovery.service, app = call.principal.app, key = call.key,
                                        request = std::move(*request), caller = std::move(caller)](bool available) {
    if (!available) return caller.answer(store::unavailable());
    service.allocator.allocate_as_agones(app, key, request, caller);
  });
}

void add_agones_route(RouteTable& table) {
  using namespace shape;
  const Shape error = shape_of<AgonesError>();
  const Json warnings{{"description", "A JSON list of the keys that were ignored"}, {"schema", text().json()}};
  table.add("allocateAsAgones", "POST", "/gameserverallocation", may::kAllocate, allocate_by_rest)
      .does("Agones's allocation request, for the app that the token belongs to")
      .parameter({"header", "Idempotency-Key", text().with("maxLength", kMaxIdLength), "Replays its answer for 600 s"})
      .takes(Body::unread, agones_request_shape(), optional)
      .responds({.status = 200,
                 .description = "Done",
                 .shape = agones_answer_shape(),
                 .headers = {{"Fleet-Warnings", warnings}}})
      .responds({400, "Code 3: it cannot be read", error})
      .responds({409, "Code 10: other requests took each server first", error})
      .responds({429, "Code 8: no server fits", error})
      .responds({500, "Code 422: it makes no sense", error})
      .responds({503, "Code 14: try again with the same key", error})
      .responds({504, "Code 4: three servers in a row have not loaded the match", error});
}

}  // namespace fleet::api
