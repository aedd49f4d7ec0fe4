#include "process/resource_meter.h"

#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <algorithm>
#include <cmath>
#include <thread>

#include "base/text.h"
#include "io/fd.h"
#include "process/family.h"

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

std::string own_cgroup(const std::string& system_root) {
  return cat(system_root, "/sys/fs/cgroup", rest_of_line(system_root + "/proc/self/cgroup", "0::"), "/");
}

int64_t microseconds_in(int64_t ticks) { return ticks * (1'000'000 / sysconf(_SC_CLK_TCK)); }

}  // namespace

ResourceMeter::ResourceMeter(Scope scope, std::string disk_folder, const std::string& system_root)
    : scope_(scope),
      disk_folder_(std::move(disk_folder)),
      proc_(system_root + "/proc/"),
      cgroup_(own_cgroup(system_root)) {
  if (scope_ == Scope::cgroup && !number_in(cgroup_ + "memory.current")) scope_ = Scope::machine;
}

int64_t ResourceMeter::machines_memory() const { return number_in(proc_ + "meminfo", "MemTotal:").value_or(0) * 1024; }

ResourceMeter::Reading ResourceMeter::read_machine() const {
  Reading reading;
  if (const auto available = number_in(proc_ + "meminfo", "MemAvailable:")) {
    reading.memory = {machines_memory(), machines_memory() - (*available * 1024)};
  }
  if (const std::string ticks = rest_of_line(proc_ + "stat", "cpu "); !ticks.empty()) {  // User, nice, system, ...
    reading.busy_microseconds =
        microseconds_in(word(ticks, 0).value_or(0) + word(ticks, 1).value_or(0) + word(ticks, 2).value_or(0));
  }
  return reading;
}

ResourceMeter::Reading ResourceMeter::read_cgroup() const {
  const int64_t current = number_in(cgroup_ + "memory.current").value_or(0);
  const int64_t cache = number_in(cgroup_ + "memory.stat", "inactive_file ").value_or(0);
  const auto limit = number_in(cgroup_ + "memory.max");
  return {wire::Usage{limit ? *limit : machines_memory(), std::max<int64_t>(current - cache, 0)},
          number_in(cgroup_ + "cpu.stat", "usage_usec ")};
}

ResourceMeter::Reading ResourceMeter::read_processes() const {
  const Family family = Family::of({getpid()});
  if (family.processes.empty()) return {};  // There is no /proc.
  return {wire::Usage{machines_memory(), family.resident_bytes}, family.cpu.count()};
}

ResourceMeter::Reading ResourceMeter::read() const {
  switch (scope_) {
    case Scope::machine: return read_machine();
    case Scope::cgroup: return read_cgroup();
    case Scope::processes: return read_processes();
    default: return {};
  }
}

double ResourceMeter::cpus() const {
  const std::string limit = scope_ == Scope::cgroup ? rest_of_line(cgroup_ + "cpu.max", "") : "";
  const int64_t quota = word(limit, 0).value_or(0);
  const int64_t period = word(limit, 1).value_or(0);
  if (quota > 0 && period > 0) return static_cast<double>(quota) / static_cast<double>(period);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

wire::Size ResourceMeter::size() const {
  return {std::lround(cpus() * 1000), read().memory.value_or(wire::Usage()).cap >> 20};
}

wire::ResourceTick ResourceMeter::sample(Time now) {
  const auto [memory, busy] = read();
  wire::ResourceTick tick{.at = now, .memory = memory};
  if (struct statvfs disk{}; statvfs(disk_folder_.c_str(), &disk) == 0) {
    const auto bytes = [&](fsblkcnt_t blocks) { return static_cast<int64_t>(blocks * disk.f_frsize); };
    tick.disk = {bytes(disk.f_blocks), bytes(disk.f_blocks - disk.f_bfree)};
  }
  if (busy && last_busy_ && now > last_at_) {
    const double share =
        static_cast<double>(*busy - *last_busy_) / 1000 / static_cast<double>((now - last_at_).count()) / cpus();
    tick.cpu_percent = std::clamp<int64_t>(std::lround(share * 100), 0, 100);
  }
  last_busy_ = busy;
  last_at_ = now;
  return tick;
}

bool has_cgroup_to_itself() {
  return rest_of_line("/proc/self/cgroup", "0::") == "/" && number_in("/sys/fs/cgroup/memory.current");
}

int64_t count_oom_kills() { return number_in(own_cgroup("") + "memory.events", "oom_kill ").value_or(0); }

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
