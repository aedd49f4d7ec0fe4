#pragma once

#include "game/spawn.h"

namespace fleet::game {

// For a command that runs as another user: sets USER and LOGNAME, and a HOME that it can write to.
void adopt_user(Command& command);

}  // namespace fleet::game
