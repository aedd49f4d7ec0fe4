#pragma once

// What an answer's list of fields can say for the OpenAPI file, beyond each field's name and type:
//
//   field(about("waiting", "Matches that wait for a server"), self.waiting)(one_of("state", kStates), self.state);
//
// The writer and the reader of base/codec.h see only the name. api/shape.h makes a schema from the rest.

#include <array>
#include <span>

#include "base/codec.h"

namespace fleet {

struct FieldName {
  const char* name;
  std::string_view description;
  std::span<const std::string_view> choices;
  std::string_view constant;

  constexpr operator const char*() const { return name; }
};

constexpr FieldName about(const char* name, std::string_view description) {
  return {.name = name, .description = description};
}

constexpr FieldName one_of(const char* name, std::span<const std::string_view> choices,
                           std::string_view description = {}) {
  return {.name = name, .description = description, .choices = choices};
}

constexpr FieldName always(const char* name, std::string_view constant) { return {.name = name, .constant = constant}; }

// A flag that has one value, such as the `deleted` of an answer.
template <bool Value>
struct Always {
  friend Json to_json(Always /*flag*/) { return Value; }
};

// JSON that was written elsewhere, and is passed on unread. The OpenAPI file gives it the schema of T.
template <typename T>
struct Passed {
  Json json;

  friend Json to_json(const Passed& passed) { return passed.json; }
};

struct AnyObject {};  // For Passed, where the keys are another program's or a user's.

inline constexpr FieldName kPlayerSessionsField =
    about("playerSessions", "For a server in the gamelift profile: the id with which each player gets in");

inline constexpr std::array<std::string_view, 2> kOwnerKinds = {"backend", "player"};

}  // namespace fleet
