#pragma once

#include <string>

namespace fleet::io {

// The name that the program gave to log::start(), whatever its file is called.
std::string program_name();

}  // namespace fleet::io
