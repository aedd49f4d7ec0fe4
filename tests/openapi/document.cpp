#include "openapi/document.h"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "base/text.h"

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
  if (schemas.try_emplace(name, object).first->second != object) {
    throw std::logic_error("two schemas are named " + name);
  }
  return {{"$ref", "#/components/schemas/" + name}};
}

Json content_of(const Shape& schema, std::string_view type = "application/json") {
  return Json::object().add(std::string(type), {{"schema", schema.json()}});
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
    const std::string_view name = segment.substr(1, segment.find('}') - 1);
    if (std::ranges::count(operation.parameters, name, &Operation::Parameter::name) > 0) continue;
    all.push(describe({.place = "path", .name = name, .shape = shape::text(), .presence = Presence::required}));
  }
  for (const Operation::Parameter& parameter : operation.parameters) all.push(describe(parameter));
  return all;
}

Json describe(const Operation::Response& response) {
  Json described{{"description", response.description}};
  if (!response.headers.is_null()) described.add("headers", response.headers);
  if (response.shape) described.add("content", content_of(*response.shape, response.content_type));
  return described;
}

Json responses_of(const Operation& operation) {
  Json all = Json::object();
  for (const Operation::Response& response : operation.responses) all.add(cat(response.status), describe(response));
  return all.add("default", {{"$ref", "#/components/responses/Error"}});
}

Json describe(const Operation& operation, const Document& document) {
  Json described{{"operationId", operation.id}, {"summary", operation.summary}};
  if (document.describe_access != nullptr) described.merge(document.describe_access(operation.route.access));
  if (const Json all = parameters_of(operation); !all.items().empty()) described.add("parameters", all);
  if (operation.request) {
    described.add("requestBody", {{"required", operation.request_presence == Presence::required},
                                  {"content", content_of(*operation.request)}});
  }
  return described.add("responses", responses_of(operation));
}

// Of two routes that match the same requests, the second would never run.
void refuse_repeats(const std::vector<Operation>& operations) {
  std::set<std::string> seen;
  for (const Operation& operation : operations) {
    std::string path;
    for (const std::string_view segment : split(std::string_view(operation.route.pattern).substr(1), '/')) {
      path += segment.starts_with('{') ? cat("/{", segment.substr(segment.find('}'))) : cat("/", segment);
    }
    for (const std::string& name : {cat(operation.id), cat(operation.route.method, " ", path)}) {
      if (!seen.insert(name).second) throw std::logic_error(name + " is declared twice");
    }
  }
}

}  // namespace

Json to_json(const Document& document) {
  refuse_repeats(document.operations);
  std::map<std::string, Json> schemas;
  Json paths;
  for (const Operation& operation : document.operations) {
    const Json described = with_references(describe(operation, document), schemas);
    paths.at(operation.route.pattern).add(lower(operation.route.method), described);
  }
  const Json error = with_references(describe(document.error), schemas);
  Json components{{"schemas", schemas}, {"responses", {{"Error", error}}}};
  if (!document.security_schemes.is_null()) components.add("securitySchemes", document.security_schemes);
  return {{"openapi", "3.1.0"},
          {"info", {{"title", document.title}, {"version", FLEET_VERSION}, {"description", document.description}}},
          {"servers", Json::array().push({{"url", document.url}})},
          {"paths", paths},
          {"components", components}};
}

}  // namespace fleet::api
