// POST /gameserverallocation, which answers and refuses as Agones's allocator service does.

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
  struct Refusal {
    ErrorCode reason;
    int code;
    int status;
  };
  constexpr auto kRefusals = std::to_array<Refusal>({
      {"", 3, 400},
      {"no_capacity", 8, 429},
      {"contention", 10, 409},
      {wire::kSenseless, 422, 500},  // Agones gives an HTTP status as its gRPC code here, and clients may know it.
      {"too_large", 422, 500},
  });
  net::HttpResponse response{200, "application/json"};
  Json body = Json::object();
  if (outcome) {
    for (const auto& [key, value] : outcome->members()) {
      if (key != "replayed") body.add(key, value);  // A strict client refuses a key that Agones does not have.
    }
  } else {
    const auto* known = std::ranges::find(kRefusals, outcome.error().code, &Refusal::reason);
    const Refusal refusal = known == kRefusals.end() ? Refusal{"", 14, 503} : *known;
    response.status = refusal.status;
    body = encode(AgonesError{refusal.code, outcome.error().message});
  }
  if (!warnings.empty()) response.headers.emplace_back("Fleet-Warnings", Json(warnings).dump());
  response.body = body.dump();
  return response;
}

void allocate_as_agones(const ApiCall& call) {
  const std::string key(call.exchange->header("Idempotency-Key"));
  if (key.size() > kMaxIdLength || printable(key) != key) {
    return call.respond(as_agones(Error{cat("Idempotency-Key must be text of at most ", kMaxIdLength, " bytes")}));
  }
  const std::string& text = call.exchange->body();
  const auto body = trim(text).empty() ? Json() : Json::parse(text);
  if (!body) return call.respond(as_agones(Error{"the body is not valid JSON: " + body.error().message}));
  AskedKeys asked;
  auto agones_request = read_json(*body, service::read_agones_request, &asked);
  if (!agones_request) return call.respond(as_agones(agones_request.error()));
  if (const Result<> checked = call.check_keys(asked); !checked) return call.respond(as_agones(checked.error()));

  service::Caller caller = call.caller();
  const auto answer = [respond = call.respond, warnings = call.warnings](const Result<Json>& outcome) {
    respond(as_agones(outcome, warnings));
  };
  caller.answer = call.discovery.outcomes.timing(call.app, "gameServerName", answer);
  call.service.context.store.sync([&service = call.service, app = call.app, key,
                                   agones_request = std::move(*agones_request),
                                   caller = std::move(caller)](bool available) {
    if (!available) return caller.answer(store::unavailable());
    service.allocator.allocate_as_agones(app, key, agones_request, caller);
  });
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
                 {"namespace", text().about("Ignored")},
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

void add_agones_route(RouteTable& table) {
  using namespace shape;
  const Shape error = shape_of<AgonesError>();
  const Json warnings{{"description", "A JSON list of the keys that were ignored"}, {"schema", text().json()}};
  table.add("allocateAsAgones", "POST", "/gameserverallocation", may::kAllocate, allocate_as_agones)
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
      .responds({503, "Code 14: try again with the same key", error});
}

}  // namespace fleet::api
