#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace fleet::config {

// What sets one server apart from its neighbours, so that one file or command line can serve them all.
struct Placeholders {
  std::string id;
  std::vector<std::pair<std::string, uint16_t>> ports;  // The local side of each, by name.
  std::optional<uint16_t> sdk_port;

  // Fills in {id}, {port}, {port.NAME} and {sdk_port}. Other braces stay, and so does a shell's ${id}.
  Result<std::string> fill(std::string_view text) const;
};

}  // namespace fleet::config
