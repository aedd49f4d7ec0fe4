#pragma once

// Structs to and from JSON of our own making. A struct lists its fields once, and its writer and reader follow:
//
//   static void fields(auto& self, auto& field) { field("seats", self.seats).or_null("owner", self.owner); }
//
// The reader is lenient, so that older records open: a key that is absent leaves the member's default. What others
// write is read with Field instead, which checks it.

#include <utility>

#include "base/json.h"

namespace fleet {

template <typename T>
Json encode(const T& value);
template <typename T>
void decode_into(const Json& json, T& value);

class FieldWriter {
 public:
  template <typename T>
  FieldWriter& operator()(const char* name, const T& value) {
    object.add(name, encode(value));
    return *this;
  }
  // These two write null, or no key at all, for a value that is empty, zero or false.
  template <typename T>
  FieldWriter& or_null(const char* name, const T& value) {
    object.add(name, is_empty(value) ? Json() : encode(value));
    return *this;
  }
  template <typename T>
  FieldWriter& or_absent(const char* name, const T& value) {
    return is_empty(value) ? *this : (*this)(name, value);
  }

  Json object = Json::object();

 private:
  template <typename T>
  static bool is_empty(const T& value) {
    if constexpr (requires { value.empty(); }) {
      return value.empty();
    } else {
      return !value;
    }
  }
};

struct FieldReader {
  template <typename T>
  FieldReader& operator()(const char* name, T& value) {
    if (const Json& member = object[name]; !member.is_null()) decode_into(member, value);
    return *this;
  }
  FieldReader& or_null(const char* name, auto& value) { return (*this)(name, value); }
  FieldReader& or_absent(const char* name, auto& value) { return (*this)(name, value); }

  const Json& object;
};

template <typename T>
concept IsVector = std::same_as<T, std::vector<typename T::value_type>>;

template <typename T>
concept HasFields = requires(T& value, FieldReader& field) { T::fields(value, field); };

// A type with no list of fields may have a to_json() and a from_json() of its own.
template <typename T>
Json encode(const T& value) {
  if constexpr (HasFields<T>) {
    FieldWriter field;
    T::fields(value, field);
    return std::move(field.object);
  } else if constexpr (std::same_as<T, Time>) {
    return value == kNever ? Json() : Json(value);
  } else if constexpr (std::same_as<T, Millis>) {
    return value.count();
  } else if constexpr (requires { value.has_value(); }) {
    return value ? encode(*value) : Json();
  } else if constexpr (requires { typename T::mapped_type; }) {
    Json object = Json::object();
    for (const auto& [key, member] : value) object.add(key, encode(member));
    return object;
  } else if constexpr (IsVector<T>) {
    return Json::array_of(value, [](const auto& item) { return encode(item); });
  } else if constexpr (std::constructible_from<Json, T>) {
    return Json(value);
  } else {
    return to_json(value);
  }
}

template <typename T>
void decode_into(const Json& json, T& value) {
  if constexpr (HasFields<T>) {
    FieldReader field{json};
    T::fields(value, field);
  } else if constexpr (std::same_as<T, Json>) {
    value = json;
  } else if constexpr (std::same_as<T, RawJson>) {
    value = {json.dump()};
  } else if constexpr (std::same_as<T, bool>) {
    value = json.is_true();
  } else if constexpr (std::integral<T> || std::same_as<T, Millis>) {
    value = static_cast<T>(json.integer());
  } else if constexpr (std::same_as<T, double>) {
    value = json.number().value_or(0);
  } else if constexpr (std::same_as<T, Time>) {
    value = Time(Millis(json.integer()));
  } else if constexpr (requires { value.has_value(); }) {
    decode_into(json, value.emplace());
  } else if constexpr (requires { typename T::mapped_type; }) {
    for (const auto& [key, member] : json.members()) decode_into(member, value[key]);
  } else if constexpr (IsVector<T>) {
    for (const Json& item : json.items()) decode_into(item, value.emplace_back());
  } else if constexpr (requires { from_json(json, value); }) {
    from_json(json, value);
  } else {
    value = T(json.text());  // Text, or an id.
  }
}

template <typename T>
T decode(const Json& json) {
  T value{};
  decode_into(json, value);
  return value;
}

}  // namespace fleet
