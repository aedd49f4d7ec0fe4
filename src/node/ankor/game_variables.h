#pragma once

#include "node/core/state.h"

namespace fleet::node::ankor {

struct RunPaths {
  std::string state_dir;
  std::string launch_file;
};

// The variables that Ankor's game image reads, and two of ours. They hold a controller's text, so no placeholder in
// them may be filled in.
wire::ByName<std::string> game_variables(const SlotOccupant& occupant, const wire::GameLaunch& launch,
                                         const RunPaths& paths, uint16_t listener_port);

}  // namespace fleet::node::ankor
