#include "process/resource_meter.h"

#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <algorithm>
#include <cmath>
#include <thread>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::process {

namespace {

// What follows `key` on the first line of the file that starts with it.
std::string rest_of_line(const std::string& path, std::string_view key) {
  const auto text = io::read_file(path);
  if (!text) return "";
  for (const std::string_view line : split(*text, '\n')) {
    if (line.starts_with(key)) return std::string(trim(line.substr(key.size())));
  }
  return "";
}

std::optional<int64_t> word(std::string_view line, size_t index) {
  const auto words = split(line, ' ');
  return index < words.size() ? parse_integer(words[index]) : std::nullopt;
}

std::optional<int64_t> number_in(const std::string& path, std::string_view key = "") {
  return word(rest_of_line(path, key), 0);
}

}  // namespace

ResourceMeter::ResourceMeter(std::string disk_folder, const std::string& system_root)
    : disk_folder_(std::move(disk_folder)),
      proc_(system_root + "/proc/"),
      cgroup_(cat(system_root, "/sys/fs/cgroup", rest_of_line(proc_ + "self/cgroup", "0::"), "/")) {}

std::optional<wire::Usage> ResourceMeter::memory() const {
  const int64_t machine = number_in(proc_ + "meminfo", "MemTotal:").value_or(0) * 1024;
  if (const auto current = number_in(cgroup_ + "memory.current")) {
    const int64_t cache = number_in(cgroup_ + "memory.stat", "inactive_file ").value_or(0);
    return wire::Usage{number_in(cgroup_ + "memory.max").value_or(machine), std::max<int64_t>(*current - cache, 0)};
  }
  const auto available = number_in(proc_ + "meminfo", "MemAvailable:");
  if (!available) return std::nullopt;
  return wire::Usage{machine, machine - (*available * 1024)};
}

std::optional<int64_t> ResourceMeter::busy_microseconds() const {
  if (const auto usage = number_in(cgroup_ + "cpu.stat", "usage_usec ")) return usage;
  const std::string ticks = rest_of_line(proc_ + "stat", "cpu ");  // User, nice, system, ...
  if (ticks.empty()) return std::nullopt;
  return (word(ticks, 0).value_or(0) + word(ticks, 1).value_or(0) + word(ticks, 2).value_or(0)) *
         (1'000'000 / sysconf(_SC_CLK_TCK));
}

double ResourceMeter::cpus() const {
  const std::string limit = rest_of_line(cgroup_ + "cpu.max", "");
  const int64_t quota = word(limit, 0).value_or(0);
  const int64_t period = word(limit, 1).value_or(0);
  if (quota > 0 && period > 0) return static_cast<double>(quota) / static_cast<double>(period);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

wire::ResourceTick ResourceMeter::sample(Time now) {
  wire::ResourceTick tick{.at = now, .memory = memory()};
  if (struct statvfs disk{}; statvfs(disk_folder_.c_str(), &disk) == 0) {
    const auto bytes = [&](fsblkcnt_t blocks) { return static_cast<int64_t>(blocks * disk.f_frsize); };
    tick.disk = {bytes(disk.f_blocks), bytes(disk.f_blocks - disk.f_bfree)};
  }
  const auto busy = busy_microseconds();
  if (busy && last_busy_ && now > last_at_) {
    const double share =
        static_cast<double>(*busy - *last_busy_) / 1000 / static_cast<double>((now - last_at_).count()) / cpus();
    tick.cpu_percent = std::clamp<int64_t>(std::lround(share * 100), 0, 100);
  }
  last_busy_ = busy;
  last_at_ = now;
  return tick;
}

Json describe_host() {
  utsname system{};
  uname(&system);
  std::string name = rest_of_line("/etc/os-release", "PRETTY_NAME=");
  std::erase(name, '"');
  return {{"cpu_count", std::thread::hardware_concurrency()},
          {"os_name", Json::or_null(name)},
          {"kernel", static_cast<const char*>(system.release)}};
}

}  // namespace fleet::process
