#include "service/api/routes.h"

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

Operation& Operation::does(std::string_view words) {
  summary = words;
  return *this;
}

Operation& Operation::query(std::string_view name, Shape shape, std::string_view description) {
  if (route.method != "GET") route.parameter = name;
  return parameter({.place = "query", .name = name, .shape = std::move(shape), .description = description});
}

Operation& Operation::parameter(Parameter one) {
  parameters.push_back(std::move(one));
  return *this;
}

Operation& Operation::takes(Body body) {
  route.body = body;
  return *this;
}

Operation& Operation::takes(Body body, Shape shape, Presence presence) {
  request = std::move(shape);
  request_presence = presence;
  return takes(body);
}

Operation& Operation::takes_up_to(size_t bytes) {
  route.max_body_bytes = bytes;
  return *this;
}

Operation& Operation::answers(const Shape& fields, std::string_view name) {
  const Shape whole = shape::success_with(fields);
  return responds({.status = 200, .description = "Done", .shape = name.empty() ? whole : whole.named(name)});
}

Operation& Operation::streams(Shape line) {
  return responds(
      {.status = 200, .description = "Done", .shape = std::move(line), .content_type = "application/x-ndjson"});
}

Operation& Operation::replays(Shape line) {
  return query("follow", shape::boolean(), "Go on after the replay").streams(std::move(line));
}

Operation& Operation::refuses(int status, std::string_view reasons) {
  return responds({.status = status, .description = reasons, .shape = shape::refusal()});
}

Operation& Operation::responds(Response response) {
  responses.push_back(std::move(response));
  return *this;
}

Operation& RouteTable::add(std::string_view id, std::string_view method, std::string_view pattern, const Access& access,
                           void (*handle)(const ApiCall&)) {
  const std::string whole = cat(pattern.starts_with('/') ? "" : "/v1/apps/{publicId}/", pattern);
  const Route route{.method = method, .pattern = whole, .access = access, .handle = handle};
  return operations.emplace_back(Operation{.route = route, .id = id});
}

// A request is tried against each route in turn, so the busiest come first.
RouteTable declare_routes() {
  RouteTable table;
  for (const auto add : {add_allocation_routes, add_ticket_routes,   add_seat_routes,      add_server_routes,
                         add_metrics_route,     add_history_routes,  add_agones_route,     add_public_routes,
                         add_overview_routes,   add_config_routes,   add_operation_routes, add_deployment_status_routes,
                         add_deployment_routes, add_evidence_routes, add_file_routes,      add_push_routes,
                         add_node_routes,       add_machine_routes,  add_launch_routes,    add_inspection_routes,
                         add_socket_routes,     add_instance_routes}) {
    add(table);
  }
  return table;
}

std::vector<Route> routes() {
  const RouteTable table = declare_routes();
  std::vector<Route> all;
  all.reserve(table.operations.size());
  for (const Operation& operation : table.operations) all.push_back(operation.route);
  return all;
}

}  // namespace fleet::api
