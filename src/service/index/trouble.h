#pragma once

#include <algorithm>
#include "service/index/server.h"

namespace fleet::service {

// What an operator should look into. A server is counted under the first that it has.
enum class Trouble : uint8_t { none, disconnected, unhealthy, config_refused, crashed };
inline constexpr std::array<std::string_view, 5> kTroubles = {"", "disconnected", "unhealthy", "config_refused",
                                                              "crashed"};

inline Trouble trouble_of(const Server& server, Time now) {
  const Time recently = now - 10min;
  if (!server.connected()) return Trouble::disconnected;
  if (server.lifecycle().reason == wire::Reason::unhealthy) return Trouble::unhealthy;
  if (!server.status.config_error.empty()) return Trouble::config_refused;
  const auto is_recent_crash = [recently](const wire::Exit& exit) {
    return is_crash(exit.reason) && exit.at > recently;
  };
  return std::ranges::any_of(server.exits, is_recent_crash) ? Trouble::crashed : Trouble::none;
}

}  // namespace fleet::service
