#pragma once

#include "process/spawn.h"

namespace fleet::process {

// What is really wrong when `program` fails to start with that errno, where its text would mislead. Otherwise empty.
std::string explain_start_failure(const Command& command, const std::string& program, int number);

}  // namespace fleet::process
