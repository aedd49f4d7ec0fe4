#pragma once

#include "base/json.h"

// A console command with places for a match's values, such as "map {context.map}".
namespace fleet::config {

Result<> check_console_template(std::string_view command);

// Fails if a value is missing, or could end the command or start another.
Result<std::string> fill_console_template(std::string_view command, const Json& match);

}  // namespace fleet::config
