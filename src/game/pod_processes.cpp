#include "game/pod_processes.h"

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "io/fd.h"
#include "io/log.h"

namespace fleet::game {

namespace {

std::string mounts_of(std::string_view process) {
  constexpr size_t kMaxBytes = 1 << 20;
  auto mounts = io::read_file(cat("/proc/", process, "/mountinfo"), kMaxBytes);
  return mounts ? std::move(*mounts) : "";
}

}  // namespace

PodProcesses::PodProcesses(std::string_view own_container, const std::vector<std::string>& containers, bool spares_game)
    : spares_game_(spares_game) {
  const std::string mounts = mounts_of("self");
  const size_t end = mounts.find(cat("/containers/", own_container, "/"));
  if (end == std::string::npos) return;
  const size_t begin = mounts.rfind(' ', end);
  for (const std::string& name : containers) {
    folders_.push_back(cat(mounts.substr(begin, end - begin), "/containers/", name, "/"));
  }
}

std::vector<pid_t> PodProcesses::find(Folders folders) {
  std::vector<pid_t> found;
  if (folders.empty()) return found;
  std::error_code error;
  for (std::filesystem::directory_iterator one("/proc", error), end; !error && one != end; one.increment(error)) {
    const auto pid = parse_integer(one->path().filename().string());
    if (!pid) continue;
    const std::string mounts = mounts_of(cat(*pid));
    const auto is_mounted = [&](const std::string& folder) { return mounts.find(folder) != std::string::npos; };
    if (std::ranges::any_of(folders, is_mounted)) {
      found.push_back(static_cast<pid_t>(*pid));
    }
  }
  return found;
}

std::optional<bool> PodProcesses::game_runs() {
  if (!can_see()) return std::nullopt;
  if (games_ && (kill(*games_, 0) == 0 || errno != ESRCH)) return true;
  const std::vector<pid_t> found = games();
  if (found.empty()) return games_ ? std::optional(false) : std::nullopt;
  if (!games_) log::info("the game's container is running");
  games_ = found.front();
  return true;
}

bool PodProcesses::kill_all() const {
  bool may = true;
  for (const pid_t pid : find(to_kill())) may = (kill(pid, SIGKILL) == 0 || errno == ESRCH) && may;
  return may;
}

}  // namespace fleet::game
