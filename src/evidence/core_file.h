#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fleet::evidence {

// What the start of an ELF core says of it.
struct CoreHeader {
  static constexpr size_t kBytesToRead = 4 << 20;  // The table of 65,535 mappings, and the first note.

  int64_t session = 0;      // Of the process, in its own PID namespace.
  uint64_t whole_size = 0;  // A file that is shorter was cut off.
};

std::optional<CoreHeader> read_core_header(std::string_view start);  // Nothing if it is not a core.

// The names that the kernel's core_pattern can give, for artifacts::find_files.
std::string glob_of_core_pattern(std::string_view pattern);

}  // namespace fleet::evidence
