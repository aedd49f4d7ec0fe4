#pragma once

#include <string_view>

namespace fleet::io {

inline constexpr size_t kProgramMarkBytes = 5;

// Whether a file that begins so is a program or a script. Windows and many CI systems lose the bits that would say. A
// script with a byte order mark counts, so that its start fails with that as the cause.
constexpr bool begins_like_program(std::string_view head) {
  return head.starts_with("\177ELF") || head.starts_with("#!") || head.starts_with("\xEF\xBB\xBF#!");
}

}  // namespace fleet::io
