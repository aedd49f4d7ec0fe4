#pragma once

#include <span>

#include "service/api/access.h"

namespace fleet::api {

// What is made of a request's body.
enum class Body : uint8_t {
  none,       // The route is ours, and takes no key at all.
  ours,       // JSON. A key that the handler does not read is refused.
  foreign,    // JSON, for another's API, which ignores such a key. A near miss of one that is read is refused.
  heartbeat,  // The same, with its `meta` kept as it was written, where others have a `context`.
  unread,     // The handler runs at once, and sees to the body and the store itself.
};

// The handler of a route runs once our copy of the store is up to date.
struct Route {
  std::string_view method;
  std::string_view pattern;
  const Access& access;
  void (*handle)(const ApiCall&);
  Body body = Body::none;
  std::string_view parameter;                              // The one that a write of ours takes in its query, if any.
  size_t max_body_bytes = net::HttpServer::kMaxBodyBytes;  // More is granted only to a token that may call it.
};

std::span<const Route> routes();

}  // namespace fleet::api
