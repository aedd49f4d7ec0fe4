#pragma once

#include <cstdlib>
#include <string_view>

namespace fleet::test {

// The one of planted_bugs.cmake that this run of simulate-spoilt has.
inline const std::string_view kPlantedBug = [] {
  const char* name = std::getenv("PLANTED_BUG");
  return name != nullptr ? name : "";
}();

}  // namespace fleet::test
