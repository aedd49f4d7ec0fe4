#pragma once

#include <string>

#include "base/text.h"
#include "io/fd.h"
#include "io/process.h"

namespace fleet::io {

// From `file` if one is named, else from the variable; empty if that is unset. Secrets go into headers and console
// lines, so it must be one line. A file's BOM and line ending are not part of it.
inline Result<std::string> read_secret(const char* variable, const std::string& file = "") {
  constexpr size_t kMaxBytes = 8192;
  Result<std::string> text = file.empty() ? environment(variable) : read_file(file, kMaxBytes);
  if (!text) return text;
  const std::string_view secret = trim(std::string_view(*text).substr(text->starts_with("\xEF\xBB\xBF") ? 3 : 0));
  if (printable(secret) != secret) return Error{cat(file.empty() ? variable : file, " must be one line of UTF-8 text")};
  return std::string(secret);
}

}  // namespace fleet::io
