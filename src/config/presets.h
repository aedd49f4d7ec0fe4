#pragma once

#include "base/field.h"
#include "config/config.h"

namespace fleet::config {

// Fills in what the preset that `name` names knows of its game. Explicit keys are read afterwards, and so win.
void apply_preset(const Field& name, Config& config);

bool has_no_console(std::string_view preset);

}  // namespace fleet::config
