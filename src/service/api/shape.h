#pragma once

// JSON Schema, for the OpenAPI file. An answer's comes from its list of fields, by shape_of(). A request is checked by
// its reader, which has messages of its own, so its schema is declared beside that with the functions in `shape`.

#include "service/answer.h"

namespace fleet::api {

enum class Presence : uint8_t { optional, required };

struct Property;

class Shape {
 public:
  static constexpr std::string_view kNameKey = "$name";  // The file has such a schema once, among its components.

  explicit Shape(Json json) : json_(std::move(json)) {}

  Shape with(std::string_view keyword, Json value) const;
  Shape about(std::string_view description) const { return with("description", description); }
  Shape named(std::string_view name) const { return with(kNameKey, name); }
  Shape or_null() const;

  // These are for objects. A property replaces an earlier one of its name.
  void set(std::string_view name, Json schema, Presence presence);
  Shape plus(std::initializer_list<Property> properties) const;
  Shape merged(const Shape& other) const;
  Shape may_lack(std::initializer_list<std::string_view> names) const;
  Shape all_optional() const;
  Shape all_required() const;
  Shape closed() const { return with("additionalProperties", false); }

  const Json& json() const { return json_; }

 private:
  Json json_;
};

struct Property {
  std::string_view name;
  Shape shape;
  Presence presence = Presence::optional;
};

namespace shape {

using enum Presence;

Shape any();
Shape boolean();
Shape number();
Shape integer();
Shape integer(int64_t least);
Shape integer(int64_t least, int64_t most);
Shape epoch_time();
Shape text();
Shape text(size_t most);  // Not empty.
Shape integer_or_text();
Shape constant(Json value);
Shape choice(std::span<const std::string_view> choices);
Shape choice(std::initializer_list<std::string_view> choices);
Shape either(std::initializer_list<Shape> shapes);
Shape list_of(const Shape& item);
Shape map_of(const Shape& value);
Shape any_object();
Shape object(std::initializer_list<Property> properties);
Shape record(std::initializer_list<Property> properties);  // An object that has all of these, and no others.

}  // namespace shape

// A type that has no list of fields, and is not a plain value or a container, has an overload of shape_for(Of<T>).
template <typename T>
struct Of {};

template <typename T>
Shape shape_of();

// Reads a list of fields, as FieldWriter does to write them.
class FieldShapes {
 public:
  struct Name : FieldName {
    Name(const char* plain) : FieldName{.name = plain} {}
    Name(const FieldName& noted) : FieldName(noted) {}
  };

  template <typename T>
  FieldShapes& operator()(const Name& name, const T& /*value*/) {
    return add(name, shape_of<T>, Empty::written);
  }
  template <typename T>
  FieldShapes& or_null(const Name& name, const T& /*value*/) {
    return add(name, shape_of<T>, Empty::null);
  }
  template <typename T>
  FieldShapes& or_absent(const Name& name, const T& /*value*/) {
    return add(name, shape_of<T>, Empty::absent);
  }
  template <typename T>
  FieldShapes& or_absent(const Name& name, const std::optional<T>& /*value*/) {
    return add(name, shape_of<T>, Empty::absent);
  }

  Shape object = shape::object({}).closed();

 private:
  enum class Empty : uint8_t { written, null, absent };

  [[gnu::cold]] FieldShapes& add(const FieldName& name, Shape (*make)(), Empty empty);
};

// An answer may refer to what it describes, and must not outlive that. Its schema is read from one that is made with no
// arguments, so such a reference has this as its default.
template <typename T>
inline const T kBlank{};

template <HasFields T>
Shape shape_of_fields() {
  const T value{};
  FieldShapes field;
  T::fields(value, field);
  return std::move(field.object);
}

template <bool Value>
Shape shape_for(Of<Always<Value>> /*type*/) {
  return shape::constant(Value);
}

template <typename T>
Shape shape_for(Of<Passed<T>> /*type*/) {
  return shape_of<T>();
}

template <typename Kind>
Shape shape_for(Of<Id<Kind>> /*type*/) {
  return shape::text();
}

template <typename T>
Shape shape_for(Of<std::optional<T>> /*type*/) {
  return shape_of<T>().or_null();
}

template <typename T>
Shape shape_for(Of<std::vector<T>> /*type*/) {
  return shape::list_of(shape_of<T>());
}

template <typename T, typename Less>
Shape shape_for(Of<std::map<std::string, T, Less>> /*type*/) {
  return shape::map_of(shape_of<T>());
}

inline Shape shape_for(Of<bool> /*type*/) { return shape::boolean(); }
inline Shape shape_for(Of<double> /*type*/) { return shape::number(); }
inline Shape shape_for(Of<std::string> /*type*/) { return shape::text(); }
inline Shape shape_for(Of<std::string_view> /*type*/) { return shape::text(); }
inline Shape shape_for(Of<std::nullptr_t> /*type*/) { return shape::any().with("type", "null"); }
inline Shape shape_for(Of<Time> /*type*/) { return shape::epoch_time(); }
inline Shape shape_for(Of<Json> /*type*/) { return shape::any(); }
inline Shape shape_for(Of<AnyObject> /*type*/) { return shape::any_object(); }

template <typename T>
Shape shape_of() {
  if constexpr (requires { shape_for(Of<T>()); }) {
    return shape_for(Of<T>());
  } else if constexpr (std::integral<T>) {
    return shape::integer();
  } else if constexpr (requires { T::kSchemaName; }) {
    return shape_of_fields<T>().named(T::kSchemaName);
  } else {
    return shape_of_fields<T>();
  }
}

}  // namespace fleet::api
