#pragma once

#include "service/api/access.h"
#include "service/api/common_shapes.h"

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
  std::string pattern;
  const Access& access;
  void (*handle)(const ApiCall&);
  Body body = Body::none;
  std::string_view parameter;                              // The one that a write of ours takes in its query, if any.
  size_t max_body_bytes = net::HttpServer::kMaxBodyBytes;  // More is granted only to a token that may call it.
};

// A route, with all that the OpenAPI file says of it.
struct Operation {
  struct Parameter {
    std::string_view place;  // The path, the query or a header.
    std::string_view name;
    Shape shape;
    std::string_view description;
    Presence presence = Presence::optional;
  };
  struct Response {
    int status = 0;
    std::string_view description;
    std::optional<Shape> shape;
    std::string_view content_type = "application/json";
    Json headers;
  };

  Operation& does(std::string_view words);
  Operation& query(std::string_view name, Shape shape, std::string_view description = {});
  Operation& parameter(Parameter one);
  Operation& takes(Body body);
  Operation& takes(Body body, Shape shape, Presence presence = Presence::required);
  Operation& takes_up_to(size_t bytes);

  template <HasFields T>
  Operation& answers() {
    if constexpr (requires { T::kAnswerName; }) {
      return answers(shape_of_fields<T>(), T::kAnswerName);
    } else {
      return answers(shape_of_fields<T>());
    }
  }
  Operation& answers(const Shape& fields, std::string_view name = {});  // With those that every success has.
  Operation& streams(Shape line);
  Operation& replays(Shape line);  // A stream of an agent's or a node's own lines.
  Operation& refuses(int status, std::string_view reasons);
  Operation& responds(Response response);

  Route route;
  std::string_view id;
  std::string_view summary;
  std::vector<Parameter> parameters;
  std::optional<Shape> request;
  Presence request_presence = Presence::optional;
  std::vector<Response> responses;
};

struct RouteTable {
  // A pattern that does not begin with a slash is under /v1/apps/{publicId}/.
  // The result holds until the next call. It is cold, so that no time goes into optimising the lists of routes.
  [[gnu::cold]] Operation& add(std::string_view id, std::string_view method, std::string_view pattern,
                               const Access& access, void (*handle)(const ApiCall&));

  std::vector<Operation> operations;
};

RouteTable declare_routes();
std::vector<Route> routes();  // Only what a request needs of them.

}  // namespace fleet::api
