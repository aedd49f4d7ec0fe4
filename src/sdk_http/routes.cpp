#include "sdk_http/routes.h"

#include "base/text.h"
#include "sdk/status.h"
#include "sdk_http/handlers.h"

namespace fleet::sdk_http {

namespace {

Response refusal_for(const Error& error, config::Profile profile) {
  const sdk::Status status = sdk::status_of(error, profile);
  if (profile != config::Profile::agones) return refusal(status.http, error.message);
  return {status.http,
          Json{{"code", static_cast<int>(status.grpc)}, {"message", error.message}, {"details", Json::array()}}.dump()};
}

Result<Json> body_of(const Request& request) {
  if (request.bad_body) return *request.bad_body;
  if (trim(request.body).empty()) return Json();
  auto body = Json::parse(request.body, Json::kMaxDepth, {"result"});
  return body ? body : Error{"the body is not valid JSON: " + body.error().message};
}

Result<Response> no_route(const sdk::Call& call, const Request& request) {
  if (call.profile() != config::Profile::agones) return Response{501, Json{{"error", "not_implemented"}}.dump()};
  for (const auto routes : {agones_routes(), native_routes()}) {
    for (const Route& other : routes) {
      if (match_route(other.pattern, request.target)) return Error{"Method Not Allowed", "unimplemented"};
    }
  }
  return Error{"Not Found", "not_found"};
}

Result<Response> dispatch(const sdk::Call& call, const Request& request) {
  for (const auto routes : {agones_routes(), native_routes()}) {
    for (const Route& route : routes) {
      auto names = route.method == request.method ? match_route(route.pattern, request.target) : std::nullopt;
      if (!names) continue;
      auto body = body_of(request);
      if (!body) return request.method == "GET" ? body.error() : call.refuse_write(body.error());
      return route.handle(call, {names->empty() ? "" : std::move(names->front()), std::move(*body), request.target});
    }
  }
  return no_route(call, request);
}

}  // namespace

Response answer(const Request& request, const sdk::Call& call) {
  Result<Response> response = dispatch(call, request);
  return response ? std::move(*response) : refusal_for(response.error(), call.profile());
}

}  // namespace fleet::sdk_http
