#pragma once

#include <string>

#include "base/result.h"

namespace fleet::io {

// From `file` if one is named, else from the variable; empty if that is unset. Secrets go into headers and console
// lines, so it must be one line. A file's BOM and line ending are not part of it.
Result<std::string> read_secret(const char* variable, const std::string& file = "");

}  // namespace fleet::io
