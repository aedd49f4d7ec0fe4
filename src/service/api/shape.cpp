#include "service/api/shape.h"

#include <algorithm>

namespace fleet::api {

namespace {

Shape of_type(std::string_view type) { return Shape({{"type", type}}); }

}  // namespace

Shape Shape::with(std::string_view keyword, Json value) const {
  Shape changed = *this;
  changed.json_.set(keyword, std::move(value));
  return changed;
}

Shape Shape::or_null() const {
  const Json& type = json_["type"];
  if (type.text().empty() || !json_[kNameKey].is_null()) return shape::either({*this, of_type("null")});
  Shape nullable = with("type", Json::array().push(type).push("null"));
  if (!json_["enum"].is_null()) nullable.json_.at("enum").push(nullptr);
  return nullable;
}

void Shape::set(std::string_view name, Json schema, Presence presence) {
  const Json listed(name);
  const bool was_required = std::ranges::count(json_["required"].items(), listed) > 0;
  json_.at("properties").set(name, std::move(schema));
  if (presence == Presence::required && !was_required) json_.at("required").push(listed);
  if (presence == Presence::optional && was_required) {
    Json::Array others = json_["required"].items();
    std::erase(others, listed);
    json_.set("required", std::move(others));
  }
}

Shape Shape::plus(std::initializer_list<Property> properties) const {
  Shape object(json_.without(kNameKey));
  for (const Property& one : properties) object.set(one.name, one.shape.json_, one.presence);
  return object;
}

Shape Shape::merged(const Shape& other) const {
  Shape object(json_.without(kNameKey));
  for (const auto& [name, schema] : other.json_["properties"].members()) {
    const bool is_required = std::ranges::count(other.json_["required"].items(), name, &Json::text) > 0;
    object.set(name, schema, is_required ? Presence::required : Presence::optional);
  }
  return object;
}

Shape Shape::may_lack(std::initializer_list<std::string_view> names) const {
  Shape object = *this;
  for (const std::string_view name : names) object.set(name, json_["properties"][name], Presence::optional);
  return object;
}

Shape Shape::all_optional() const { return Shape(json_.without("required")); }

Shape Shape::all_required() const {
  return with("required", Json::array_of(json_["properties"].members(), [](const auto& one) { return Json(one.key); }));
}

Shape shape::any() { return Shape(Json::object()); }
Shape shape::boolean() { return of_type("boolean"); }
Shape shape::number() { return of_type("number"); }
Shape shape::integer() { return of_type("integer"); }
Shape shape::integer(int64_t least) { return integer().with("minimum", least); }
Shape shape::integer(int64_t least, int64_t most) { return integer(least).with("maximum", most); }
Shape shape::epoch_time() { return integer().about("Epoch milliseconds"); }
Shape shape::text() { return of_type("string"); }
Shape shape::text(size_t most) { return text().with("minLength", 1).with("maxLength", most); }
Shape shape::integer_or_text() { return any().with("type", Json::array().push("integer").push("string")); }
Shape shape::constant(Json value) { return any().with("const", std::move(value)); }
Shape shape::choice(std::initializer_list<std::string_view> choices) { return choice(std::span(choices)); }
Shape shape::list_of(const Shape& item) { return of_type("array").with("items", item.json()); }
Shape shape::map_of(const Shape& value) { return of_type("object").with("additionalProperties", value.json()); }
Shape shape::object(std::initializer_list<Property> properties) { return of_type("object").plus(properties); }
Shape shape::record(std::initializer_list<Property> properties) { return object(properties).all_required().closed(); }

// Without additionalProperties, generators of clients take it for an object that has no keys.
Shape shape::any_object() { return of_type("object").with("additionalProperties", true); }

// An empty name stands for none, and is never written.
Shape shape::choice(std::span<const std::string_view> choices) {
  Json::Array names(choices.begin(), choices.end());
  std::erase(names, Json(""));
  return text().with("enum", std::move(names));
}

Shape shape::either(std::initializer_list<Shape> shapes) {
  return any().with("oneOf", Json::array_of(shapes, [](const Shape& one) { return one.json(); }));
}

FieldShapes& FieldShapes::add(const FieldName& name, Shape (*make)(), Empty empty) {
  Shape own = name.choices.empty() ? make() : shape::choice(name.choices);
  if (!name.constant.empty()) own = shape::constant(name.constant);
  if (empty == Empty::null) own = own.or_null();
  if (!name.description.empty()) own = own.about(name.description);
  object.set(name.name, own.json(), empty == Empty::absent ? Presence::optional : Presence::required);
  return *this;
}

}  // namespace fleet::api
