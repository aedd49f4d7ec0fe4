// POST /gameserverallocation, which answers and refuses as Agones's allocator service does.

#include <algorithm>

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

net::HttpResponse as_agones(const Result<Json>& outcome, const Warnings& warnings = {}) {
  struct Refusal {
    std::string_view reason;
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
    body = {{"code", refusal.code}, {"message", outcome.error().message}, {"details", Json::array()}};
  }
  if (!warnings.empty()) response.headers.emplace_back("Fleet-Warnings", Json(warnings).dump());
  response.body = body.dump();
  return response;
}

}  // namespace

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
  caller.answer = [respond = call.respond, warnings = call.warnings](const Result<Json>& outcome) {
    respond(as_agones(outcome, warnings));
  };
  call.service.context.store.sync([&service = call.service, app = call.app, key,
                                   agones_request = std::move(*agones_request),
                                   caller = std::move(caller)](bool available) {
    if (!available) return caller.answer(store::unavailable());
    service.allocator.allocate_as_agones(app, key, agones_request, caller);
  });
}

}  // namespace fleet::api
