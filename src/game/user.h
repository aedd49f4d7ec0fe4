#pragma once

#include "process/spawn.h"

namespace fleet::game {

// For a command that runs as another user: sets USER and LOGNAME, and a HOME that it can write to.
void adopt_user(process::Command& command);

}  // namespace fleet::game
