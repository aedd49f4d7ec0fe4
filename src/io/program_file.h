#pragma once

#include <unistd.h>
#include <algorithm>

#include "io/fd.h"

namespace fleet::io {

inline std::string head_of(const Fd& file) {  // Empty if it cannot be read.
  std::string head(256, '\0');
  head.resize(std::max<ssize_t>(read(file.get(), head.data(), head.size()), 0));
  return head;
}

// Whether a file that begins so is a program or a script. Windows and many CI systems lose the bits that would say. A
// script with a byte order mark counts, so that its start fails with that as the cause.
constexpr bool begins_like_program(std::string_view head) {
  return head.starts_with("\177ELF") || head.starts_with("#!") || head.starts_with("\xEF\xBB\xBF#!");
}

// Why no Linux could run a file that begins so. Empty if that does not tell.
constexpr std::string_view flaw_of_program(std::string_view head) {
  const std::string_view line = head.substr(0, head.find('\n'));
  if (!begins_like_program(head)) return "it is neither a Linux program nor a script that begins with #!";
  if (line.starts_with("\xEF")) return "a byte order mark stands before its #! line; save it without one";
  if (line.starts_with("#!") && line.ends_with('\r')) {
    return "its first line ends in CR LF; save it with Unix line endings";
  }
  return "";
}

}  // namespace fleet::io
