#pragma once

#include <sys/types.h>
#include <cstdint>
#include <optional>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::process {

// What we use of /proc/PID/stat.
struct ProcessStat {
  pid_t parent = 0;
  pid_t group = 0;
  int64_t started = 0;  // In clock ticks since the boot.
};

// Empty if the process has gone.
inline std::optional<ProcessStat> read_stat(int64_t pid) {
  const auto text = io::read_file(cat("/proc/", pid, "/stat"));
  if (!text) return std::nullopt;
  // "pid (name) state parent group ...". The name may hold anything, so fields are counted from its end.
  const auto fields = split(std::string_view(*text).substr(text->rfind(')') + 1), ' ');
  const auto field = [&](size_t index) { return index < fields.size() ? parse_integer(fields[index]) : std::nullopt; };
  const auto parent = field(2);
  const auto group = field(3);
  const auto started = field(20);
  if (!parent || !group || !started) return std::nullopt;
  return ProcessStat{.parent = static_cast<pid_t>(*parent), .group = static_cast<pid_t>(*group), .started = *started};
}

}  // namespace fleet::process
