#pragma once

#include "base/text.h"

namespace fleet::wire {

inline constexpr std::string_view kJoinPath = "/v1/machines/join";

// A rented machine's token: the one in its user data, or the one that its node has got for that.
struct MachineToken {
  static constexpr std::string_view kToJoin = "join";
  static constexpr std::string_view kOwn = "machine";

  std::string_view kind;
  std::string app;
  std::string machine;
  std::string secret;

  static std::optional<MachineToken> parse(std::string_view kind, std::string_view text) {
    const auto parts = text.starts_with(kind) ? split(text, '/') : std::vector<std::string_view>();
    if (parts.size() != 4 || parts[0] != kind) return std::nullopt;
    return MachineToken{kind, std::string(parts[1]), std::string(parts[2]), std::string(parts[3])};
  }
  std::string str() const { return cat(kind, "/", app, "/", machine, "/", secret); }
};

}  // namespace fleet::wire
