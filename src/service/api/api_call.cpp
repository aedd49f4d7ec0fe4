#include "service/api/api_call.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::api {

namespace {

constexpr std::string_view kJson = "application/json";

int status_of(const ErrorCode& code) {
  struct Status {
    ErrorCode code;
    int http;
  };
  static constexpr auto kStatuses = std::to_array<Status>({
      {"invalid_request", 400},
      {"slot_token_required", 400},
      {"demo_header_value_required", 400},
      {"anonymous_tokens_disabled", 403},
      {"signed_tokens_disabled", 403},
      {"not_found", 404},
      {"blob_missing", 404},
      {"not_kept", 404},
      {"unknown_slot", 404},
      {"unknown_demo", 404},
      {"caller_gone", 408},
      {"config_changed", 412},
      {"rate_limited", 429},
      {"failed", 502},
      {"unsupported_request", 502},
      {"store_unavailable", 503},
      {"files_unavailable", 503},
      {"anonymous_tokens_unavailable", 503},
      {"agent_push_unavailable", 503},
      {"shutting_down", 503},
      {"console_offline", 503},
      {"plugin_offline", 503},
      {"console_timeout", 504},
      {"plugin_status_timeout", 504},
  });
  const auto* found = std::ranges::find(kStatuses, code, &Status::code);
  return found == kStatuses.end() ? 409 : found->http;
}

net::HttpResponse response_to(const Result<Json>& outcome, const Warnings& warnings) {
  const Json more = warnings.empty() ? Json() : Json{{"warnings", warnings}};
  if (outcome) return warnings.empty() ? success(*outcome) : success(Json(*outcome).merge(more));
  Error error = outcome.error();
  if (error.code == "offline" || error.code == "lost") error.code = "agent_push_unavailable";
  return failure(status_of(error.code), error, more);
}

}  // namespace

net::HttpResponse success(const Json& fields) { return {200, kJson, Json{{"error", false}}.merge(fields).dump()}; }

net::HttpResponse failure(int status, const Error& error, const Json& more) {
  Json body{{"error", true}, {"message", error.message}};
  if (!error.code.empty()) body.add("reason", error.code.str());
  net::HttpResponse response{status, kJson, body.merge(more).dump()};
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

net::HttpResponse unknown_token() { return failure(401, {"send a known token as \"Authorization: Bearer TOKEN\""}); }

// It has no `reason`, since PingCore's client takes a 404 that has one for a passing fault.
net::HttpResponse unknown_app() { return failure(404, {"app not found"}); }

std::string ApiCall::parameter(std::string_view name) const {
  const Query all = query();
  const auto found = std::ranges::find(all, name, &Query::value_type::first);
  return found == all.end() ? "" : found->second;
}

void ApiCall::answer(const Result<Json>& outcome) const { respond(response_to(outcome, warnings)); }

void ApiCall::refuse(int status, const Error& error, const RefusalDetails& details) const {
  respond(failure(status, error, encode(details)));
}

ApiCall ApiCall::with_server_timing() const {
  ApiCall own = *this;
  own.respond = [respond = respond, start = std::chrono::steady_clock::now()](net::HttpResponse response) {
    response.headers.emplace_back(
        "Server-Timing", cat("work;dur=", std::chrono::ceil<Millis>(std::chrono::steady_clock::now() - start).count()));
    respond(std::move(response));
  };
  return own;
}

service::Audit ApiCall::audit(std::string_view subject, std::string_view action) const {
  return {app, principal.as_actor(), subject, action, id};
}

ApiCall ApiCall::with_event(const service::Audit& audit, const Json& after) const {
  ApiCall own = *this;
  own.respond = [respond = respond, &context = service.context, audit, after](net::HttpResponse response) {
    if (response.status != 200) return respond(std::move(response));
    service::Transaction writes;
    audit.add_event(writes, context.now(), {}, after);
    context.store.commit(std::move(writes), [respond, response](service::Outcome) { respond(response); });
  };
  return own;
}

service::Answered ApiCall::answerer() const {
  return [respond = respond, warnings = warnings](const Result<Json>& outcome) {
    respond(response_to(outcome, warnings));
  };
}

service::Caller ApiCall::caller() const {
  return {answerer(), [exchange = exchange] { return !exchange->client_left(); }};
}

void ApiCall::warn(std::string warning) const {
  if (warnings.size() < kMaxWarnings && std::ranges::count(warnings, warning) == 0) {
    warnings.push_back(std::move(warning));
  }
}

void ApiCall::check_location(std::string_view where, const std::string& location) const {
  constexpr size_t kMaxCandidates = 100;
  if (fleet().locations().contains(location) || discovery.apps().location_ids.contains(location)) return;
  std::vector<std::string_view> known;
  const auto consider = [&](const std::string& one) {
    if (known.size() < kMaxCandidates) known.emplace_back(one);
  };
  std::ranges::for_each(discovery.apps().location_ids, consider);
  std::ranges::for_each(fleet().locations(), consider, &wire::ByName<size_t>::value_type::first);
  warn(cat(where, ": \"", location.substr(0, kMaxIdLength), "\" is not a known location",
           known.empty() ? "" : cat("; the nearest is \"", nearest(location, known), "\"")));
}

void ApiCall::check_locations(const matchmaker::Latency& latency, const wire::Meta& filters) const {
  for (const auto& [location, milliseconds] : latency.measured) check_location("latency", location);
  if (const auto wanted = filters.find("location"); wanted != filters.end()) {
    check_location("filters.meta.location", wanted->second);
  }
}

const service::Server* ApiCall::server() const {
  const service::Server* found = fleet().find(ServerId(id));
  if (found == nullptr) answer(service::not_found("server"));
  return found;
}

bool ApiCall::spend(const std::string& what, double per_second, double burst) const {
  const Millis wait = discovery.rate_limiters.of(cat(app, "/", what), per_second, burst).take(service.context.now());
  if (wait == 0ms) return true;
  net::HttpResponse refusal = failure(429, {"too many " + what, "rate_limited"});
  refusal.headers = {{"Retry-After", cat(whole_seconds(wait))}};
  respond(std::move(refusal));
  return false;
}

Result<> ApiCall::check_keys(const AskedKeys& asked) const {
  return ignores_unknown_keys ? asked.refuse_near_misses(warnings) : asked.refuse_others();
}

void ApiCall::refuse_input(const Error& error) const { respond(failure(400, error)); }

}  // namespace fleet::api
