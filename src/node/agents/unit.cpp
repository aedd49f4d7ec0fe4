#include "node/agents/unit.h"

#include <mntent.h>
#include <sys/resource.h>
#include <unistd.h>
#include <algorithm>
#include <memory>

#include "base/text.h"
#include "io/process.h"

namespace fleet::node {

namespace {

constexpr int64_t kAgentsThreads = 256;

std::string with_each(std::string_view special, char escape, std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) escaped += escape;
    escaped += c;
  }
  return escaped;
}

// As systemd-escape --path makes it.
std::string mount_unit_of(std::string_view path) {
  std::string name;
  for (const char c : path.substr(1)) {
    if (c == '/') {
      name += '-';
    } else if (is_word({&c, 1}, name.empty() ? ":_" : ":_.", 1, 1)) {
      name += c;
    } else {
      const auto byte = static_cast<unsigned char>(c);
      name += {'\\', 'x', "0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    }
  }
  return name + ".mount";
}

// Units stop in the reverse of their order. A disk with `nofail` is before none of the targets, so each is named.
std::vector<std::string> what_a_save_may_need() {
  constexpr size_t kLongestUnitName = 255;
  std::vector<std::string> units = {"network-online.target", "nss-lookup.target", "local-fs.target",
                                    "remote-fs.target"};
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "re"), endmntent);
  while (const mntent* mount = table ? getmntent(table.get()) : nullptr) {
    const std::string_view path = mount->mnt_dir;
    const bool is_disk_or_share = std::string_view(mount->mnt_fsname).find('/') != std::string_view::npos;
    if (!is_disk_or_share || path == "/") continue;
    if (std::string unit = mount_unit_of(path); unit.size() <= kLongestUnitName) units.push_back(std::move(unit));
  }
  return units;
}

std::vector<std::string> properties_of(const Unit& unit) {
  const wire::Size& size = unit.limits.size;
  const rlimit files = io::inherited_open_file_limit();
  std::vector<std::string> properties = {
      "Type=exec",
      "KillMode=mixed",      // SIGTERM goes to the agent alone, which runs the ladder.
      "OOMPolicy=continue",  // It outlives a game that is killed for memory.
      cat("TimeoutStopSec=", unit.stop_timeout.count()), cat("TasksMax=", unit.limits.processes + kAgentsThreads),
      cat("LimitNOFILE=", files.rlim_cur, ":", files.rlim_max), "StandardOutput=append:" + unit.log,
      "StandardError=inherit", "PrivateTmp=yes", "PrivateIPC=yes", "TemporaryFileSystem=/dev/shm:mode=1777,nosuid",
      // Neighbours' command lines may hold passwords, and these three would show them.
      "ProtectProc=invisible", "InaccessiblePaths=-/run/dbus -/run/systemd/transient"};
  // A core weighs 100, as does a server that states no size.
  if (size.millicpus > 0) properties.push_back(cat("CPUWeight=", std::clamp<int64_t>(size.millicpus / 10, 1, 10'000)));
  if (size.memory_mb > 0) {
    properties.insert(properties.end(), {cat("MemoryMax=", size.memory_mb, "M"), "MemorySwapMax=0"});
  }
  // systemd-run takes one level of backslashes off a property's words.
  for (const std::string& other : what_a_save_may_need()) properties.push_back("After=" + with_each("\\", '\\', other));
  for (const std::string& path : unit.paths) {
    if (path.starts_with("/tmp/") || path.starts_with("/var/tmp/")) {
      properties.push_back(cat("BindPaths=\"", with_each("\\\"", '\\', path), "\""));
    }
  }
  return properties;
}

}  // namespace

// That variable came with version 248, as did the last of the properties above.
bool is_started_by_systemd() {
  return !io::environment("SYSTEMD_EXEC_PID").empty() && access("/run/systemd/system", F_OK) == 0;
}

process::Command in_unit(const process::Command& agent, const Unit& unit) {
  process::Command command{.arguments = {"systemd-run", "--collect", "--slice=fleet.slice", "--unit=" + unit.name,
                                         "--description=" + unit.description, "--working-directory=" + agent.folder},
                           .environment = {"PATH=" + io::environment("PATH")},
                           .outlives_us = true};
  std::vector<std::string>& words = command.arguments;
  for (const std::string& property : properties_of(unit)) words.push_back("--property=" + property);
  for (const std::string& entry : agent.environment) words.push_back("--setenv=" + entry);
  words.emplace_back("--");
  // systemd would fill in a $NAME.
  for (const std::string& word : agent.arguments) words.push_back(with_each("$", '$', word));
  return command;
}

}  // namespace fleet::node
