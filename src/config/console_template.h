#pragma once

#include "base/json.h"

// A console command with places for values, such as "map {context.map}".
namespace fleet::config {

// A place that ends in ".KEY" stands for all that begin like it.
Result<> check_console_template(std::string_view command, const std::vector<std::string>& places);

// Fails if a value is missing, or could end the command or start another.
Result<std::string> fill_console_template(std::string_view command, const Json& match);

}  // namespace fleet::config
