#pragma once

#include <optional>

#include "service/planner/fleet_state.h"

namespace fleet::planner {

// A server that a provider runs, and that no launch in its place accounts for. Its machine was forgotten or has been
// renamed, or the store has lost it.
struct Stray {
  const wire::Role& role;
  const wire::LaunchId& id;
  const Place* place = nullptr;
  bool leaving = false;
  bool is_of_another_store = false;  // So it may be another Discovery's, unless its agent dials this one.
};

// The launch that takes the stray in, so that its agent can dial and its match is seen. Nothing if it has no proof of
// its token, or is in another's way.
std::optional<Launch> adoption_of(const Stray& stray, const FleetState& fleet, Time now);

}  // namespace fleet::planner
