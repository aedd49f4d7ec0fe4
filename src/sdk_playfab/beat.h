#pragma once

#include "session/view.h"

namespace fleet::sdk_playfab {

// What a game says of itself, each second.
struct Beat {
  enum class State : uint8_t { unset, initializing, standing_by, active, terminating, terminated };

  State state = State::unset;
  bool is_healthy = true;
  wire::Values players;
};

Result<Beat> read_beat(std::string_view body);
Json describe_orders(const session::View& view, Beat::State state, Time now);  // The answer to it.

}  // namespace fleet::sdk_playfab
