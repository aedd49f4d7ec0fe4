#pragma once

#include <sys/types.h>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::process {

// What we use of /proc/PID/stat.
struct ProcessStat {
  pid_t parent = 0;
  pid_t group = 0;
  int64_t started = 0;     // In clock ticks since the boot.
  int64_t busy_ticks = 0;  // With those of the children that it has waited for.
  int64_t resident_pages = 0;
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
  ProcessStat stat{.parent = static_cast<pid_t>(*parent),
                   .group = static_cast<pid_t>(*group),
                   .started = *started,
                   .resident_pages = field(22).value_or(0)};
  for (const size_t time : {12, 13, 14, 15}) stat.busy_ticks += field(time).value_or(0);
  return stat;
}

inline std::vector<pid_t> threads_of(int64_t pid) {
  std::vector<pid_t> threads;
  std::error_code error;
  for (std::filesystem::directory_iterator one(cat("/proc/", pid, "/task"), error), end; !error && one != end;
       one.increment(error)) {
    threads.push_back(static_cast<pid_t>(parse_integer(one->path().filename().native()).value_or(0)));
  }
  return threads;
}

// The numbers in one of a thread's files. Empty if the thread has gone, or the kernel has no such file.
inline std::vector<int64_t> read_numbers_of_thread(int64_t pid, int64_t thread, std::string_view file) {
  std::vector<int64_t> numbers;
  const auto text = io::read_file(cat("/proc/", pid, "/task/", thread, "/", file));
  if (!text) return numbers;
  for (const std::string_view word : split(trim(*text), ' ')) {
    if (const auto number = parse_integer(word)) numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace fleet::process
