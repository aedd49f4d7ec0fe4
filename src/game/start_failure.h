#pragma once

#include "game/spawn.h"

namespace fleet::game {

// What is really wrong when `program` fails to start with that errno, where its text would mislead. Otherwise empty.
std::string explain_start_failure(const Command& command, const std::string& program, int number);

}  // namespace fleet::game
