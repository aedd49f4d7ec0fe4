#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace fleet {

enum class Level : uint8_t { debug, info, warn, error };
inline constexpr std::array<std::string_view, 4> kLevelNames = {"debug", "info", "warn", "error"};

// A log line as a value, for pure code that has no logger.
struct LogEntry {
  Level level;
  std::string text;
};

}  // namespace fleet
