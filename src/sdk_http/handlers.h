#pragma once

#include "base/route.h"
#include "sdk/call.h"
#include "sdk_http/http.h"

// The SDK's calls as REST. These read and write JSON; sdk::Call has the rules.
namespace fleet::sdk_http {

struct Input {
  std::string name;  // What stands at the route's placeholder.
  Json body;
  std::string_view target;
};

struct Route {
  std::string_view method;
  std::string_view pattern;
  Result<Response> (*handle)(const sdk::Call&, const Input&);
};

std::span<const Route> agones_routes();
std::span<const Route> native_routes();

inline Result<Response> ok(const Json& body) { return Response{200, body.dump()}; }
inline Result<Response> ok_if(const Result<>& outcome, const Json& body = Json::object()) {
  return outcome ? ok(body) : outcome.error();
}

}  // namespace fleet::sdk_http
