#pragma once

#include <functional>

#include "base/json.h"

namespace fleet {

// The values in which two documents differ, by paths such as "scale.max". One that a side lacks is null there.
struct Difference {
  static constexpr size_t kMaxPaths = 200;
  static constexpr size_t kMaxCharacters = 500;  // Of a path, and of a value. A longer one is cut.
  static constexpr std::string_view kHidden = "(hidden)";

  using MayShow = std::function<bool(std::string_view path)>;  // It is asked only of values that have text.

  static Difference between(const Json& before, const Json& after, const MayShow& may_show);

  bool empty() const { return after.members().empty(); }

  Json before = Json::object();
  Json after = Json::object();
};

}  // namespace fleet
