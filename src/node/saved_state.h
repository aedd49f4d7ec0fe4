#pragma once

#include "node/core/state.h"
#include "node/settings.h"

// The files in which a node keeps what must outlast it.
namespace fleet::node {

struct SavedState {
  State state;    // With the agents that run, even if its file lacks them.
  Config config;  // With the controller's edits.
  ankor::Images::Start images;
};

Result<SavedState> load_saved(const Settings& settings);  // An error's code is `usage` if a restart cannot help.
Result<> save_state(const Settings& settings, const State& state);
Result<> save_config(const Settings& settings, const Config& config);

}  // namespace fleet::node
