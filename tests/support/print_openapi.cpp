// Prints Discovery's OpenAPI document, from its table of routes. `make openapi` writes it to docs/openapi/.

#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "base/text.h"
#include "service/api/routes.h"

namespace fleet::api {

namespace {

// Moves each schema that has a name to `schemas`, and leaves a reference in its place.
Json with_references(const Json& json, std::map<std::string, Json>& schemas) {
  if (json.as<Json::Array>() != nullptr) {
    return Json::array_of(json.items(), [&](const Json& item) { return with_references(item, schemas); });
  }
  if (json.as<Json::Object>() == nullptr) return json;
  Json object = Json::object();
  for (const auto& [key, value] : json.members()) {
    if (key != Shape::kNameKey) object.add(key, with_references(value, schemas));
  }
  const std::string& name = json[Shape::kNameKey].text();
  if (name.empty()) return object;
  if (schemas.try_emplace(name, object).first->second != object)
    throw std::logic_error("two schemas are named " + name);
  return {{"$ref", "#/components/schemas/" + name}};
}

Json content_of(const Shape& schema, std::string_view type = "application/json") {
  return Json::object().add(std::string(type), {{"schema", schema.json()}});
}

// Any one of them will do.
Json security_of(const Access& access) {
  Json ways = Json::array();
  if (access.others == Access::Others::anyone) return ways;
  if (access.others == Access::Others::anyone_if_list_is_public) ways.push(Json::object());
  if (access.scopes.empty()) ways.push({{"token", Json::array()}});
  for (const Scope scope : access.scopes) ways.push({{"token", Json::array().push(name_of(scope, service::kScopes))}});
  if (access.others == Access::Others::players) ways.push({{"player", Json::array()}});
  return ways;
}

Json describe(const Operation::Parameter& parameter) {
  Json described{{"name", parameter.name}, {"in", parameter.place}};
  if (parameter.presence == Presence::required) described.add("required", true);
  if (!parameter.description.empty()) described.add("description", parameter.description);
  return described.add("schema", parameter.shape.json());
}

// A placeholder of the path need not be declared.
Json parameters_of(const Operation& operation) {
  Json all = Json::array();
  for (const std::string_view segment : split(operation.route.pattern, '/')) {
    if (!segment.starts_with('{')) continue;
    const std::string_view name = segment.substr(1, segment.size() - 2);
    if (std::ranges::count(operation.parameters, name, &Operation::Parameter::name) > 0) continue;
    all.push(describe({.place = "path", .name = name, .shape = shape::text(), .presence = Presence::required}));
  }
  for (const Operation::Parameter& parameter : operation.parameters) all.push(describe(parameter));
  return all;
}

Json responses_of(const Operation& operation) {
  Json all = Json::object();
  for (const Operation::Response& response : operation.responses) {
    Json& described = all.at(cat(response.status)).add("description", response.description);
    if (!response.headers.is_null()) described.add("headers", response.headers);
    if (response.shape) described.add("content", content_of(*response.shape, response.content_type));
  }
  return all.add("default", {{"$ref", "#/components/responses/Error"}});
}

Json describe(const Operation& operation) {
  const Access& access = operation.route.access;
  Json described{{"operationId", operation.id}, {"summary", operation.summary}};
  if (access.others == Access::Others::anyone_if_list_is_public) {
    described.add("description", "It needs no token if the app has publicList.");
  }
  described.add("security", security_of(access));
  if (const Json all = parameters_of(operation); !all.items().empty()) described.add("parameters", all);
  if (operation.request) {
    described.add("requestBody", {{"required", operation.request_presence == Presence::required},
                                  {"content", content_of(*operation.request)}});
  }
  return described.add("responses", responses_of(operation));
}

Json document() {
  RouteTable table = declare_routes();
  // It is served with the page's files, and so has no handler.
  table.add("getOpenApi", "GET", "/openapi.json", may::kAnyone, nullptr)
      .does("This document")
      .responds({200, "Done", shape::any_object()});
  Json paths;
  for (const Operation& operation : table.operations) {
    paths.at(operation.route.pattern).add(lower(operation.route.method), describe(operation));
  }

  const Json error{{"description",
                    "400 bad input, 401 unknown token, 403 wrong scope, 404 unknown, 413 body over 64 KB, 429 over a "
                    "limit, 503 store or agent away"},
                   {"content", content_of(shape::refusal())}};
  const Json token{{"type", "http"}, {"scheme", "bearer"}};
  const Json player =
      Json(token)
          .add("bearerFormat", "JWT")
          .add("description", "A player's token, which reaches only that player's own holds and tickets");
  const Json info{
      {"title", "fleet-discovery"},
      {"version", FLEET_VERSION},
      {"description", "Allocations, seats, tickets and the server list for studios, and the operator routes."}};

  std::map<std::string, Json> schemas;
  paths = with_references(paths, schemas);
  const Json responses{{"Error", with_references(error, schemas)}};
  return {
      {"openapi", "3.1.0"},
      {"info", info},
      {"servers", Json::array().push({{"url", "http://127.0.0.1:9350"}})},
      {"paths", paths},
      {"components",
       {{"schemas", schemas}, {"responses", responses}, {"securitySchemes", {{"token", token}, {"player", player}}}}}};
}

}  // namespace

}  // namespace fleet::api

int main() { std::puts(fleet::api::document().dump().c_str()); }
