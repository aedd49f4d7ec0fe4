#pragma once

#include "service/api/admission_queue.h"
#include "service/api/routes.h"

namespace fleet::api {

// Takes a request to its handler: works out who is calling, has the public wait its turn, and finds the route.
class Api {
 public:
  explicit Api(Discovery& discovery) : discovery_(discovery) {}

  void handle(const std::shared_ptr<net::HttpExchange>& exchange);
  size_t body_limit(const net::HttpExchange& exchange) const;
  void count_studios_call(const Principal& token);  // One that has come by another port.

 private:
  using Lane = AdmissionQueue::Lane;

  const Principal* listed_token(const net::HttpExchange& exchange) const;
  void admit_machine(ApiCall call);
  ApiCall make_call(const std::shared_ptr<net::HttpExchange>& exchange);
  bool admit_public(ApiCall& call);
  void admit_launch(ApiCall call);
  void route_launch(ApiCall call);
  void handle_public(ApiCall call, Lane lane);
  void route(ApiCall call, std::optional<Lane> lane);
  void dispatch(const Route& route, ApiCall call, std::optional<Lane> lane);

  Discovery& discovery_;
  const std::vector<Route> routes_ = routes();
  AdmissionQueue admission_queue_{discovery_.service.context.scheduler, discovery_.settings.limits.public_calls};
  RateLimiters by_address_;
};

}  // namespace fleet::api
